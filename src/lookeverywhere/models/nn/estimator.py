"""What the estimators of all networks share: their checks, scaling, fit and saving."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError, check_count, check_positive
from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.models.nn.architectures import Layers, Network
from lookeverywhere.models.nn.saving import to_arrays
from lookeverywhere.models.nn.training import Epoch, TrainingSet, evaluate, train


class NetworkEstimator(BaseEstimator):
    """A subclass names its network, and may scale the inputs in its own way."""

    max_epochs: int
    batch_size: int
    learning_rate: float
    random_state: Any

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as plain arrays (`.npz`), for `lookeverywhere.models.load`."""
        with atomic_write(Path(path)) as file:
            np.savez(file, allow_pickle=False, **to_arrays(self))

    def _network(self) -> Network:
        raise NotImplementedError

    def _fit_scaling(self, inputs: Floats) -> None:
        """Set each feature's `offset_` and `scale_`: unless overridden, to standardise it."""
        self.offset_ = inputs.mean(axis=0, dtype=float)
        # Measured from the first event, so that a constant feature has a spread of exactly 0.
        self.scale_ = (inputs - inputs[0]).std(axis=0, dtype=float)

    def _scaled(self, inputs: Floats) -> Floats:
        return divided(inputs - self.offset_, self.scale_)

    def _validated(self, X: ArrayLike, *, reset: bool) -> Floats:
        return validate_data(self, X, reset=reset, dtype=(np.float64, np.float32))

    def _fit(self, inputs: Floats, labels: Array, sample_weight: ArrayLike | None) -> None:
        self._fit_scaling(inputs)
        sample = TrainingSet(
            self._scaled(inputs), labels, _unit_weights(sample_weight, len(inputs))
        )
        self.loss_curve_: list[float] = []
        layers = self._train(sample, np.random.default_rng(self.random_state))
        self.layers_: Layers = jax.tree.map(np.array, layers)

    def _train(self, sample: TrainingSet, rng: np.random.Generator) -> Layers:
        for epoch in self._epochs(sample, rng):
            layers = epoch.layers
        return layers

    def _epochs(self, sample: TrainingSet, rng: np.random.Generator) -> Iterator[Epoch]:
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


def divided(values: Floats, scale: Floats) -> Floats:
    """`values` / `scale` as float32, where a scale of 0 stands for 1."""
    return (values / np.where(scale > 0, scale, 1)).astype(np.float32, copy=False)


def layer_widths(hidden: Any) -> tuple[int, ...]:
    widths = np.atleast_1d(hidden).tolist()
    return tuple(check_count("A layer's width", width, most=10_000) for width in widths)


def _unit_weights(sample_weight: ArrayLike | None, events: int) -> Floats:
    """The weights with a mean of 1, so that their unit does not matter."""
    weights = np.ones(events) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (events,):
        raise InputError(f"sample_weight has shape {weights.shape}, for {events:,} events.")
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError("Each sample_weight must be finite and not negative, and not all zero.")
    return (weights / weights.mean()).astype(np.float32)
