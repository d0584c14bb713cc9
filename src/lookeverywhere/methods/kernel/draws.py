"""Random counts of data events in the cells of a subset, for 32 pseudo-experiments at once."""

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.methods.kernel.alternatives import LOG_STRENGTH_PRIORS, STRENGTHS
from lookeverywhere.methods.kernel.grid import shape_of
from lookeverywhere.methods.kernel.lanes import ALL_LANES, LANES, count_marks
from lookeverywhere.methods.kernel.subsets import Subset, outer_product

_MOST_EVENTS_ONE_BY_ONE = 100  # in a fuller cell, 32 binomial numbers are cheaper


def null_counts(subset: Subset, rng: np.random.Generator) -> Ints:
    """As (cell, lane), if each event is data with the same chance."""
    counts = np.zeros((len(subset.events), LANES), np.int32)
    is_full = subset.events > _MOST_EVENTS_ONE_BY_ONE
    _count_random_marks(np.where(is_full, 0, subset.events), subset.data_share, rng, counts)
    full = subset.events[is_full, None]
    counts[is_full] = rng.binomial(full, subset.data_share, (len(full), LANES))
    return counts


def signal_counts(subset: Subset, rng: np.random.Generator) -> Ints:
    """As (cell, lane), with a region and a strength from the prior in each lane."""
    counts, share = null_counts(subset, rng), subset.data_share
    strengths = rng.choice(STRENGTHS, LANES, p=np.exp(LOG_STRENGTH_PRIORS))
    places = np.arange(len(counts)).reshape(shape_of(subset.axes))
    for lane, region in enumerate(_draw_regions(subset.weights, rng.random(LANES))):
        profiles = subset.profiles_of(region)
        cells = places[np.ix_(*(profile > 0 for profile in profiles))].ravel()
        weights = outer_product([profile[profile > 0] for profile in profiles])
        # Raising the log-odds by x turns this share of the template events into data.
        rise = share * np.expm1(subset.terms[region, 0, strengths[lane]] * weights, dtype=float)
        template = subset.events[cells] - counts[cells, lane]
        counts[cells, lane] += rng.binomial(template, rise / (1 + rise))
    return counts


@compiled
def _draw_regions(weights: Floats, uniforms: Floats) -> Ints:
    """By inverting the cumulative sum, which is never stored."""
    total = 0.0
    for weight in weights:
        total += weight
    regions, region, cumulative = np.empty(len(uniforms), np.int64), -1, 0.0
    for place in np.argsort(uniforms):
        while cumulative <= uniforms[place] * total:
            region += 1
            cumulative += weights[region]
        regions[place] = region
    return regions


@compiled
def _random_marks(data_share: float, rng: np.random.Generator) -> int:
    """One event's, as the bits of a word. Each random word gives a binary digit of 32 uniforms.

    A lane is decided at the first digit in which its number differs from `data_share`.
    """
    below, undecided, digits_left = 0, ALL_LANES, data_share
    while undecided and digits_left:
        digits = int(rng.random() * (ALL_LANES + 1))
        digits_left *= 2
        if digits_left >= 1:
            digits_left -= 1
            below |= undecided & ~digits
            undecided &= digits
        else:
            undecided &= ~digits
    return below


@compiled
def _count_random_marks(
    events: Ints, data_share: float, rng: np.random.Generator, counts: Ints
) -> None:
    for cell in range(len(events)):
        for _ in range(events[cell]):
            count_marks(counts, cell, np.uint32(_random_marks(data_share, rng)))


@compiled
def permuted_marks(events: int, data_events: int, rng: np.random.Generator) -> Ints:
    """A word per event. Independent marks are flipped at random until each lane has the total."""
    marks, totals = np.empty(events, np.uint32), np.zeros((1, LANES), np.int32)
    for event in range(events):
        marks[event] = _random_marks(data_events / events, rng)
        count_marks(totals, 0, marks[event])
    for lane in range(LANES):
        surplus = totals[0, lane] - data_events
        while surplus:
            event = int(rng.random() * events)
            if (marks[event] >> lane & 1) == (surplus > 0):
                marks[event] ^= 1 << lane
                surplus -= np.sign(surplus)
    return marks


@compiled
def counts_of(marks: Ints, cells: Ints, cell_count: int) -> Ints:
    """As (cell, lane), for events that have these `marks` and `cells`."""
    counts = np.zeros((cell_count, LANES), np.int32)
    for event in range(len(marks)):
        count_marks(counts, cells[event], marks[event])
    return counts
