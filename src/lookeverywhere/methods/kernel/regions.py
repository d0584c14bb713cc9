"""The family of regions: products of profiles over features, or over combinations of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookeverywhere.methods.kernel.alternatives import alternatives_for, log_sum
from lookeverywhere.methods.kernel.family import Family, Setting
from lookeverywhere.methods.kernel.grid import Axis, Grid, offsets_of
from lookeverywhere.methods.kernel.mixture import Mixture
from lookeverywhere.methods.kernel.posterior import Posterior, Response
from lookeverywhere.methods.kernel.profiles import BOX_RESOLUTIONS, Resolution
from lookeverywhere.methods.kernel.sharpening import codes_inside
from lookeverywhere.methods.kernel.subsets import build_subset
from lookeverywhere.methods.kernel.wording import box_difference
from lookeverywhere.results.difference import Difference
from lookeverywhere.results.region import Combination, Cut, Region, printable_range, values_of
from lookeverywhere.results.scorers import CellTable, RegionWeights
from lookeverywhere.samples.pool import Pool
from lookeverywhere.stats.counting import with_tolerance

_MOST_PERMUTED_EVENTS = 200_000  # with more, counts per cell are much faster
_LOG_NEGLIGIBLE = -12.0  # a subset's part of the posterior that the scores can leave out


@dataclass(frozen=True, eq=False)
class View:
    """New coordinates, in which an oblique excess is a box.

    A view may be chosen with the marks, because `log_prior` counts all views of its kind.
    """

    name: str
    coordinates: tuple[Combination | str, ...]
    resolutions: tuple[Resolution, ...]
    log_prior: float
    squared_significance: float  # a rough local one, from the search that chose the view
    describe: Callable[[Pool, Region], Difference]


class Regions(Family):
    def __init__(
        self,
        setting: Setting,
        log_share: float,
        grid: Grid,
        shares: Mapping[tuple[Axis, ...], float],
        view: View | None = None,
    ) -> None:
        """`shares` maps the axes of each subset to its part of the prior."""
        self.setting, self.log_share, self.grid, self.view = setting, log_share, grid, view
        self.name = view.name if view else "regions"
        runner, alternatives = setting.runner, alternatives_for(setting.data_share)
        counts = runner.map(lambda axes: grid.count(axes, setting.pool.is_data), shares)
        subsets = [
            build_subset(axes, events, alternatives, runner)
            for axes, (events, _) in zip(shares, counts, strict=True)
        ]
        parts = np.array([*shares.values()]) * [subset.total_weight > 0 for subset in subsets]
        kept = np.flatnonzero(parts)
        # With a tolerance the worst case is independent marks, whose total is not the data's.
        is_permuted = len(grid) <= _MOST_PERMUTED_EVENTS and not setting.tolerance
        cells = [grid.cells(subsets[i].axes) for i in kept] if is_permuted else None
        self.mixture = Mixture([subsets[i] for i in kept], parts[kept] / parts.sum(), cells)
        found = runner.map(
            lambda i: Posterior.of(subsets[i], parts[i] / parts.sum(), counts[i][1]), kept
        )
        self.posteriors = [each for each in found if len(each.regions)]
        self.leading = max(self.posteriors, key=lambda each: each.log_total, default=None)
        self.observed = self.leading.log_total if self.leading else -math.inf

    @classmethod
    def of_features(
        cls, setting: Setting, log_share: float, shares: Mapping[tuple[int, ...], float]
    ) -> "Regions":
        grid = setting.grid
        by_axes = {
            tuple(grid.axis(feature, BOX_RESOLUTIONS[len(subset)]) for feature in subset): share
            for subset, share in shares.items()
        }
        return cls(setting, log_share, grid, by_axes)

    @classmethod
    def of_view(cls, setting: Setting, log_share: float, view: View) -> "Regions":
        columns = values_of(view.coordinates, setting.pool.columns)
        grid = Grid.build(columns, view.resolutions, setting.runner)
        axes = tuple(grid.axis(*entry) for entry in enumerate(view.resolutions))
        return cls(setting, log_share + view.log_prior, grid, {axes: 1.0}, view)

    @property
    def sampler(self) -> Mixture:
        return self.mixture

    def observed_at(self, tolerance: float) -> float:
        share = with_tolerance(self.setting.pool.data_share, tolerance)
        return max((response(share) for response in self._responses), default=-math.inf)

    @cached_property
    def _responses(self) -> list[Response]:
        strong = [each for each in self.posteriors if each.log_total > 0]
        return self.setting.runner.map(Posterior.response, strong)

    @cached_property
    def local_log_pvalue(self) -> float:
        return self.leading.local_log_pvalue() if self.leading else 0.0

    @property
    def log_leading_prior(self) -> float:
        if (leading := self.leading) is None:
            return 0.0
        return leading.log_prior + math.log(leading.subset.weights[leading.leading_region])

    @cached_property
    def scorer(self) -> RegionWeights:
        likely = [x for x in self.posteriors if x.log_total > self.observed + _LOG_NEGLIGIBLE]
        log_total = float(log_sum(np.array([each.log_total for each in likely])))
        used = sorted({axis.coordinate for each in likely for axis in each.subset.axes})
        tables = []
        for each in likely:
            coordinates, offsets = offsets_of(each.subset.axes)
            places = np.searchsorted(used, coordinates)
            tables.append(CellTable(places, offsets, each.mean_weights(log_total)))
        return RegionWeights(
            tuple(self._coordinates[index] for index in used),
            tuple(self.grid.coordinates[index].edges for index in used),
            tuple(tables),
        )

    @property
    def _coordinates(self) -> Sequence[Combination | str]:
        return self.view.coordinates if self.view else self.setting.names

    @cached_property
    def region(self) -> Region | None:
        if self.leading is None:
            return None
        pool, subset = self.setting.pool, self.leading.subset
        profiles = subset.profiles_of(self.leading.leading_region)
        insides = codes_inside(self.grid, subset.axes, profiles, pool.is_data, subset.data_share)
        ranges, cuts = {}, []
        cutting = [pair for pair in zip(subset.axes, insides, strict=True) if not pair[1].all()]
        for axis, inside in cutting:
            coordinate = self._coordinates[axis.coordinate]
            (values,) = values_of([coordinate], pool.columns)
            ends = printable_range(values, inside[self.grid.codes[axis.coordinate]])
            if isinstance(coordinate, str):
                ranges[coordinate] = ends
            else:
                cuts.append(Cut(coordinate, *ends))
        ordered = {name: ranges[name] for name in pool.columns if name in ranges}
        return Region(ordered, tuple(cuts)) if cutting else None

    def difference(self) -> Difference | None:
        if (region := self.region) is None:
            return None
        describe = self.view.describe if self.view and region.cuts else box_difference
        return describe(self.setting.pool, region)
