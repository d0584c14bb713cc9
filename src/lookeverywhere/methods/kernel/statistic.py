"""ln T, the prior-weighted sum of all regions' likelihood ratios, for 32 sets of marks at once."""

import math
import threading
from functools import lru_cache

import numpy as np
from numba import njit

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.methods.kernel.alternatives import STRENGTHS
from lookeverywhere.methods.kernel.grid import MAX_AXES, Grid, profile_bank, shape_of
from lookeverywhere.methods.kernel.lanes import (
    LANES,
    above,
    count_marks,
    filled,
    load,
    multiply_add,
    store,
)
from lookeverywhere.methods.kernel.regions import Subset
from lookeverywhere.simd import aligned_zeros, lowest_bit

# A profile bank for the kernels: its weights, and each profile's first and past-the-last bin.
Bank = tuple[Floats, Ints]
_LOG_NEGLIGIBLE = -16.0  # relative to a lane's largest term so far
_workspace = threading.local()


class RunningSum:
    """A streaming log-sum-exp per lane: the terms so far sum to `scaled` times exp(`largest`)."""

    def __init__(self, lanes_in_use: int, ceiling: float = math.inf) -> None:
        """A lane stops at a term above `ceiling`, and its sum is then a lower bound."""
        self.largest, self.scaled = np.full(LANES, -1e30), np.zeros(LANES)
        self.open_lanes, self.ceiling = lanes_in_use, ceiling

    def add(self, subset: Subset, share: float, grid: Grid, marks: Ints, data_share: float) -> None:
        if not self.open_lanes:
            return
        shape = (1,) * (MAX_AXES - len(subset.axes)) + shape_of(subset.axes)
        excess, *slabs = _scratch([math.prod(shape[axis:]) for axis in range(MAX_AXES)] + [1])
        _cell_excess(grid.cells(subset.axes), marks, subset.events, data_share, excess)
        self.open_lanes = _add_terms(
            excess,
            tuple(slabs),
            tuple(_bank(bins) for bins in shape),
            subset.thresholds,
            subset.terms,
            subset.log_prior(share),
            (self.largest, self.scaled, self.ceiling),
            self.open_lanes,
        )

    def log(self) -> Floats:
        with np.errstate(divide="ignore"):
            return self.largest + np.log(self.scaled)


@lru_cache(maxsize=256)
def _bank(bins: int) -> Bank:
    profiles = profile_bank(bins)
    inside = profiles > 0
    return profiles, np.stack([inside.argmax(axis=1), bins - inside[:, ::-1].argmax(axis=1)], 1)


def _scratch(row_counts: list[int]) -> list[Floats]:
    """Arrays of lanes, aligned to cache lines. A thread reuses its own, to save page faults."""
    if len(getattr(_workspace, "rows", ())) < sum(row_counts):
        _workspace.rows = aligned_zeros((sum(row_counts), LANES), np.float32)
    rows = _workspace.rows[: sum(row_counts)]
    return np.split(rows, np.cumsum(row_counts[:-1]))


@njit(nogil=True, cache=True)
def _cell_excess(cells: Ints, marks: Ints, events: Ints, data_share: float, excess: Array) -> None:
    counts = excess.view(np.int32)
    for cell in range(len(events)):
        store(excess, cell, filled(0.0))
    for event in range(len(cells)):
        count_marks(counts, cells[event], marks[event])
    for cell in range(len(events)):
        mean = filled(data_share * events[cell])
        store(excess, cell, multiply_add(mean, filled(-1.0), load(counts, cell)))


@njit(nogil=True, cache=True)
def _sum_first_axis(cells: Floats, bank: Bank, profile: int, sums: Floats) -> None:
    weights, (start, stop) = bank[0][profile], bank[1][profile]
    for rest in range(len(sums)):
        total = filled(0.0)
        for place in range(start, stop):
            row = place * len(sums) + rest
            total = multiply_add(filled(weights[np.uint64(place)]), load(cells, row), total)
        store(sums, rest, total)


@njit(nogil=True, cache=True)
def _add_terms(
    excess: Floats,
    slabs: tuple[Floats, ...],
    banks: tuple[Bank, ...],
    thresholds: Floats,
    terms: Floats,
    log_prior: float,
    running: tuple[Floats, Floats, float],
    open_lanes: int,
) -> int:
    """Add every region's terms. Summing one axis at a time keeps the partial sums in cache."""
    volume, plane, line, point = slabs
    largest, scaled, ceiling = running
    weights, spans = banks[3]
    region = 0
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
                            term = terms[region, 0, index] * point[0, lane]
                            rise = term - terms[region, 1, index] + log_prior - largest[lane]
                            if rise > 0:
                                scaled[lane] = scaled[lane] * math.exp(-rise) + 1
                                largest[lane] = term - terms[region, 1, index] + log_prior
                            elif rise > _LOG_NEGLIGIBLE:
                                scaled[lane] += math.exp(rise)
                        if largest[lane] > ceiling:
                            open_lanes &= ~(1 << lane)
                    region += 1
    return open_lanes
