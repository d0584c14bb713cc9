"""The scan's parts, each against a slow and direct calculation."""

import math

import numpy as np
import pytest
from scipy import special, stats

from lookeverywhere.methods.kernel.alternatives import alternatives_for
from lookeverywhere.methods.kernel.grid import Grid
from lookeverywhere.methods.kernel.marks import fix_totals, independent_marks, plant_signals
from lookeverywhere.methods.kernel.mixture import Mixture, sample_tail
from lookeverywhere.methods.kernel.posterior import Posterior
from lookeverywhere.runner.runner import Runner


def unpacked(marks):
    return (marks[:, None] >> np.arange(32) & 1).astype(bool)


def direct_psi(shifts, share):
    return np.sum(np.log(1 - share + share * np.exp(shifts)) - share * shifts, axis=-1)


@pytest.mark.parametrize("share", [1e-4, 0.01, 1 / 31, 0.5, 0.9, 0.99])
def test_psi_is_close_to_the_direct_sum_and_never_below(share):
    weights = np.random.default_rng(0).random((4, 3000)) ** np.array([[1], [4], [50], [500]])
    alternatives = alternatives_for(share)
    sums = np.array([np.sum(weights**m, axis=1) for m in range(1, alternatives.powers + 1)])
    strengths, psi = alternatives.of_regions(sums).transpose(1, 0, 2).astype(float)
    ratio = psi / direct_psi(strengths[..., None] * weights[:, None], share)
    assert 1 - 1e-5 < ratio.min() <= ratio.max() < (1.002 if share >= 0.01 else 1.01)


@pytest.mark.parametrize("features", [(0,), (0, 1), (0, 1, 2), (0, 1, 2, 3)])
def test_statistic_is_the_sum_over_regions_and_events(features):
    rng = np.random.default_rng(1)
    columns = [
        *rng.normal(size=(2, 300)),
        rng.integers(3, size=300) * 1.0,
        rng.poisson(3, 300) * 1.0,
    ]
    is_data = rng.random(300) < np.where(columns[0] > 0.8, 0.8, 0.2)
    runner, share = Runner(0), 0.3
    mixture = Mixture.build(Grid.build(columns, runner), {features: 1.0}, share, runner)
    (subset,) = mixture.subsets
    terms, scores = [], []
    for index in np.flatnonzero(subset.weights):
        weight = np.prod(subset.region(index).weights_by_axis(mixture.grid), axis=0)
        shifts = subset.terms[index, 0, :, None] * weight
        ratios = shifts @ (is_data - share) - direct_psi(shifts, share)
        terms.append(special.logsumexp(ratios, b=subset.weights[index] / subset.weights.sum() / 4))
        scores.append(weight)
    assert 0 < special.logsumexp(terms) - mixture.log_statistic(is_data) + 1e-4 < 0.03
    posterior_mean = special.softmax(terms) @ np.array(scores)
    assert Posterior(mixture, is_data, runner).scores(mixture.grid) == pytest.approx(
        posterior_mean, abs=0.01
    )


@pytest.mark.parametrize("share", [0.5, 1 / 31, 0.9])
def test_marks_are_independent_with_the_asked_chance(share):
    marks = unpacked(independent_marks(100_000, share, np.random.default_rng(0)))
    assert stats.binomtest(int(marks.sum()), marks.size, share).pvalue > 1e-3
    assert np.abs(np.corrcoef(marks.T) - np.eye(32)).max() < 5 / math.sqrt(100_000)


def test_fixed_totals_give_every_permutation_equally_often():
    rng, patterns = np.random.default_rng(0), []
    for _ in range(300):
        marks = independent_marks(6, 1 / 3, rng)
        fix_totals(marks, 2, rng)
        patterns += list(2 ** np.arange(6) @ unpacked(marks))
    counts = np.unique(patterns, return_counts=True)[1]
    assert len(counts) == math.comb(6, 2)
    assert stats.chisquare(counts).pvalue > 1e-3


def test_planting_raises_the_log_odds_by_the_factor():
    rng = np.random.default_rng(0)
    codes, shifts = np.arange(60_000, dtype=np.uint16)[None] % 3, np.array([0, 0.5, 3], np.float32)
    marks = independent_marks(60_000, 0.2, rng)
    plant_signals(marks, codes, np.repeat(shifts[:, None], 32, axis=1), 3, 0.2, rng)
    rates = unpacked(marks).reshape(-1, 3, 32).mean(axis=(0, 2))
    assert rates == pytest.approx(special.expit(special.logit(0.2) + shifts), abs=0.003)


@pytest.mark.parametrize(("data", "template"), [(1000, 1000), (150, 4500)])
def test_importance_sampling_agrees_with_brute_force(data, template):
    runner, rng = Runner(0), np.random.default_rng(0)
    grid = Grid.build(list(rng.normal(size=(2, data + template))), runner)
    shares = {(0,): 0.25, (1,): 0.25, (0, 1): 0.5}
    mixture = Mixture.build(grid, shares, data / (data + template), runner)
    independent, permuted = (
        np.ravel([mixture.null_draws(total, 0, rng) for _ in range(2500)]) for total in (None, data)
    )
    for level in (1e-2, 1e-3):
        observed = np.quantile(independent, 1 - level)
        sampled = math.exp(sample_tail(mixture, observed, data, 8000, runner, "").pvalue.log)
        error = math.hypot(1 / math.sqrt(level * len(independent)), 0.05)
        assert sampled == pytest.approx(level, rel=3 * error)
        assert 1 - 3 * error < sampled / np.mean(permuted >= observed) < 2
