"""From samples of scores to bins that the simulation can fill."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import InputError

FEWEST_EVENTS = 25  # in the outermost bin of the default binning
_RANK_GROWTH = 1.03
_NEGLIGIBLE_GAIN = 0.01
_BLOCK = 2**18


@dataclass(frozen=True)
class Histogram:
    """Sums of weights, of their squares and of their absolute cubes. The end bins are open."""

    values: Floats
    variances: Floats
    cubes: Floats
    edges: Floats | None  # the outer two say only how far the scores go

    @classmethod
    def from_contents(cls, values: Floats, variances: Floats, edges: Floats | None) -> "Histogram":
        """Without the events, take those of one bin to be equally heavy."""
        return cls(values, variances, variances * typical_weights(values, variances), edges)

    def joined(self, starts: Ints) -> "Histogram":
        sums = np.add.reduceat([self.values, self.variances, self.cubes], starts, axis=1)
        return Histogram(sums[0], sums[1], sums[2], None)

    @property
    def heavy_weights(self) -> Floats:
        """The weight of the events that make up most of each bin's variance; 0 in an empty bin."""
        return self.cubes / np.maximum(self.variances, 1e-300)

    def __add__(self, other: "Histogram") -> "Histogram":
        sums = self.values + other.values, self.variances + other.variances
        return Histogram(*sums, self.cubes + other.cubes, self.edges)

    def scaled_to(self, total: float) -> "Histogram":
        factor = total / self.values.sum()
        sums = self.values * factor, self.variances * factor**2
        return Histogram(*sums, self.cubes * factor**3, self.edges)


def scaled_to_yield(histogram: Histogram, events: float | None) -> Histogram:
    if events is None:
        return histogram
    if not histogram.values.sum() > 0:
        raise InputError(f"A histogram without events cannot be scaled to {events:g}. Fill it.")
    return histogram.scaled_to(events)


def typical_weights(values: Floats, variances: Floats) -> Floats:
    """Each bin's variance over its yield, or where weights cancel, the root of its variance."""
    return variances / np.maximum(values, np.sqrt(variances) + 1e-300)


def missed_weights(fine: Histogram, starts: Ints, has_events: bool) -> Floats:
    """How heavy an event of one process may be missing from each of the joined bins.

    As heavy as any of the process, unless its weights follow the score, as in a sample that was
    generated in slices. Then it outweighs the bin's own events by no more than the largest step in
    weight between neighbouring bins. A rare heavy component within the sample makes a large step.
    """
    own = fine.joined(starts).heavy_weights
    filled, weights = np.flatnonzero(own), fine.heavy_weights
    if not len(filled) or own.min() >= (1 - 1e-9) * own.max():
        return own
    log_step = np.abs(np.diff(np.log(weights[weights > 0]))).max(initial=0)
    # A histogram shows only variance over yield, in which light events dilute the step.
    log_step *= 1 if has_events else 2
    log_weights = np.interp(np.arange(len(own)), filled, np.log(own[filled])) + log_step
    return np.exp(np.minimum(log_weights, np.log(own.max())))


@dataclass(frozen=True)
class Scores:
    values: Array
    weights: Floats | None

    def histogram(self, edges: Floats) -> Histogram:
        inner, size = edges[1:-1], len(edges) - 1
        sums, squares, cubes = np.zeros((3, size))
        # Block by block, so that memory does not grow with the sample.
        for start in range(0, len(self.values), _BLOCK):
            scores = self.values[start : start + _BLOCK]
            if self.weights is None:
                below = np.searchsorted(np.sort(scores), inner)
                sums += np.diff(below, prepend=0, append=len(scores))
            else:
                bins = np.searchsorted(inner, scores, side="right")
                weights = self.weights[start : start + _BLOCK]
                sums += np.bincount(bins, weights, size)
                squares += np.bincount(bins, weights**2, size)
                cubes += np.bincount(bins, weights**2 * np.abs(weights), size)
        if self.weights is None:
            return Histogram(sums, sums, sums, edges)
        return Histogram(sums, squares, cubes, edges)


def candidate_edges(backgrounds: Sequence[Scores]) -> Floats:
    """Edges halfway between background events, at ranks that are dense in both tails."""
    scores = np.concatenate([sample.values for sample in backgrounds])
    scores.sort()
    size = len(scores)
    geometric = _RANK_GROWTH ** np.arange(np.log(size) / np.log(_RANK_GROWTH))
    ranks = np.concatenate([[1], geometric, _doublings(size)]).astype(int)
    chosen = np.unique(scores[np.concatenate([ranks - 1, size - ranks])])
    below = scores[np.maximum(np.searchsorted(scores, chosen) - 1, 0)]
    above = scores[np.minimum(np.searchsorted(scores, chosen, side="right"), size - 1)]
    values = np.tile(chosen, 2).astype(float)
    neighbours = np.concatenate([below, above])
    return np.unique(((values + neighbours) / 2)[neighbours != values])


def default_starts(background: Histogram, signal: Histogram) -> tuple[Ints, bool]:
    """The fine bins at which the default bins start, and whether signal lies at high scores."""
    size = len(background.values)
    from_top = size - _doubling_ends(background.values[::-1], background.variances[::-1])
    upward = np.union1d(0, from_top)
    downward = np.union1d(0, _doubling_ends(background.values, background.variances))
    both = np.union1d(upward, downward)

    def separation(starts: Ints) -> float:
        """How much the shapes differ in these bins."""
        null, other = (np.add.reduceat(one.values, starts) for one in (background, signal))
        return float(np.sum(other[null > 0] ** 2 / null[null > 0]))

    # Picking the better of two comparable ends would pick the one where the simulation happens to
    # be sparse, and so make p-values too small. An end goes only if it adds next to nothing.
    high_gain, low_gain = (separation(both) - separation(one) for one in (downward, upward))
    if low_gain < _NEGLIGIBLE_GAIN * high_gain:
        return upward, True
    if high_gain < _NEGLIGIBLE_GAIN * low_gain:
        return downward, False
    return both, ranks_higher(signal, background)


def ranks_higher(signal: Histogram, background: Histogram) -> bool:
    """Whether a signal event outscores a background event at least half of the time."""
    above = signal.values @ np.cumsum(background.values)
    return bool(above >= background.values @ np.cumsum(signal.values))


def nonempty_starts(templates: Sequence[Floats], signal_is_high: bool) -> Ints:
    """Join each bin in which a template is not positive to the next from the signal's end."""
    values = np.stack(templates, axis=1)
    if (values > 0).all():
        return np.arange(len(values))
    values = values[::-1] if signal_is_high else values
    ends = [0]
    for end in range(1, len(values) + 1):
        if (values[ends[-1] : end].sum(0) > 0).all():
            ends.append(end)
    while len(ends) > 1 and not (values[ends[-1] :].sum(0) > 0).all():
        ends.pop()
    starts = np.array(ends)
    return np.append(0, len(values) - starts[:0:-1]) if signal_is_high else starts


def _doubling_ends(values: Floats, variances: Floats) -> Ints:
    """How many fine bins hold the first 25, 50, 100, ... effective events, up to half of them."""
    sums, squares = np.cumsum(values), np.cumsum(variances)
    effective = np.divide(np.maximum(sums, 0) ** 2, squares, np.zeros_like(sums), where=squares > 0)
    # One heavy event further in lowers the effective count again, so take the least that is still
    # to come. An end bin could otherwise miss the rare heavy events that carry its yield.
    secure = np.minimum.accumulate(effective[::-1])[::-1] * (1 + 1e-9)
    targets = _doublings(secure[-1] / 2)
    ends = np.searchsorted(secure, targets) + 1
    # Many events with one score overshoot the target, and get a bin to themselves.
    ends = np.union1d(ends, ends[secure[ends - 1] >= 2 * targets] - 1)
    if len(ends):
        # Where weights grow inwards, most of the yield is still to come: go on by doubling that.
        yields = sums[ends[-1] - 1] * 2.0 ** np.arange(1, 64)
        further = np.searchsorted(np.maximum.accumulate(sums), yields[yields <= sums[-1] / 2])
        ends = np.union1d(ends, further + 1)
    held = np.append(0, squares)[ends]
    return ends[(np.diff(held, prepend=0) > 0) & (held < squares[-1])]


def _doublings(most: float) -> Floats:
    counts = FEWEST_EVENTS * 2.0 ** np.arange(64)
    return counts[counts <= most]
