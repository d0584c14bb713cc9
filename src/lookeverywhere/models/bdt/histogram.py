"""Sum the gradients, hessians and counts of a leaf's events, bin by bin.

The sums are integers, so a parent's histogram minus one child's is exactly the other child's,
however many events there are. A bin is two int64, which one instruction adds: `gradient`, and
`packed`, which has the count in its low `count_bits` bits and the hessian above them.
"""

from typing import NamedTuple

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.models.bdt.intrinsics import add_pair, kernel
from lookeverywhere.models.bdt.sampling import Half

SUMS = np.dtype([("gradient", np.int64), ("packed", np.int64)], align=True)
SLOTS = 256  # the bins, rounded up to whole vectors
CHUNK = 1024  # events whose terms are worked out together
GRADIENT_UNIT = 2.0**30  # the integer that stands for a gradient of 1


class FixedPoint(NamedTuple):
    """How the hessian and count of up to a given number of events share one integer."""

    count_bits: int
    hessian_unit: float

    @classmethod
    def for_events(cls, events: int) -> "FixedPoint":
        count_bits = events.bit_length()
        # A hessian is at most 1/4, so `packed` stays under 2^63.
        return cls(count_bits, min(GRADIENT_UNIT, 2.0 ** (64 - 2 * count_bits)))


@kernel
def fill_histogram(
    half: Half, events: Ints, fixed: FixedPoint, odds: Floats, terms: Array, histogram: Array
) -> None:
    """Set `histogram[feature, bin]` to the sums over the `events` in that bin or a lower one.

    `odds` and `terms` are work space for one chunk.
    """
    for feature in range(len(histogram)):
        for slot in range(SLOTS):
            histogram[feature, slot].gradient = 0
            histogram[feature, slot].packed = 0
    for start in range(0, len(events), CHUNK):
        chunk = events[start : start + CHUNK]
        _find_terms(half, chunk, fixed, odds, terms)
        _add_terms(half.codes, chunk, terms, histogram)
    for feature in range(len(histogram)):
        gradient = packed = 0
        for slot in range(SLOTS):
            gradient += histogram[feature, slot].gradient
            packed += histogram[feature, slot].packed
            histogram[feature, slot].gradient = gradient
            histogram[feature, slot].packed = packed


@kernel
def subtract_histogram(parent: Array, child: Array) -> None:
    for feature in range(len(parent)):
        for slot in range(SLOTS):
            parent[feature, slot].gradient -= child[feature, slot].gradient
            parent[feature, slot].packed -= child[feature, slot].packed


@kernel
def _find_terms(half: Half, events: Ints, fixed: FixedPoint, odds: Floats, terms: Array) -> None:
    """The log loss has gradient p - y and hessian p (1 - p), where p = odds / (1 + odds)."""
    for index in range(len(events)):  # on its own, so that the next loop can use vectors
        odds[index] = half.odds[events[index]]
    gradient_unit, hessian_unit = np.float32(GRADIENT_UNIT), np.float32(fixed.hessian_unit)
    for index in range(len(events)):
        p_template = np.float32(1) / (np.float32(1) + odds[index])
        p_data = odds[index] * p_template
        gradient = -p_template if events[index] < half.n_data else p_data
        terms[index].gradient = np.int32(np.rint(gradient * gradient_unit))
        hessian = np.int32(np.rint(p_data * p_template * hessian_unit))
        terms[index].packed = hessian << fixed.count_bits | 1


@kernel
def _add_terms(codes: Array, events: Ints, terms: Array, histogram: Array) -> None:
    # Four features at a time share the loads, and their histograms fit the first-level cache.
    in_fours = len(codes) // 4 * 4
    for first in range(0, in_fours, 4):
        sums, columns = histogram[first:], codes[first:]
        for index in range(len(events)):
            event, gradient, packed = events[index], terms[index].gradient, terms[index].packed
            for feature in range(4):
                add_pair(sums[feature], columns[feature, event], gradient, packed)
    for feature in range(in_fours, len(codes)):
        sums, column = histogram[feature], codes[feature]
        for index in range(len(events)):
            add_pair(sums, column[events[index]], terms[index].gradient, terms[index].packed)
