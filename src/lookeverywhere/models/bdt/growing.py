"""Grow one tree, always cutting the leaf that gains most."""

import math
from typing import NamedTuple

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.models.bdt.histogram import (
    CHUNK,
    SLOTS,
    SUMS,
    FixedPoint,
    fill_histogram,
    subtract_histogram,
)
from lookeverywhere.models.bdt.intrinsics import (
    WORD,
    kernel,
    move_events,
)
from lookeverywhere.models.bdt.sampling import Half
from lookeverywhere.models.bdt.splitting import LAST, best_cut, events_up_to, newton_step
from lookeverywhere.models.bdt.tree import MAX_ODDS, MIN_ODDS, NO_LEAF, padded
from lookeverywhere.simd import aligned_zeros, count_bits, lowest_bit

CUT = np.dtype([("gain", np.float64), ("feature", np.int64), ("last_bin", np.int64)])
BURST = 8  # events listed from a word between two branches


class Workspace(NamedTuple):
    """Arrays that all trees reuse, since fresh memory would cost as much as the work itself."""

    fixed: FixedPoint
    leaves: Array  # of each event
    histograms: Array  # of each leaf
    cuts: Array  # the best of each leaf
    events: Ints  # of the newest leaf
    words: Ints  # the same, as a bit for each event
    filled_words: Ints  # the numbers of the words that are not zero
    chunk_odds: Floats
    chunk_terms: Array


def empty_workspace(events: int, features: int, max_leaves: int) -> Workspace:
    words = padded(events) // WORD
    leaves = aligned_zeros((padded(events),), np.uint8)
    leaves[events:] = NO_LEAF
    return Workspace(
        fixed=FixedPoint.for_events(events),
        leaves=leaves,
        histograms=aligned_zeros((max_leaves, features, SLOTS), SUMS),
        cuts=np.empty(max_leaves, CUT),
        events=np.empty(events + BURST, np.uint32),
        words=np.empty(words, np.uint64),
        filled_words=np.empty(words, np.uint32),
        chunk_odds=np.empty(CHUNK, np.float32),
        chunk_terms=aligned_zeros((CHUNK,), SUMS),
    )


@kernel
def grow_tree(
    half: Half, work: Workspace, min_leaf_events: int, learning_rate: float, tree: Array
) -> bool:
    """Fill in `tree` and `work.leaves`. False if no cut lowers the loss, so there is no tree."""
    fixed, histograms, cuts = work.fixed, work.histograms, work.cuts
    for event in range(len(half.odds)):
        work.leaves[event] = 0
        work.events[event] = event
    events = work.events[: len(half.odds)]
    fill_histogram(half, events, fixed, work.chunk_odds, work.chunk_terms, histograms[0])

    n_leaves, parent = 1, 0
    for new in range(1, len(tree)):
        for leaf in (parent, new - 1):  # the two that the last cut changed
            cut = cuts[leaf]
            cut.gain, cut.feature, cut.last_bin = best_cut(histograms[leaf], fixed, min_leaf_events)
        parent = 0
        for leaf in range(new):
            if cuts[leaf].gain > cuts[parent].gain:
                parent = leaf
        if cuts[parent].gain == 0:
            tree[new].parent = NO_LEAF
            break
        tree[new].parent = parent
        _define_leaf(work, tree, new)
        events = work.events[: _move_to_leaf(half.codes, work, tree, new)]
        histogram = histograms[new]
        fill_histogram(half, events, fixed, work.chunk_odds, work.chunk_terms, histogram)
        subtract_histogram(histograms[parent], histogram)
        n_leaves += 1

    for leaf in range(n_leaves):
        factor = math.exp(learning_rate * newton_step(histograms[leaf], fixed))
        tree[leaf].odds_factor = min(max(factor, MIN_ODDS), MAX_ODDS)
    return n_leaves > 1


@kernel
def _define_leaf(work: Workspace, tree: Array, leaf: int) -> None:
    """The new leaf is the smaller side of the cut, as only its histogram has to be filled."""
    cut, histogram = work.cuts[tree[leaf].parent], work.histograms[tree[leaf].parent]
    on_left = events_up_to(histogram, work.fixed, cut.feature, cut.last_bin)
    takes_left = 2 * on_left < events_up_to(histogram, work.fixed, cut.feature, np.int64(LAST))
    tree[leaf].feature = cut.feature
    tree[leaf].low = 0 if takes_left else cut.last_bin + 1
    tree[leaf].high = cut.last_bin if takes_left else LAST


@kernel
def _move_to_leaf(codes: Array, work: Workspace, tree: Array, leaf: int) -> int:
    """Move the leaf's events into it, list them in `work.events` and count them."""
    column = codes[tree[leaf].feature]
    parent, low, high = tree[leaf].parent, tree[leaf].low, tree[leaf].high
    for word in range(len(work.words)):
        work.words[word] = move_events(work.leaves, column, word * WORD, parent, leaf, low, high)

    n_words = 0  # Listing the filled words first spares an unpredictable branch for each.
    for word in range(len(work.words)):
        work.filled_words[np.uintp(n_words)] = word
        n_words += work.words[word] != 0

    n_events = 0
    for word in work.filled_words[:n_words]:
        moved, start = work.words[word], word * WORD
        position = n_events
        n_events += count_bits(moved)
        while position < n_events:
            for offset in range(BURST):  # the next word overwrites what is past the last bit
                work.events[np.uintp(position + offset)] = start + lowest_bit(moved)
                moved &= moved - np.uint64(1)
            position += BURST
    return n_events
