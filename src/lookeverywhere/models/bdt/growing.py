"""Grow one tree, always cutting the leaf that gains most."""

import math
from typing import NamedTuple

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.models.bdt.histogram import (
    CHUNK,
    SLOTS,
    FixedPoint,
    fill_histogram,
    subtract_histogram,
)
from lookeverywhere.models.bdt.intrinsics import WORD, count_bits, kernel, lowest_bit, move_events
from lookeverywhere.models.bdt.sampling import Sample
from lookeverywhere.models.bdt.splitting import LAST, best_cut, events_up_to, newton_step
from lookeverywhere.models.bdt.tree import MAX_ODDS, MIN_ODDS, NO_LEAF, padded

CUT = np.dtype([("gain", np.float64), ("feature", np.int64), ("last_bin", np.int64)])
BURST = 8  # events listed from a word between two branches


class Workspace(NamedTuple):
    """Arrays that all trees reuse, since fresh memory would cost as much as the work itself."""

    fixed: FixedPoint
    leaves: Array  # of each event
    histograms: Ints  # of each leaf
    cuts: Array  # the best of each leaf
    events: Ints  # of the newest leaf
    words: Ints  # the same as bits: the words that have any, and their first events
    word_starts: Ints
    chunk_odds: Floats
    chunk_terms: Ints


def empty_workspace(events: int, features: int, max_leaves: int) -> Workspace:
    words = padded(events) // WORD
    return Workspace(
        fixed=FixedPoint.for_events(events),
        leaves=np.full(padded(events), NO_LEAF, np.uint8),
        histograms=np.empty((max_leaves, features, SLOTS, 2), np.int64),
        cuts=np.empty(max_leaves, CUT),
        events=np.empty(events + BURST, np.uint32),
        words=np.empty(words, np.uint64),
        word_starts=np.empty(words, np.uint32),
        chunk_odds=np.empty(CHUNK, np.float32),
        chunk_terms=np.empty((CHUNK, 2), np.int64),
    )


@kernel
def grow_tree(
    sample: Sample, work: Workspace, min_leaf_events: int, learning_rate: float, tree: Array
) -> bool:
    """Fill in `tree` and `work.leaves`. False if no cut lowers the loss, so there is no tree."""
    fixed, histograms, cuts = work.fixed, work.histograms, work.cuts
    for event in range(len(sample.odds)):
        work.leaves[event] = 0
        work.events[event] = event
    events = work.events[: len(sample.odds)]
    fill_histogram(sample, events, fixed, work.chunk_odds, work.chunk_terms, histograms[0])

    n_leaves = 1
    parent = 0
    while n_leaves < len(tree):
        for leaf in (parent, n_leaves - 1):
            cut = cuts[leaf]
            cut.gain, cut.feature, cut.last_bin = best_cut(histograms[leaf], fixed, min_leaf_events)
        parent = 0
        for leaf in range(n_leaves):
            if cuts[leaf].gain > cuts[parent].gain:
                parent = leaf
        if cuts[parent].gain == 0:
            tree[n_leaves].parent = NO_LEAF
            break
        _define_leaf(work, parent, tree, n_leaves)
        events = work.events[: _move_to_leaf(sample.codes, work, tree, n_leaves)]
        histogram = histograms[n_leaves]
        fill_histogram(sample, events, fixed, work.chunk_odds, work.chunk_terms, histogram)
        subtract_histogram(histograms[parent], histogram)
        n_leaves += 1

    for leaf in range(n_leaves):
        factor = math.exp(learning_rate * newton_step(histograms[leaf], fixed))
        tree[leaf].odds_factor = min(max(factor, MIN_ODDS), MAX_ODDS)
    return n_leaves > 1


@kernel
def _define_leaf(work: Workspace, parent: int, tree: Array, leaf: int) -> None:
    """The new leaf is the smaller side of the cut, as only its histogram has to be filled."""
    cut, histogram = work.cuts[parent], work.histograms[parent]
    on_left = events_up_to(histogram, work.fixed, cut.feature, cut.last_bin)
    takes_left = 2 * on_left < events_up_to(histogram, work.fixed, cut.feature, np.int64(LAST))
    tree[leaf].parent = parent
    tree[leaf].feature = cut.feature
    tree[leaf].low = 0 if takes_left else cut.last_bin + 1
    tree[leaf].high = cut.last_bin if takes_left else LAST


@kernel
def _move_to_leaf(codes: Array, work: Workspace, tree: Array, leaf: int) -> int:
    """Move the leaf's events into it, list them in `work.events` and count them."""
    column = codes[tree[leaf].feature]
    parent, low, high = tree[leaf].parent, tree[leaf].low, tree[leaf].high
    n_words = 0
    for word in range(len(work.words)):
        moved = move_events(work.leaves, column, word * WORD, parent, leaf, low, high)
        work.words[np.uintp(n_words)] = moved
        work.word_starts[np.uintp(n_words)] = word * WORD
        n_words += moved != 0

    n_events = 0
    for word in range(n_words):
        moved, start = work.words[word], work.word_starts[word]
        position = n_events
        n_events += count_bits(moved)
        while position < n_events:
            for offset in range(BURST):  # the next word overwrites what is past the last bit
                work.events[np.uintp(position + offset)] = start + lowest_bit(moved)
                moved &= moved - np.uint64(1)
            position += BURST
    return n_events
