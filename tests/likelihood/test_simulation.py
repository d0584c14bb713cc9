"""Simulated samples that are too small give no false discovery and no false exclusion."""

import bisect

import numpy as np
import pytest
from scipy import special, stats

import lookeverywhere as le
from lookeverywhere.likelihood.binning import Scores
from lookeverywhere.likelihood.inputs import Inputs
from lookeverywhere.likelihood.limits import quoted_limit
from lookeverywhere.likelihood.observed import observed_pvalue
from lookeverywhere.likelihood.templates import build_model


def model_of(backgrounds, yields, signal, signal_yield, observed, alternative="additive"):
    """The verb's model, without the time that the rest of its result takes."""
    samples = [Scores(one, None) for one in backgrounds]
    inputs = Inputs(samples, yields, Scores(signal, None), signal_yield, Scores(observed, None))
    options = {"background_uncertainty": 0, "simulation_statistics": True, "notes": []}
    return build_model({"": inputs}, bins=None, cut=None, alternative=alternative, **options)


def excludes_the_truth(model):
    return quoted_limit(model, 0.95, slice(0))[0].observed < 1


def assert_covers(excluded):
    assert stats.binom.sf(np.sum(excluded) - 1, len(excluded), 0.05) > 1e-3


def faking(rng, size):
    return np.where(rng.random(size) < 0.005, rng.beta(8, 1, size), rng.beta(1, 30, size))


def test_a_heavy_process_gives_no_false_alarms_and_no_false_exclusions(assert_valid):
    rng = np.random.default_rng(0)

    def experiment(signal_events):
        light, signal = rng.beta(1, 4, rng.poisson(1000)), rng.beta(8, 1, signal_events)
        observed = np.concatenate([light, faking(rng, rng.poisson(2000)), signal])
        backgrounds = rng.beta(1, 4, 4000), faking(rng, 200)
        return model_of(backgrounds, [1000, 2000], rng.beta(8, 1, 1000), 30, observed)

    nulls = [experiment(0) for _ in range(150)]
    assert_valid([np.exp(observed_pvalue(one, one.observed)[0]) for one in nulls])
    assert_covers([excludes_the_truth(experiment(rng.poisson(30))) for _ in range(40)])


@pytest.fixture(scope="module")
def unlucky():
    """No simulated heavy event lies at high scores, where 25 real ones do."""
    rng = np.random.default_rng(0)
    observed = np.r_[rng.beta(1, 4, 5000), rng.beta(1, 30, 4975), rng.beta(8, 1, 25)]
    return rng.beta(1, 4, 20_000), rng.beta(1, 30, 100), rng.beta(8, 1, 2000), observed


@pytest.mark.parametrize("form", ["separate", "cut", "one sample", "histograms", "one histogram"])
def test_a_heavy_process_is_allowed_for_however_it_is_given(unlucky, form):
    light, heavy, signal, observed = unlucky
    background, options = [light, heavy], {"background_yield": [5000, 5000]}
    if form == "cut":
        options["cut"] = 0.6
    if form == "one sample":
        weights = np.repeat([0.25, 50], [len(light), len(heavy)])
        background = {"score": np.append(light, heavy), "weight": weights}
        options = {"background_yield": 10_000}
    if "histogram" in form:
        *counts, signal, observed = (np.histogram(one, 10, (0, 1))[0] for one in unlucky)
        sums = np.array([[n * w, n * w**2] for n, w in zip(counts, (0.25, 50), strict=True)])
        sums = sums if form == "histograms" else [sums.sum(0)]
        background = [{"events": events, "variance": variance} for events, variance in sums]
        options = {"histograms": True}
    result = le.significance(background, signal, observed=observed, signal_yield=15, **options)
    assert max(result.significance, result.fit.asymptotic_significance) < 1
    assert result.expected_significance < 1
    assert result.costs["missed_events"].raw_log_pvalue < stats.norm.logsf(5)


def test_the_summary_names_the_heavy_process_and_its_cost(unlucky, tmp_path):
    light, heavy, signal, observed = unlucky
    np.save(tmp_path / "qcd.npy", heavy)
    options = {"observed": observed, "background_yield": [5000, 5000], "signal_yield": 15}
    result = le.significance([light, tmp_path / "qcd.npy"], signal, **options)
    text, cost = result.summary().facts["Heavy events"], result.costs["missed_events"]
    assert f"from {cost.expected_significance:.2f} sigma to" in text
    assert "stands for up to 50" in text
    assert text.endswith(f"simulate more of background 2 ({tmp_path / 'qcd.npy'}).")
    result.save(tmp_path / "run")
    assert le.load(tmp_path / "run") == result


def test_five_sigma_is_rare_whatever_the_heavy_process_puts_into_the_bin():
    """By enumeration, over its simulated events there, and for all of its true rates."""

    def pvalue(heavy_events, observed):
        light = {"events": [2500, 6], "variance": [625, 1.5]}
        heavy = {"events": [300, 3 * heavy_events], "variance": [900, 9 * heavy_events]}
        counts = [2800, observed]
        return le.significance([light, heavy], [0, 5.0], observed=counts, histograms=True).pvalue

    level, simulated = stats.norm.sf(5), np.arange(8)
    needed = [bisect.bisect(range(128), 0, key=lambda n: pvalue(k, n) <= level) for k in simulated]
    rates = np.arange(80)[:, None]
    chances = stats.poisson.pmf(simulated, rates / 3) * stats.poisson.sf(
        np.array(needed) - 1, 6 + rates
    )
    assert 0.1 * level < chances.sum(1).max() <= level


def test_weights_that_follow_the_score_and_equal_weights_cost_nothing():
    rng = np.random.default_rng(0)
    flat, signal = np.linspace(0, 15, 20_000), rng.normal(10, 1, 5000)
    yields = {"background_yield": 1e5, "signal_yield": 20}
    result = le.significance(flat, signal, background_weight=np.exp(-flat), **yields)
    assert result.expected_significance > 0.99 * result.llr.expected
    halves = [flat[:5000], flat[5000:]]
    yields = {"background_yield": [50, 150], "signal_yield": 20, "observed": flat[::90]}
    assert le.significance(halves, signal, **yields).kind == "exact"


@pytest.mark.parametrize("signal_events", [20, 60])
def test_expected_significance_is_near_the_median_beside_a_heavy_process(signal_events):
    rng = np.random.default_rng(0)
    figures = []
    for _ in range(21):
        sizes = rng.poisson([2000, 1000, signal_events])
        observed = np.r_[
            rng.beta(1, 4, sizes[0]), rng.beta(1, 30, sizes[1]), rng.beta(8, 1, sizes[2])
        ]
        result = le.significance(
            [rng.beta(1, 4, 20_000), rng.beta(1, 30, 1000)],
            rng.beta(8, 1, 5000),
            observed=observed,
            background_yield=[2000, 1000],
            signal_yield=signal_events,
        )
        figures.append((result.expected_significance, result.significance))
    expected, observed = np.median(figures, axis=0)
    assert observed == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize(("events", "simulated"), [(100, 800), (5000, 400)])
def test_a_replacements_pvalue_is_valid_when_all_samples_are_redrawn(
    events, simulated, assert_valid
):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(300):
        background, signal = rng.random(simulated), rng.beta(1.3, 1, 2000)
        observed = rng.random(rng.poisson(events))
        model = model_of([background], [events], signal, 1.1 * events, observed, "replacement")
        pvalues.append(np.exp(observed_pvalue(model, model.observed)[0]))
    assert_valid(pvalues)
    yields = {"background_yield": events, "signal_yield": 0.1 * events}
    last = le.significance(
        background, signal, observed=observed, alternative="replacement", **yields
    )
    assert last.pvalue == pytest.approx(pvalues[-1])


@pytest.mark.parametrize("share", [0.002, 0.1])
def test_a_replacements_limit_covers_when_its_sample_is_noisy(share):
    rng = np.random.default_rng(0)

    def eft(size):
        return np.where(rng.random(size) < share, rng.beta(2, 1, size), rng.beta(1, 3, size))

    models = [
        model_of(
            [rng.beta(1, 3, 8000)], [5000], eft(1000), 5050, eft(rng.poisson(5050)), "replacement"
        )
        for _ in range(80)
    ]
    assert_covers([*map(excludes_the_truth, models)])
    if share > 0.01:
        assert np.median([quoted_limit(one, 0.95)[0].observed for one in models[:11]]) < 2.5


@pytest.mark.parametrize("simulated", [8, 1000])
def test_a_signal_yield_from_few_events_widens_the_limit_as_it_should(simulated):
    """One bin without background: the limit must reach the exact one for a ratio of two counts."""
    signal = {"events": [1.0], "variance": [1 / simulated]}
    limit = le.significance([1e-3], signal, observed=[5000], histograms=True, limit=True).limit
    share = stats.beta.ppf(0.95, 5001, simulated)
    exact = simulated * share / (1 - share)
    assert 0.999 * exact <= limit.observed <= (1.25 if simulated == 8 else 1.005) * exact


def test_the_summary_gives_the_cost_of_the_signals_noise():
    rng = np.random.default_rng(0)
    samples = rng.beta(1, 3, 20_000), rng.beta(1.15, 3, 3000)
    options = {"background_yield": 5000, "signal_yield": 0, "alternative": "replacement"}
    result = le.significance(*samples, limit=True, **options)
    before, after = result.costs["signal_statistics"].expected_limit, result.limit.expected[2]
    assert before < 0.9 * after
    text = result.summary().facts["Noise in the signal"]
    assert f"limit from {before:.3g} to {after:.3g}. To lose less, simulate more of signal" in text


@pytest.mark.parametrize(
    ("light", "weight", "observed"),
    [(5, 0.01, 200), (5, 3, 60), (1e4, 50, 11_000), (1e4, 50, 30_000)],
)
def test_the_far_tail_is_that_of_a_poisson_and_a_geometric_count(light, weight, observed):
    backgrounds = [
        {"events": [light, light], "variance": [1e-5 * light] * 2},
        {"events": [weight, 0], "variance": [weight**2, 0]},
    ]
    counts = [round(light + weight), observed]
    result = le.significance(backgrounds, [0, 5.0], observed=counts, histograms=True)
    own = np.arange(observed + 2000)
    log_rest = np.maximum(observed - own, 0) * np.log(weight / (1 + weight))
    exact = -special.ndtri_exp(special.logsumexp(stats.poisson.logpmf(own, light) + log_rest))
    assert 0.85 * exact < result.significance < 1.005 * exact


@pytest.mark.parametrize(("light", "weight"), [(30, 10), (2000, 500), (1e4, 500), (1e4, 2000)])
def test_an_uncertain_yield_does_not_make_missed_events_look_rarer(light, weight):
    """Missed events alone reach 15 times their weight with the chance exp(-15), or 4.99 sigma."""
    backgrounds = [
        {"events": [1e4, light], "variance": [10, 1e-3 * light]},
        {"events": [weight, 0], "variance": [weight**2, 0]},
    ]
    options = {"observed": [1e4 + weight, light + 15 * weight], "background_uncertainty": 0.1}
    result = le.significance(backgrounds, [0, 15.0 * weight], histograms=True, **options)
    assert 4.5 < result.significance < 5


@pytest.mark.parametrize("simulated", [10, 1000])
def test_no_events_exclude_a_signal_of_uncertain_size_by_its_gamma_average(simulated):
    signal = {"events": [1.0], "variance": [1 / simulated]}
    limit = le.significance([1e-3], signal, observed=[0], histograms=True, limit=True).limit
    assert limit.observed == pytest.approx(simulated * (20 ** (1 / simulated) - 1), rel=1e-3)


def test_the_quoted_luminosity_allows_for_missed_events():
    rng = np.random.default_rng(0)
    samples = [rng.beta(1, 4, 20_000), rng.beta(1, 30, 1000)], rng.beta(8, 1, 5000)

    def at(factor):
        yields = {"background_yield": [2000 * factor, 1000 * factor], "signal_yield": 20 * factor}
        return le.significance(*samples, **yields)

    assert at(at(1).luminosity_factors["5"]).expected_significance == pytest.approx(5, abs=0.05)
