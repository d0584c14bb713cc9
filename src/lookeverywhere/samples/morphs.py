"""How one side of a variation changes events, at any number of standard deviations."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats
from lookeverywhere.events import Events
from lookeverywhere.samples.copies import row_keys

_FEWEST_DEFAULTS = 3
_STANDS_OUT = 10  # times its neighbours' count, or half as many times their spacing
_SHARED_VALUES = 0.2  # of a column, from which two samples are the same collisions


@dataclass(frozen=True, eq=False)
class Move:
    """What is added to a column. A default such as -999 is no measurement, so it never scales."""

    changes: Floats
    jumps: Bools  # the events that turn into a default or out of one, all at once

    @classmethod
    def between(cls, nominal: Array, varied: Array) -> Self:
        changes, jumps = varied - nominal.astype(float), np.zeros(len(nominal), bool)
        for default in _defaults(nominal):
            had, has = nominal == default, varied == default
            if not has.any() and np.ptp(changes[had]) == 0:
                changes[had] = 0
            jumps |= had != has
        return cls(changes, jumps)

    def at(self, size: float) -> Floats:
        if not self.jumps.any():
            return size * self.changes
        has_jumped = np.random.default_rng(1).random(len(self.jumps)) < size
        return np.where(self.jumps, has_jumped, size) * self.changes


def _defaults(column: Array) -> Array:
    """Repeated values that are far commoner than their neighbours, or far from them."""
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if len(values) < _STANDS_OUT:  # a count, whose every value is a measurement
        return values[:0]
    beside = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    stands_out, gaps = counts > _STANDS_OUT * beside, np.diff(values.astype(float))
    for end, inward in ((0, gaps), (-1, gaps[::-1])):
        is_far = inward[0] > _STANDS_OUT / 2 * np.median(inward[1:_STANDS_OUT])
        stands_out[end] |= is_far and counts[end] >= _FEWEST_DEFAULTS
    return values[stands_out]


def weight_factor(ratios: Any, size: float) -> Any:
    """Geometric, so that no weight changes sign, unless the variation itself changes it."""
    linear = np.maximum(1 + size * (ratios - 1), np.minimum(ratios, 0))
    return np.where(ratios > 0, np.where(ratios > 0, ratios, 1.0) ** size, linear)


def shared_column(nominal: Events, other: Events) -> str | None:
    """A continuous feature with the same values in both samples, as for the same collisions."""
    for name, column in nominal.columns.items():
        own, others = (np.unique(x.astype(np.float32)) for x in (column, other.columns[name]))
        # Values also agree by chance, but then their next neighbours in float32 do as often.
        same, chance = (np.isin(x, others).mean() for x in (own, np.nextafter(own, np.inf)))
        if len(own) > 0.9 * len(column) and same - chance > _SHARED_VALUES:
            return name
    return None


def share_of_other(events: Events, column: str | None, size: float) -> Any:
    """Per event, the part of a mixture that the other sample has.

    A collision that both samples hold must count once, so it is taken whole from one of them.
    """
    if column is None or not 0 < size < 1:
        return size
    return (row_keys([events.columns[column]]) / 2.0**64 < size).astype(float)
