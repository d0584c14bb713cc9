import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookeverywhere.stats.tiers import Block, WeightedCount


def enumerated(blocks, chance):
    """Each sum's probability, by going through every count in every tier."""
    distribution = {0: 1.0}
    for block in blocks:
        events, own = sum(block.sizes), Counter()
        for counts in product(*(range(size + 1) for size in block.sizes)):
            ways = math.prod(map(math.comb, block.sizes, counts))
            if chance is not None:
                weight = chance ** sum(counts) * (1 - chance) ** (events - sum(counts))
            else:
                weight = (sum(counts) == block.data_events) / math.comb(events, block.data_events)
            own[int(np.dot(counts, block.weights))] += ways * weight
        combined = Counter()
        for (first, p), (second, q) in product(distribution.items(), own.items()):
            combined[first + second] += p * q
        distribution = {total: p for total, p in combined.items() if p}
    return distribution


def assert_matches_enumeration(blocks, chance, points=6):
    exact = enumerated(blocks, chance)
    sums = sorted(exact)
    for observed in {sums[i] for i in np.linspace(0, len(sums) - 1, points).astype(int)}:
        tail = sum(p for total, p in exact.items() if total >= observed)
        computed = WeightedCount(tuple(blocks), chance).log_tail(observed)
        assert computed == pytest.approx(math.log(tail), abs=1e-6)


@st.composite
def small_blocks(draw):
    sizes = draw(st.integers(1, 4)), draw(st.integers(0, 5)), draw(st.integers(1, 12))
    scale = draw(st.integers(1, 3))
    return Block(sizes, (5 * scale, 2 * scale, 0), draw(st.integers(1, sum(sizes) - 1)))


@given(st.lists(small_blocks(), min_size=1, max_size=3), st.sampled_from([None, 0.05, 0.6]))
def test_small_cases_match_enumeration(blocks, chance):
    assert_matches_enumeration(blocks, chance)


@pytest.mark.parametrize("chance", [None, 0.1])
def test_far_tails_match_enumeration(chance):
    blocks = [Block((8, 12, 80), (7 * scale, 2 * scale, 0), 25) for scale in (2, 3, 4)]
    assert_matches_enumeration(blocks, chance, points=12)


def test_a_large_block_matches_sampling():
    block = Block((100, 100, 200, 400, 199_200), (32, 20, 12, 7, 0), 20_000)
    rng = np.random.default_rng(0)
    sums = rng.multivariate_hypergeometric(block.sizes, 20_000, 400_000) @ block.weights
    observed = int(np.quantile(sums, 0.999))
    tail = math.exp(WeightedCount((block,)).log_tail(observed))
    assert tail == pytest.approx(np.mean(sums >= observed), rel=0.15)
