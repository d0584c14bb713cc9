"""Products of the features' normal scores or ranks: which ones are tested, and their values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.methods.kernel.grid import Grid

Monomial = tuple[int, ...]  # its features, one for each factor
Kinds = list[tuple[float, list[list[Monomial]]]]  # each a share of the prior, and its groups

_MOST_PAIRED_FEATURES = 30
_BLOCK = 2048  # events whose monomials stay in cache


def inverse_root(covariance: Floats, least_variance: float) -> tuple[Floats, Floats]:
    """One over the roots of the eigenvalues above `least_variance`, and their eigenvectors."""
    values, vectors = np.linalg.eigh(np.atleast_2d(covariance))
    kept = values > least_variance
    return values[kept] ** -0.5, vectors[:, kept]


@dataclass(frozen=True)
class Basis:
    """What the features are turned into, and which groups of their monomials are tested."""

    name: str
    transform: Callable[[Floats], Floats]  # of the normal scores
    kinds: Callable[[int], Kinds]  # by the number of features

    def shares(self, count: int) -> dict[tuple[Monomial, ...], float]:
        """Of the prior, by group. The groups of a kind split its share equally."""
        shares: dict[tuple[Monomial, ...], float] = {}
        for share, groups in self.kinds(count):
            for group in map(tuple, groups):
                shares[group] = shares.get(group, 0.0) + share / len(groups)
        return shares


def _up_to(degree: int, features: Sequence[int]) -> list[Monomial]:
    orders = range(1, degree + 1)
    return [each for order in orders for each in combinations_with_replacement(features, order)]


def _in_subsets(size: int, degree: int, count: int) -> list[list[Monomial]]:
    return [_up_to(degree, subset) for subset in combinations(range(count), size)]


def _moments(count: int) -> Kinds:
    means = _up_to(1, range(count))
    widths = [2 * mean for mean in means]
    kinds = [
        (0.19, [[each] for each in means]),
        (0.13, [[each] for each in widths]),
        (0.07, _in_subsets(1, 2, count)),
        (0.19, [means]),
        (0.06, [widths]),
        (0.06, [means + widths]),
    ]
    if count <= _MOST_PAIRED_FEATURES:
        kinds += [
            (0.14, [[pair] for pair in combinations(range(count), 2)]),
            (0.16, [_up_to(2, range(count))]),
        ]
    return kinds


def _patterns(count: int) -> Kinds:
    """As many terms as are affordable: about 120 for up to five features."""
    kinds = [(0.1, _in_subsets(1, 4, count)), (0.2, _in_subsets(1, 8, count))]
    if count <= 5:
        kinds += [(0.15, _in_subsets(2, 4, count)), (0.1, _in_subsets(3, 3, count))]
    if count <= 3:
        kinds += [(0.15, _in_subsets(2, degree, count)) for degree in (6, 8)]
        kinds.append((0.1, _in_subsets(3, 5, count)))
    if count <= 8:
        kinds.append((0.1, [[triple] for triple in combinations(range(count), 3)]))
    return kinds


MOMENTS = Basis("moments", lambda scores: scores, _moments)
# High powers of normal scores would see only the tails. Those of ranks see the bulk, and on the
# range from -2 to 2 they keep a variance near 1 once the lower powers are taken out.
PATTERNS = Basis("patterns", lambda scores: 4 * special.ndtr(scores) - 2, _patterns)


@dataclass(frozen=True, eq=False)
class Monomials:
    """Evaluates them on binned events. Each is an earlier one times one more score."""

    factors: list[Monomial]
    recipe: Ints  # (monomial, 2): the earlier monomial or -1, and the feature
    scores: Floats  # (feature, code)

    @classmethod
    def of(
        cls, factors: set[Monomial], grid: Grid, basis: Basis, largest_score: float
    ) -> "Monomials":
        starts = {each[:length] for each in factors for length in range(1, len(each) + 1)}
        ordered = sorted(starts, key=lambda each: (len(each), each))
        place = {each: index for index, each in enumerate(ordered)}
        recipe = np.array([(place.get(each[:-1], -1), each[-1]) for each in ordered])
        scores = np.zeros((len(grid.codes), max(len(x.events) for x in grid.coordinates)), "f4")
        for row, coordinate in zip(scores, grid.coordinates, strict=True):
            row[: len(coordinate.events)] = coordinate.normal_scores
        return cls(ordered, recipe, basis.transform(scores.clip(-largest_score, largest_score)))

    def blocks(self, codes: Ints) -> Iterator[tuple[slice, Floats]]:
        """Some events at a time, and their values as (monomial, event)."""
        for start in range(0, codes.shape[1], _BLOCK):
            yield slice(start, start + _BLOCK), _evaluate(codes, start, self.recipe, self.scores)

    def means(self, codes: Ints) -> Floats:
        sums = [values.sum(axis=1) for _, values in self.blocks(codes)]
        return np.sum(sums, axis=0, dtype=float) / codes.shape[1]

    def covariance(self, codes: Ints, means: Floats) -> Floats:
        total = np.zeros((len(means), len(means)))
        for _, values in self.blocks(codes):
            values -= means[:, None].astype(np.float32)
            total += values @ values.T
        return total / codes.shape[1]

    def polynomials(self, codes: Ints, coefficients: Floats) -> Floats:
        """Their values as (polynomial, event)."""
        weights = coefficients.astype(np.float32)
        return np.hstack([weights @ values for _, values in self.blocks(codes)])


@compiled
def _evaluate(codes: Ints, start: int, recipe: Ints, scores: Floats) -> Floats:
    values = np.empty((len(recipe), min(_BLOCK, codes.shape[1] - start)), np.float32)
    for monomial in range(len(recipe)):
        row, (earlier, feature) = values[monomial], recipe[monomial]
        if earlier < 0:
            table, own = scores[feature], codes[feature, start:]
            for event in range(len(row)):
                row[event] = table[own[event]]
        else:
            # The first monomials are the features' own scores, in order.
            first, second = values[earlier], values[feature]
            for event in range(len(row)):
                row[event] = first[event] * second[event]
    return values
