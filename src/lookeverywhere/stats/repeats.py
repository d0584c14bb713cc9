"""How often values occur in each of two sorted arrays."""

import numpy as np

from lookeverywhere.arrays import Array, Ints
from lookeverywhere.jit import compiled


@compiled
def repeated_counts(first: Array, second: Array) -> Ints:
    """As (array, value), for the values that occur more than once in both together.

    One merging pass is several times faster than sorting them together.
    """
    counts = np.empty((2, (len(first) + len(second)) // 2 + 1), np.int64)
    in_first = in_second = found = 0
    while in_first < len(first) or in_second < len(second):
        if in_first == len(first) or in_second == len(second):
            value = second[in_second] if in_first == len(first) else first[in_first]
        else:
            value = min(first[in_first], second[in_second])
        own, other = _run_length(first, in_first, value), _run_length(second, in_second, value)
        in_first, in_second = in_first + own, in_second + other
        counts[0, found], counts[1, found] = own, other
        found += own + other > 1
    return counts[:, :found]


@compiled(inline="always")
def _run_length(ordered: Array, start: int, value: float) -> int:
    if start == len(ordered):
        return 0
    # "Not above" also moves past a NaN. The first step has no branch, which none could predict.
    end = start + (not ordered[start] > value)
    while end < len(ordered) and not ordered[end] > value:
        end += 1
    return end - start
