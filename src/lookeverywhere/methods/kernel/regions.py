"""All regions of a subset of features, with their priors and alternatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.methods.kernel.alternatives import STRENGTHS, Alternatives
from lookeverywhere.methods.kernel.grid import Axis, Grid, profile_bank, shape_of, weighted_sums
from lookeverywhere.runner.runner import Runner

_LEAST_SQUARES = 2.0  # a region with a smaller S_2 is all but empty
_BROAD_SHARE = 0.15  # of all events
_BROAD_WEIGHT = 0.05
_LOG_SMALLEST_TERM = -12.0  # skipping a term lowers T, which keeps the p-value valid
_BLOCK_REGIONS = 30_000


@dataclass(frozen=True, eq=False)
class Region:
    """A product of one profile per axis."""

    axes: tuple[Axis, ...]
    profiles: tuple[Floats, ...]

    def weights_by_axis(self, grid: Grid) -> list[Floats]:
        return [
            profile[axis.bin_of_code][grid.codes[axis.coordinate]]
            for axis, profile in zip(self.axes, self.profiles, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Subset:
    axes: tuple[Axis, ...]
    events: Ints  # per cell
    weights: Floats  # per region: its prior, up to a factor
    terms: Floats  # (region, 2, strength): the strength, and psi - ln(weight)
    thresholds: Floats  # per region: the excess under which all its terms are skipped
    total_weight: float

    def region(self, index: int) -> Region:
        places = np.unravel_index(index, [len(axis.profiles) for axis in self.axes])
        rows = (axis.profiles[place] for axis, place in zip(self.axes, places, strict=True))
        return Region(self.axes, tuple(rows))

    def log_prior(self, share: float) -> float:
        """ln of the prior of one strength of a region of weight 1, given the subset's `share`."""
        return math.log(share / (STRENGTHS * self.total_weight))


def size_share(size: int, feature_count: int, largest_size: int) -> float:
    """Each subset size gets an equal part of the prior, which its subsets split equally."""
    return 1 / (largest_size * math.comb(feature_count, size))


def count_cells(grid: Grid, axes: Sequence[Axis], is_data: Array) -> tuple[Ints, Ints]:
    """The numbers of events, and of data events, in each cell."""
    counts = _count(grid.cells(axes), is_data, math.prod(shape_of(axes)))
    return counts[:, 0] + counts[:, 1], counts[:, 1]


def build_subset(
    axes: tuple[Axis, ...], events: Ints, alternatives: Alternatives, share: float, runner: Runner
) -> Subset:
    regions = math.prod(len(axis.profiles) for axis in axes)
    weights, thresholds = np.empty((2, regions), np.float32)
    terms = np.empty((regions, 2, STRENGTHS), np.float32)
    floor = _LOG_SMALLEST_TERM - math.log(share / (STRENGTHS * regions))
    sums_of, total = PowerSums(events, axes, alternatives.powers), float(events.sum())

    def fill(block: slice) -> None:
        sums = sums_of.block(block)
        terms[block] = alternatives.of_regions(sums)
        _weigh(sums, total, floor, terms[block], weights[block], thresholds[block])

    runner.map(fill, sums_of.blocks)
    return Subset(axes, events, weights, terms, thresholds, float(weights.sum(dtype=float)))


class PowerSums:
    """S_m, the sum of w^m over events, as (power, region), in blocks that fit the cache."""

    def __init__(self, events: Ints, axes: Sequence[Axis], powers: int) -> None:
        self.events = events.astype(float)
        self.first, *self.others = (_profile_powers(bins, powers) for bins in shape_of(axes))
        self.per_first = math.prod(len(axis.profiles) for axis in axes[1:])
        step = self.per_first * max(1, _BLOCK_REGIONS // self.per_first)
        starts = range(0, self.per_first * len(axes[0].profiles), step)
        self.blocks = [slice(start, start + step) for start in starts]

    def block(self, block: slice) -> Floats:
        first = self.first[:, block.start // self.per_first : block.stop // self.per_first]
        return weighted_sums(self.events, [first, *self.others])

    def at(self, regions: Ints) -> Floats:
        """For the sorted indices `regions` alone."""
        sums = np.empty((len(self.first), len(regions)))
        for block in self.blocks:
            start, stop = np.searchsorted(regions, [block.start, block.stop])
            if start < stop:
                sums[:, start:stop] = self.block(block)[:, regions[start:stop] - block.start]
        return sums


@lru_cache(maxsize=32)
def _profile_powers(bins: int, powers: int) -> Floats:
    return np.cumprod([profile_bank(bins)] * powers, axis=0, dtype=float)


@njit(nogil=True, cache=True)
def _count(cells: Ints, is_data: Array, cell_count: int) -> Ints:
    counts = np.zeros((cell_count, 2), np.int32)
    for event in range(len(cells)):
        counts[cells[event], int(is_data[event])] += 1
    return counts


@njit(nogil=True, cache=True, error_model="numpy")
def _weigh(
    sums: Floats, events: float, floor: float, terms: Floats, weights: Floats, thresholds: Floats
) -> None:
    for region in range(len(weights)):
        is_broad = sums[0, region] ** 2 >= _BROAD_SHARE * events * sums[1, region]
        threshold = np.inf
        for index in range(STRENGTHS):
            terms[region, 1, index] -= math.log(_BROAD_WEIGHT) if is_broad else 0.0
            threshold = min(threshold, (floor + terms[region, 1, index]) / terms[region, 0, index])
        is_empty = sums[1, region] < _LEAST_SQUARES
        weights[region] = 0.0 if is_empty else _BROAD_WEIGHT if is_broad else 1.0
        thresholds[region] = np.inf if is_empty else threshold
