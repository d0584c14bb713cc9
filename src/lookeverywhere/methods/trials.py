"""One search against one template, whatever its weights."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.events import Events
from lookeverywhere.methods.finding import Finding, TooFewEventsError
from lookeverywhere.methods.method import Method
from lookeverywhere.results.calibration import Calibration
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.comparisons import Comparison, comparisons
from lookeverywhere.samples.pool import Pool
from lookeverywhere.stats.montecarlo import PValue
from lookeverywhere.stats.tails import log_pvalue_of, significance_of

Found = TypeVar("Found")

_FEWEST_EVENTS = 5  # of either kind, in a finer pool


@dataclass(frozen=True, eq=False)
class Trial:
    template: Events
    comparisons: list[Comparison]
    best: Comparison
    finding: Finding
    pvalue: PValue  # which covers all the comparisons

    @property
    def significance(self) -> float:
        return float(significance_of(self.pvalue.log))


@dataclass(frozen=True, eq=False)
class Searcher:
    """What is the same for every template that the data are searched against."""

    data: Events
    method: Method
    runner: Runner
    calibration: Calibration | None = None
    generator_events: int | None = None
    floor: float = 0.0  # the weight that an unseen template event may have anywhere
    morphs: bool = False

    def pools(self, template: Events) -> list[Comparison]:
        return comparisons(self.data, template, self.runner, self.floor, by_row=self.morphs)

    def __call__(
        self, template: Events, label: str = "", pools: list[Comparison] | None = None
    ) -> Trial:
        pools = pools or self.pools(template)
        tried = self._in_each(pools, partial(self._one, template, pools), label)
        best = min(tried, key=lambda trial: trial.pvalue.log)
        return replace(best, pvalue=best.pvalue.times(len(pools))) if pools[1:] else best

    def evidence(self, template: Events) -> float:
        pools = self.pools(template)

        def in_pool(level: int, label: str) -> float:
            return self.method.run(pools[level].pool, self.runner, label).evidence

        return max(self._in_each(pools, in_pool, "")) - math.log(len(pools))

    @staticmethod
    def _in_each(
        pools: list[Comparison], search: Callable[[int, str], Found], label: str
    ) -> list[Found]:
        """The first pool is always searched, and a finer one if it has enough events."""
        found = [search(0, label)]
        for level in range(1, len(pools)):
            pool = pools[level].pool
            if min(pool.data_events, pool.template_events) >= _FEWEST_EVENTS:
                with suppress(TooFewEventsError):
                    found.append(search(level, f"{label} in pool {level + 1}"))
        return found

    def _one(self, template: Events, pools: list[Comparison], level: int, label: str) -> Trial:
        pool, saved = pools[level].pool, self.calibration
        if saved is not None:
            sizes = pool.data_events, pool.template_events
            saved.check_fits(self.method.settings, tuple(pool.columns), *sizes)
        finding = self.method.run(pool, self.runner, label)
        if saved is not None and self.method.needs_toys:
            finding.use_toys(saved.statistics)
        pvalue = finding.pvalue
        if self.generator_events is not None:
            made = len(template) if level else pool.template_events
            variance = _variance_ratio(finding, pool, 1 / (1 + made / self.generator_events))
            pvalue = _widened(pvalue, *finding.local_test, variance)
        return Trial(template, pools, pools[level], finding, pvalue)


def _variance_ratio(finding: Finding, pool: Pool, worth: float) -> float:
    """By how much the best region's Z^2 falls if a template event counts as `worth` of one.

    In a well-filled region that is a ratio of variances. In a void between parents it is more.
    """
    sizes = np.array([pool.data_events, pool.template_events], float)
    scale = np.array([1.0, worth])
    ratio = float(np.sum(1 / (sizes * scale)) / np.sum(1 / sizes))
    if (selection := finding.selection(pool.columns)) is None:
        return ratio
    inside, counted = (
        np.array([np.sum(rows & pool.is_data), np.sum(rows & ~pool.is_data)])
        for rows in (selection.passed, selection.counted)
    )
    table = np.array([inside, counted - inside], float)

    def deviance(table: Floats) -> float:
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        return float(special.rel_entr(table, expected).sum())

    return max(ratio, deviance(table) / max(deviance(table * scale), 1e-9))


def _widened(pvalue: PValue, log_raw_pvalue: float, freedom: int, variance: float) -> PValue:
    """The p-value if all fluctuations have `variance` times the variance that the search assumed.

    The best region's own significance falls by the root of that, and its trials factor stays.
    """

    def narrowed(log: float) -> float:
        return max(log, float(log_pvalue_of(significance_of(log) / math.sqrt(variance))))

    local = narrowed(log_raw_pvalue)
    if freedom > 1 and (raw := math.exp(log_raw_pvalue)) > 0:  # then it is a chi-square that falls
        local = max(
            local, math.log(special.chdtrc(freedom, special.chdtri(freedom, raw) / variance))
        )
    log = max(narrowed(pvalue.log), pvalue.log + local - log_raw_pvalue)
    return PValue(
        min(0.0, log), "asymptotic", toys=pvalue.toys, limited_by_toys=pvalue.limited_by_toys
    )
