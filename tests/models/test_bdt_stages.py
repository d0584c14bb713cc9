from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import chisquare

from lookeverywhere.errors import InputError
from lookeverywhere.models.bdt.binning import bin_features
from lookeverywhere.models.bdt.boosting import MAX_EVENTS
from lookeverywhere.models.bdt.growing import empty_workspace, grow_tree
from lookeverywhere.models.bdt.histogram import FixedPoint
from lookeverywhere.models.bdt.sampling import deal, empty_half
from lookeverywhere.models.bdt.stopping import mean_loss
from lookeverywhere.models.bdt.tree import BLOCK, LEAF, MAX_ODDS, MIN_ODDS, apply_tree


def test_bins_are_equally_filled_whatever_the_row_order():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(25_500, 3)).astype(np.float32)
    binned, order = bin_features(x), rng.permutation(len(x))
    assert np.array_equal(bin_features(x[order]).codes, binned.codes[:, order])
    for values, edges, codes in zip(x.T, binned.edges, binned.codes, strict=True):
        assert np.array_equal(codes, np.searchsorted(edges, values))
        assert np.all(abs(np.bincount(codes, minlength=255) - 100) <= 1)


@given(arrays(np.float32, 255, elements=st.floats(allow_nan=False, allow_infinity=False, width=32)))
def test_few_distinct_values_get_a_bin_each(values):
    _, ranks = np.unique(values, return_inverse=True)
    assert np.array_equal(bin_features(values[:, None]).codes[0], ranks)


def test_bad_features_are_refused():
    for bad in ([[1.0], [np.nan]], [[np.inf]], [1.0, 2.0], np.empty((3, 0))):
        with pytest.raises(InputError, match="finite features"):
            bin_features(bad)
    with pytest.raises(InputError, match="Expected 2 features"):
        bin_features(np.ones((5, 2))).encode(np.ones((5, 3)))


def test_all_deals_are_equally_likely():
    rng, rows = np.random.default_rng(0), np.arange(5)
    heads, tails, deals = np.empty(3, np.intp), np.empty(2, np.intp), Counter()
    for _ in range(5000):
        deal(rows, rng, np.empty(5, np.uint8), heads, tails)
        deals[(*heads, *tails)] += 1
    assert len(deals) == 10
    assert all(sorted(dealt) == list(rows) for dealt in deals)
    assert chisquare(list(deals.values())).pvalue > 1e-3


@pytest.mark.parametrize("events", [1, 2**17 - 1, 2**17, 2**23 - 1, MAX_EVENTS // 2 + 1])
def test_the_largest_sums_fit_their_integers(events):
    fixed = FixedPoint.for_events(events)
    largest = (round(fixed.hessian_unit / 4) + 1) << fixed.count_bits | 1
    assert events < 2**fixed.count_bits
    assert events * largest < 2**63


@pytest.mark.parametrize(("events", "max_leaves"), [(200, 31), (9001, 255), (5_000_000, 4)])
def test_leaves_take_a_newton_step_and_prediction_finds_them_again(events, max_leaves):
    rng = np.random.default_rng(0)
    sample = empty_half(events // 3, events - events // 3, 2)
    sample.codes[:] = rng.integers(255, size=sample.codes.shape, dtype=np.uint8)
    sample.odds[:] = rng.random(events) + 0.01
    work, tree = empty_workspace(events, 2, max_leaves), np.zeros(max_leaves, LEAF)
    assert grow_tree(sample, work, 10, 0.5, tree)

    leaves, odds = work.leaves[:events], sample.odds.astype(float)
    p, is_data = odds / (1 + odds), np.arange(events) < sample.n_data
    steps = np.bincount(leaves, is_data - p) / np.bincount(leaves, p * (1 - p))
    assert np.bincount(leaves).min() >= 10
    apply_tree(tree, sample.codes, np.empty(BLOCK, np.uint8), sample.odds)
    assert np.allclose(sample.odds, odds * np.exp(0.5 * steps)[leaves], rtol=2e-6, atol=0)


def test_mean_loss_over_the_whole_range_of_odds():
    sample = empty_half(1500, 2001, 1)
    log_odds = np.random.default_rng(0).uniform(np.log(MIN_ODDS), np.log(MAX_ODDS), 3501)
    sample.odds[:] = np.exp(log_odds)
    expected = np.logaddexp(0, np.where(np.arange(3501) < 1500, -log_odds, log_odds)).mean()
    assert mean_loss(sample) == pytest.approx(expected, rel=1e-7)
