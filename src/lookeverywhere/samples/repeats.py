"""Repeated values that fake an excess: copied rows, and rounding in one sample only.

Repeats that come from discrete features match across two samples as often as within them. Copies
and one-sided rounding do not, which is how both are recognised.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import InputError

_LOG_NO_CHANCE = math.log(1e-6)
_HARMLESS_SHARE = 0.005  # so few copies raise a count's variance by under 1 %
_LOG_SPIKE = math.log(1e-4)  # copies of one row that are this unlikely could pass for a signal
_SMALLEST_SPIKE = 5
_CONTINUOUS_SHARE = 0.02  # of rows that both samples have
_FEWEST_VALUES = 10
_ROUNDINGS = {"nearest": 0.5, "down": 1.0, "up": 0.0}  # where between two values they part


@dataclass(frozen=True, eq=False)
class _Repeats:
    """The values that occur more than once in two samples together."""

    counts: Ints  # (sample, value)
    sizes: tuple[int, int]

    @classmethod
    def of(cls, first: Array, second: Array) -> "_Repeats":
        """From two sorted arrays."""
        pooled = np.sort(np.concatenate([first, second]))
        values = np.unique(pooled[1:][pooled[1:] == pooled[:-1]])
        counts = [
            one.searchsorted(values, "right") - one.searchsorted(values) for one in (first, second)
        ]
        return cls(np.array(counts), (len(first), len(second)))

    def own(self, sample: int) -> Ints:
        """The counts of the values that only `sample` has."""
        return self.counts[sample, self.counts[1 - sample] == 0]

    def log_share(self, sample: int) -> float:
        return math.log(self.sizes[sample] / sum(self.sizes))

    def surplus_of_own(self, sample: int, ratio: float) -> float:
        """How many more values than expected only `sample` has, or 0 if that could be chance.

        The others must be fewer than `ratio` times their expectation. A signal cannot do that,
        since it takes up few values.
        """
        repeats, values = np.unique(self.counts.sum(axis=0), return_counts=True)
        own_chance = np.exp(repeats * self.log_share(sample))
        expected, others = values @ (1 - own_chance), values.sum() - len(self.own(sample))
        slopes = np.geomspace(0.01, 50, 60)
        log_generating = np.log(own_chance + np.outer(np.exp(-slopes), 1 - own_chance)) @ values
        log_chance = np.min(slopes * others + log_generating)  # Chernoff's bound
        is_surplus = others < ratio * expected and log_chance < _LOG_NO_CHANCE
        return float(expected - others) if is_surplus else 0.0


def refuse_copied_rows(samples: Sequence[Sequence[Array]], sources: Sequence[str]) -> None:
    """`samples` holds two samples' columns."""
    repeats = _Repeats.of(*(np.sort(_row_keys(columns)) for columns in samples))
    for sample in sorted((0, 1), key=lambda one: -repeats.own(one).sum() / repeats.sizes[one]):
        if found := _copies_in_words(repeats, sample):
            raise InputError(
                f"{sources[sample]}: {found}. Copies fake an excess. Remove the duplicates; for a "
                "resampled template, give the original events with weights."
            )


def _copies_in_words(repeats: _Repeats, sample: int) -> str | None:
    counts, own, size = repeats.counts[sample], repeats.own(sample), repeats.sizes[sample]
    times = np.gcd.reduce(counts) if counts.sum() == size else 1
    if times > 1 and np.count_nonzero(counts) >= 2 * _FEWEST_VALUES:
        return f"every row appears {times} times, or a multiple of that"
    copies = own.sum() - len(own)
    if copies > _HARMLESS_SHARE * size and repeats.surplus_of_own(sample, 0.9) >= _FEWEST_VALUES:
        return f"{copies:,} of {size:,} rows are repeats of another row"
    is_continuous = counts.sum() - own.sum() < _CONTINUOUS_SHARE * size
    most = own.max(initial=0)
    if is_continuous and most >= _SMALLEST_SPIKE and most * repeats.log_share(sample) < _LOG_SPIKE:
        return f"one row has {most:,} repeats, which the other sample lacks"
    return None


def _row_keys(columns: Sequence[Array]) -> Ints:
    """A hash of each row, in single precision so that the storage format does not matter."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        keys ^= (column.astype(np.float32) + np.float32(0)).view(np.uint32)  # -0 + 0 is +0
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def coarser_sample(ordered: Sequence[Floats]) -> int | None:
    """Which of two sorted float32 columns lies on a grid that the other does not, if either."""
    repeats = _Repeats.of(*ordered)
    if not any(repeats.surplus_of_own(sample, 0.7) for sample in (0, 1)):
        return None
    gaps = [np.diff(np.unique(column).astype(float)) for column in ordered]
    steps = [
        np.quantile(gap, 0.1, method="lower") if _is_regular(gap, len(column)) else 0.0
        for gap, column in zip(gaps, ordered, strict=True)
    ]
    coarser = int(np.argmax(steps))
    return coarser if steps[coarser] > 1.2 * steps[1 - coarser] else None


def _is_regular(gaps: Floats, events: int) -> bool:
    """Neighbouring gaps are often equal on a grid, and hardly ever between copied values."""
    if len(gaps) < _FEWEST_VALUES:
        return events > 3 * len(gaps) > 0
    return bool(np.mean(np.isclose(gaps[1:], gaps[:-1], rtol=0.005, atol=0)) > 0.03)


def rounded_like(column: Array, coarse: Floats, rng: np.random.Generator) -> Floats:
    """`column` on the values of the sorted `coarse`, rounded in the way that matches it best."""
    values, counts = np.unique(coarse, return_counts=True)
    gaps = np.diff(values.astype(float))
    own_gaps = np.diff(np.unique(column).astype(float))
    # Spread over its own step, or a value halfway between two of the grid would always go one way.
    spread = column + np.quantile(own_gaps, 0.1, method="lower") * (rng.random(len(column)) - 0.5)
    ordered, coarse_cdf = np.sort(spread), np.cumsum(counts)[:-1] / len(coarse)
    edges = min(
        (values[:-1] + part * gaps for part in _ROUNDINGS.values()),
        key=lambda edges: np.abs(ordered.searchsorted(edges) / len(column) - coarse_cdf).max(),
    )
    is_far_out = (spread < values[0] - gaps[0]) | (spread > values[-1] + gaps[-1])
    return np.where(is_far_out, column, values[edges.searchsorted(spread)])
