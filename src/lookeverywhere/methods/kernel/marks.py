"""Random marks, 32 sets at once: bit i of an event's word says whether it is data in set i."""

import math

import numpy as np
from numba import njit

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.methods.kernel.lanes import (
    ALL_LANES,
    LANES,
    above,
    count_marks,
    filled,
    load,
    multiply_add,
    store,
)
from lookeverywhere.simd import lowest_bit


@njit(nogil=True, cache=True)
def independent_marks(events: int, data_share: float, rng: np.random.Generator) -> Ints:
    """Bernoulli marks. Each random word gives the next binary digit of 32 uniform numbers.

    A lane is decided at the first digit in which its number differs from `data_share`.
    """
    marks = np.empty(events, np.uint32)
    for event in range(events):
        below, undecided, digits_left = 0, ALL_LANES, data_share
        while undecided and digits_left:
            digits = int(rng.random() * (ALL_LANES + 1))
            digits_left *= 2
            if digits_left >= 1:
                digits_left -= 1
                below |= undecided & ~digits
                undecided &= digits
            else:
                undecided &= ~digits
        marks[event] = below
    return marks


@njit(nogil=True, cache=True)
def fix_totals(marks: Ints, data_events: int, rng: np.random.Generator) -> None:
    """Flip random marks until each set has `data_events`, which gives uniform permutations."""
    totals = np.zeros((1, LANES), np.int32)
    for word in marks:
        count_marks(totals, 0, word)
    for lane in range(LANES):
        surplus = totals[0, lane] - data_events
        while surplus:
            event = int(rng.random() * len(marks))
            if (marks[event] >> lane & 1) == (surplus > 0):
                marks[event] ^= 1 << lane
                surplus -= np.sign(surplus)


@njit(nogil=True, cache=True)
def plant_signals(
    marks: Ints,
    codes: Ints,
    factors: Floats,
    code_count: int,
    data_share: float,
    rng: np.random.Generator,
) -> None:
    """Raise each event's log-odds by the product of its `factors[coordinate, code]`.

    `factors` has its first two axes flattened.
    """
    shifts = np.empty((1, LANES), np.float32)
    for event in range(len(marks)):
        shift = filled(1.0)
        for coordinate in range(len(codes)):
            factor = load(factors, coordinate * code_count + codes[coordinate, event])
            shift = multiply_add(shift, factor, filled(0.0))
        store(shifts, 0, shift)
        lanes = above(shift, filled(0.0)) & ~np.int64(marks[event])
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            # A template event stays template with the chance 1 / (1 + share (e^shift - 1)).
            if rng.random() * (1 + data_share * (math.exp(shifts[0, lane]) - 1)) > 1:
                marks[event] |= 1 << lane
