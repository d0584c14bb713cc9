"""The statistic of the sequential split: data events, weighted by the rank of their score.

Each block's model has seen earlier blocks only, and the weights are fixed beforehand. So the null
distribution does not depend on the model, however badly it overfits.
"""

import math
from collections.abc import Mapping

import numpy as np

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.stats.tiers import Block

_TOP_FRACTION = 5e-4
# About 1 / (rank fraction + top fraction), for tiers that end at 1, 2, 4, ... top fractions.
_TIER_WEIGHTS = (32, 20, 12, 7, 4, 2, 1, 0)
_RARER_MARKS_IN_TOP_TIER = 2  # expected; a small sample's tiers are widened to hold them


def weighted_count(
    scored_blocks: Mapping[int, tuple[Floats, Bools]], rng: np.random.Generator
) -> tuple[int, tuple[Block, ...]]:
    """From each block's scores and marks, by its number of training blocks."""
    total, blocks = 0, []
    for training_blocks, (scores, is_data) in scored_blocks.items():
        block = _tiers(len(scores), int(is_data.sum()), training_blocks)
        weights = np.repeat(block.weights[:-1], block.sizes[:-1])
        candidates = np.flatnonzero(scores >= np.partition(scores, -len(weights))[-len(weights)])
        candidates = rng.permutation(candidates)  # which breaks ties at random
        ranked = candidates[np.argsort(-scores[candidates], kind="stable")]
        total += int(weights @ is_data[ranked[: len(weights)]])
        blocks.append(block)
    return total, tuple(blocks)


def _tiers(events: int, data_events: int, block_weight: int) -> Block:
    rarer_share = min(data_events, events - data_events) / events
    top = max(round(_TOP_FRACTION * events), math.ceil(_RARER_MARKS_IN_TOP_TIER / rarer_share))
    ends = [min(top * 2**tier, events // 2) for tier in range(len(_TIER_WEIGHTS) - 1)]
    sizes = tuple(np.diff([0, *ends, events]).tolist())
    return Block(sizes, tuple(block_weight * weight for weight in _TIER_WEIGHTS), data_events)
