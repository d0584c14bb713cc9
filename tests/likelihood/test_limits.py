import itertools

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import lookeverywhere as le


def limits(background, signal, observed=None, **options):
    return le.significance(
        background, signal, observed=observed, histograms=True, limit=True, **options
    ).limit


def poisson_limit(observed, background, level=0.95):
    def cls(events):
        return stats.poisson.cdf(observed, background + events) / stats.poisson.cdf(
            observed, background
        )

    return optimize.brentq(lambda events: cls(events) - (1 - level), 0, 200)


@pytest.mark.parametrize("background", [[1e-3], [3.0], [5000.0], [900, 5, 0.01]])
@pytest.mark.parametrize("signal", [0.001, 1000])
def test_no_events_exclude_three(background, signal):
    share = np.full(len(background), signal / len(background))
    limit = limits(background, share, np.zeros(len(background)))
    assert limit.observed * signal == pytest.approx(2.996, abs=1e-3)


@pytest.mark.parametrize(("observed", "background"), [(1, 0.5), (5, 3), (2, 12), (70, 60)])
@pytest.mark.parametrize("level", [0.9, 0.95])
def test_one_bin_matches_the_poisson_formula(observed, background, level):
    limit = limits([background], [1.0], [observed], confidence_level=level)
    assert limit.kind == "exact"
    assert limit.observed == pytest.approx(poisson_limit(observed, background, level), rel=1e-4)
    typical = stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), background)
    expected = [poisson_limit(count, background, level) for count in typical]
    assert limit.expected == pytest.approx(expected, rel=1e-3)


def test_two_bins_match_enumeration_with_the_likelihood_ratio():
    background, signal, observed = np.array([4.0, 0.5]), np.array([1.0, 2.0]), np.array([5, 1])
    outcomes = np.array(list(itertools.product(range(40), repeat=2)))

    def cls(strength):
        below = outcomes[(outcomes - observed) @ np.log1p(strength * signal / background) <= 0]
        chances = [stats.poisson.pmf(below, background + mu * signal) for mu in (strength, 0)]
        return chances[0].prod(1).sum() / chances[1].prod(1).sum()

    exact = optimize.brentq(lambda strength: cls(strength) - 0.05, 0.1, 10)
    assert limits(background, signal, observed).observed == pytest.approx(exact, rel=0.02)


def test_uncertain_yield_at_low_counts_matches_the_averaged_tails():
    def chance(events):
        def term(z):
            return stats.norm.pdf(z) * stats.poisson.cdf(7, 6 * 1.3**z + events)

        return integrate.quad(term, -8, 8)[0]

    exact = optimize.brentq(lambda events: chance(events) / chance(0) - 0.05, 1, 30)
    limit = limits([6.0], [1.0], [7], background_uncertainty=0.3)
    assert exact <= limit.observed <= 1.03 * exact  # a gamma law stands in for the log-normal
    assert limit.observed > 1.02 * poisson_limit(7, 6)


def test_high_counts_use_the_asymptotic_limit_where_it_is_right():
    limit = limits([500.0], [1.0], [510])
    assert limit.kind == "asymptotic"
    assert limit.observed == pytest.approx(poisson_limit(510, 500), rel=0.01)


def test_a_deficit_too_small_to_exclude_has_no_limit():
    result = le.significance([0.1], [0.05], alternative="replacement", histograms=True, limit=True)
    assert result.limit.expected[2] == np.inf
    assert "none" in repr(result)


@pytest.mark.parametrize("terms", [(2, 0), (0, 3), (2, 3), (-1, 8)])
def test_coupling_gives_the_fitted_and_excluded_strengths(terms):
    result = le.significance(
        [30.0],
        [10.0],
        observed=[36],
        histograms=True,
        limit=True,
        coupling=0.5,
        coupling_terms=terms,
    )
    curve = np.polynomial.Polynomial([0, *terms])
    assert curve(result.coupling.fitted) / curve(0.5) == pytest.approx(0.6, rel=1e-5)
    assert curve(result.coupling.observed_limit) / curve(0.5) == pytest.approx(
        result.limit.observed
    )
    assert 0 < result.coupling.fitted < 0.5 < result.coupling.observed_limit


@pytest.mark.parametrize(
    ("background", "signal", "options"),
    [
        ([3.0], [1.0], {"background_uncertainty": 0.1}),
        ({"events": [3.0], "variance": [0.3]}, [1.0], {}),
        ([3.0], {"events": [1.0], "variance": [1e-4]}, {}),
    ],
)
def test_a_limit_with_any_nuisance_is_not_called_exact(background, signal, options):
    assert limits(background, signal, [4], **options).kind == "asymptotic"
    assert limits(background, signal, [4], simulation_statistics=False).kind == "exact"
