"""Quantile bins and smooth profiles over them, made from positions alone and never from marks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, product

import numpy as np
from numba import njit
from scipy import special

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.runner.runner import Runner
from lookeverywhere.stats.quantiles import bin_numbers, quantile_edges

MAX_AXES = 4
_MOST_BINS = {1: 256, 2: 96, 3: 28, 4: 12}  # per axis, by the number of features in a subset
_TAIL_EDGES = np.array([0.05, 0.19, 0.5])  # as shares of the outermost bin
_NORMAL_BLEND = 0.6
_NARROWEST_REGION_EVENTS = 12  # fewer cannot be significant, so small samples get coarser bins
_BINS_PER_WIDTH = 2.5  # the area under a Gaussian of unit width and height
_CENTRE_SPACING = 1.2
_PROFILE_FLOOR = 0.02


@dataclass(frozen=True, eq=False)
class Axis:
    """The bins and profiles of one coordinate, in the subsets of one size."""

    coordinate: int
    bin_of_code: Ints
    profiles: Floats  # (profile, bin), each with a peak of 1

    @property
    def bins(self) -> int:
        return self.profiles.shape[1]


@dataclass(frozen=True, eq=False)
class Diagonal:
    """The sum or difference of two features' normal scores, for ridges across their plane."""

    features: tuple[int, int]
    terms_by_code: tuple[Floats, Floats]

    def values(self, codes: Ints) -> Floats:
        (first, second), (first_terms, second_terms) = self.features, self.terms_by_code
        return first_terms[codes[first]] + second_terms[codes[second]]


@dataclass(frozen=True, eq=False)
class Grid:
    """The coordinates, features and then diagonals, in bins fine enough for all subset sizes."""

    codes: Ints  # (coordinate, event): the number of the event's fine bin
    edges: list[Floats]  # between codes, by coordinate
    axes: list[dict[int, Axis]]  # by coordinate, then by subset size
    diagonals: list[Diagonal]

    @classmethod
    def build(
        cls, columns: Sequence[Array], runner: Runner, rotated: Sequence[tuple[int, ...]] = ()
    ) -> "Grid":
        """Each pair of features in `rotated` adds two diagonals: their sum and their difference."""
        count = len(columns)
        codes = np.empty((count + 2 * len(rotated), len(columns[0])), np.uint16)
        diagonals: list[Diagonal] = []

        def bin_coordinate(coordinate: int) -> tuple[Floats, dict[int, Axis]]:
            is_feature = coordinate < count
            values = (
                columns[coordinate] if is_feature else diagonals[coordinate - count].values(codes)
            )
            sizes = range(1, min(count, MAX_AXES) + 1) if is_feature else [2]
            edges, axes = _axes_of(coordinate, values, sizes)
            codes[coordinate] = bin_numbers(edges, values)
            return edges, axes

        binned = runner.map(bin_coordinate, range(count))
        scores = [_normal_scores(codes[feature]) for feature in range(count) if rotated]
        for (first, second), sign in product(rotated, (1, -1)):
            diagonals.append(Diagonal((first, second), (scores[first], sign * scores[second])))
        binned += runner.map(bin_coordinate, range(count, len(codes)))
        return cls(codes, [edges for edges, _ in binned], [axes for _, axes in binned], diagonals)

    def recoded(self, columns: Sequence[Array]) -> "Grid":
        """Other events in the same bins."""
        codes = np.empty((len(self.edges), len(columns[0])), np.uint16)
        coordinates = chain(columns, (diagonal.values(codes) for diagonal in self.diagonals))
        for row, edges, values in zip(codes, self.edges, coordinates, strict=True):
            row[:] = bin_numbers(edges, values)
        return replace(self, codes=codes)

    def is_diagonal(self, axis: Axis) -> bool:
        return axis.coordinate >= len(self.axes) - len(self.diagonals)

    def axes_of(self, coordinates: Sequence[int]) -> tuple[Axis, ...]:
        return tuple(self.axes[coordinate][len(coordinates)] for coordinate in coordinates)

    def cells(self, axes: Sequence[Axis]) -> Ints:
        """Each event's place in the flattened cells of `axes`."""
        cells = np.zeros(self.codes.shape[1], np.int32)
        for axis in axes:
            _append_axis(cells, self.codes[axis.coordinate], axis.bin_of_code, axis.bins)
        return cells


def _axes_of(
    coordinate: int, values: Array, sizes: Sequence[int]
) -> tuple[Floats, dict[int, Axis]]:
    ordered = np.sort(values)
    edges = {size: quantile_edges(ordered, _quantiles(size, len(values))) for size in sizes}
    fine = np.unique(np.concatenate(list(edges.values())))
    lowest_of_code = np.concatenate([ordered[:1], fine])
    return fine, {
        size: Axis(coordinate, bin_numbers(coarse, lowest_of_code), profile_bank(len(coarse) + 1))
        for size, coarse in edges.items()
    }


def _normal_scores(codes: Ints) -> Floats:
    """For each fine bin, the standard normal quantile of its middle rank."""
    counts = np.bincount(codes)
    return special.ndtri((np.cumsum(counts) - counts / 2) / len(codes)).astype(np.float32)


def _quantiles(subset_size: int, events: int) -> Floats:
    useful = _BINS_PER_WIDTH * (events / _NARROWEST_REGION_EVENTS) ** (1 / subset_size)
    bins = max(2, min(_MOST_BINS[subset_size], round(useful)))
    tails = _TAIL_EDGES / bins
    tails = tails[tails * events >= _NARROWEST_REGION_EVENTS / _BINS_PER_WIDTH]
    quantiles = np.concatenate([tails, np.arange(1, bins) / bins, 1 - tails])
    if subset_size < 3:
        return quantiles
    # With few bins, make them even in a blend of rank and normal score, to resolve the flanks.
    evenly = np.linspace(0, 1, 401)
    ranks = special.ndtr(1.15 * special.ndtri(quantiles.min()) * (1 - 2 * evenly))
    blend = _NORMAL_BLEND * evenly + (1 - _NORMAL_BLEND) * ranks
    return np.interp(np.arange(1, len(quantiles) + 1) / (len(quantiles) + 1), blend, ranks)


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
    return tuple(axis.bins for axis in axes)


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
