"""Events in quantile bins, made from positions alone and never from marks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from lookeverywhere.arrays import Array, Bools, Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.methods.kernel.profiles import Bank, Resolution, bank_of
from lookeverywhere.runner.runner import Runner
from lookeverywhere.stats.cells import cells_of_codes
from lookeverywhere.stats.quantiles import bin_numbers, quantile_edges

# The fine bins also resolve these quantiles, so that normal scores are smooth enough for ridges.
_SCORE_QUANTILES = special.ndtr(np.linspace(-4, 4, 321))
_BLOCK = 4096  # events whose cells stay in the first-level cache


@dataclass(frozen=True, eq=False)
class Axis:
    """The bins and profiles of one coordinate, at one resolution."""

    coordinate: int
    bin_of_code: Ints
    bank: Bank

    @property
    def profiles(self) -> Floats:
        return self.bank.profiles

    @property
    def bins(self) -> int:
        return self.profiles.shape[1]


@dataclass(frozen=True, eq=False)
class Coordinate:
    """Fine bins, of which those of each resolution are unions. A code is a fine bin's number."""

    edges: Floats
    events: Ints  # by code
    axes: dict[Resolution, Axis]

    @property
    def values(self) -> Floats:
        """By code, its lower edge. The first code, which has none, gets its upper one."""
        return np.append(self.edges[:1], self.edges).astype(float)

    @property
    def normal_scores(self) -> Floats:
        """By code, the standard normal quantile of its middle rank."""
        ranks = (np.cumsum(self.events) - self.events / 2) / self.events.sum()
        return special.ndtri(ranks).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Grid:
    codes: Ints  # (coordinate, event)
    coordinates: list[Coordinate]

    @classmethod
    def build(
        cls, columns: Sequence[Array], resolutions: Sequence[Resolution], runner: Runner
    ) -> "Grid":
        codes = np.empty((len(columns), len(columns[0])), np.uint16)

        def binned(index: int) -> Coordinate:
            coordinate = _coordinate(index, np.sort(columns[index]), resolutions)
            codes[index] = bin_numbers(coordinate.edges, columns[index])
            return coordinate

        return cls(codes, runner.map(binned, range(len(columns))))

    def __len__(self) -> int:
        return self.codes.shape[1]

    def axis(self, coordinate: int, resolution: Resolution) -> Axis:
        return self.coordinates[coordinate].axes[resolution]

    def count(self, axes: Sequence[Axis], is_data: Bools) -> tuple[Ints, Ints]:
        """The numbers of events, and of data events, in each of the flattened cells of `axes`."""
        counts = np.zeros((math.prod(shape_of(axes)), 2), np.int32)
        _count(self.codes, *offsets_of(axes), is_data, counts)
        return counts[:, 0] + counts[:, 1], counts[:, 1]

    def cells(self, axes: Sequence[Axis]) -> Ints:
        """Each event's place in the flattened cells of `axes`."""
        return cells_of_codes(self.codes, 0, len(self), *offsets_of(axes))


def _coordinate(index: int, ordered: Array, resolutions: Sequence[Resolution]) -> Coordinate:
    edges = {each: quantile_edges(ordered, each.quantiles(len(ordered))) for each in resolutions}
    fine = np.unique(np.concatenate([quantile_edges(ordered, _SCORE_QUANTILES), *edges.values()]))
    lowest_of_code = np.concatenate([ordered[:1], fine])
    axes = {
        each: Axis(index, bin_numbers(coarse, lowest_of_code), bank_of(each, len(coarse) + 1))
        for each, coarse in edges.items()
    }
    return Coordinate(fine, np.diff([0, *np.searchsorted(ordered, fine), len(ordered)]), axes)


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


def offsets_of(axes: Sequence[Axis]) -> tuple[Ints, Ints]:
    """Each axis's coordinate, and by code what it adds to the number of the flattened cell."""
    offsets = np.zeros((len(axes), max(len(axis.bin_of_code) for axis in axes)), np.uint32)
    for place, axis in enumerate(axes):
        offsets[place, : len(axis.bin_of_code)] = axis.bin_of_code
        offsets[place] *= math.prod(shape_of(axes[place + 1 :]))
    return np.array([axis.coordinate for axis in axes]), offsets


@compiled
def _count(codes: Ints, coordinates: Ints, offsets: Ints, is_data: Bools, counts: Ints) -> None:
    for start in range(0, len(is_data), _BLOCK):
        cells, marks = cells_of_codes(codes, start, _BLOCK, coordinates, offsets), is_data[start:]
        for event in range(len(cells)):
            counts[cells[event], np.uint8(marks[event])] += 1
