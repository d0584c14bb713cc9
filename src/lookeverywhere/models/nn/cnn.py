"""The convolutional network for jet images."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax.nn import relu
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter
from sklearn.utils.validation import check_array

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError, check_positive
from lookeverywhere.models.nn.architectures import Layers, Network, Tensor, dense_stack
from lookeverywhere.models.nn.classifiers import NetworkClassifier
from lookeverywhere.models.nn.convolution import convolve, convolve_directly, max_pool
from lookeverywhere.models.nn.estimator import divided

SMALLEST_SIDE, LARGEST_SIDE = 8, 128


@dataclass(frozen=True)
class Convolutional(Network):
    height: int
    width: int
    channels: int

    events_per_call: ClassVar[int] = 800

    @property
    def events_per_pass(self) -> int:
        return math.ceil(16_000 / (self.height * self.width))

    def _pooled_size(self, poolings: int, filters: int) -> int:
        return math.prod((side - 4) // 2**poolings for side in (self.height, self.width)) * filters

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        kernels = [(9 * self.channels, 30), (9 * 30, 30), (9 * 30, 40), (9 * 40, 40)]
        return [*kernels, (self._pooled_size(2, 40), 300), (300, 1)]

    def noise(self, rng: np.random.Generator, events: int) -> Array:
        """A random byte for each value that dropout may drop."""
        size = self._pooled_size(1, 30) + self._pooled_size(2, 40)
        return rng.bit_generator.random_raw((events, math.ceil(size / 8))).view(np.uint8)

    def outputs(self, layers: Layers, inputs: Tensor, noise: Tensor = None) -> Tensor:
        kernels, biases = zip(*layers[:4], strict=True)
        # Scores always take tiles of 5, so that a saved model keeps every digit of them.
        tiles = (5,) if noise is None else (5, 6)
        # An odd last row or column would only feed values that pooling drops.
        images = inputs[:, : self.height // 2 * 2, : self.width // 2 * 2].transpose(1, 2, 0, 3)
        images = relu(convolve_directly(images, kernels[0]) + biases[0])
        # Pooling commutes with the bias and the ReLU, which then have a quarter of the work.
        images = relu(max_pool(convolve(images, kernels[1], tiles)) + biases[1])
        images, noise = _dropout(images, 0.25, noise)
        images = relu(convolve(_framed(images), kernels[2], tiles) + biases[2])
        images = relu(max_pool(convolve(_framed(images), kernels[3], tiles)) + biases[3])
        images, noise = _dropout(images, 0.3, noise)
        return dense_stack(layers[4:], images.transpose(2, 0, 1, 3).reshape(len(inputs), -1))[:, 0]


def _framed(images: Tensor) -> Tensor:
    return jnp.pad(images, ((1, 1), (1, 1), (0, 0), (0, 0)))


def _dropout(images: Tensor, rate: float, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The images after dropout, if training, and the noise that is still unused."""
    if noise is None:
        return images, None
    used, rest = jnp.split(noise.ravel(), [images.size])
    dropped = round(256 * rate)
    kept = used.reshape(images.shape) >= dropped
    return jnp.where(kept, images / (1 - dropped / 256), 0), rest


@dataclass(kw_only=True, eq=False, repr=False)
class CNNClassifier(NetworkClassifier):
    """The jet-image tagger of [1]_, trained with Adam. It needs the ``nn`` extra.

    Two 3 x 3 convolutions of 30 filters, 2 x 2 pooling, dropout of 0.25, two padded convolutions
    of 40 filters, pooling, dropout of 0.3, and a dense layer of 300. `X` has the shape (events,
    height, width) or (events, height, width, channels). Each image is scaled to a maximum of 1.

    Parameters
    ----------
    smear : float, default 0
        Blur every image, in training and in scoring, with a Gaussian of this many pixels.
    max_epochs : int, default 20
        The passes over the training events.
    batch_size : int, default 100
        The events in each step.
    learning_rate : float, default 0.001
        The step size of Adam.
    random_state : int, numpy.random.Generator or None
        The seed of the initial layers and of all random numbers in the training.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The labels, in the order of the columns of `predict_proba`.
    image_shape_ : tuple of int
        The images' height, width and channels.
    layers_ : list of (array, array)
        Each layer's matrix and bias.
    loss_curve_ : list of float
        The mean training loss in each epoch.

    References
    ----------
    .. [1] Khosa, Sanz and Soughton, arXiv:2203.03669.

    Examples
    --------
    >>> import numpy as np
    >>> import lookeverywhere as le
    >>> images, labels = np.random.default_rng(0).random((200, 8, 8)), np.arange(200) % 2
    >>> images[labels == 1, 3:5, 3:5] += 5
    >>> model = le.models.CNNClassifier(max_epochs=10, random_state=0).fit(images, labels)
    >>> model.predict(images[:4])
    array([0, 1, 0, 1])
    """

    smear: float = 0.0
    max_epochs: int = 20
    batch_size: int = 100
    learning_rate: float = 1e-3
    random_state: Any = None

    def _network(self) -> Network:
        return Convolutional(*self.image_shape_)

    def _validated(self, X: ArrayLike, *, reset: bool) -> Floats:
        images = check_array(X, allow_nd=True, dtype=np.float32)
        images = check_images(images, "X", None if reset else self.image_shape_)
        self.image_shape_: tuple[int, ...] = images.shape[1:]
        return images

    def _fit_scaling(self, inputs: Floats) -> None:
        """There is nothing to fit: each image has its own scale."""

    def _scaled(self, inputs: Floats) -> Floats:
        if check_positive("smear", self.smear, or_zero=True) > max(self.image_shape_):
            raise InputError(f"smear is in pixels, and {self.smear} is more than the whole image.")
        images = gaussian_filter(inputs, self.smear, mode="nearest", axes=(1, 2))
        return divided(images, np.abs(images).max(axis=(1, 2, 3), keepdims=True))


def check_images(images: Array, source: str, shape: tuple[int, ...] | None) -> Array:
    """The images with an axis for channels, if a network for `shape`, or any, takes them."""
    shaped = images[..., None] if images.ndim == 3 else images
    if shaped.ndim != 4 or not all(SMALLEST_SIDE <= n <= LARGEST_SIDE for n in shaped.shape[1:3]):
        raise InputError(
            f"{source} has the shape {images.shape}. The CNN takes (events, height, width) or "
            f"(events, height, width, channels), with {SMALLEST_SIDE} to {LARGEST_SIDE} pixels "
            "a side."
        )
    if shape is not None and shaped.shape[1:] != shape:
        found, needed = (" x ".join(map(str, sides)) for sides in (shaped.shape[1:], shape))
        raise InputError(
            f"{source} holds images of {found} (height x width x channels), "
            f"and the model is for {needed}. Give all samples the same pixels."
        )
    return shaped
