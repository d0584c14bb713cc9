"""What gives a search's scores, as plain numbers that can be saved and applied to any events.

Numba and JAX are slow to import, so a scorer imports them only when it is called.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats, Ints
from lookeverywhere.errors import InputError, require_extra
from lookeverywhere.results.region import Combination, values_of
from lookeverywhere.results.storage import NOT_SAVED

if TYPE_CHECKING:
    from lookeverywhere.models.bdt.prediction import Ensemble

_BLOCK = 2**16  # events whose bin numbers and cells stay in the cache


@dataclass(frozen=True, eq=False)
class CellTable:
    """A value for each cell. `coordinates` and `offsets` are those of `cells_of_codes`."""

    coordinates: Ints
    offsets: Ints
    values: Floats


@dataclass(frozen=True, eq=False)
class RegionWeights:
    """The kernel scan's posterior mean of the regions' weight: one table per subset, summed."""

    coordinates: tuple[Combination | str, ...]
    edges: tuple[Floats, ...]
    tables: tuple[CellTable, ...]

    def __call__(self, columns: Mapping[str, Array]) -> Floats:
        from lookeverywhere.stats.cells import cells_of_codes
        from lookeverywhere.stats.quantiles import bin_numbers

        scores = np.zeros(len(next(iter(columns.values()))), np.float32)
        codes = np.empty((len(self.edges), len(scores)), np.uint16)
        for place, values in enumerate(values_of(self.coordinates, columns)):
            codes[place] = bin_numbers(self.edges[place], values)
        for table in self.tables:
            for start in range(0, len(scores), _BLOCK):
                cells = cells_of_codes(codes, start, _BLOCK, table.coordinates, table.offsets)
                scores[start : start + _BLOCK] += table.values.take(cells)
        return scores


@dataclass(frozen=True, eq=False)
class Distortion:
    """The kernel scan's smooth fit, through a logistic function: above 1/2 the data are high."""

    polynomial: Combination

    def __call__(self, columns: Mapping[str, Array]) -> Floats:
        from scipy.special import expit

        return expit(self.polynomial(columns))


@dataclass(frozen=True, eq=False)
class BinScores:
    """A score for each bin, flattened, and a last one for the events outside."""

    features: tuple[str, ...]
    edges: tuple[Floats, ...]
    scores: Floats
    best_bin: int

    def __call__(self, columns: Mapping[str, Array]) -> Floats:
        return self.scores[self.cells(columns)]

    def passes(self, columns: Mapping[str, Array]) -> Bools:
        return self.cells(columns) == self.best_bin

    def cells(self, columns: Mapping[str, Array]) -> Ints:
        from lookeverywhere.stats.cells import cells_of

        return cells_of(self.edges, [columns[name] for name in self.features])


@dataclass(frozen=True, eq=False)
class ClassifierMean(ABC):
    """The mean score of a split's classifiers, and the cut on it."""

    features: tuple[str, ...]
    threshold: float

    def __call__(self, columns: Mapping[str, Array]) -> Floats:
        matrix = feature_matrix([columns[name] for name in self.features])
        return np.mean(list(self.scores_of(matrix)), axis=0)

    def passes(self, columns: Mapping[str, Array]) -> Bools:
        return self(columns) >= self.threshold

    @abstractmethod
    def scores_of(self, matrix: Floats) -> Iterable[Floats]:
        """Each classifier's."""


@dataclass(frozen=True, eq=False)
class Forests(ClassifierMean):
    """BDTs in the same bins. `prior_odds` and `tree_counts` are (classifier, member)."""

    edges: Floats
    prior_odds: Floats
    tree_counts: Ints
    trees: Array  # of all members, one after another

    @classmethod
    def of(cls, features: Sequence[str], threshold: float, models: Sequence["Ensemble"]) -> Self:
        from numpy.lib.recfunctions import repack_fields

        trees = np.concatenate([one.trees for model in models for one in model.members])
        return cls(
            tuple(features),
            threshold,
            models[0].edges,
            np.array([[one.prior_odds for one in model.members] for model in models]),
            np.array([[len(one.trees) for one in model.members] for model in models]),
            repack_fields(trees),  # without padding, whose bytes are arbitrary
        )

    def scores_of(self, matrix: Floats) -> Iterable[Floats]:
        from lookeverywhere.models.bdt.binning import encode
        from lookeverywhere.models.bdt.prediction import Ensemble, Member
        from lookeverywhere.models.bdt.tree import LEAF

        binned, rows = encode(matrix, self.edges), np.arange(len(matrix))
        trees = iter(np.split(self.trees.astype(LEAF), np.cumsum(self.tree_counts)))
        for prior_odds in self.prior_odds:
            members = tuple(Member(odds, next(trees)) for odds in prior_odds)
            yield Ensemble(members, self.edges).probabilities(binned, rows)


@dataclass(frozen=True, eq=False)
class Networks(ClassifierMean):
    """Each network as the arrays of its saved form."""

    networks: tuple[dict[str, Array], ...]

    def scores_of(self, matrix: Floats) -> Iterable[Floats]:
        require_extra("nn", "Scoring events with the method mlp")
        from lookeverywhere.models.nn.loading import from_arrays

        return (from_arrays(arrays).predict_proba(matrix)[:, 1] for arrays in self.networks)


@dataclass(frozen=True, eq=False)
class OwnClassifiers(ClassifierMean):
    """A user's classifiers, which only a pickle could save."""

    classifier: str
    trained: tuple[Callable[[Floats], Floats], ...] = field(default=(), metadata=NOT_SAVED)

    def scores_of(self, matrix: Floats) -> Iterable[Floats]:
        if not self.trained:
            raise InputError(
                f"This search used your own {self.classifier}, which was not saved with it, since "
                "results hold no pickles. Call select and score on the result that search returns: "
                "the same inputs and seed give it again."
            )
        return (model(matrix) for model in self.trained)


Scorer: TypeAlias = RegionWeights | Distortion | BinScores | Forests | Networks | OwnClassifiers


def feature_matrix(columns: Sequence[Array], order: Literal["C", "F"] = "C") -> Floats:
    """What a classifier is given, as (event, feature). A BDT bins faster in the order "F"."""
    matrix = np.empty((len(columns[0]), len(columns)), np.float32, order)
    return np.stack(columns, axis=1, out=matrix)
