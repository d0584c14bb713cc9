"""The scan's parts, each against a slow and direct calculation."""

import math
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from lookeverywhere.methods.kernel import directions, ridges
from lookeverywhere.methods.kernel.alternatives import LOG_STRENGTH_PRIORS, alternatives_for
from lookeverywhere.methods.kernel.draws import null_counts, permuted_marks
from lookeverywhere.methods.kernel.regions import Regions
from lookeverywhere.methods.kernel.search import KernelSearch
from lookeverywhere.methods.kernel.smooth import Smooth
from lookeverywhere.methods.kernel.statistic import log_statistics
from lookeverywhere.methods.kernel.tail import sampled_tail
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Pool


def finding_of(columns, data_events):
    pool = Pool({f"x{i}": column for i, column in enumerate(columns)}, data_events)
    return KernelSearch(500, 0.0).run(pool, Runner.within_toy(np.random.default_rng(0)))


def family_of(finding, name):
    return next(family for family in finding.families if family.name == name)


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
    rng, share = np.random.default_rng(1), 0.3
    columns = np.array([*rng.normal(size=(2, 300)), rng.integers(3, size=300), rng.poisson(3, 300)])
    columns[:, :40] += 2
    setting = finding_of(columns, 90).setting
    regions, is_data = Regions.of_features(setting, 0.0, {features: 1.0}), setting.pool.is_data
    (subset,) = regions.sampler.subsets
    terms, scores = [], []
    for index in np.flatnonzero(subset.weights):
        pairs = zip(subset.axes, subset.profiles_of(index), strict=True)
        weight = math.prod(w[x.bin_of_code[setting.grid.codes[x.coordinate]]] for x, w in pairs)
        shifts = subset.terms[index, 0, :, None] * weight
        ratios = shifts @ (is_data - share) - direct_psi(shifts, share) + LOG_STRENGTH_PRIORS
        terms.append(special.logsumexp(ratios, b=subset.weights[index] / subset.weights.sum()))
        scores.append(weight)
    assert 0 < special.logsumexp(terms) - regions.observed + 1e-4 < 0.03
    counts = np.bincount(setting.grid.cells(subset.axes)[:90], minlength=len(subset.events))
    in_lanes = log_statistics(subset, np.repeat(counts.astype(np.int32)[:, None], 32, axis=1))
    assert in_lanes == pytest.approx(regions.observed, abs=1e-4)
    posterior_mean = special.softmax(terms) @ np.array(scores)
    assert regions.scorer(setting.pool.columns) == pytest.approx(posterior_mean, abs=0.01)


@pytest.mark.parametrize("data_events", [2500, 160, 4500])
def test_null_counts_are_binomial_in_sparse_and_in_full_cells(data_events):
    rng = np.random.default_rng(0)
    column = np.where(rng.random(5000) < 0.5, rng.integers(10, size=5000), rng.random(5000))
    (subset,) = family_of(finding_of([column], data_events), "regions").sampler.subsets
    counts = np.hstack([null_counts(subset, rng) for _ in range(300)])
    events, share = subset.events[:, None], data_events / 5000
    assert events.min() < 10 < 200 < events.max()
    pulls = (counts - share * events) / np.sqrt(share * (1 - share) * events)
    assert np.abs(pulls.mean(axis=1)).max() < 5 / math.sqrt(counts.shape[1])
    assert pulls.var(axis=1) == pytest.approx(1, abs=0.15)
    assert pulls.sum(axis=0).var() == pytest.approx(len(events), rel=0.06)
    assert pulls.sum(axis=1).var() == pytest.approx(counts.shape[1], rel=0.5)  # lanes differ


def test_every_permutation_comes_equally_often():
    rng = np.random.default_rng(0)
    marks = np.array([permuted_marks(6, 2, rng) for _ in range(300)])
    patterns = 2 ** np.arange(6) @ (marks[..., None] >> np.arange(32) & 1)
    counts = np.unique(patterns, return_counts=True)[1]
    assert len(counts) == math.comb(6, 2)
    assert stats.chisquare(counts).pvalue > 1e-3


@cache
def permutations(events, data_events):
    """The data's rows in 1,500 batches of 32 permutations."""
    rng = np.random.default_rng(1)
    rows = [rng.choice(events, data_events, False, shuffle=False) for _ in range(1500 * 32)]
    return np.array(rows, np.int16).reshape(1500, 32, -1)


def permuted_statistics(family):
    """ln T with the marks dealt anew to the events."""
    pool, sampler, values = family.setting.pool, family.sampler, []
    if isinstance(family, Smooth):
        table = np.hstack([block for _, block in sampler.monomials.blocks(sampler.codes)]).T.copy()
        means = pool.data_events * table.mean(axis=0, dtype=float)
    else:
        cells = [family.grid.cells(subset.axes) for subset in sampler.subsets]
    for data in permutations(len(pool), pool.data_events):
        if isinstance(family, Smooth):
            sums = table[data].sum(axis=1) - means
            values.append(sampler.log_statistic(sampler.chi_squares(sums) * (1 - 1 / len(pool))))
            continue
        by_subset = []
        for subset, cell, share in zip(sampler.subsets, cells, sampler.shares, strict=True):
            places = (32 * cell[data] + np.arange(32)[:, None]).ravel()
            counts = np.bincount(places, minlength=32 * len(subset.events)).astype(np.int32)
            by_subset.append(log_statistics(subset, counts.reshape(-1, 32)) + math.log(share))
        values.append(np.max(by_subset, axis=0))
    return np.ravel(values)


@pytest.mark.parametrize("kind", ["regions", "moments", "patterns"])
@pytest.mark.parametrize(("data", "template"), [(300, 300), (60, 3000)])
def test_importance_sampling_agrees_with_permutations(kind, data, template):
    rng = np.random.default_rng(0)
    columns = [rng.standard_cauchy(data + template), rng.poisson(4, data + template) * 1.0]
    family = family_of(finding_of(columns, data), kind)
    permuted = permuted_statistics(family)
    for level in (0.3, 1e-2, 1e-3):
        observed = np.quantile(permuted, 1 - level)
        if level > 0.1:
            # As in a large sample, whose subsets get independent counts.
            sampler = replace(family.sampler, cells=None) if kind == "regions" else family.sampler
            null = np.ravel([sampler.null_draws(0, rng) for _ in range(200)])
            pvalue = np.mean(null >= observed)
        else:
            tail = sampled_tail(family.sampler, observed, -observed, 8000, Runner(0), "")
            pvalue = math.exp(tail.pvalue.log)
        error = math.hypot(1 / math.sqrt(level * len(permuted)), 0.06)
        # Smooth families are exact. The draws of regions have a free total and their bound ignores
        # overlaps, which costs up to 2.6 times in benchmarks/kernel_validity.py.
        assert 1 - 3 * error < pvalue / level < (3 if kind == "regions" else 1 + 3 * error)


def test_the_weights_of_smooth_draws_are_exact_where_the_gaussian_ratio_is_not():
    """Rare data skew the sums. The weighted draws must still give the null's distribution."""
    rng = np.random.default_rng(0)
    family = family_of(finding_of([rng.exponential(size=2030)], 30), "moments")
    null = np.ravel([family.sampler.null_draws(0, rng) for _ in range(1500)])
    values, log_weights = family.sampler.signal_draws(20_000, math.inf, Runner(0), "draws")
    for low, high in ((0, 2), (2, 5), (5, 12)):
        counted = np.sum((null >= low) & (null < high))
        sampled = np.mean(np.exp(log_weights) * ((values >= low) & (values < high)))
        assert sampled * len(null) == pytest.approx(counted, rel=0.1 + 3 / math.sqrt(counted))


def test_the_gaussian_limit_agrees_with_draws_of_every_event():
    rng = np.random.default_rng(0)
    exact = family_of(
        finding_of([rng.exponential(size=1500), rng.poisson(2, 1500)], 750), "moments"
    )
    for observed in (2.0, 8.0):
        log_pvalues = [
            sampled_tail(sampler, observed, -observed, 8000, Runner(0), "").pvalue.log
            for sampler in (exact.sampler, exact.sampler.in_gaussian_limit())
        ]
        # So few marks with even chances have a lighter tail than the limit.
        assert -0.15 < log_pvalues[1] - log_pvalues[0] < 0.6


def test_the_smooth_statistic_holds_hotellings_test():
    rng = np.random.default_rng(0)
    columns = rng.multivariate_normal([0, 0, 0], np.eye(3) + 0.6, 3000).T
    columns[0, :1000] += 0.2
    family = family_of(finding_of(columns, 1000), "moments")
    scores = special.ndtri((stats.rankdata(columns, axis=1) - 0.5) / 3000)
    difference = scores[:, :1000].mean(axis=1) - scores[:, 1000:].mean(axis=1)
    expected = difference @ np.linalg.solve(np.cov(scores), difference) / (1 / 1000 + 1 / 2000)
    means = family.sampler.groups.index(((0,), (1,), (2,)))
    assert family.chi_squares[means] == pytest.approx(expected, rel=0.01)


def test_the_priors_of_all_directions_sum_to_at_most_one():
    vectors = [x for x in product(range(-4, 5), repeat=4) if np.count_nonzero(x) > 1]
    total = sum(math.exp(directions._log_prior(np.array(x))) for x in vectors) / 2
    assert 0.8 < total <= 1


@pytest.mark.parametrize("steps", [[1], [1, 4], [1, 4, 8, 16, 32]])
def test_the_priors_of_all_slopes_sum_to_one(steps):
    slopes, priors = ridges._slopes(steps)
    assert list(slopes[:2]) == [-1, 1]
    assert priors.sum() + priors[2:].sum() == pytest.approx(1)
