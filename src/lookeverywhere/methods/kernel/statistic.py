"""ln T, the prior-weighted sum of a subset's likelihood ratios, for 32 sets of counts at once."""

import math

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.methods.kernel.alternatives import STRENGTHS
from lookeverywhere.methods.kernel.grid import shape_of
from lookeverywhere.methods.kernel.lanes import (
    ALL_LANES,
    LANES,
    above,
    filled,
    load,
    multiply_add,
    store,
)
from lookeverywhere.methods.kernel.profiles import MAX_AXES, Bank
from lookeverywhere.methods.kernel.subsets import Subset
from lookeverywhere.simd import aligned_zeros, lowest_bit

_Profiles = tuple[Floats, Ints]  # a bank's profiles and spans
_UNUSED_AXIS = Bank.of([np.ones(1)], np.ones(1))
_LOG_NEGLIGIBLE = -16.0  # relative to a lane's largest term so far


def log_statistics(subset: Subset, counts: Ints, ceiling: float = math.inf) -> Floats:
    """For the data `counts` as (cell, lane), which are overwritten.

    A lane stops at a term above `ceiling`, and its value is then a lower bound.
    """
    unused = MAX_AXES - len(subset.axes)
    banks = [_UNUSED_AXIS] * unused + [axis.bank for axis in subset.axes]
    shape = (1,) * unused + shape_of(subset.axes)
    slabs = (aligned_zeros((math.prod(shape[axis + 1 :]), LANES), np.float32) for axis in range(4))
    log_norm = math.log(subset.total_weight)
    largest, scaled = _sum_terms(
        _to_excess(counts, subset.events, subset.data_share),
        tuple(slabs),
        tuple((bank.profiles, bank.spans) for bank in banks),
        subset.thresholds,
        subset.terms,
        ceiling + log_norm,
    )
    with np.errstate(divide="ignore"):
        return largest + np.log(scaled) - log_norm


@compiled
def _to_excess(counts: Ints, events: Ints, data_share: float) -> Floats:
    excess = counts.view(np.float32)
    for cell in range(len(events)):
        mean = filled(data_share * events[cell])
        store(excess, cell, multiply_add(mean, filled(-1.0), load(counts, cell)))
    return excess


@compiled
def _sum_first_axis(cells: Floats, bank: _Profiles, profile: int, sums: Floats) -> None:
    weights, (start, stop) = bank[0][profile], bank[1][profile]
    for rest in range(len(sums)):
        total = filled(0.0)
        for place in range(start, stop):
            row = place * len(sums) + rest
            total = multiply_add(filled(weights[np.uint64(place)]), load(cells, row), total)
        store(sums, rest, total)


@compiled
def _sum_terms(
    excess: Floats,
    slabs: tuple[Floats, ...],
    banks: tuple[_Profiles, ...],
    thresholds: Floats,
    terms: Floats,
    ceiling: float,
) -> tuple[Floats, Floats]:
    """A streaming log-sum-exp per lane: the terms sum to `scaled` times exp(`largest`).

    Summing one axis at a time keeps the partial sums in cache.
    """
    volume, plane, line, point = slabs
    largest, scaled = np.full(LANES, -1e30), np.zeros(LANES)
    weights, spans = banks[3]
    region, open_lanes = 0, ALL_LANES
    for first in range(len(banks[0][0])):
        _sum_first_axis(excess, banks[0], first, volume)
        for second in range(len(banks[1][0])):
            _sum_first_axis(volume, banks[1], second, plane)
            for third in range(len(banks[2][0])):
                _sum_first_axis(plane, banks[2], third, line)
                for fourth in range(len(weights)):
                    total = filled(0.0)
                    for place in range(spans[fourth, 0], spans[fourth, 1]):
                        weight = filled(weights[fourth, np.uint64(place)])
                        total = multiply_add(weight, load(line, place), total)
                    lanes = above(total, filled(thresholds[region])) & open_lanes
                    store(point, 0, total)
                    while lanes:
                        lane = lowest_bit(lanes)
                        lanes &= lanes - 1
                        for index in range(STRENGTHS):
                            term = (
                                terms[region, 0, index] * point[0, lane] - terms[region, 1, index]
                            )
                            rise = term - largest[lane]
                            if rise > 0:
                                scaled[lane] = scaled[lane] * math.exp(-rise) + 1
                                largest[lane] = term
                            elif rise > _LOG_NEGLIGIBLE:
                                scaled[lane] += math.exp(rise)
                        if largest[lane] > ceiling:
                            open_lanes &= ~(1 << lane)
                    region += 1
    return largest, scaled
