"""Products of the features' normal scores: which ones the smooth test uses, and their values."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.methods.kernel.grid import Grid

Monomial = tuple[int, ...]  # its features, one for each factor

_LEAST_VARIANCE = 0.01  # a direction with less is a copy of others, or holds few events
_MOST_PAIRED_FEATURES = 30
_BLOCK = 2048  # events whose monomials stay in cache


def inverse_root(covariance: Floats) -> tuple[Floats, Floats]:
    """One over the roots of the eigenvalues that are not negligible, and their eigenvectors."""
    values, vectors = np.linalg.eigh(np.atleast_2d(covariance))
    kept = values > _LEAST_VARIANCE
    return values[kept] ** -0.5, vectors[:, kept]


def monomial_groups(count: int) -> dict[tuple[Monomial, ...], float]:
    """For `count` features, the groups of monomials and their shares of the prior."""
    features = range(count)

    def up_to(degree: int) -> list[Monomial]:
        orders = range(1, degree + 1)
        return [x for order in orders for x in combinations_with_replacement(features, order)]

    means = up_to(1)
    widths = [2 * mean for mean in means]
    kinds: list[tuple[float, list[list[Monomial]]]] = [
        (0.17, [[each] for each in means]),
        (0.12, [[each] for each in widths]),
        (0.06, [[(i,), (i, i)] for i in features]),
        (0.17, [means]),
        (0.05, [widths]),
        (0.05, [means + widths]),
    ]
    if count <= _MOST_PAIRED_FEATURES:
        kinds += [
            (0.04, [[(i,) * order for order in range(1, 5)] for i in features]),
            (0.12, [[pair] for pair in combinations(features, 2)]),
            (0.15, [up_to(2)]),
        ]
    if 1 < count <= 5:
        kinds.append((0.07, [up_to(4 if count == 2 else 3)]))
    shares: dict[tuple[Monomial, ...], float] = {}
    for share, groups in kinds:
        for group in map(tuple, groups):
            shares[group] = shares.get(group, 0.0) + share / len(groups)
    return shares


@dataclass(frozen=True, eq=False)
class Monomials:
    """Evaluates them on binned events. Each is an earlier one times one more score."""

    factors: list[Monomial]
    recipe: Ints  # (monomial, 2): the earlier monomial or -1, and the feature
    scores: Floats  # (feature, code)

    @classmethod
    def of(cls, factors: set[Monomial], grid: Grid, largest_score: float) -> "Monomials":
        ordered = sorted(factors, key=lambda each: (len(each), each))
        place = {each: index for index, each in enumerate(ordered)}
        recipe = np.array([(place.get(each[:-1], -1), each[-1]) for each in ordered])
        scores = np.zeros((len(grid.codes), max(len(x.events) for x in grid.coordinates)), "f4")
        for row, coordinate in zip(scores, grid.coordinates, strict=True):
            row[: len(coordinate.events)] = coordinate.normal_scores
        return cls(ordered, recipe, scores.clip(-largest_score, largest_score))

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
