"""The kernel scan as a search."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.methods.finding import Finding, Selection
from lookeverywhere.methods.kernel.families import MOST_FEATURES, MOST_JOINT_FEATURES, find_families
from lookeverywhere.methods.kernel.family import Family, Setting
from lookeverywhere.methods.kernel.grid import Grid
from lookeverywhere.methods.kernel.profiles import BOX_RESOLUTIONS
from lookeverywhere.methods.kernel.regions import Regions
from lookeverywhere.methods.method import Method, toy_count
from lookeverywhere.options import DRAWS, MethodOptions
from lookeverywhere.results.difference import Difference
from lookeverywhere.results.region import Region, within
from lookeverywhere.results.scorers import Scorer
from lookeverywhere.results.search import NullCurve
from lookeverywhere.runner.cores import one_thread
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import ALL, Columns, Pool, Rows, rows_of
from lookeverywhere.stats.montecarlo import PValue

# A family's p-value is 0.02 to 0.2 over its T. That tells beforehand which are worth their draws.
_LOG_LEAST_TAIL, _LOG_USUAL_TAIL = -3.7, -2.5
_LOG_EVIDENCE_NEAR_THREE_SIGMA = (1.5, 6.5)
_LOG_CLEAR_EVIDENCE = 20.0


@dataclass(frozen=True)
class KernelSearch(Method):
    toys: int
    tolerance: float
    compact_only: bool = False  # only boxes, and ridges on the diagonals

    @classmethod
    def takes(cls, options: MethodOptions) -> set[str]:
        return {"toys"}

    @classmethod
    def from_options(cls, options: MethodOptions) -> Self:
        return cls(toy_count(options.toys, DRAWS), options.tolerance)

    @property
    def settings(self) -> dict[str, Any]:
        return {"method": "kernel", "toys": self.toys, "tolerance": self.tolerance}

    def run(self, pool: Pool, runner: Runner, label: str = "") -> "KernelFinding":
        if len(pool.columns) > MOST_FEATURES:
            raise InputError(
                f"The kernel scan takes up to {MOST_FEATURES} features, not {len(pool.columns)}. "
                "Choose some with features, or use the method bdt."
            )
        return KernelFinding(self, pool, runner, label)


class KernelFinding(Finding):
    def __init__(self, search: KernelSearch, pool: Pool, runner: Runner, label: str) -> None:
        names = pool.canonical_names()
        resolutions = list(BOX_RESOLUTIONS.values())[: len(names)]
        grid = Grid.build([pool.columns[name] for name in names], resolutions, runner)
        self.setting = Setting(pool, names, grid, search.tolerance, search.toys, runner, label)
        with one_thread():
            families = find_families(self.setting, compact_only=search.compact_only)
        self.families = sorted(families, key=lambda family: -family.log_evidence)

    @cached_property
    def _winner(self) -> Family:
        """The family with the smallest p-value. One that is not sampled could only lower it."""
        winner, *others = self.families
        for family in others:
            could_win = _LOG_LEAST_TAIL - family.log_evidence < winner.pvalue.log
            if could_win and family.pvalue.log < winner.pvalue.log:
                winner = family
        return winner

    @cached_property
    def _best_fit(self) -> Family:
        """The family that describes the difference best, among those that see it clearly.

        A region's T stops growing with a strength beyond its largest, so the fits decide.
        """

        def merit(family: Family) -> float:
            fit = family.log_share + family.log_leading_prior - family.local_log_pvalue
            merit = max(family.log_evidence, fit)
            # A box is easier to read and to reuse, so anything else must be clearly better.
            is_box = isinstance(family, Regions) and family.view is None
            return merit + is_box * (1 + 0.03 * abs(merit))

        least = min(self._winner.log_evidence, _LOG_CLEAR_EVIDENCE)
        if least < 0:
            return self._winner
        return max((each for each in self.families if each.log_evidence >= least - 2), key=merit)

    @property
    def pvalue(self) -> PValue:
        pvalue = self._winner.pvalue
        is_screened = len(self.setting.names) > MOST_JOINT_FEATURES
        return replace(pvalue, kind="bound") if is_screened and pvalue.kind == "sampled" else pvalue

    @property
    def evidence(self) -> float:
        return self.families[0].log_evidence - _LOG_USUAL_TAIL

    @property
    def log_raw_pvalues(self) -> list[float]:
        return [min(self._best_fit.local_log_pvalue, self._winner.local_log_pvalue)]

    @property
    def local_test(self) -> tuple[float, int]:
        return self._winner.local_log_pvalue, self._winner.local_freedom

    def log_pvalue_at(self, tolerance: float) -> float:
        strong = [each for each in self.families if each is self._winner or each.log_evidence > 0]
        values = {family: family.observed_at(tolerance) for family in strong}
        family = max(values, key=lambda each: values[each] + each.log_share)
        evidence = values[family] + family.log_share
        # Far from 3 sigma the winner's tail will do, which saves the draws of another family.
        if not _LOG_EVIDENCE_NEAR_THREE_SIGMA[0] < evidence < _LOG_EVIDENCE_NEAR_THREE_SIGMA[1]:
            family = self._winner
        return float(family.corrected(family.tail.log_tail_at(evidence - family.log_share)))

    def null_curve(self) -> NullCurve:
        winner = self._winner
        log_tail = winner.corrected(winner.tail.log_tail)
        return NullCurve("ln T", winner.observed, winner.tail.values, log_tail)

    def scorer(self) -> Scorer:
        with one_thread():
            return self._best_fit.scorer

    def scores(self, rows: Rows = ALL) -> Floats:
        return self.scorer()(rows_of(self.setting.pool.columns, rows))

    def region(self) -> Region | None:
        with one_thread():
            return self._best_fit.region

    def difference(self) -> Difference | None:
        return self._best_fit.difference() if self.region() else None

    def selection(self, columns: Columns) -> Selection | None:
        if (region := self.region()) is None:
            return None
        passed = region.contains(columns)
        box = {name: within(columns[name], *ends) for name, ends in region.ranges.items()}
        return Selection(passed, np.ones(len(passed), bool), {} if region.cuts else box)
