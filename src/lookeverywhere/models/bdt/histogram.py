"""Sum the gradients, hessians and counts of a leaf's events, bin by bin.

The sums are integers, so a parent's histogram minus one child's is exactly the other child's,
however many events there are. A bin is two int64, which one instruction adds: the gradient, and
the hessian above the count, in the low `count_bits` bits.
"""

from typing import NamedTuple

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.models.bdt.intrinsics import add_pair, kernel
from lookeverywhere.models.bdt.sampling import Sample

SLOTS = 256  # the bins, rounded up to whole vectors
CHUNK = 1024  # events whose terms are worked out together


class FixedPoint(NamedTuple):
    """How sums over up to a given number of events fit their integers."""

    count_bits: int
    unit: float  # the integer that stands for a gradient or hessian of 1

    @classmethod
    def for_events(cls, events: int) -> "FixedPoint":
        count_bits = events.bit_length()
        # A hessian is at most 1/4, and a gradient must fit an int32.
        return cls(count_bits, 2.0 ** min(30, 64 - 2 * count_bits))


@kernel
def fill_histogram(
    sample: Sample, events: Ints, fixed: FixedPoint, odds: Floats, terms: Ints, histogram: Ints
) -> None:
    """Set `histogram[feature, bin]` to the sums over the `events` in that bin or a lower one.

    `odds` and `terms` are work space for one chunk.
    """
    for feature in range(len(histogram)):
        for slot in range(SLOTS):
            histogram[feature, slot, 0] = histogram[feature, slot, 1] = 0
    for start in range(0, len(events), CHUNK):
        chunk = events[start : start + CHUNK]
        _find_terms(sample, chunk, fixed, odds, terms)
        _add_terms(sample.codes, chunk, terms, histogram)
    for feature in range(len(histogram)):
        gradient = packed = 0
        for slot in range(SLOTS):
            gradient += histogram[feature, slot, 0]
            packed += histogram[feature, slot, 1]
            histogram[feature, slot, 0] = gradient
            histogram[feature, slot, 1] = packed


@kernel
def subtract_histogram(parent: Ints, child: Ints) -> None:
    for feature in range(len(parent)):
        for slot in range(SLOTS):
            parent[feature, slot, 0] -= child[feature, slot, 0]
            parent[feature, slot, 1] -= child[feature, slot, 1]


@kernel
def _find_terms(sample: Sample, events: Ints, fixed: FixedPoint, odds: Floats, terms: Ints) -> None:
    """The log loss has gradient p - y and hessian p (1 - p), where p = odds / (1 + odds)."""
    for index in range(len(events)):  # on its own, so that the next loop can use vectors
        odds[index] = sample.odds[events[index]]
    unit = np.float32(fixed.unit)
    for index in range(len(events)):
        p_template = np.float32(1) / (np.float32(1) + odds[index])
        p_data = odds[index] * p_template
        gradient = -p_template if events[index] < sample.n_data else p_data
        terms[index, 0] = np.int32(np.rint(gradient * unit))
        terms[index, 1] = np.int32(np.rint(p_data * p_template * unit)) << fixed.count_bits | 1


@kernel
def _add_terms(codes: Array, events: Ints, terms: Ints, histogram: Ints) -> None:
    # Four features at a time share the loads, and their histograms fit the first-level cache.
    in_fours = len(codes) // 4 * 4
    for first in range(0, in_fours, 4):
        for index in range(len(events)):
            event = events[index]
            for offset in range(4):
                feature = np.uintp(first + offset)
                add_pair(histogram[feature], codes[feature, event], terms, index)
    for feature in range(in_fours, len(codes)):
        sums, column = histogram[feature], codes[feature]
        for index in range(len(events)):
            add_pair(sums, column[events[index]], terms, index)
