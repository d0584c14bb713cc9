from .bdt.estimator import BDTClassifier as BDTClassifier
from .nn.classifiers import DNNClassifier as DNNClassifier
from .nn.classifiers import MLPClassifier as MLPClassifier
from .nn.cnn import CNNClassifier as CNNClassifier
from .nn.loading import load as load
from .nn.vae import VAE as VAE
