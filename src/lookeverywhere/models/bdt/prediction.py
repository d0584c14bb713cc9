"""Score events with trained members."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.models.bdt.binning import BinnedFeatures
from lookeverywhere.models.bdt.intrinsics import kernel
from lookeverywhere.models.bdt.sampling import gather_codes
from lookeverywhere.models.bdt.tree import BLOCK, apply_tree
from lookeverywhere.simd import aligned_zeros


class Member(NamedTuple):
    """One boosted classifier: the odds of data that it starts from, and its trees."""

    prior_odds: float
    trees: Array


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Boosted classifiers, and the edges of the bins that they were trained in."""

    members: tuple[Member, ...]
    edges: Floats

    def probabilities(self, binned: BinnedFeatures, rows: Ints) -> Floats:
        """The members' mean probability that each of `rows` is data."""
        if not np.array_equal(binned.edges, self.edges):
            raise InputError("These events are not in the bins of the training. Use its encode().")
        rows = binned.check_rows(rows)
        total = np.zeros(len(rows))
        _add_probabilities(
            np.array([member.prior_odds for member in self.members]),
            np.concatenate([member.trees for member in self.members]),
            np.cumsum([0] + [len(member.trees) for member in self.members]),
            binned.codes,
            rows,
            aligned_zeros((len(self.edges), BLOCK), np.uint8),
            aligned_zeros((BLOCK,), np.uint8),
            np.empty(BLOCK, np.float32),
            total,
        )
        total /= len(self.members)
        return total


@kernel
def _add_probabilities(
    prior_odds: Floats,
    trees: Array,
    first_trees: Ints,
    codes: Array,
    rows: Ints,
    block_codes: Array,
    block_leaves: Array,
    block_odds: Floats,
    total: Floats,
) -> None:
    for start in range(0, len(rows), BLOCK):
        block_total = total[start : start + BLOCK]
        odds = block_odds[: len(block_total)]
        gather_codes(codes, rows[start : start + BLOCK], block_codes)
        for member in range(len(prior_odds)):
            for event in range(len(odds)):
                odds[event] = prior_odds[member]
            for tree in range(first_trees[member], first_trees[member + 1]):
                apply_tree(trees[tree], block_codes, block_leaves, odds)
            for event in range(len(odds)):
                block_total[event] += odds[event] / (1.0 + odds[event])
