"""Test one mass window: the closure check, the search, and the test against each sideband."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.results.excess import Excess, FeatureHistograms
from lookeverywhere.results.scan import Window
from lookeverywhere.searches.description import describe
from lookeverywhere.searches.finding import LOG_THREE_SIGMA, Finding, Selection, TooFewEventsError
from lookeverywhere.searches.pool import Pool, rows_of
from lookeverywhere.searches.procedure import Procedure
from lookeverywhere.searches.sidebands import Comparison, compare, on_scale_of
from lookeverywhere.searches.windows import Bands
from lookeverywhere.stats.counting import conditional_log_pvalue, with_tolerance
from lookeverywhere.stats.tails import hypergeometric_log_tail
from lookeverywhere.toys.runner import Runner

_FEWEST_PER_BAND = 50


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A sample in the order of its mass."""

    mass: Floats
    columns: dict[str, Floats]

    def rows_between(self, edges: tuple[float, ...]) -> list[Ints]:
        places = self.mass.searchsorted(np.array(edges, self.mass.dtype))
        return list(map(np.arange, places[:-1], places[1:]))


@dataclass(frozen=True, eq=False)
class BandTest:
    """A search in an inner band, with the bands on either side as the template."""

    spectrum: Spectrum
    comparison: Comparison
    finding: Finding
    sides: tuple[Ints, Ints]

    @classmethod
    def run(
        cls,
        spectrum: Spectrum,
        bands: tuple[Ints, Ints, Ints],
        procedure: Procedure,
        runner: Runner,
        label: str,
    ) -> "BandTest":
        lower, inner, upper = bands
        rng = runner.stream(f"template{label}")
        comparison = compare(spectrum.columns, spectrum.mass, inner, lower, upper, rng)
        finding = procedure.search.run(comparison.pool, runner, label)
        return cls(spectrum, comparison, finding, (lower, upper))

    @cached_property
    def unmoved_selection(self) -> Selection | None:
        return self.finding.selection(self.comparison.unmoved)

    def log_pvalue_against_sides(self, tolerance: float) -> float:
        """The larger of the region's two p-values, against one whole side and the other.

        A threshold inside the band leaves it between its sides, so it cannot beat both.
        """
        if (selection := self.unmoved_selection) is None:
            return 0.0
        rows = self.comparison.rows
        is_inner = np.arange(len(rows)) < self.comparison.pool.data_events
        groups = [is_inner, *((side[0] <= rows) & (rows <= side[-1]) for side in self.sides)]
        (passed, events), *sides = (
            (int(np.sum(selection.passed & group)), int(np.sum(selection.counted & group)))
            for group in groups
        )

        def against(side_passed: int, side_events: int) -> float:
            if tolerance:
                chance = with_tolerance(events / (events + side_events), tolerance)
                return float(conditional_log_pvalue(passed, side_passed, chance))
            return hypergeometric_log_tail(
                passed, passed + side_passed, events, events + side_events
            )

        return max(against(*side) for side in sides)

    def selected_rows(self) -> Ints | None:
        """The events of the whole spectrum that lie in the region, unmoved."""
        rows = self.comparison.rows
        others = np.setdiff1d(np.arange(len(self.spectrum.mass)), rows, assume_unique=True)
        columns = {}
        for name, unmoved in self.comparison.unmoved.items():
            column = self.spectrum.columns[name]
            further = on_scale_of(column[others], column[rows], unmoved)
            columns[name] = np.concatenate([unmoved, further])
        selection = self.finding.selection(columns)
        return None if selection is None else np.concatenate([rows, others])[selection.passed]

    def describe(self) -> tuple[Excess | None, tuple[FeatureHistograms, ...]]:
        """In the user's units, from the events that lie in the region once moved."""
        pool = self.comparison.pool
        original = rows_of(self.spectrum.columns, self.comparison.rows[: len(pool)])
        return describe(Pool(original, pool.data_events), self.finding.selection(pool.columns))


def check_window(
    spectrum: Spectrum, bands: Bands, procedure: Procedure, blind: bool, runner: Runner
) -> tuple[Window, BandTest | None]:
    far_below, below, inside, above, far_above = spectrum.rows_between(bands.edges)
    window = Window(low=bands.low, high=bands.high, events=None if blind else len(inside))
    if min(len(below), len(above)) < _FEWEST_PER_BAND:
        return replace(window, reason=f"a sideband has under {_FEWEST_PER_BAND} events"), None
    try:
        if min(len(far_below), len(far_above)) < _FEWEST_PER_BAND:
            window = replace(window, reason="no room for the bands beyond the sidebands")
        else:
            sides = far_below, np.concatenate([below, above]), far_above
            label = f" for the closure of {bands}"
            window = _with_closure(window, BandTest.run(spectrum, sides, procedure, runner, label))
        if blind:
            return window, None
        if len(inside) < _FEWEST_PER_BAND:
            reason = f"the window has under {_FEWEST_PER_BAND} events"
            return replace(window, closed=False, reason=reason), None
        test = BandTest.run(spectrum, (below, inside, above), procedure, runner, f" for {bands}")
    except TooFewEventsError:
        return replace(window, closed=False, reason="too few events for this method"), None
    pvalue = test.finding.pvalue
    log_pvalue = max(pvalue.log, test.log_pvalue_against_sides(procedure.search.tolerance))
    is_limit = pvalue.limited_by_toys and log_pvalue == pvalue.log
    if window.closed:
        return replace(window, log_pvalue=log_pvalue, limited_by_toys=is_limit), test
    if log_pvalue <= LOG_THREE_SIGMA:
        window = replace(window, log_unvalidated_pvalue=log_pvalue)
    return window, None


def _with_closure(window: Window, closure: BandTest) -> Window:
    pvalue = closure.finding.pvalue
    window = replace(window, log_closure_pvalue=pvalue.log)
    # Too few toys to show 3 sigma must not pass for closure.
    if pvalue.log > LOG_THREE_SIGMA and not pvalue.limited_by_toys:
        return replace(window, closed=True)
    excess, _ = closure.describe()
    at_fault = tuple(excess.ranges) if excess else ()
    return replace(window, reason="the sidebands fail closure", features_at_fault=at_fault)
