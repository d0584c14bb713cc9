import math

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

from lookeverywhere.stats.correction import Correction
from lookeverywhere.stats.improvement import max_sic
from lookeverywhere.stats.montecarlo import counted_pvalue, importance_pvalue, rate_interval
from lookeverywhere.stats.quantiles import bin_numbers, quantile_edges


def test_no_toy_as_extreme_is_a_limit_and_never_zero():
    pvalue = counted_pvalue(np.zeros(999), 1.0, stop_early=True)
    assert math.exp(pvalue.log) == pytest.approx(0.001)
    assert pvalue.limited_by_toys


@pytest.mark.parametrize("stop_early", [True, False])
def test_rounding_errors_are_ties(stop_early):
    assert counted_pvalue(np.full(999, 0.3), 0.1 + 0.2, stop_early=stop_early).log == 0


def test_stopping_early_is_valid(assert_valid):
    draws = np.random.default_rng(0).normal(size=(4000, 300))
    logs = [counted_pvalue(row[1:], row[0], stop_early=True).log for row in draws]
    assert_valid(np.exp(logs))


def test_importance_sampling_is_valid_with_few_draws(assert_valid):
    """A unit Gaussian shifted by 4 has ln T = 4 x - 8. Ten draws often hold none near the data."""
    rng = np.random.default_rng(0)
    draws, observed = 4 * rng.normal(4, size=(20_000, 10)) - 8, 4 * rng.normal(size=20_000) - 8
    logs = [importance_pvalue(x, -x, y, -y).log for x, y in zip(draws, observed, strict=True)]
    assert_valid(np.exp(logs), levels=(1e-3, 0.01, 0.05, 0.5))


def test_importance_interval_covers_a_six_sigma_tail():
    draws = 6 * np.random.default_rng(0).normal(6, size=(300, 500)) - 18
    intervals = np.array([importance_pvalue(row, -row, 18.0, -18.0).log_interval for row in draws])
    truth = stats.norm.logsf(6)
    assert np.mean((intervals[:, 0] < truth) & (truth < intervals[:, 1])) > 0.9


def test_rate_interval_matches_scipy():
    assert rate_interval(7, 100) == pytest.approx(tuple(stats.binomtest(7, 100).proportion_ci()))


def test_correction_recovers_a_known_trials_factor():
    smallest = np.random.default_rng(0).random((50_000, 25)).min(axis=1)
    correction = Correction.fit(np.log(smallest))
    calculated = np.array([0.05, 1e-3, 1e-4, 1e-5])
    corrected = np.exp(correction(np.log(calculated)))
    assert corrected == pytest.approx(1 - (1 - calculated) ** 25, rel=0.3)
    assert math.exp(correction(-1000.0)) == pytest.approx(1 / 500_000)
    assert (np.diff(correction(np.linspace(-30, 0, 500))) >= 0).all()


def test_max_sic_matches_a_roc_curve():
    rng = np.random.default_rng(0)
    signal, background = rng.normal(2, size=500).round(1), rng.normal(size=5000).round(1)
    false, true, _ = roc_curve(
        [1] * 500 + [0] * 5000, [*signal, *background], drop_intermediate=False
    )
    allowed = false >= 25 / 5000
    assert max_sic(signal, background, 25) == pytest.approx(
        np.max(true[allowed] / np.sqrt(false[allowed]))
    )


def test_a_common_value_gets_its_own_bin():
    values = np.sort([*np.linspace(-1, 1, 600), *[0.2] * 400])
    numbers = bin_numbers(quantile_edges(values, np.arange(1, 10) / 10), values)
    assert set(values[numbers == numbers[values == 0.2][0]]) == {0.2}


def test_bin_numbers_match_numpy():
    values = np.random.default_rng(0).normal(size=2000).round(2)
    edges = np.unique(values)[::2]
    assert np.array_equal(bin_numbers(edges, values), np.searchsorted(edges, values, "right"))
