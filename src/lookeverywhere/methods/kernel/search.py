"""The kernel scan as a search."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.methods.finding import LOG_THREE_SIGMA, Finding, Selection
from lookeverywhere.methods.kernel.grid import MAX_AXES, Grid
from lookeverywhere.methods.kernel.mixture import Mixture, Tail, sample_tail
from lookeverywhere.methods.kernel.posterior import Posterior, ToleranceResponse
from lookeverywhere.methods.kernel.regions import size_share
from lookeverywhere.methods.kernel.screening import best_subset
from lookeverywhere.methods.method import Method, toy_count
from lookeverywhere.options import DRAWS, MethodOptions
from lookeverywhere.results.region import (
    Combination,
    Cut,
    Region,
    Scale,
    Term,
    printable_range,
    within,
)
from lookeverywhere.results.search import NullCurve
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool
from lookeverywhere.stats.counting import with_tolerance
from lookeverywhere.stats.montecarlo import PValue

MOST_FEATURES = 100
_MOST_JOINT_FEATURES = 5
_ROTATED_SHARE = 0.1  # of the prior, relative to the features' own subsets
_INSIDE = 0.25  # the weight from which an event counts as inside a region


@dataclass(frozen=True)
class KernelSearch(Method):
    toys: int
    tolerance: float
    compact_only: bool = False  # leave out the smooth and the many-feature alternatives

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
        self.search, self.pool, self.runner, self.label = search, pool, runner, label
        self.names = pool.canonical_names()
        data_share = with_tolerance(pool.data_share, search.tolerance)
        columns, self.trials = [pool.columns[name] for name in self.names], 1.0
        if len(columns) <= _MOST_JOINT_FEATURES:
            grid = Grid.build(columns, runner, rotated=list(combinations(range(len(columns)), 2)))
            shares = _all_subsets(len(columns))
        else:
            grid = Grid.build(columns, runner)
            winner, share = best_subset(grid, pool.is_data, data_share, runner)
            shares, self.trials = {winner: 1.0}, 1 / share
        self.mixture = Mixture.build(grid, shares, data_share, runner)

    @cached_property
    def _tail(self) -> Tail:
        # With a tolerance the worst case is independent marks, whose total is not the data's.
        total = None if self.search.tolerance else self.pool.data_events
        observed = self.mixture.log_statistic(self.pool.is_data)
        return sample_tail(self.mixture, observed, total, self.search.toys, self.runner, self.label)

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.mixture, self.pool.is_data, self.runner)

    @cached_property
    def _response(self) -> ToleranceResponse:
        return self._posterior.tolerance_response(self._tail.value_at(LOG_THREE_SIGMA))

    @property
    def pvalue(self) -> PValue:
        return self._tail.pvalue if self.trials == 1 else self._tail.pvalue.times(self.trials)

    @property
    def log_raw_pvalues(self) -> list[float]:
        return [self._posterior.local_log_pvalue()]

    def log_pvalue_at(self, tolerance: float) -> float:
        further = (1 + tolerance) / (1 + self.search.tolerance) - 1
        return self._tail.log_tail_at(self._response(further)) + math.log(self.trials)

    def null_curve(self) -> NullCurve:
        log_tail = np.minimum(0.0, self._tail.log_tail + math.log(self.trials))
        return NullCurve("ln T", self._tail.observed, self._tail.values, log_tail)

    def scores(self) -> Floats:
        return self._posterior.scores(self.mixture.grid)

    def scores_of(self, columns: Columns) -> list[Floats]:
        return [self._posterior.scores(self._grid_of(columns))]

    def region(self) -> Region | None:
        return self._region

    def selection(self, columns: Columns) -> Selection | None:
        if (region := self._region) is None:
            return None
        passed = region.contains(columns)
        box = {name: within(columns[name], *ends) for name, ends in region.ranges.items()}
        return Selection(passed, np.ones(len(passed), bool), box)

    @cached_property
    def _region(self) -> Region | None:
        if (leading := self._posterior.leading_region()) is None:
            return None
        grid, ranges, cuts = self.mixture.grid, {}, []
        for axis, weight in zip(leading.axes, leading.weights_by_axis(grid), strict=True):
            if not grid.is_diagonal(axis):
                name = self.names[axis.coordinate]
                ranges[name] = printable_range(self.pool.columns[name], weight >= _INSIDE)
                continue
            diagonal = grid.diagonals[axis.coordinate - len(self.names)]
            scales = {
                self.names[feature]: Scale(grid.edges[feature], terms)
                for feature, terms in zip(diagonal.features, diagonal.terms_by_code, strict=True)
            }
            sign = "-" if (axis.coordinate - len(self.names)) % 2 else "+"
            label = f" {sign} ".join(f"z({name})" for name in scales)
            combination = Combination(label, tuple(Term(1.0, (name,)) for name in scales), scales)
            ends = printable_range(combination(self.pool.columns), weight >= _INSIDE)
            cuts.append(Cut(combination, *ends))
        return Region({x: ranges[x] for x in self.pool.columns if x in ranges}, tuple(cuts))

    def _grid_of(self, columns: Columns) -> Grid:
        grid = self.mixture.grid
        return (
            grid if columns is self.pool.columns else grid.recoded([columns[x] for x in self.names])
        )


def _all_subsets(count: int) -> dict[tuple[int, ...], float]:
    """Each subset's share of the prior, unnormalised. Diagonals are numbered after the features."""
    largest, planes = min(count, MAX_AXES), math.comb(count, 2)
    return {
        subset: size_share(size, count, largest)
        for size in range(1, largest + 1)
        for subset in combinations(range(count), size)
    } | {
        (count + 2 * plane, count + 2 * plane + 1): _ROTATED_SHARE / planes
        for plane in range(planes)
    }
