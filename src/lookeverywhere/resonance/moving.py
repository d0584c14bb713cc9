"""Move a feature to the window's centre along its quantiles, which are parabolas in mass."""

from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.jit import compiled
from lookeverywhere.resonance.slices import PER_WIDTH, Slices

_EVEN_LEVELS = (np.arange(16) + 0.5) / 16
# Ever finer steps into the tails, where a sharp edge may lie.
_TAIL_LEVELS = _EVEN_LEVELS[0] / 4.0 ** np.arange(6, 0, -1)
_LEVELS = np.concatenate([_TAIL_LEVELS, _EVEN_LEVELS, 1 - _TAIL_LEVELS[::-1]])
_FEWEST_BEYOND = 2  # events of a group beyond a quantile, for that quantile to be used
_FEWEST_GROUPS = 4
_FEWEST_VALUES = 8  # a feature with fewer is a category


@dataclass(frozen=True, eq=False)
class Motion:
    name: str
    curves: Floats  # (quantile, power of the place)

    @classmethod
    def fit(cls, name: str, sidebands: Slices) -> "Motion | None":
        """From groups of half a width. None for a category, or if events are too few."""
        untied, is_lump = sidebands.spectrum.untied(name)
        free = ~is_lump[sidebands.rows]
        rows, places = sidebands.rows[free], sidebands.event_places[free]
        some = sidebands.spectrum.columns[name][rows[:: 1 + len(rows) // 1000]]
        if len(np.unique(some)) < _FEWEST_VALUES:
            return None
        group_of_slice = np.floor(2 * sidebands.places)
        firsts = sidebands.places[1:][np.diff(group_of_slice) > 0] - 0.5 / PER_WIDTH
        groups = [g for g in np.split(np.arange(len(rows)), places.searchsorted(firsts)) if len(g)]
        sizes = np.array([len(group) for group in groups])
        powers = np.array([[1, places[g].mean(), np.mean(places[g] ** 2)] for g in groups])
        quantiles = np.array(
            [np.sort(untied[rows[g]])[(_LEVELS * len(g)).astype(int)] for g in groups]
        )
        curves = []
        for level, values in zip(_LEVELS, quantiles.T, strict=True):
            used = sizes * min(level, 1 - level) >= _FEWEST_BEYOND
            if used.sum() >= _FEWEST_GROUPS and np.ptp(np.sign(powers[used, 1])):
                weights = np.sqrt(sizes[used])
                design = powers[used] * weights[:, None]
                curves.append(np.linalg.lstsq(design, values[used] * weights)[0])
        if len(curves) < 2:
            return None
        return cls(name, np.array(sorted(curves, key=lambda curve: curve[0])))

    def moved(self, slices: Slices) -> Floats:
        """Lumps stay where they are, and other ties are broken: moved as one, they would peak."""
        untied, is_lump = slices.spectrum.untied(self.name)
        values = untied[slices.rows]
        return np.where(
            is_lump[slices.rows], values, _move(values, slices.event_places, self.curves)
        )

    def shift(self, value: float, places: Floats) -> Floats:
        """By how much the values at `places` exceed the `value` to which they move."""
        slope, curvature = (np.interp(value, self.curves[:, 0], c) for c in self.curves.T[1:])
        return slope * places + curvature * places**2


@compiled(error_model="numpy")
def _move(values: Floats, places: Floats, curves: Floats) -> Floats:
    moved, knots = np.empty(len(values)), np.empty(len(curves))
    for event in range(len(values)):
        value, place, below = values[event], places[event], 0
        for index in range(len(curves)):
            knots[index] = curves[index, 0] + place * (curves[index, 1] + place * curves[index, 2])
            below += knots[index] < value
        lower = min(max(below - 1, 0), len(curves) - 2)
        gap = knots[lower + 1] - knots[lower]
        part = min(max((value - knots[lower]) / gap, 0.0), 1.0) if gap > 0 else 0.0
        first, second = knots[lower] - curves[lower, 0], knots[lower + 1] - curves[lower + 1, 0]
        moved[event] = value - (1 - part) * first - part * second
    return moved
