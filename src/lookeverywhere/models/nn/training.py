"""The one training loop, and the evaluation of a trained network.

JAX compiles once per array shape. So events reach it in pieces of one size, padded with events of
weight 0, and a sample of a new size costs no compilation.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.models.nn.architectures import Layers, Network, Tensor


class TrainingSet(NamedTuple):
    inputs: Floats
    labels: Array
    weights: Floats

    def take(self, rows: Ints) -> "TrainingSet":
        return TrainingSet(*(array.take(rows, axis=0) for array in self))


class Epoch(NamedTuple):
    layers: Layers
    loss: float  # the mean over the training events


def train(
    network: Network,
    sample: TrainingSet,
    rng: np.random.Generator,
    batch_size: int,
    learning_rate: float,
) -> Iterator[Epoch]:
    """Train for as many epochs as the caller takes."""
    layers = network.initial_layers(rng)
    state = _initial_state(network, layers)
    size = math.ceil(network.events_per_call / batch_size) * batch_size
    while True:
        order, total = rng.permutation(len(sample.inputs)), 0.0
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            piece = (*(_padded(part, size) for part in sample.take(rows)), network.noise(rng, size))
            batches = math.ceil(len(rows) / batch_size)
            layers, state, loss = _descend(
                network, batch_size, layers, state, piece, batches, learning_rate
            )
            total += float(loss)
        yield Epoch(layers, total / len(order))


def evaluate(network: Network, layers: Layers, inputs: Floats) -> Floats:
    """The network's output for each event."""
    size, layers = network.events_per_pass, jax.device_put(layers)
    outputs = np.empty(len(inputs))
    for start in range(0, len(inputs), size):
        piece = inputs[start : start + size]
        values = np.asarray(_outputs(network, layers, _padded(piece, size)))
        outputs[start : start + size] = values[: len(piece)]
    return outputs


def _padded(array: Array, size: int) -> Floats:
    padded = np.zeros((size, *array.shape[1:]), np.float32)
    padded[: len(array)] = array
    return padded


@partial(jax.jit, static_argnums=0)
def _initial_state(network: Network, layers: Layers) -> Any:
    return network.optimizer(0.0).init(layers)


@partial(jax.jit, static_argnums=0)
def _outputs(network: Network, layers: Layers, inputs: Tensor) -> Tensor:
    return network.outputs(layers, inputs)


# The default schedule hands a step's small operations to other threads, which only costs time.
@partial(
    jax.jit,
    static_argnums=(0, 1),
    compiler_options={"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"},
)
def _descend(
    network: Network,
    batch_size: int,
    layers: Layers,
    state: Any,
    piece: Any,
    batches: int,
    learning_rate: float,
) -> tuple[Layers, Any, Tensor]:
    """Take a step for each of the first `batches` batches of `piece`, and sum their losses."""
    divisors = (size for size in range(1, batch_size + 1) if batch_size % size == 0)
    pass_size = min(divisors, key=lambda size: abs(math.log(size / network.events_per_pass)))
    shape = (-1, batch_size // pass_size, pass_size)
    piece = jax.tree.map(lambda part: part.reshape(*shape, *part.shape[1:]), piece)

    @jax.value_and_grad
    def loss_and_gradient(layers: Layers, events: Any) -> Tensor:
        inputs, labels, weights, noise = events
        return (weights * network.losses(layers, inputs, labels, noise)).sum() / batch_size

    def step(index: int, carried: tuple[Layers, Any, Tensor]) -> tuple[Layers, Any, Tensor]:
        layers, state, total = carried
        passes = jax.tree.map(lambda part: part[index], piece)
        (loss, gradient), _ = jax.lax.scan(
            lambda sums, events: (optax.tree.add(sums, loss_and_gradient(layers, events)), None),
            optax.tree.zeros_like((total, layers)),
            passes,
        )
        updates, state = network.optimizer(learning_rate).update(gradient, state)
        return optax.apply_updates(layers, updates), state, total + loss * batch_size

    return jax.lax.fori_loop(0, batches, step, (layers, state, np.float32(0)))
