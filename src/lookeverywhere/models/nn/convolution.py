"""3 x 3 convolutions as matrix products, which on a CPU are far faster than XLA's own.

Images have the axes (row, column, event, channel). A kernel is a matrix with a row for each
(row, column, input channel) and a column for each output channel. Nothing is padded.
"""

import math

import jax.numpy as jnp
import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.models.nn.architectures import Tensor

_POINTS = (0, 1, -1, 2, 0.5, -0.5, -2)
_FEW_TILES = 16


def _transforms(tile: int) -> list[Floats]:
    """Of a kernel, of a patch of the input, and back to a square of `tile` outputs a side.

    Lavin and Gray, arXiv:1509.09308: between these transforms a convolution is a product point by
    point, with 49 multiplications for a tile of 5 where the definition needs 225.
    """

    def powers(count: int) -> Floats:
        """The matrix that evaluates a polynomial of `count` terms at the points and at infinity."""
        finite = np.vander(_POINTS[: tile + 1], count, increasing=True)
        return np.vstack([finite, np.eye(count)[-1]])

    along_one_axis = powers(3), np.linalg.inv(powers(tile + 2)).T, powers(tile).T
    return [np.kron(one, one).astype(np.float32) for one in along_one_axis]


def convolve_directly(images: Tensor, kernel: Tensor) -> Tensor:
    """By the definition, which is quicker where the images have few channels."""
    height, width = images.shape[0] - 2, images.shape[1] - 2
    shifted = [images[i : i + height, j : j + width] for i, j in np.ndindex(3, 3)]
    neighbours = jnp.stack(shifted, axis=3)
    return (neighbours.reshape(-1, len(kernel)) @ kernel).reshape(*neighbours.shape[:3], -1)


def convolve(images: Tensor, kernel: Tensor, tiles: tuple[int, ...]) -> Tensor:
    """By Winograd's algorithm, with whichever side of `tiles` covers the images at least cost."""
    height, width, events, channels = images.shape

    def grid(tile: int) -> tuple[int, int]:
        return math.ceil((height - 2) / tile), math.ceil((width - 2) / tile)

    tile = min(tiles, key=lambda tile: math.prod(grid(tile)) * (tile + 2) ** 3)
    (rows, columns), patch = grid(tile), tile + 2
    spare = ((0, rows * tile + 2 - height), (0, columns * tile + 2 - width), (0, 0), (0, 0))
    patches = _patches(jnp.pad(images, spare), tile)

    of_kernel, of_patch, to_tile = _transforms(tile)
    patches = jnp.dot(of_patch, patches.reshape(patch**2, -1)).reshape(patch**2, -1, channels)
    kernel = jnp.dot(of_kernel, kernel.reshape(9, -1)).reshape(patch**2, channels, -1)
    outputs = jnp.dot(to_tile, (patches @ kernel).reshape(patch**2, -1))

    outputs = outputs.reshape(tile, tile, rows, columns, events, -1)
    i, j = np.ogrid[: height - 2, : width - 2]
    return outputs[i % tile, j % tile, i // tile, j // tile]


def _patches(images: Tensor, tile: int) -> Tensor:
    """The input of each tile, with the tiles' axes after those of row and column."""
    rows, columns = (range(0, side - 2, tile) for side in images.shape[:2])
    side = tile + 2
    if len(rows) * len(columns) <= _FEW_TILES:
        return jnp.stack([images[i : i + side, j : j + side] for i in rows for j in columns], 2)
    # A slice's gradient is as large as what it was cut from, so many are cut in two steps.
    strips = jnp.stack([images[i : i + side] for i in rows], 2)
    return jnp.stack([strips[:, j : j + side] for j in columns], 3)


def max_pool(images: Tensor) -> Tensor:
    """The largest of each 2 x 2 square. An odd last row or column is dropped."""
    height, width = images.shape[0] // 2, images.shape[1] // 2
    squares = images[: 2 * height, : 2 * width].reshape(height, 2, width, 2, *images.shape[2:])
    for axis in (1, 2):
        first, second = jnp.unstack(squares, axis=axis)
        # The gradient of `where` is quicker than that of `maximum`, which shares out ties.
        squares = jnp.where(first >= second, first, second)
    return squares
