"""A region of feature space in the user's units, which can be saved and applied to any events."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats

_BLOCK = 2**15  # events whose terms stay in the cache
_DIGITS = 3  # of a range's width, that its printed ends resolve
_MOST_LET_IN = 0.02  # events that rounding an end may add, relative to those in the range


@dataclass(frozen=True, eq=False)
class Scale:
    """A step function that standardises a feature: `values[i]` holds from `edges[i - 1]` on."""

    edges: Floats
    values: Floats

    def __call__(self, column: Array) -> Floats:
        from lookeverywhere.stats.quantiles import bin_numbers  # Numba is slow to import

        return self.values.take(bin_numbers(self.edges, column))


@dataclass(frozen=True)
class Term:
    """A coefficient times the product of some features."""

    coefficient: float
    features: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Combination:
    """A polynomial in features, such as the distance across a ridge.

    A feature that has one of the `scales` enters through it, and any other as it is.
    """

    label: str
    terms: tuple[Term, ...]
    scales: dict[str, Scale]

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.features))

    def __call__(self, columns: Mapping[str, Array]) -> Floats:
        # A constant has no features, and takes only its length from a column.
        names = self.features or [next(iter(columns))]
        used = {name: np.asarray(columns[name]) for name in names}
        starts = range(0, max(1, *map(len, used.values())), _BLOCK)
        blocks = ({name: x[start : start + _BLOCK] for name, x in used.items()} for start in starts)
        return np.concatenate([self._of_block(block) for block in blocks])

    def _of_block(self, columns: Mapping[str, Array]) -> Floats:
        scaled = {
            name: self.scales[name](columns[name])
            if name in self.scales
            else np.asarray(columns[name], float)
            for name in columns
        }
        products = (
            math.prod((scaled[name] for name in term.features), start=term.coefficient)
            for term in self.terms
        )
        return np.broadcast_to(sum(products), len(next(iter(columns.values()))))


@dataclass(frozen=True, eq=False)
class Cut:
    """Keeps the events whose `combination` lies from `low` to `high`."""

    combination: Combination
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Region:
    """The events that lie in all `ranges` and pass all `cuts`.

    Attributes
    ----------
    ranges : dict
        By feature, its lowest and highest value, both included. An open end is infinite.
    cuts : tuple of Cut
        Ranges of combinations of features. A box has none.
    """

    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    cuts: tuple[Cut, ...] = ()

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that `contains` needs."""
        combined = (name for cut in self.cuts for name in cut.combination.features)
        return tuple(dict.fromkeys([*self.ranges, *combined]))

    def contains(self, columns: Mapping[str, Array]) -> Bools:
        """One boolean per event."""
        passed = np.ones(len(columns[next(iter(columns))]), bool)
        for name, ends in self.ranges.items():
            passed &= within(np.asarray(columns[name]), *ends)
        for cut in self.cuts:
            passed &= within(cut.combination(columns), cut.low, cut.high)
        return passed

    def __str__(self) -> str:
        parts = [range_in_words(name, *ends) for name, ends in self.ranges.items()]
        parts += [range_in_words(f"{x.combination.label}:", x.low, x.high) for x in self.cuts]
        return ", ".join(parts)


def values_of(
    coordinates: Sequence[Combination | str], columns: Mapping[str, Array]
) -> list[Array]:
    return [columns[each] if isinstance(each, str) else each(columns) for each in coordinates]


def within(values: Array, low: float, high: float) -> Bools:
    return (values >= low) & (values <= high)


def range_in_words(name: str, low: float, high: float) -> str:
    if low == high:
        return f"{name} = {low:.15g}"
    if math.isinf(high):
        return f"any {name}" if math.isinf(low) else f"{name} {low:.15g} or more"
    return f"{name} up to {high:.15g}" if math.isinf(low) else f"{name} {low:.15g} to {high:.15g}"


def printable_range(values: Array, passed: Bools) -> tuple[float, float]:
    """The range of `values[passed]`, with ends so round that the printed range is the exact one.

    An end beyond which no value lies is open, unless the range holds one value only.
    """
    inside = values[passed]
    low, high = inside.min(), inside.max()
    if low == high:
        return float(str(low)), float(str(high))  # the shortest decimal in the values' precision
    # The quartiles give the scale, since a tail or a default value can lie far from the rest.
    quartiles = np.quantile(inside[:: max(1, len(inside) // 1000)], [0.25, 0.75])
    width = float(np.ptp(quartiles) or high - low)

    def rounded(end: np.floating, outward: int) -> float:
        is_within = np.less_equal if outward > 0 else np.greater_equal
        up_to_end = np.count_nonzero(is_within(values, end))
        if up_to_end == len(values):
            return outward * math.inf
        digits = _DIGITS - 1 - math.floor(math.log10(width))
        while True:
            bound = round(float(end), digits)
            if outward * (end.dtype.type(bound) - end) < 0:
                bound = round(bound + outward * 10.0**-digits, digits)
            let_in = np.count_nonzero(is_within(values, bound)) - up_to_end
            if let_in <= _MOST_LET_IN * len(inside):
                return bound
            digits += 1

    return rounded(low, -1), rounded(high, 1)
