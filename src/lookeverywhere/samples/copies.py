"""Repeated values that fake an excess: copied rows, and ties in one sample only.

Repeats that come from discrete features match across two samples as often as within them. Copies
and one-sided ties do not, which is how both are recognised.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events

_LOG_NO_CHANCE = math.log(1e-6)
_HARMLESS_SHARE = 0.005  # so few copies raise a count's variance by under 1 %
_LOG_SPIKE = math.log(1e-4)  # copies of one row that are this unlikely could pass for a signal
_SMALLEST_SPIKE = 5
_CONTINUOUS_SHARE = 0.02  # of rows that both samples have
_FEWEST_VALUES = 10
_HIGHEST_SCORES = 2000
_BLOCK = 2**15  # rows whose keys stay in the cache
_REMEDY = (
    "Copies fake an excess. Remove the duplicates; for a resampled sample, give the original "
    "events with weights."
)


@dataclass(frozen=True, eq=False)
class _Repeats:
    """The values that occur more than once in two samples together."""

    counts: Ints  # (sample, value)
    sizes: tuple[int, int]

    @classmethod
    def of(cls, first: Array, second: Array) -> "_Repeats":
        """From two sorted arrays."""
        from lookeverywhere.stats.repeats import repeated_counts  # Numba is slow to import

        return cls(repeated_counts(first, second), (len(first), len(second)))

    def own(self, sample: int) -> Ints:
        """The counts of the values that only `sample` has."""
        return self.counts[sample].compress(self.counts[1 - sample] == 0)

    def log_share(self, sample: int) -> float:
        return math.log(self.sizes[sample] / sum(self.sizes))

    def has_surplus(self, sample: int, ratio: float) -> bool:
        """Whether far more repeated values lie in `sample` alone than chance allows.

        The others must be fewer than `ratio` times their expectation. A signal cannot do that,
        since it takes up few values.
        """
        own = self.own(sample)
        if own.sum() - len(own) <= _HARMLESS_SHARE * self.sizes[sample]:
            return False
        by_repeats = np.bincount(self.counts[0] + self.counts[1])
        repeats = np.flatnonzero(by_repeats)
        values = by_repeats[repeats]
        own_chance = np.exp(repeats * self.log_share(sample))
        expected, others = values @ (1 - own_chance), values.sum() - len(own)
        slopes = np.geomspace(0.01, 50, 60)
        log_generating = np.log(own_chance + np.outer(np.exp(-slopes), 1 - own_chance)) @ values
        log_chance = np.min(slopes * others + log_generating)  # Chernoff's bound
        is_many = others < min(ratio * expected, expected - _FEWEST_VALUES)
        return bool(is_many and log_chance < _LOG_NO_CHANCE)

    def copies(self, sample: int) -> str | None:
        counts, own, size = self.counts[sample], self.own(sample), self.sizes[sample]
        if counts.sum() == size and (found := _all_repeated(counts)):
            return found
        if self.has_surplus(sample, 0.9):
            return f"{own.sum() - len(own):,} of {size:,} rows are repeats of another row"
        return None

    def spike(self, sample: int) -> str | None:
        own = self.own(sample)
        most = own.max(initial=0)
        in_both = self.counts[sample].sum() - own.sum()
        is_unlikely = most >= _SMALLEST_SPIKE and most * self.log_share(sample) < _LOG_SPIKE
        if is_unlikely and in_both < _CONTINUOUS_SHARE * self.sizes[sample]:
            return f"one row has {most:,} repeats, which the other sample lacks"
        return None


def _all_repeated(counts: Ints) -> str | None:
    if (times := np.gcd.reduce(counts)) > 1 and np.count_nonzero(counts) >= 2 * _FEWEST_VALUES:
        return f"every row appears {times} times, or a multiple of that"
    return None


def refuse_repeated_scores(source: str, scores: Array) -> None:
    """Scores may tie, so only a sample that was repeated as a whole shows. Its top is enough."""
    rank = max(len(scores) - _HIGHEST_SCORES, 0)
    highest = scores[scores > np.partition(scores, rank)[rank]] if rank else scores
    if found := _all_repeated(np.unique(highest, return_counts=True)[1]):
        raise InputError(f"{source}: {found}. {_REMEDY}")


def refuse_copies(samples: Sequence[Events]) -> None:
    """Refuse rows that one of two samples repeats."""
    repeats = _Repeats.of(*(np.sort(row_keys(one.columns.values())) for one in samples))
    for sample in sorted((0, 1), key=lambda one: -repeats.own(one).sum() / repeats.sizes[one]):
        if found := repeats.copies(sample) or repeats.spike(sample):
            raise InputError(f"{samples[sample].source}: {found}. {_REMEDY}")


def refuse_copies_within(sample: Events) -> None:
    """Half of the columns deal the events into two samples, and the other half compares those."""
    values = sample.matrix().reshape(len(sample), -1).T
    if len(values) < 2:
        return
    halves = [row_keys(values[start::2]) for start in (0, 1)]
    counts = np.unique(3 * halves[0] + halves[1], return_counts=True)[1]
    if len(sample) - (rows := len(counts)) <= _HARMLESS_SHARE * len(sample):
        return
    compared, dealer = sorted(halves, key=_distinct)
    # A half with few values may be correlated with the other, which would look like copies.
    found, side = _all_repeated(counts), dealer >> np.uint64(63) > 0
    if not found and _distinct(dealer) > 0.9 * rows and 0 < side.mean() < 1:
        repeats = _Repeats.of(np.sort(compared[side]), np.sort(compared[~side]))
        if repeats.copies(0) or repeats.copies(1):
            found = f"{len(sample) - rows:,} of {len(sample):,} rows are repeats of another row"
    if found:
        raise InputError(f"{sample.source}: {found}. {_REMEDY}")


def one_sided_ties(name: str, ordered: Sequence[Floats], samples: Sequence[Events]) -> str | None:
    """A message, if a sorted column's values repeat in one of two samples only."""
    repeats = _Repeats.of(*ordered)
    for sample in (0, 1):
        if repeats.has_surplus(sample, 0.7):
            return (
                f"Column '{name}' has tied values in {samples[sample].source} that "
                f"{samples[1 - sample].source} lacks, which fakes an excess. If it was rounded "
                "before it was computed, give the rounded column and an expression; if rows share "
                "a collision, keep one of each; or leave the column out."
            )
    return None


def row_keys(columns: Iterable[Array]) -> Ints:
    """A hash of each row, in single precision so that the storage format does not matter."""
    first, *others = columns
    all_keys = np.zeros(len(first), np.uint64)
    for start in range(0, len(first), _BLOCK):
        keys = all_keys[start : start + _BLOCK]
        for column in (first, *others):
            values = column[start : start + _BLOCK].astype(np.float32)
            keys ^= (values + np.float32(0)).view(np.uint32)  # -0 + 0 is +0
            keys *= np.uint64(0x9E3779B97F4A7C15)
            keys ^= keys >> np.uint64(29)
    return all_keys


def _distinct(keys: Ints) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(keys))))
