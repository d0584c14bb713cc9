"""Bin edges at quantiles that never cut through tied values."""

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.jit import compiled

# Values this close, relative to their size, are one value stored at two precisions.
_SAME_VALUE = 2.5e-7
MOST_EDGES = 2**16 - 1
_KEY_BITS = 19  # of a float32: its sign, its exponent, and ten bits of its mantissa
_FEWEST_FOR_TABLE = 100_000  # values, that repay the building of a table of all keys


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
    if len(values) >= _FEWEST_FOR_TABLE:
        return _look_up(np.array(edges, float), np.ascontiguousarray(values))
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


@compiled
def _look_up(edges: Floats, values: Floats) -> Ints:
    """A value's leading bits nearly always settle its bin. Bisection does the rest."""
    edges_below = np.empty((1 << _KEY_BITS) + 1, np.uint16)  # by key
    # Measured from a middle edge, so that a narrow peak far from 0 has many keys too.
    finite = edges[np.isfinite(edges)]
    centre, start = finite[len(finite) // 2] if len(finite) else 0.0, 0
    for number in range(len(edges)):
        end = _key(edges[number] - centre) + 1
        edges_below[start:end] = number
        start = end
    edges_below[start:] = len(edges)
    numbers = np.empty(len(values), np.uint16)
    for index in range(len(values)):
        key = np.uint64(_key(values[index] - centre))
        low, high = np.int64(edges_below[key]), np.int64(edges_below[key + np.uint64(1)])
        while low < high:
            middle = (low + high) >> 1
            is_below = np.int64(edges[np.uint64(middle)] <= values[index])
            low, high = low + is_below * (middle + 1 - low), middle + is_below * (high - middle)
        numbers[index] = low
    return numbers


@compiled(inline="always")
def _key(value: float) -> np.int64:
    """The leading bits, as a whole number that never falls as the value rises."""
    bits = np.int64(np.float32(np.float32(value) + np.float32(0)).view(np.int32))  # -0 + 0 is +0
    rising = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    return (rising + 2**31) >> (32 - _KEY_BITS)
