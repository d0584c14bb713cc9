"""All regions of a subset of coordinates, with their priors and alternatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.methods.kernel.alternatives import LOG_STRENGTH_PRIORS, STRENGTHS, Alternatives
from lookeverywhere.methods.kernel.bumps import favour_bumps
from lookeverywhere.methods.kernel.grid import Axis, weighted_sums
from lookeverywhere.methods.kernel.profiles import Bank
from lookeverywhere.runner.runner import Runner

_LEAST_SQUARES = 2.0  # a region with a smaller S_2 is all but empty
_BROAD_SHARE = 0.15  # of all events
_BROAD_WEIGHT = 0.05
_LOG_SMALLEST_TERM = -10.0  # of a subset's T; skipping a term keeps the p-value valid
_BLOCK_REGIONS = 30_000


@dataclass(frozen=True, eq=False)
class Subset:
    """A region is a product of one profile per axis. Nothing here depends on the marks."""

    axes: tuple[Axis, ...]
    events: Ints  # per cell
    data_share: float
    weights: Floats  # per region: its prior, up to a factor
    terms: Floats  # (region, 2, strength): the strength, and psi - ln(weight * strength's prior)
    thresholds: Floats  # per region: the excess under which all its terms are skipped
    total_weight: float

    def profiles_of(self, region: int) -> list[Floats]:
        places = np.unravel_index(region, [len(axis.profiles) for axis in self.axes])
        return [axis.profiles[place] for axis, place in zip(self.axes, places, strict=True)]


def outer_product(factors: Sequence[Floats]) -> Floats:
    """Flattened, in the order of the cells and of the regions."""
    return reduce(np.multiply.outer, factors).ravel()


def build_subset(
    axes: tuple[Axis, ...], events: Ints, alternatives: Alternatives, runner: Runner
) -> Subset:
    priors = outer_product([axis.bank.priors for axis in axes])
    weights = favour_bumps(priors, events, axes, alternatives.data_share).copy()
    thresholds = np.log(weights)
    terms = np.empty((len(weights), 2, STRENGTHS), np.float32)
    sums_of, total = PowerSums(events, axes, alternatives.powers), float(events.sum())

    def fill(block: slice) -> None:
        sums = sums_of.block(block)
        terms[block] = alternatives.of_regions(sums)
        _weigh(sums, total, terms[block], weights[block], thresholds[block])

    runner.map(fill, sums_of.blocks)
    total_weight = float(weights.sum(dtype=float))
    return Subset(axes, events, alternatives.data_share, weights, terms, thresholds, total_weight)


class PowerSums:
    """S_m, the sum of w^m over events, as (power, region), in blocks that fit the cache."""

    def __init__(self, events: Ints, axes: Sequence[Axis], powers: int) -> None:
        self.events = events.astype(float)
        self.first, *self.others = (_profile_powers(axis.bank, powers) for axis in axes)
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


@lru_cache(maxsize=16)
def _profile_powers(bank: Bank, powers: int) -> Floats:
    return np.cumprod([bank.profiles] * powers, axis=0, dtype=float)


@compiled(error_model="numpy")
def _weigh(sums: Floats, events: float, terms: Floats, weights: Floats, thresholds: Floats) -> None:
    """On entry, `weights` holds the regions' priors and `thresholds` their logarithms."""
    for region in range(len(weights)):
        is_broad = sums[0, region] ** 2 >= _BROAD_SHARE * events * sums[1, region]
        log_weight = thresholds[region] + (math.log(_BROAD_WEIGHT) if is_broad else 0.0)
        threshold = np.inf
        for index in range(STRENGTHS):
            terms[region, 1, index] -= log_weight + LOG_STRENGTH_PRIORS[index]
            needed = (_LOG_SMALLEST_TERM + terms[region, 1, index]) / terms[region, 0, index]
            threshold = min(threshold, needed)
        is_empty = sums[1, region] < _LEAST_SQUARES
        weights[region] *= 0.0 if is_empty else _BROAD_WEIGHT if is_broad else 1.0
        thresholds[region] = np.inf if is_empty else threshold
