import itertools

import numpy as np
import pytest
from scipy import special, stats

from lookeverywhere.likelihood.convolution import Counts, log_tail
from lookeverywhere.stats.roots import solve

WEIGHTS = np.array([np.sqrt(2), -0.37, np.pi / 5])
LAWS = {
    "poisson": (Counts.poisson(np.array([0.5, 4, 2])), [stats.poisson(m) for m in (0.5, 4, 2)]),
    "binomial": (
        Counts(np.array([1.2, 10, 27]), -1 / np.array([12, 20, 30])),
        [stats.binom(12, 0.1), stats.binom(20, 0.5), stats.binom(30, 0.9)],
    ),
    "negative binomial": (
        Counts(np.array([1.0, 4, 2]), 1 / np.array([9, 16, 8])),
        [stats.nbinom(9, 0.9), stats.nbinom(16, 0.8), stats.nbinom(8, 0.8)],
    ),
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("observed", [(0, 6, 1), (3, 3, 4), (8, 1, 9), (12, 0, 29), (12, 0, 30)])
def test_tail_matches_enumeration(law, observed):
    counts, references = LAWS[law]
    outcomes = np.array(list(itertools.product(range(70), range(35), range(70))))
    log_chances = sum(one.logpmf(outcomes[:, n]) for n, one in enumerate(references))
    beyond = outcomes @ WEIGHTS - WEIGHTS @ observed
    # The grid may order values that lie within a few of its steps either way.
    least, most = (special.logsumexp(log_chances[beyond >= slack]) for slack in (0.02, -0.02))
    found = log_tail(counts, WEIGHTS, np.array(observed, float))
    own = log_chances[(outcomes == observed).all(1)][0]
    assert np.logaddexp(least, own) - 1e-3 <= found <= most + 1e-3


def test_far_tail_does_not_underflow():
    found = log_tail(Counts.poisson(np.array([10.0])), np.ones(1), np.array([1000.0]))
    assert found == pytest.approx(-3619.533, abs=1e-3)


@pytest.mark.parametrize("mean", [1e4, 1e8, 1e12])
def test_large_counts_match_the_poisson_tail(mean):
    observed = np.rint(np.array([0.3, 0.7]) * (mean + 5 * np.sqrt(mean)))
    found = log_tail(Counts.poisson(np.array([0.3, 0.7]) * mean), np.ones(2), observed)
    # SciPy's own Poisson tail is wrong out here, so add up the terms.
    events = observed.sum() + np.arange(0, 5 * np.sqrt(mean))
    ratios = np.append(stats.poisson.logpmf(events[0], mean), np.log(mean / events[1:]))
    exact = special.logsumexp(np.cumsum(ratios))
    assert special.ndtri_exp(found) == pytest.approx(special.ndtri_exp(exact), abs=0.005)


def test_solve_finds_many_roots_and_stops_at_a_bound():
    targets = np.array([1e-3, 2.0, 1e9, 1e30])
    roots = solve(lambda x: np.exp(x) / targets - 1, np.zeros(4), high=40.0)
    assert roots == pytest.approx([*np.log(targets[:3]), 40], abs=1e-6)
