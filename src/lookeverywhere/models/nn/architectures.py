"""What each network computes. All are hashable, so that JAX compiles each only once."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import jax
import numpy as np
import optax

from lookeverywhere.arrays import Array

Tensor = Any  # a NumPy or a JAX array
Layers = list[tuple[Tensor, Tensor]]  # each layer's matrix and bias


@dataclass(frozen=True)
class Network:
    """Layers that give one number per event: unless overridden, a classifier's log-odds."""

    # Several batches go to JAX at once, since a call from Python can cost more than a batch.
    events_per_call: ClassVar[int] = 8192

    @property
    def events_per_pass(self) -> int:
        """About how many events go through the layers together: those that fit the CPU's cache."""
        return 1024

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        raise NotImplementedError

    def outputs(self, layers: Layers, inputs: Tensor, noise: Tensor = None) -> Tensor:
        raise NotImplementedError

    def losses(self, layers: Layers, inputs: Tensor, labels: Tensor, noise: Tensor) -> Tensor:
        return optax.sigmoid_binary_cross_entropy(self.outputs(layers, inputs, noise), labels)

    def noise(self, rng: np.random.Generator, events: int) -> Array | None:
        """The random numbers that training needs for each event. NumPy draws them faster."""
        return None

    def optimizer(self, learning_rate: Tensor) -> Any:
        return optax.adam(learning_rate)

    def initial_layers(self, rng: np.random.Generator) -> Layers:
        """Glorot's uniform matrices, and biases of 0."""
        return [
            (
                (rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))).astype(np.float32),
                np.zeros(shape[1], np.float32),
            )
            for shape in self.layer_shapes
        ]


def dense_stack(layers: Layers, values: Tensor) -> Tensor:
    """Dense layers, with a ReLU after all but the last."""
    for matrix, bias in layers[:-1]:
        values = jax.nn.relu(values @ matrix + bias)
    matrix, bias = layers[-1]
    return values @ matrix + bias


@dataclass(frozen=True)
class Dense(Network):
    features: int
    hidden: tuple[int, ...]

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        return list(pairwise((self.features, *self.hidden, 1)))

    def outputs(self, layers: Layers, inputs: Tensor, noise: Tensor = None) -> Tensor:
        return dense_stack(layers, inputs)[:, 0]
