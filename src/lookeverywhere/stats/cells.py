"""Each event's place in a flattened table that has one axis per feature."""

import math
from collections.abc import Sequence

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.stats.quantiles import bin_numbers


def cells_of(edges: Sequence[Floats], columns: Sequence[Array]) -> Ints:
    """From values, and each feature's edges. Events outside share the place after the last."""
    cells, outside = np.zeros(len(columns[0]), np.int32), np.zeros(len(columns[0]), bool)
    for feature_edges, column in zip(edges, columns, strict=True):
        # In single precision, so that a value on an edge is in one bin however it was stored.
        values, limits = np.asarray(column, np.float32), feature_edges.astype(np.float32)
        cells = cells * (len(limits) - 1) + bin_numbers(limits[1:-1], values)
        outside |= (values < limits[0]) | (values > limits[-1])
    return np.where(outside, math.prod(len(one) - 1 for one in edges), cells)


@compiled
def cells_of_codes(codes: Ints, start: int, most: int, coordinates: Ints, offsets: Ints) -> Ints:
    """From bin numbers as (coordinate, event), for up to `most` events from `start`.

    Each axis has one of `coordinates`, and in `offsets` what each bin number adds to the place.
    """
    cells = np.zeros(min(most, codes.shape[1] - start), np.uint32)
    for axis in range(len(coordinates)):
        row, offset = codes[coordinates[axis], start:], offsets[axis]
        for event in range(len(cells)):
            cells[event] += offset[row[event]]
    return cells
