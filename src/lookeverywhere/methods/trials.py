"""One search against one template, whatever its weights."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

from lookeverywhere.events import Events
from lookeverywhere.methods.finding import Finding, TooFewEventsError
from lookeverywhere.methods.method import Method
from lookeverywhere.results.calibration import Calibration
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.comparisons import Comparison, comparisons
from lookeverywhere.stats.montecarlo import PValue
from lookeverywhere.stats.tails import log_pvalue_of, significance_of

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
        tried = [self._one(template, pools, 0, label)]
        for level in range(1, len(pools)):
            pool = pools[level].pool
            if min(pool.data_events, pool.template_events) >= _FEWEST_EVENTS:
                with suppress(TooFewEventsError):
                    tried.append(self._one(template, pools, level, f"{label} in pool {level + 1}"))
        best = min(tried, key=lambda trial: trial.pvalue.log)
        return replace(best, pvalue=best.pvalue.times(len(pools))) if pools[1:] else best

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
            # The excess varies as 1 / data + 1 / template + 1 / the generator's own events.
            compared = (
                len(template) if level else 1 / (1 / pool.data_events + 1 / pool.template_events)
            )
            pvalue = _widened(
                pvalue, min(finding.log_raw_pvalues), 1 + compared / self.generator_events
            )
        return Trial(template, pools, pools[level], finding, pvalue)


def _widened(pvalue: PValue, log_raw_pvalue: float, variance: float) -> PValue:
    """The p-value if all fluctuations have `variance` times the variance that the search assumed.

    The best region's own significance falls by the root of that, and its trials factor stays.
    """

    def narrowed(log: float) -> float:
        return max(log, float(log_pvalue_of(significance_of(log) / math.sqrt(variance))))

    log = max(narrowed(pvalue.log), pvalue.log + narrowed(log_raw_pvalue) - log_raw_pvalue)
    return PValue(
        min(0.0, log), "asymptotic", toys=pvalue.toys, limited_by_toys=pvalue.limited_by_toys
    )
