import itertools

import numpy as np
import pytest
from scipy import integrate, stats

import lookeverywhere as le


def simulated(events, weight):
    events = np.asarray(events, float)
    return {"events": events * weight, "variance": events * weight**2}


def test_two_events_on_a_tenth_are_not_asymptotic():
    result = le.significance([0.1], [1.0], observed=[2], histograms=True)
    assert (result.significance, result.kind) == (pytest.approx(2.599, abs=1e-3), "exact")
    assert result.fit.asymptotic_significance == pytest.approx(2.86, abs=0.01)


def test_one_bin_with_simulation_statistics_is_the_conditional_binomial_test():
    result = le.significance(simulated([1000], 0.1), [50.0], observed=[150], histograms=True)
    assert result.significance == pytest.approx(4.371, abs=1e-3)
    assert result.kind == "exact"


def test_pvalue_is_valid_for_every_split_of_the_same_totals():
    """Under H0 each event is observed, not simulated, with the chance 1/3, whatever the rates."""
    totals, pvalues, chances = np.array([14, 9]), [], []
    for observed in itertools.product(*map(range, totals)):
        result = le.significance(
            simulated(totals - observed, 0.5), [1.0, 4.0], observed=observed, histograms=True
        )
        pvalues.append(result.pvalue)
        chances.append(stats.binom.pmf(observed, totals, 1 / 3).prod())
    pvalues, chances = np.array(pvalues), np.array(chances)
    rates = np.array([chances[pvalues <= level * (1 + 1e-9)].sum() for level in pvalues])
    assert pvalues.min() < 1e-6
    assert (rates <= pvalues * (1 + 1e-6)).all()
    assert (rates > 0.7 * pvalues)[pvalues > 1e-3].all()


def test_uncertain_yield_at_low_counts_averages_the_poisson_tail():
    result = le.significance(
        [3.0], [8.0], observed=[9], histograms=True, background_uncertainty=0.2
    )
    exact = integrate.quad(lambda z: stats.norm.pdf(z) * stats.poisson.sf(8, 3 * 1.2**z), -8, 8)[0]
    assert result.pvalue == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("background", [[1e6], [1e6, 1e4, 1e3]])
def test_uncertain_yield_at_high_counts_agrees_with_q0(background):
    signal = np.array([4e5] if len(background) == 1 else [100, 200, 150])
    observed = background + signal
    result = le.significance(
        background, signal, observed=observed, histograms=True, background_uncertainty=0.1
    )
    assert result.significance == pytest.approx(result.fit.asymptotic_significance, abs=0.03)
    assert result.significance > 3


def test_a_shift_within_the_yields_uncertainty_is_no_discovery():
    background = np.array([1e6, 1e4, 100])
    result = le.significance(
        background,
        [10, 20, 30],
        observed=1.1 * background // 1,
        histograms=True,
        background_uncertainty=0.1,
    )
    assert abs(result.significance) < 0.2


@pytest.mark.parametrize(("events", "excess"), [(300, 120), (100_000, 12_000)])
@pytest.mark.parametrize("alternative", ["additive", "replacement"])
def test_expected_significance_is_near_the_median_observed_one(events, excess, alternative):
    rng = np.random.default_rng(0)

    def mixture(scale):
        sizes = rng.poisson([events * scale, excess * scale])
        return np.append(rng.random(sizes[0]), rng.beta(8, 1, sizes[1]))

    results = []
    for _ in range(15):
        additive = alternative == "additive"
        signal = rng.beta(8, 1, 5000) if additive else mixture(20_000 / events)
        results.append(
            le.significance(
                rng.random(10_000),
                signal,
                observed=mixture(1),
                background_yield=events,
                signal_yield=excess,
                alternative=alternative,
            )
        )
    expected = np.median([result.expected_significance for result in results])
    assert np.median([result.significance for result in results]) == pytest.approx(
        expected, rel=0.1
    )


def test_heavy_events_that_the_end_bin_missed_are_allowed_for():
    light = {"events": [50, 10, 0.25], "variance": [50, 10, 0.0025]}
    result = le.significance(light, [0, 0, 3.0], observed=[50, 10, 4], histograms=True)
    assert result.pvalue > 100 * np.exp(result.llr.raw_log_pvalue)
