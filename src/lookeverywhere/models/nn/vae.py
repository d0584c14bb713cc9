"""The variational autoencoder, which learns the background alone."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import check_count
from lookeverywhere.models.nn.architectures import Layers, Network, Tensor, dense_stack
from lookeverywhere.models.nn.estimator import NetworkEstimator, layer_widths


@dataclass(frozen=True)
class Autoencoder(Network):
    features: int
    hidden: tuple[int, ...]
    latent: int

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        encoder = (self.features, *self.hidden, 2 * self.latent)
        decoder = (self.latent, *reversed(self.hidden), self.features)
        return [*pairwise(encoder), *pairwise(decoder)]

    def _encode(self, layers: Layers, inputs: Tensor) -> list[Tensor]:
        """The mean and the log variance of each event's latent coordinates."""
        return jnp.split(dense_stack(layers[: len(layers) // 2], inputs), 2, axis=1)

    def _decode(self, layers: Layers, latent: Tensor) -> Tensor:
        """The logits of the reconstructed features."""
        return dense_stack(layers[len(layers) // 2 :], latent)

    def outputs(self, layers: Layers, inputs: Tensor, noise: Tensor = None) -> Tensor:
        # Decoding the mean, not a draw, gives an event the same score every time.
        mean, _ = self._encode(layers, inputs)
        return jnp.mean((jax.nn.sigmoid(self._decode(layers, mean)) - inputs) ** 2, axis=1)

    def losses(self, layers: Layers, inputs: Tensor, labels: Tensor, noise: Tensor) -> Tensor:
        mean, log_variance = self._encode(layers, inputs)
        logits = self._decode(layers, mean + jnp.exp(log_variance / 2) * noise)
        divergence = (mean**2 + jnp.exp(log_variance) - log_variance - 1) / 2
        return optax.sigmoid_binary_cross_entropy(logits, inputs).sum(1) + divergence.sum(1)

    def noise(self, rng: np.random.Generator, events: int) -> Floats:
        return rng.standard_normal((events, self.latent), dtype=np.float32)

    def optimizer(self, learning_rate: Tensor) -> Any:
        return optax.rmsprop(learning_rate)


@dataclass(kw_only=True, eq=False, repr=False)
class VAE(NetworkEstimator):
    """The variational autoencoder of [1]_. It needs the ``nn`` extra.

    Features are scaled to [0, 1] by the training events' range. RMSprop minimises the cross-entropy
    of the reconstruction plus the Kullback-Leibler divergence from a unit Gaussian.

    Parameters
    ----------
    hidden : sequence of int, default (10, 5)
        The widths of the encoder's hidden layers. The decoder mirrors them.
    latent : int, default 2
        The number of latent dimensions.
    max_epochs : int, default 50
        The passes over the training events.
    batch_size : int, default 256
        The events in each step.
    learning_rate : float, default 0.001
        The step size of RMSprop.
    random_state : int, numpy.random.Generator or None
        The seed of the initial layers and of all random numbers in the training.

    Attributes
    ----------
    n_features_in_ : int
        The number of features.
    feature_names_in_ : array of str
        Their names, if `X` had any.
    offset_, scale_ : array of shape (features,)
        The training events' minimum and range.
    layers_ : list of (array, array)
        Each layer's matrix and bias.
    loss_curve_ : list of float
        The mean training loss in each epoch.

    References
    ----------
    .. [1] Khosa, Sanz and Soughton, arXiv:2203.03669.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> model = le.models.VAE(random_state=0).fit(le.datasets.gaussian(2000, rng=0))
    >>> typical, outlier = model.reconstruction_error([[0, 0], [6, -6]])
    >>> bool(outlier > 10 * typical)
    True
    """

    hidden: tuple[int, ...] = (10, 5)
    latent: int = 2
    max_epochs: int = 50
    batch_size: int = 256
    learning_rate: float = 1e-3
    random_state: Any = None

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the background events `X`, each with its `sample_weight`. `y` is unused."""
        inputs = self._validated(X, reset=True)
        self._fit(inputs, np.zeros(len(inputs), np.float32), sample_weight)
        return self

    def reconstruction_error(self, X: ArrayLike) -> Floats:
        """Each event's mean squared error in the scaled features. High means anomalous."""
        return self._outputs(X)

    def _network(self) -> Network:
        latent = check_count("latent", self.latent, most=10_000)
        return Autoencoder(self.n_features_in_, layer_widths(self.hidden), latent)

    def _fit_scaling(self, inputs: Floats) -> None:
        self.offset_, self.scale_ = inputs.min(axis=0), np.ptp(inputs, axis=0)
