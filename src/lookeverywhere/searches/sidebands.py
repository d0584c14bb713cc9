"""Make a template for the events of one mass band from the bands on either side of it."""

import os
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import special

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.searches.pool import Columns, Pool, rows_of

MODE = os.environ.get("MODE", "normal")
_QUANTILES = (np.arange(16) + 0.5) / 16


@dataclass(frozen=True, eq=False)
class Comparison:
    """`rows` lists the inner band, then the template, then the rest of the two sides."""

    rows: Ints
    pool: Pool  # the inner band and the template, with the features moved to one mass
    unmoved: dict[str, Floats]  # for all of `rows`, on the scale of the pool's features


def compare(
    columns: Columns, mass: Floats, inner: Ints, lower: Ints, upper: Ints, rng: np.random.Generator
) -> Comparison:
    target = mass[inner].mean(dtype=float)
    kept, spare = _balanced(mass, target, lower, upper, rng)
    rows = np.concatenate([inner, kept, spare])
    masses, in_pool = mass[rows].astype(float), len(inner) + len(kept)
    is_side = np.arange(len(rows)) >= len(inner)
    sides = is_side & (masses < target), is_side & (masses > target)
    below, above = (masses[side].mean() for side in sides)
    unmoved, moved = {}, {}
    for name, column in rows_of(columns, rows).items():
        unmoved[name] = scores = _normal_scores(column, rng)
        low, high = (np.quantile(scores[side], _QUANTILES) for side in sides)
        slopes = (high - low) / (above - below)
        knots = low + slopes * (target - below)
        moved[name] = _move(scores[:in_pool], masses[:in_pool] - target, knots, slopes)
    return Comparison(rows, Pool(moved, len(inner)), unmoved)


def _balanced(
    mass: Floats, target: float, lower: Ints, upper: Ints, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Thin one side until the mean mass is `target`, which cancels any linear dependence on it."""
    sides = [lower, upper]
    pulls = [abs(np.sum(mass[side] - target, dtype=float)) for side in sides]
    heavy = int(np.argmax(pulls))
    count = max(1, round(len(sides[heavy]) * min(pulls) / max(pulls)))
    kept, spare = np.split(rng.permutation(sides[heavy]), [count])
    return np.concatenate([sides[1 - heavy], kept]), spare


def _normal_scores(column: Array, rng: np.random.Generator) -> Floats:
    """Ties are broken at random: moving a tied value as one lump would fake an excess."""
    if MODE == "raw" and np.unique(column, return_counts=True)[1].max() < 0.005 * len(column):
        return column.astype(float)
    shuffled = rng.permutation(len(column))
    scores = np.empty(len(column))
    order = shuffled[np.argsort(column[shuffled], kind="stable")]
    scores[order] = special.ndtri((np.arange(len(column)) + 0.5) / len(column))
    return scores


def scores_like(values: Array, known: Array, scores: Floats) -> Floats:
    """Scores for further `values`, on the scale that gave the values `known` their `scores`."""
    ordered = np.sort(known)
    first, last = ordered.searchsorted(values), ordered.searchsorted(values, "right")
    # A tied value takes any of its places, evenly by the golden ratio.
    places = first + (last - first) * (np.arange(len(values)) * 0.6180339887 % 1)
    return np.sort(scores)[np.minimum(places.astype(int), len(known) - 1)]


@njit(nogil=True, cache=True, error_model="numpy")
def _move(scores: Floats, offsets: Floats, knots: Floats, slopes: Floats) -> Floats:
    """Slide each event along its quantile line to the mass from which `offsets` are measured."""
    moved = np.empty(len(scores))
    for event, (score, offset) in enumerate(zip(scores, offsets)):  # noqa: B905
        upper = 1
        while upper < len(knots) - 1 and score > knots[upper] + slopes[upper] * offset:
            upper += 1
        start = knots[upper - 1] + slopes[upper - 1] * offset
        gap = knots[upper] + slopes[upper] * offset - start
        part = min(max((score - start) / gap, 0.0), 1.0) if gap > 0 else 0.0
        moved[event] = score - offset * ((1 - part) * slopes[upper - 1] + part * slopes[upper])
    return moved
