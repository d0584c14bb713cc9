"""3 x 3 convolutions as matrix products, which on a CPU are far faster than XLA's own.

Images have the axes (row, column, event, channel). A kernel is a matrix with a row for each
(row, column, input channel) and a column for each output channel. Nothing is padded.
"""

import math

import jax.numpy as jnp
import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.models.nn.architectures import Tensor

TILE = 5  # the side of the squares in which Winograd's algorithm gives its output
PATCH = TILE + 2  # the side of the input that one tile needs


def _powers(count: int) -> Floats:
    """The matrix that evaluates a polynomial of `count` terms at six points and at infinity."""
    points = (0, 1, -1, 2, 0.5, -0.5)
    return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])


# Lavin and Gray, arXiv:1509.09308: between these transforms a convolution is a product point by
# point, with 49 multiplications for a tile where the definition needs 225.
_OF_KERNEL, _OF_PATCH, _TO_TILE = (
    np.kron(along_one_axis, along_one_axis).astype(np.float32)
    for along_one_axis in (_powers(3), np.linalg.inv(_powers(PATCH)).T, _powers(TILE).T)
)


def convolve_directly(images: Tensor, kernel: Tensor) -> Tensor:
    """By the definition, which is quicker where the images have few channels."""
    height, width = images.shape[0] - 2, images.shape[1] - 2
    shifted = [images[i : i + height, j : j + width] for i, j in np.ndindex(3, 3)]
    neighbours = jnp.stack(shifted, axis=3)
    return (neighbours.reshape(-1, len(kernel)) @ kernel).reshape(*neighbours.shape[:3], -1)


def convolve(images: Tensor, kernel: Tensor) -> Tensor:
    """By Winograd's algorithm."""
    height, width, events, channels = images.shape
    rows, columns = math.ceil((height - 2) / TILE), math.ceil((width - 2) / TILE)
    spare = ((0, rows * TILE + 2 - height), (0, columns * TILE + 2 - width), (0, 0), (0, 0))
    images = jnp.pad(images, spare)
    corners = [(TILE * row, TILE * column) for row, column in np.ndindex(rows, columns)]
    patches = jnp.stack([images[i : i + PATCH, j : j + PATCH] for i, j in corners], axis=2)

    patches = jnp.dot(_OF_PATCH, patches.reshape(PATCH**2, -1)).reshape(PATCH**2, -1, channels)
    kernel = jnp.dot(_OF_KERNEL, kernel.reshape(9, -1)).reshape(PATCH**2, channels, -1)
    tiles = jnp.dot(_TO_TILE, (patches @ kernel).reshape(PATCH**2, -1))

    tiles = tiles.reshape(TILE, TILE, rows, columns, events, -1)
    i, j = np.ogrid[: height - 2, : width - 2]
    return tiles[i % TILE, j % TILE, i // TILE, j // TILE]


def max_pool(images: Tensor) -> Tensor:
    """The largest of each 2 x 2 square. An odd last row or column is dropped."""
    height, width = images.shape[0] // 2, images.shape[1] // 2
    squares = images[: 2 * height, : 2 * width].reshape(height, 2, width, 2, *images.shape[2:])
    for axis in (1, 2):
        first, second = jnp.unstack(squares, axis=axis)
        # The gradient of `where` is quicker than that of `maximum`, which shares out ties.
        squares = jnp.where(first >= second, first, second)
    return squares
