"""The three ways from counts past cuts to a global p-value: Bonferroni, tiers and toys."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.methods.finding import Finding
from lookeverywhere.results.search import NullCurve
from lookeverywhere.stats.correction import Correction
from lookeverywhere.stats.counting import bonferroni, with_tolerance
from lookeverywhere.stats.montecarlo import PValue, counted_pvalue, tail_curve
from lookeverywhere.stats.tiers import Block, WeightedCount

_LOG_10 = math.log(10)


class GlobalTest(Protocol):
    def pvalue(self, tolerance: float) -> PValue: ...

    def null_curve(self, tolerance: float) -> NullCurve: ...


@dataclass(frozen=True)
class FormulaTest:
    """For p-values that are each valid, since their events trained no model."""

    log_pvalues_at: Callable[[float], Floats]

    def pvalue(self, tolerance: float) -> PValue:
        log_pvalues = self.log_pvalues_at(tolerance)
        best = PValue(float(log_pvalues.min()), "exact")
        return best if len(log_pvalues) == 1 else best.times(len(log_pvalues))

    def null_curve(self, tolerance: float) -> NullCurve:
        log_pvalues = self.log_pvalues_at(tolerance)
        logs = np.linspace(0, min(-12, 1.1 * log_pvalues.min()), 200)
        observed, tail = -log_pvalues.min() / _LOG_10, bonferroni(logs, len(log_pvalues))
        return NullCurve("-log10 of the smallest p-value", observed, -logs / _LOG_10, tail)


@dataclass(frozen=True)
class TierTest:
    observed: int
    blocks: tuple[Block, ...]
    data_share: float

    def pvalue(self, tolerance: float) -> PValue:
        return PValue(self._null(tolerance).log_tail(self.observed), "exact")

    def null_curve(self, tolerance: float) -> NullCurve:
        null = self._null(tolerance)
        mean, spread = null.mean_and_spread()
        values = np.linspace(max(0, mean - 3 * spread), mean + 4.5 * spread, 60).astype(int)
        values = np.unique([*values[values <= null.largest_sum()], self.observed])
        log_tail = np.array([null.log_tail(value) for value in values])
        return NullCurve("weighted count of data", self.observed, values.astype(float), log_tail)

    def _null(self, tolerance: float) -> WeightedCount:
        # A common change of odds cancels given the totals, so a tolerance needs independent marks.
        chance = with_tolerance(self.data_share, tolerance) if tolerance else None
        return WeightedCount(self.blocks, chance)


@dataclass(frozen=True, eq=False)
class ToyTest:
    """The statistic is minus the logarithm of the smallest raw p-value."""

    log_pvalues_at: Callable[[float], Floats]
    toys: Floats
    stop_early: bool = False  # whether the toys ended with enough hits

    def pvalue(self, tolerance: float) -> PValue:
        return counted_pvalue(self.toys, self._observed(tolerance), stop_early=self.stop_early)

    def null_curve(self, tolerance: float) -> NullCurve:
        values, log_tail = tail_curve(self.toys)
        observed = self._observed(tolerance) / _LOG_10
        return NullCurve("-log10 of the smallest raw p-value", observed, values / _LOG_10, log_tail)

    def extrapolated(self) -> float:
        return float(Correction.fit(-self.toys)(-self._observed(0.0)))

    def _observed(self, tolerance: float) -> float:
        return -float(self.log_pvalues_at(tolerance).min())


class CountingFinding(Finding):
    """A finding that has one of these tests."""

    tolerance: float
    log_raw_pvalues_at: Callable[[float], Floats]

    @abstractmethod
    def make_test(self) -> GlobalTest: ...

    @cached_property
    def test(self) -> GlobalTest:
        return self.make_test()

    def use_toys(self, statistics: Floats) -> None:
        self.test = ToyTest(self.log_raw_pvalues_at, statistics)

    @cached_property
    def pvalue(self) -> PValue:
        return self.test.pvalue(self.tolerance)

    @property
    def log_extrapolated_pvalue(self) -> float | None:
        if isinstance(self.test, ToyTest) and self.pvalue.limited_by_toys:
            return self.test.extrapolated()
        return None

    def log_pvalue_at(self, tolerance: float) -> float:
        return self.test.pvalue(tolerance).log

    def null_curve(self) -> NullCurve:
        return self.test.null_curve(self.tolerance)
