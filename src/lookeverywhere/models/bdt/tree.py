"""A tree as a list of moves, and the odds that it gives to events.

All events start in leaf 0. Leaf k then takes from leaf `parent` the events whose code of `feature`
is from `low` to `high`. Replaying the moves on 64 events at once beats walking down for each.
"""

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.models.bdt.intrinsics import WORD, kernel, move_events

LEAF = np.dtype(
    [
        ("odds_factor", np.float32),  # exp(leaf value), so that no event needs an exponential
        ("feature", np.uint32),
        ("parent", np.uint8),
        ("low", np.uint8),
        ("high", np.uint8),
    ],
    align=True,
)
NO_LEAF = 255  # the parent of the first leaf that a tree did not grow, and the leaf of padding

# Odds and factors stay within this factor of 1, so their product fits a float32.
MAX_ODDS = np.float32(1e15)
MIN_ODDS = np.float32(1e-15)

BLOCK = 4096  # events that pass through a tree together, in the first-level cache


def padded(events: int) -> int:
    """The length of an array of `events` on which `move_events` stays within bounds."""
    return -(-events // WORD) * WORD


@kernel
def apply_tree(tree: Array, codes: Array, leaves: Array, odds: Floats) -> None:
    """Multiply `odds` by the tree's factors. `leaves` is work space for one block."""
    for start in range(0, len(odds), BLOCK):
        block = odds[start : start + BLOCK]
        for event in range(len(leaves)):
            leaves[event] = 0
        for leaf in range(1, len(tree)):
            parent, low, high = tree[leaf].parent, tree[leaf].low, tree[leaf].high
            if parent == NO_LEAF:
                break
            column = codes[tree[leaf].feature, start:]
            for word in range((len(block) + WORD - 1) // WORD):
                move_events(leaves, column, word * WORD, parent, leaf, low, high)
        update_odds(tree, leaves, block)


@kernel
def update_odds(tree: Array, leaves: Array, odds: Floats) -> None:
    for event in range(len(odds)):
        odds[event] = min(max(odds[event] * tree[leaves[event]].odds_factor, MIN_ODDS), MAX_ODDS)
