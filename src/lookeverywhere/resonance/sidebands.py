"""Make a template for the events of one mass band from the bands on either side of it."""

import os
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import special

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.samples.pool import Columns, Pool, rows_of

MODE = os.environ.get("MODE", "normal")
_QUANTILES = (np.arange(16) + 0.5) / 16
# A value is a lump, and no rounded continuous one, if it is this common or stands out this far.
_LUMP_SHARE, _LUMP_EVENTS = 0.01, 15


@dataclass(frozen=True, eq=False)
class Comparison:
    """`rows` lists the inner band, then the template, then the rest of the two sides."""

    rows: Ints
    pool: Pool  # the inner band and the template, with the features moved to one mass
    unmoved: dict[str, Floats]  # for all of `rows`, on the scale of the pool's features
    lever: float  # by how much the template's variance in mass exceeds the inner band's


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
    levels = _quantile_levels(min(len(lower), len(upper)))
    original = Pool(rows_of(columns, rows), len(inner))
    unmoved = {
        name: _without_ties(original.columns[name], rng) for name in original.canonical_names()
    }
    moved = {}
    for name in columns:
        values = unmoved[name]
        low, high = (np.quantile(values[side], levels) for side in sides)
        slopes = (high - low) / (above - below)
        knots = low + slopes * (target - below)
        moved[name] = _move(values[:in_pool], masses[:in_pool] - target, knots, slopes)
    lever = masses[len(inner) : in_pool].var() - masses[: len(inner)].var()
    return Comparison(rows, Pool(moved, len(inner)), unmoved, float(lever))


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


def _quantile_levels(events: int) -> Floats:
    """Sixteen even steps, and ever finer ones into the tails, where a sharp edge may lie."""
    tails = _QUANTILES[0] / 4.0 ** np.arange(12, 0, -1)
    tails = tails[tails * events >= 2]
    return np.concatenate([tails, _QUANTILES, 1 - tails[::-1]])


def _without_ties(column: Array, rng: np.random.Generator) -> Floats:
    """Break ties at random, since moving a tied value as one lump would fake an excess.

    A continuous feature keeps its scale, on which a shift or a stretch with mass is linear.
    """
    values, which, counts = np.unique(column, return_inverse=True, return_counts=True)
    within = rng.random(len(column))
    around = np.convolve(counts, [0.5, 0, 0.5])[1:-1]
    if np.any(counts > np.minimum(_LUMP_SHARE * len(column), 2 * around) + _LUMP_EVENTS):
        ranks = (np.cumsum(counts) - counts)[which] + within * counts[which]
        return special.ndtri((ranks + 0.5) / (len(column) + 1))
    gaps = np.diff(values.astype(float), prepend=-np.inf, append=np.inf)
    steps = np.where(counts > 1, np.minimum(gaps[1:], gaps[:-1]), 0.0)
    return column + (within - 0.5) * np.nan_to_num(steps, posinf=1.0)[which]


def on_scale_of(values: Array, known: Array, unmoved: Floats) -> Floats:
    """Further `values`, on the scale on which the values `known` are `unmoved`."""
    ordered = np.sort(known)
    first, last = ordered.searchsorted(values), ordered.searchsorted(values, "right")
    # A tied value takes any of its places, evenly by the golden ratio.
    places = first + (last - first) * (np.arange(len(values)) * 0.6180339887 % 1)
    return np.sort(unmoved)[np.minimum(places.astype(int), len(known) - 1)]


@njit(nogil=True, cache=True, error_model="numpy")
def _move(values: Floats, offsets: Floats, knots: Floats, slopes: Floats) -> Floats:
    """Slide each event along its quantile line to the mass from which `offsets` are measured."""
    moved = np.empty(len(values))
    for event in range(len(values)):
        value, offset = values[event], offsets[event]
        upper = 1
        while upper < len(knots) - 1 and value > knots[upper] + slopes[upper] * offset:
            upper += 1
        start = knots[upper - 1] + slopes[upper - 1] * offset
        gap = knots[upper] + slopes[upper] * offset - start
        part = min(max((value - start) / gap, 0.0), 1.0) if gap > 0 else 0.0
        moved[event] = value - offset * ((1 - part) * slopes[upper - 1] + part * slopes[upper])
    return moved
