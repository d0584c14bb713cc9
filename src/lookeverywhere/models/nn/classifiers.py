"""The networks that tell two classes apart."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.validation import check_consistent_length, column_or_1d

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import check_count
from lookeverywhere.models.binary import BinaryClassifier
from lookeverywhere.models.nn.architectures import Dense, Layers, Network
from lookeverywhere.models.nn.estimator import NetworkEstimator, layer_widths
from lookeverywhere.models.nn.training import TrainingSet, evaluate


class NetworkClassifier(BinaryClassifier, NetworkEstimator):
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the events `X`, whose labels `y` take two values.

        `sample_weight` holds a weight for each event, none of them negative. Only their ratios
        matter.
        """
        inputs, labels = self._validated(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(inputs, labels)
        self._fit(inputs, self._fit_classes(labels).astype(np.float32), sample_weight)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each event's log-odds for the second of `classes_`."""
        return self._outputs(X)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each event's probabilities for the two `classes_`."""
        return expit(np.outer(self._outputs(X), (-1, 1)))


@dataclass(kw_only=True, eq=False, repr=False)
class MLPClassifier(NetworkClassifier):
    """A dense ReLU network on standardised features, trained with Adam.

    The defaults are those of [1]_. It needs the ``nn`` extra.

    Parameters
    ----------
    hidden : sequence of int, default (64, 64, 64)
        The widths of the hidden layers.
    early_stopping : bool, default False
        Train on a random half of the events, watch the loss on the other half, and keep the
        epoch in which it was lowest.
    patience : int, default 10
        With `early_stopping`, stop after this many epochs without a lower loss.
    max_epochs : int, default 50
        The passes over the training events.
    batch_size : int, default 128
        The events in each step.
    learning_rate : float, default 0.001
        The step size of Adam.
    random_state : int, numpy.random.Generator or None
        The seed of the initial layers and of all random numbers in the training.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The labels, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : array of str
        Their names, if `X` had any.
    offset_, scale_ : array of shape (features,)
        The training events' mean and standard deviation.
    layers_ : list of (array, array)
        Each layer's matrix and bias.
    loss_curve_ : list of float
        The mean training loss in each epoch.

    References
    ----------
    .. [1] Hein, Nachman and Shih, arXiv:2512.13787.

    Examples
    --------
    >>> import numpy as np
    >>> import lookeverywhere as le
    >>> labels = np.arange(2000) % 2
    >>> events = le.datasets.gaussian(2000, rng=0) + 3 * labels[:, None]
    >>> model = le.models.MLPClassifier(max_epochs=5, random_state=0).fit(events, labels)
    >>> model.predict([[0, 0], [3, 3]])
    array([0, 1])
    """

    early_stopping: bool = False
    max_epochs: int = 50
    batch_size: int = 128
    hidden: tuple[int, ...] = (64, 64, 64)
    learning_rate: float = 1e-3
    patience: int = 10
    random_state: Any = None

    def _network(self) -> Network:
        return Dense(self.n_features_in_, layer_widths(self.hidden))

    def _train(self, sample: TrainingSet, rng: np.random.Generator) -> Layers:
        if not self.early_stopping:
            return super()._train(sample, rng)
        patience = check_count("patience", self.patience)
        halves = np.array_split(rng.permutation(len(sample.inputs)), 2)
        training, (inputs, labels, weights) = map(sample.take, halves)
        losses = []
        for epoch in self._epochs(training, rng):
            log_odds = evaluate(self._network(), epoch.layers, inputs)
            losses.append(np.mean(weights * (np.logaddexp(0, log_odds) - labels * log_odds)))
            epochs_since_best = len(losses) - 1 - np.argmin(losses)
            if epochs_since_best == 0:
                best = epoch.layers
            elif epochs_since_best == patience:
                break
        return best


@dataclass(kw_only=True, eq=False, repr=False)
class DNNClassifier(MLPClassifier):
    """The dense network of [1]_: an `MLPClassifier` with other defaults and the same attributes.

    Parameters
    ----------
    hidden : sequence of int, default (20, 40, 40, 20)
        The widths of the hidden layers.
    early_stopping : bool, default False
        Train on a random half of the events, and keep the best epoch on the other half.
    patience : int, default 10
        With `early_stopping`, stop after this many epochs without a lower loss.
    max_epochs : int, default 11
        The passes over the training events.
    batch_size : int, default 100
        The events in each step.
    learning_rate : float, default 0.001
        The step size of Adam.
    random_state : int, numpy.random.Generator or None
        The seed of the initial layers and of all random numbers in the training.

    References
    ----------
    .. [1] Khosa, Sanz and Soughton, arXiv:2203.03669.

    Examples
    --------
    >>> import numpy as np
    >>> import lookeverywhere as le
    >>> labels = np.arange(2000) % 2
    >>> events = le.datasets.gaussian(2000, rng=0) + 3 * labels[:, None]
    >>> model = le.models.DNNClassifier(random_state=0).fit(events, labels)
    >>> model.predict([[0, 0], [3, 3]])
    array([0, 1])
    """

    max_epochs: int = 11
    batch_size: int = 100
    hidden: tuple[int, ...] = (20, 40, 40, 20)
