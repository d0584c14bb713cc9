"""The two tests of a window, in the features and in the inclusive spectrum, and their checks."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.methods.finding import Finding, Selection, TooFewEventsError
from lookeverywhere.methods.method import Method
from lookeverywhere.resonance.balance import counting_deviance, deal
from lookeverywhere.resonance.boxes import Box, fitted_box
from lookeverywhere.resonance.closure import DEGREE, Sidebands
from lookeverywhere.resonance.distortions import distortion_lead
from lookeverywhere.resonance.fits import Counts
from lookeverywhere.resonance.inclusive import BumpHunt
from lookeverywhere.resonance.moving import Motion
from lookeverywhere.resonance.proxies import proxy_rival
from lookeverywhere.resonance.ridges import ridge_rival
from lookeverywhere.resonance.rivals import Rival, best_rival, drift_rival, flexible_rival
from lookeverywhere.results.region import Region
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool, rows_of
from lookeverywhere.stats.tails import log_pvalue_of, significance_of

# A sculpted background shows about as many sigma in the window as in the closure, and a peak
# several times more. So Z is lowered by this factor times the closure's Z above 1.
_CLOSURE_COST, _FREE_CLOSURE = 1.5, 1.0
_CHECKED_BELOW = math.log(0.25)  # a larger p-value raises no alarm, so needs no checks
_LOG_MOST_TRIALS = math.log(1e7)
_SCORE_CUTS = np.array([0.15, 0.25, 0.4])  # of the highest score
_SAME_EVENTS = 0.15  # two views whose selections differ by less are one
_OTHER_LEAD = 2.0  # in deviance
_FEWEST_EVENTS = 5  # as data and as template


@dataclass(frozen=True, eq=False)
class Candidate:
    """What one test found. The checks can only raise the test's own p-value."""

    log_raw_pvalue: float
    log_closure_pvalue: float
    rivals: tuple[Rival, ...] = ()
    region: Region = field(default_factory=Region)  # in the features as they were moved
    limited_by_toys: bool = False
    relative_excess: float = 0.0  # of the data over the background, in the region

    @property
    def log_pvalue(self) -> float:
        return self.checked(self.log_raw_pvalue)

    @property
    def log_pvalue_before_closure(self) -> float:
        return max([self.log_raw_pvalue, *(rival.log_pvalue for rival in self.rivals)])

    def checked(self, log_raw_pvalue: float) -> float:
        if (misfit := significance_of(self.log_closure_pvalue) - _FREE_CLOSURE) > 0:
            lowered = significance_of(log_raw_pvalue) - _CLOSURE_COST * misfit
            log_raw_pvalue = float(log_pvalue_of(lowered))
        return max([log_raw_pvalue, *(rival.log_pvalue for rival in self.rivals)])

    def lowered_by(self) -> str:
        return next((x.name for x in self.rivals if x.log_pvalue == self.log_pvalue), "closure")


# A candidate, and its raw ln p at a larger tolerance, which holds the whole search in memory.
Tested = tuple[Candidate, Callable[[float], float]]


@dataclass(frozen=True, eq=False)
class Comparison:
    """A window against its balanced sidebands: all that a method's statistic needs."""

    sidebands: Sidebands
    columns: dict[str, Floats]  # of all events of the slices, moved
    order: Ints  # of those events: the pool's, then the rest
    pool: Pool

    @classmethod
    def of(
        cls, sidebands: Sidebands, names: tuple[str, ...], rng: np.random.Generator
    ) -> "Comparison":
        columns = sidebands.columns(names)
        data, template, rest = deal(sidebands.slices, *sidebands.shares, rng)
        pooled = np.concatenate([data, template])
        pool = Pool(rows_of(columns, pooled), len(data))
        return cls(sidebands, columns, np.concatenate([pooled, rest]), pool)

    def counts(self, selection: Selection) -> Counts:
        slices = self.sidebands.slices
        passed, counted = (
            slices.count(self.order[x]) for x in (selection.passed, selection.counted)
        )
        return Counts(slices.places[counted > 0], passed[counted > 0], counted[counted > 0])

    def other_view(self, names: tuple[str, ...]) -> Columns:
        """Of `names`, the moved features as they are or, if none was moved, all of them moved."""
        slices, motions = self.sidebands.slices, self.sidebands.motions
        if moved := motions.keys() & names:
            return self.columns | {x: slices.spectrum.columns[x][slices.rows] for x in moved}
        sides = slices.only(~slices.in_window)
        fitted = filter(None, (Motion.fit(name, sides) for name in names))
        return self.columns | {motion.name: motion.moved(slices) for motion in fitted}


def search_features(
    comparison: Comparison, method: Method, runner: Runner, label: str
) -> Tested | None:
    """None where the events are too few for the method."""
    pool, sidebands = comparison.pool, comparison.sidebands
    if min(pool.data_events, pool.template_events) < _FEWEST_EVENTS:
        return None
    try:
        finding = method.run(pool, runner, label)
    except TooFewEventsError:
        return None
    pvalue, features = finding.pvalue, tuple(pool.columns)
    region, excess = Region(), 0.0
    rivals: tuple[Rival, ...] = ()
    selection = finding.selection(pool.columns)
    if selection is not None and selection.passed.any():
        data, template = (selection.passed[x].mean() for x in (pool.is_data, ~pool.is_data))
        own, excess = finding.region(), data / template - 1 if template else math.inf
        is_box = own is not None and not own.cuts
        box = own.ranges if own and is_box else fitted_box(pool, selection.passed)
        # A misfit in other features is no reason to doubt a region, but a score may use them all.
        region, features = own or Region(box), own.features if own else features
        if pvalue.log < _CHECKED_BELOW:
            # First, since its name is the most use where several rivals leave nothing.
            proxy = proxy_rival(sidebands.slices, features)
            others = _rivals(comparison, finding, box, region.features)
            rivals = _until_nothing_is_left(chain([proxy], others))
    log_closure = sidebands.log_pvalue(features)
    candidate = Candidate(
        pvalue.log, log_closure, rivals, region, pvalue.limited_by_toys, float(excess)
    )
    return candidate, finding.log_pvalue_at


def _until_nothing_is_left(rivals: Iterable[Rival | None]) -> tuple[Rival, ...]:
    found = []
    for rival in filter(None, rivals):
        found.append(rival)
        if not rival.log_pvalue:
            break
    return tuple(found)


def _rivals(
    comparison: Comparison, finding: Finding, box: Box, features: tuple[str, ...]
) -> Iterator[Rival | None]:
    sidebands, select = comparison.sidebands, _sharpest_selection(finding, comparison.pool)
    selection, other = (
        select(rows_of(columns, comparison.order))
        for columns in (comparison.columns, comparison.other_view(features))
    )
    if selection is None or other is None:
        return
    log_trials = min(max(0.0, finding.pvalue.log - min(finding.log_raw_pvalues)), _LOG_MOST_TRIALS)
    counts = comparison.counts(selection)
    lead = -distortion_lead(sidebands, {name: comparison.columns[name] for name in features})
    yield best_rival(counts, DEGREE, log_trials, lead)
    yield flexible_rival(counts, sidebands.degree)
    yield ridge_rival(sidebands.slices, comparison.columns, box, log_trials)
    # Moving can turn a step into a peak, and so can failing to move an edge that bends. A
    # resonance is a peak either way, though a less sharp one in the view that did not choose it.
    if np.sum(selection.passed ^ other.passed) > _SAME_EVENTS * np.sum(selection.passed):
        other_counts = comparison.counts(other)
        yield best_rival(other_counts, DEGREE, log_trials, lead + _OTHER_LEAD)
        yield drift_rival(counts, other_counts, DEGREE)


def _sharpest_selection(finding: Finding, pool: Pool) -> Callable[[Columns], Selection | None]:
    """A box holds more background than a cut on the scores behind it, and so blurs the checks."""
    if finding.region() is None:
        return finding.selection
    scores = finding.scores()
    cuts = scores.max() * _SCORE_CUTS
    data, template = (np.sum(scores[x] >= cuts[:, None], 1) for x in (pool.is_data, ~pool.is_data))
    cut = cuts[counting_deviance(data, template, pool.data_share).argmax()]

    def select(columns: Columns) -> Selection:
        passed = finding.scores_of(columns)[0] >= cut
        return Selection(passed, np.ones(len(passed), bool))

    return select


def search_spectrum(hunt: BumpHunt, tolerance: float) -> Tested:
    log_pvalue, counts = hunt.log_pvalue(), hunt.counts

    def log_pvalue_at(tolerance: float) -> float:
        """The significance falls in step with the relative excess that is left."""
        if not tolerance or significance_of(log_pvalue) <= 0:
            return log_pvalue
        if (excess := counts.relative_excess(hunt.degree)) <= tolerance:
            return 0.0
        left = 1 - math.log1p(tolerance) / math.log1p(excess)
        return float(log_pvalue_of(left * significance_of(log_pvalue)))

    raw, rivals, excess = log_pvalue_at(tolerance), [], 0.0
    if raw < _CHECKED_BELOW:
        excess = counts.relative_excess(hunt.degree)
        rivals = [best_rival(counts, hunt.degree), flexible_rival(counts, hunt.degree)]
    found = tuple(filter(None, rivals))
    return Candidate(raw, hunt.log_closure_pvalue, found, relative_excess=excess), log_pvalue_at
