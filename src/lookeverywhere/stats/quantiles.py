"""Bin edges at quantiles that never cut through tied values."""

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.jit import compiled

# Values this close, relative to their size, are one value stored at two precisions.
_SAME_VALUE = 2.5e-7
MOST_EDGES = 2**16 - 1


def quantile_edges(ordered: Floats, quantiles: Floats) -> Floats:
    """Inner edges for the sorted values `ordered`. A value on an edge belongs to the bin above.

    A quantile inside a run of ties moves to the run's nearer end, so a common value, such as a
    multiplicity or -999, gets a bin to itself.
    """
    wanted = (quantiles * len(ordered)).astype(int)
    values = ordered[wanted]
    margin = np.abs(values) * _SAME_VALUE
    start = np.searchsorted(ordered, values - margin, side="left")
    end = np.searchsorted(ordered, values + margin, side="right")
    places = np.where(wanted - start <= end - wanted, start, end)
    return np.unique(ordered[places[(places > 0) & (places < len(ordered))]])


def bin_numbers(edges: Floats, values: Floats) -> Ints:
    """How many of up to `MOST_EDGES` edges lie at or below each value."""
    bits = len(edges).bit_length()
    padded = np.full(1 << bits, np.inf)
    padded[: len(edges)] = edges
    return _bisect(padded, bits, np.ascontiguousarray(values))


@compiled
def _bisect(edges: Floats, bits: int, values: Floats) -> Ints:
    """Without branches, which makes it several times faster than `searchsorted`."""
    numbers = np.empty(len(values), np.uint16)
    for index in range(len(values)):
        number = 0
        for bit in range(bits - 1, -1, -1):
            number += (edges[np.uint64(number + (1 << bit) - 1)] <= values[index]) << bit
        numbers[index] = number
    return numbers
