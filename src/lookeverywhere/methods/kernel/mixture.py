"""The mixture of all alternatives: its likelihood ratio T, draws from it, and the tail of T."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lookeverywhere.arrays import Bools, Floats, Ints
from lookeverywhere.methods.kernel.alternatives import STRENGTHS, alternatives_for
from lookeverywhere.methods.kernel.grid import Grid
from lookeverywhere.methods.kernel.lanes import ALL_LANES, LANES
from lookeverywhere.methods.kernel.marks import fix_totals, independent_marks, plant_signals
from lookeverywhere.methods.kernel.regions import Subset, build_subset, count_cells
from lookeverywhere.methods.kernel.statistic import RunningSum
from lookeverywhere.runner.runner import Runner, StopAfter
from lookeverywhere.stats.montecarlo import (
    ENOUGH_HITS,
    PValue,
    as_extreme,
    counted_pvalue,
    importance_pvalue,
    tail_curve,
)

_MOST_NULL_BATCHES = 6
# Above this T, p < 1 / T is too small for the null draws to gather enough hits.
_LOG_T_OF_SMALL_PVALUES = math.log(20)
# A draw this far above the data in ln T has a negligible weight 1 / T, so its sum stops there.
_LOG_FAR_ABOVE = 10.0


@dataclass(frozen=True, eq=False)
class Mixture:
    """Depends on the marks only through `data_share`, which is what makes the test valid."""

    grid: Grid
    subsets: list[Subset]
    shares: Floats  # of the prior, by subset
    data_share: float

    @classmethod
    def build(
        cls,
        grid: Grid,
        shares: dict[tuple[int, ...], float],
        data_share: float,
        runner: Runner,
    ) -> "Mixture":
        """`shares` maps each subset of coordinates to its part of the prior."""
        alternatives = alternatives_for(data_share)
        no_marks = np.zeros(grid.codes.shape[1], bool)
        all_axes = [grid.axes_of(features) for features in shares]
        counts = runner.map(lambda axes: count_cells(grid, axes, no_marks)[0], all_axes)
        built = [
            (build_subset(axes, events, alternatives, share, runner), share)
            for axes, events, share in zip(all_axes, counts, shares.values(), strict=True)
        ]
        kept = {subset: share for subset, share in built if subset.total_weight}
        return cls(grid, list(kept), np.array([*kept.values()]) / sum(kept.values()), data_share)

    def log_statistic(self, is_data: Bools) -> float:
        running = RunningSum(lanes_in_use=1)
        return float(self._sum(running, is_data.astype(np.uint32))[0])

    def null_draws(self, total: int | None, _index: int, rng: np.random.Generator) -> Floats:
        """ln T for permutations of `total` data marks or, without one, for independent marks."""
        marks = independent_marks(self.grid.codes.shape[1], self.data_share, rng)
        if total is not None:
            fix_totals(marks, total, rng)
        return self._sum(RunningSum(ALL_LANES), marks)

    def signal_draws(self, ceiling: float, _index: int, rng: np.random.Generator) -> Floats:
        """ln T for marks drawn from the mixture itself."""
        return self._sum(RunningSum(ALL_LANES, ceiling), self.signal_marks(rng))

    def signal_marks(self, rng: np.random.Generator) -> Ints:
        codes = self.grid.codes
        code_count = max(map(len, self.grid.edges)) + 1
        factors = np.ones((len(codes), code_count, LANES), np.float32)
        for lane, chosen in enumerate(rng.choice(len(self.subsets), LANES, p=self.shares)):
            subset = self.subsets[chosen]
            index = _draw_region(subset.weights, rng)
            region = subset.region(index)
            for axis, profile in zip(region.axes, region.profiles, strict=True):
                factors[axis.coordinate, : len(axis.bin_of_code), lane] = profile[axis.bin_of_code]
            factors[0, :, lane] *= subset.terms[index, 0, rng.integers(STRENGTHS)]
        marks = independent_marks(codes.shape[1], self.data_share, rng)
        plant_signals(marks, codes, factors.reshape(-1, LANES), code_count, self.data_share, rng)
        return marks

    def _sum(self, running: RunningSum, marks: Ints) -> Floats:
        for subset, share in zip(self.subsets, self.shares, strict=True):
            running.add(subset, share, self.grid, marks, self.data_share)
        return running.log()


def _draw_region(weights: Floats, rng: np.random.Generator) -> int:
    """By rejection, which needs no cumulative sum over a million regions."""
    while True:
        index = int(rng.random() * len(weights))
        if rng.random() < weights[index]:
            return index


@dataclass(frozen=True, eq=False)
class Tail:
    """The p-value of the observed ln T, and the estimated tail at rising values of ln T."""

    observed: float
    pvalue: PValue
    values: Floats
    log_tail: Floats

    def log_tail_at(self, value: float) -> float:
        beyond = max(0.0, value - self.values[-1])  # where the tail falls at least as 1 / T
        return float(np.interp(value, self.values, self.log_tail, left=0.0)) - beyond

    def value_at(self, log_tail: float) -> float:
        return float(np.interp(-log_tail, -self.log_tail, self.values))


def sample_tail(
    mixture: Mixture, observed: float, total: int | None, draws: int, runner: Runner, label: str
) -> Tail:
    """A large p-value comes from a few null draws, and any other from importance sampling."""
    if observed == -math.inf:
        return Tail(observed, PValue(0.0, "exact"), np.empty(0), np.empty(0))
    if observed < _LOG_T_OF_SMALL_PVALUES:
        null = runner.run(
            f"batches of null draws{label}",
            partial(mixture.null_draws, total),
            _MOST_NULL_BATCHES,
            stop=StopAfter(ENOUGH_HITS, lambda batches: as_extreme(batches, observed).sum(axis=1)),
        ).ravel()
        if as_extreme(null, observed).sum() >= ENOUGH_HITS:
            return Tail(
                observed, counted_pvalue(null, observed, stop_early=True), *tail_curve(null)
            )
    toy = partial(mixture.signal_draws, observed + _LOG_FAR_ABOVE)
    ratios = runner.run(f"batches of draws{label}", toy, math.ceil(draws / LANES)).ravel()[:draws]
    # As in the p-value, the data count as one more draw. The floor keeps each weight 1 / T finite.
    with_data = np.append(np.maximum(ratios, -_LOG_FAR_ABOVE), observed)
    values, log_tail = tail_curve(with_data, -with_data)
    known = values <= observed + _LOG_FAR_ABOVE / 2
    return Tail(observed, importance_pvalue(ratios, observed), values[known], log_tail[known])
