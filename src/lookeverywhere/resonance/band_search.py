"""Search one mass band against the bands beside it, and cross-check its best region."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lookeverywhere.arrays import Bools, Floats, Ints
from lookeverywhere.methods.description import describe
from lookeverywhere.methods.finding import Finding
from lookeverywhere.methods.method import Method
from lookeverywhere.resonance.sidebands import Comparison, compare, on_scale_of
from lookeverywhere.results.excess import Excess, FeatureHistograms
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool, rows_of
from lookeverywhere.stats.counting import conditional_log_pvalue, with_tolerance
from lookeverywhere.stats.tails import hypergeometric_log_tail


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A sample in the order of its mass."""

    mass: Floats
    columns: dict[str, Floats]

    def rows_between(self, edges: tuple[float, ...]) -> list[Ints]:
        places = self.mass.searchsorted(np.array(edges, self.mass.dtype))
        return list(map(np.arange, places[:-1], places[1:]))


class _Count(NamedTuple):
    passed: int
    events: int


def _log_pvalue(inner: _Count, other: _Count, tolerance: float) -> float:
    """Fisher's test or, with the odds raised, the conditional binomial one."""
    events = inner.events + other.events
    if tolerance:
        chance = with_tolerance(inner.events / events, tolerance)
        return float(conditional_log_pvalue(inner.passed, other.passed, chance))
    return hypergeometric_log_tail(inner.passed, inner.passed + other.passed, inner.events, events)


@dataclass(frozen=True, eq=False)
class BandSearch:
    """A search in an inner band, with the bands on either side as the template."""

    spectrum: Spectrum
    comparison: Comparison
    finding: Finding
    sides: tuple[Ints, Ints]
    closure: Comparison | None = None  # of the sides with the bands beyond them, if that closed

    @classmethod
    def run(
        cls,
        spectrum: Spectrum,
        bands: tuple[Ints, Ints, Ints],
        method: Method,
        runner: Runner,
        label: str,
    ) -> "BandSearch":
        lower, inner, upper = bands
        rng = runner.stream(f"template{label}")
        comparison = compare(spectrum.columns, spectrum.mass, inner, lower, upper, rng)
        finding = method.run(comparison.pool, runner, label)
        return cls(spectrum, comparison, finding, (lower, upper))

    def checked(self, log_pvalue: float, tolerance: float) -> float:
        """The search's p-value, raised by what other accounts of the best region allow."""
        inner, *sides = self._unmoved_counts
        # A threshold inside the band leaves it between its sides, so it cannot beat both.
        against_sides = max(_log_pvalue(inner, side, tolerance) for side in sides)
        # The global p-value rises in step with the region's own.
        data, template = (count.passed for count in self._moved_counts)
        share = with_tolerance(self.comparison.pool.data_share, tolerance)
        flat, curved = conditional_log_pvalue(
            data, template, [share, with_tolerance(share, self._bulge)]
        )
        return min(0.0, max(log_pvalue + float(curved - flat), against_sides))

    @cached_property
    def _unmoved_counts(self) -> list[_Count]:
        rows = self.comparison.rows
        is_inner = np.arange(len(rows)) < self.comparison.pool.data_events
        in_sides = ((side[0] <= rows) & (rows <= side[-1]) for side in self.sides)
        return self._count(self.comparison.unmoved, is_inner, *in_sides)

    @cached_property
    def _moved_counts(self) -> list[_Count]:
        pool = self.comparison.pool
        return self._count(pool.columns, pool.is_data, ~pool.is_data)

    @cached_property
    def _bulge(self) -> float:
        """The relative excess that a parabola in mass would leave, given that in the closure."""
        if self.closure is None:
            return 0.0
        pool = self.closure.pool
        near, far = self._count(pool.columns, pool.is_data, ~pool.is_data)
        excess = near.passed / near.events * far.events / (far.passed + 1) - 1
        return max(0.0, excess) * max(0.0, self.comparison.lever / self.closure.lever)

    def _count(self, columns: Columns, *groups: Bools) -> list[_Count]:
        if (selection := self.finding.selection(columns)) is None:
            return [_Count(0, int(group.sum())) for group in groups]
        return [
            _Count(int(np.sum(selection.passed & group)), int(np.sum(selection.counted & group)))
            for group in groups
        ]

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
