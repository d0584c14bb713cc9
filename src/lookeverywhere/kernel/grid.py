"""Quantile bins and smooth profiles over them, made from positions alone and never from marks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numba import njit

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.stats.quantiles import bin_numbers, quantile_edges
from lookeverywhere.toys.runner import Runner

MAX_AXES = 4
_MOST_BINS = {1: 256, 2: 96, 3: 28, 4: 12}  # per axis, by the number of features in a subset
_TAIL_EDGES = np.array([0.05, 0.19, 0.5])  # as shares of the outermost bin
_NARROWEST_REGION_EVENTS = 12  # fewer cannot be significant, so small samples get coarser bins
_BINS_PER_WIDTH = 2.5  # the area under a Gaussian of unit width and height
_CENTRE_SPACING = 1.2
_PROFILE_FLOOR = 0.02


@dataclass(frozen=True, eq=False)
class Axis:
    """One feature, as the subsets of one size see it."""

    feature: int
    edges: Floats
    bin_of_code: Ints
    profiles: Floats  # (profile, bin), each with a peak of 1


@dataclass(frozen=True, eq=False)
class Grid:
    """All features, coded in bins fine enough to serve subsets of every size."""

    codes: Ints  # (feature, event)
    edges: list[Floats]  # between codes, by feature
    axes: list[dict[int, Axis]]  # by feature, then by subset size

    @classmethod
    def build(cls, columns: Sequence[Array], runner: Runner) -> "Grid":
        codes = np.empty((len(columns), len(columns[0])), np.uint16)

        def bin_feature(feature: int) -> tuple[Floats, dict[int, Axis]]:
            edges, axes = _axes_of_feature(feature, columns[feature], len(columns))
            codes[feature] = bin_numbers(edges, columns[feature])
            return edges, axes

        edges, axes = zip(*runner.map(bin_feature, range(len(columns))), strict=True)
        return cls(codes, list(edges), list(axes))

    def recoded(self, columns: Sequence[Array]) -> "Grid":
        """Other events in the same bins."""
        return replace(self, codes=np.stack(list(map(bin_numbers, self.edges, columns))))

    def axes_of(self, features: Sequence[int]) -> tuple[Axis, ...]:
        return tuple(self.axes[feature][len(features)] for feature in features)

    def cells(self, axes: Sequence[Axis]) -> Ints:
        """Each event's place in the flattened cells of `axes`."""
        cells = np.zeros(self.codes.shape[1], np.int32)
        for axis in axes:
            _append_axis(cells, self.codes[axis.feature], axis.bin_of_code, len(axis.edges) + 1)
        return cells


def _axes_of_feature(
    feature: int, column: Array, feature_count: int
) -> tuple[Floats, dict[int, Axis]]:
    ordered = np.sort(column)
    sizes = range(1, min(feature_count, MAX_AXES) + 1)
    edges = {size: quantile_edges(ordered, _quantiles(size, len(column))) for size in sizes}
    fine = np.unique(np.concatenate(list(edges.values())))
    lowest_of_code = np.concatenate([ordered[:1], fine])
    axes = {
        size: Axis(
            feature,
            coarse,
            bin_numbers(coarse, lowest_of_code),
            profile_bank(len(coarse) + 1),
        )
        for size, coarse in edges.items()
    }
    return fine, axes


def _quantiles(subset_size: int, events: int) -> Floats:
    useful = _BINS_PER_WIDTH * (events / _NARROWEST_REGION_EVENTS) ** (1 / subset_size)
    bins = max(2, min(_MOST_BINS[subset_size], round(useful)))
    tails = _TAIL_EDGES / bins
    tails = tails[tails * events >= _NARROWEST_REGION_EVENTS / _BINS_PER_WIDTH]
    return np.concatenate([tails, np.arange(1, bins) / bins, 1 - tails])


@lru_cache(maxsize=256)
def profile_bank(bins: int) -> Floats:
    """Gaussians of widths 1, 2, 4, ... bins, and ramps that fall from either end."""
    if bins <= 4:
        return np.eye(bins, dtype=np.float32)
    place = np.arange(bins)
    shapes = []
    width = 1
    while width < bins / 4:
        centres = np.linspace(0, bins - 1, round((bins - 1) / (_CENTRE_SPACING * width)) + 1)
        shapes += list(np.exp(-0.5 * ((place - centres[:, None]) / width) ** 2))
        if width > 1:
            shapes += [np.exp(-place / width), np.exp(-place[::-1] / width)]
        width *= 2
    profiles = np.array(shapes) / np.max(shapes, axis=1, keepdims=True)
    return np.where(profiles < _PROFILE_FLOOR, 0, profiles).astype(np.float32)


def shape_of(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(len(axis.edges) + 1 for axis in axes)


def weighted_sums(cells: Array, matrices: Sequence[Array]) -> Floats:
    """The sum over cells for every product of one row from each matrix, flattened.

    The matrices may share a leading axis, which the sums then keep.
    """
    sums = cells.reshape(1, -1)
    for matrix in matrices:
        # Each product sums over the first axis and appends the new one, so none is transposed.
        unfolded = sums.reshape(len(sums), matrix.shape[-1], -1)
        sums = unfolded.mT @ matrix.mT
    return sums.reshape(*matrices[0].shape[:-2], -1)


@njit(nogil=True, cache=True)
def _append_axis(cells: Ints, codes: Ints, bin_of_code: Ints, bins: int) -> None:
    for event in range(len(cells)):
        cells[event] = cells[event] * bins + bin_of_code[codes[event]]
