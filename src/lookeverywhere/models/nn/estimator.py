"""What the estimators of all networks share: their checks, scaling and fit."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError, check_count, check_positive
from lookeverywhere.models.nn.architectures import Layers, Network
from lookeverywhere.models.nn.training import Epoch, Sample, evaluate, train


class NetworkEstimator(BaseEstimator):
    """A subclass names its network, and how the inputs are scaled for it."""

    max_epochs: int
    batch_size: int
    learning_rate: float
    random_state: Any

    def _network(self) -> Network:
        raise NotImplementedError

    def _scaling(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Each feature's offset and scale, from the training events."""
        raise NotImplementedError

    def _scaled(self, inputs: Floats) -> Floats:
        return ((inputs - self.offset_) / self.scale_).astype(np.float32)

    def _validated(self, X: ArrayLike, *, reset: bool) -> Floats:
        return validate_data(self, X, reset=reset, dtype=(np.float64, np.float32))

    def _fit(self, inputs: Floats, labels: Array, sample_weight: ArrayLike | None) -> None:
        self.offset_, scale = self._scaling(inputs)
        self.scale_ = np.where(scale > 0, scale, 1.0)
        sample = Sample(self._scaled(inputs), labels, _unit_weights(sample_weight, len(inputs)))
        self.loss_curve_: list[float] = []
        layers = self._train(sample, np.random.default_rng(self.random_state))
        self.layers_: Layers = jax.tree.map(np.array, layers)

    def _train(self, sample: Sample, rng: np.random.Generator) -> Layers:
        for epoch in self._epochs(sample, rng):
            layers = epoch.layers
        return layers

    def _epochs(self, sample: Sample, rng: np.random.Generator) -> Iterator[Epoch]:
        batch_size = check_count("batch_size", self.batch_size, most=100_000)
        learning_rate = check_positive("learning_rate", self.learning_rate)
        epochs = train(self._network(), sample, rng, batch_size, learning_rate)
        for epoch in islice(epochs, check_count("The number of epochs", self.max_epochs)):
            if not np.isfinite(epoch.loss):
                raise InputError("The training diverged. Lower the learning rate.")
            self.loss_curve_.append(epoch.loss)
            yield epoch

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "layers_")
        inputs = self._scaled(self._validated(X, reset=False))
        return evaluate(self._network(), self.layers_, inputs)


def layer_widths(hidden: Any) -> tuple[int, ...]:
    return tuple(check_count("A layer's width", width) for width in np.atleast_1d(hidden).tolist())


def _unit_weights(sample_weight: ArrayLike | None, events: int) -> Floats:
    """The weights with a mean of 1, so that their unit does not matter."""
    weights = np.ones(events) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (events,):
        raise InputError(f"sample_weight has shape {weights.shape}, for {events:,} events.")
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError("Each sample_weight must be finite and not negative, and not all zero.")
    return (weights / weights.mean()).astype(np.float32)
