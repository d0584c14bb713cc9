"""A scan's p-values on backgrounds without a resonance, and its parts against other tools."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import lookeverywhere as le
from lookeverywhere.resonance.balance import balanced_shares, deal
from lookeverywhere.resonance.candidates import search_spectrum
from lookeverywhere.resonance.closure import choose_sidebands
from lookeverywhere.resonance.fits import Counts
from lookeverywhere.resonance.inclusive import BumpHunt
from lookeverywhere.resonance.ridges import ridge_rival
from lookeverywhere.resonance.slices import Slices, Spectrum, without_ties
from lookeverywhere.resonance.yields import SpectrumFit

ONE_WINDOW = {"mass": "m", "range": (-0.5, 0.5), "width": 1, "jobs": 1, "toys": 64}


def falling(rng, events):
    return stats.truncexpon.rvs(5 / 1.5, -2.5, 1.5, size=events, random_state=rng)


def slices_of(mass, **columns):
    return Slices.around(Spectrum.of(mass, columns, False, 0), (-0.5, 0.5), [], None)


@pytest.mark.parametrize("degree", [2, 3])
def test_data_and_template_have_the_same_moments_of_mass(degree):
    rng = np.random.default_rng(0)
    slices = slices_of(falling(rng, 400_000))
    data, template, rest = deal(slices, *balanced_shares(slices, degree), rng)
    assert sorted([*data, *template, *rest]) == list(range(len(slices.rows)))
    places = slices.event_places
    assert np.mean(np.abs(places[data]) < 0.5) > 0.6
    assert np.mean(np.abs(places[template]) < 0.375) == 0
    for power in range(1, degree + 1):
        assert np.mean(places[data] ** power) == pytest.approx(
            np.mean(places[template] ** power), abs=3e-3
        )


def test_the_fits_agree_with_scikit_learn():
    rng, places = np.random.default_rng(0), np.linspace(-2, 2, 30)
    totals = rng.poisson(300 * np.exp(-places))
    passed = rng.binomial(totals, special.expit(0.3 * places**2 - 2))
    terms = np.column_stack([places, places**2])
    poisson = PoissonRegressor(alpha=0, solver="newton-cholesky").fit(terms, totals)
    counts = Counts(places, totals)
    assert counts.fit(counts.polynomial(2)).rates[0] == pytest.approx(
        poisson.predict(terms), rel=1e-3
    )
    labels, weights = np.repeat([1, 0], 30), np.append(passed, totals - passed)
    logistic = LogisticRegression(C=1e9, solver="newton-cholesky").fit(
        np.vstack([terms] * 2), labels, weights
    )
    counts = Counts(places, passed, totals)
    shares = counts.fit(counts.polynomial(1), places[None] ** 2).rates[0]
    assert shares == pytest.approx(logistic.predict_proba(terms)[:, 1], rel=1e-3)


@pytest.mark.parametrize("events", [25, 200, 20_000])
def test_the_bump_hunt_is_valid_at_any_count(events, assert_valid):
    rng = np.random.default_rng(0)
    hunts = (BumpHunt.choose(slices_of(rng.exponential(1.5, events) - 2.5)) for _ in range(200))
    assert_valid([np.exp(hunt.log_pvalue()) for hunt in hunts])


@pytest.mark.parametrize(("width", "events"), [(0.06, 300_000), (0.15, 1_000_000)])
def test_a_turn_on_in_a_large_sample_is_no_peak(width, events, assert_valid):
    rng, masses, pvalues = np.random.default_rng(0), (np.arange(-80, 80) + 0.5) / 32, []
    for place in np.linspace(-0.9, -0.4 + 4 * (width - 0.06), 40):
        means = events * special.softmax(-masses / 1.5) * special.expit((masses - place) / width)
        mass = np.repeat(masses, rng.poisson(means))
        slices = Slices.around(Spectrum(mass, mass, {}, 0), (-0.5, 0.5), [], None)
        pvalues.append(np.exp(search_spectrum(BumpHunt.choose(slices), 0)[0].log_pvalue))
    assert_valid(pvalues, (1e-4, 0.01, 0.05))


@pytest.mark.parametrize("place", [-0.2, -0.14, -0.08])
def test_a_step_is_not_tried_again_without_its_plateau(place):
    rng = np.random.default_rng(0)
    mass = falling(rng, 300_000)
    rise = (mass - place) / 0.2
    mass = mass[rng.random(len(mass)) < 0.65 + 0.35 * rise / np.sqrt(1 + rise**2)]
    assert le.scan({"m": mass}, rng=0, **ONE_WINDOW).pvalue > 1e-3


def test_rounded_masses_fake_no_bump():
    # One slice in the window holds two of the rounded values, and all others hold one.
    mass = np.round(falling(np.random.default_rng(0), 200_000) / 0.122) * 0.122 + 0.001
    assert le.scan({"m": mass}, rng=0, **ONE_WINDOW).best_window.log_inclusive_pvalue > -6


def test_rounded_values_are_spread_over_their_own_step():
    values = np.repeat([99.7, 99.8, 99.9, 100, 101, 102, 110, 111], 1000)
    spread = without_ties(values, np.random.default_rng(0))[0].reshape(8, -1)
    assert spread.min(axis=1)[2:7] == pytest.approx([99.85, 99.95, 100.5, 101.5, 109.5], abs=0.01)
    assert spread.max(axis=1)[2:7] == pytest.approx([99.95, 100.5, 101.5, 102.5, 110.5], abs=0.01)


def test_features_that_add_up_to_the_mass_fake_no_peak():
    first, second = np.random.default_rng(0).gamma(3, 0.5, (2, 20_000))
    events = {"m": (first + second - 3) / 0.4, "a": first, "b": second}
    result = le.scan(events, rng=0, **ONE_WINDOW)
    assert result.pvalue > 0.01
    assert "give away the mass" in result.best_window.lowered_by


def test_closure_moves_an_edge_and_leaves_a_mixture():
    rng = np.random.default_rng(0)
    mass = falling(rng, 60_000)
    edge = rng.exponential(size=len(mass)) + mass / 2
    mixture = rng.normal(6 * (rng.random(len(mass)) < 0.5 + 0.15 * mass))
    sidebands = choose_sidebands(slices_of(mass, edge=edge, mixture=mixture), ("edge", "mixture"))
    assert list(sidebands.motions) == ["edge"]
    assert sidebands.log_pvalue() > np.log(0.05)


def with_moving_peak(mass, rng):
    ridge = rng.normal(1.75 + 0.2 * mass, 0.035)
    return np.where(rng.random(len(mass)) < 0.04, ridge, rng.exponential(1, len(mass)))


def test_a_ridge_is_found_through_a_box_far_narrower_than_itself():
    rng = np.random.default_rng(0)
    slices = slices_of(falling(rng, 40_000))
    columns = {"x": with_moving_peak(slices.event_places, rng)}
    assert ridge_rival(slices, columns, {"x": (1.746, 1.754)}, log_trials=6).log_pvalue > -3


FEATURES = {
    "none": lambda mass, rng: rng.normal(size=len(mass)),
    "tied": lambda mass, rng: rng.poisson(np.exp(mass / 4)),
    "curved edge": lambda mass, rng: rng.gamma(2, size=len(mass)) + 0.1 * (mass - 0.2) ** 2,
    "threshold": lambda mass, rng: rng.normal(0.6 * (mass > rng.uniform(-0.5, 0.5))),
    "swell": lambda mass, rng: rng.normal(np.exp(-(mass**2) / 2.88)),
    "moving peak": with_moving_peak,
}


@pytest.mark.parametrize("name", FEATURES)
def test_backgrounds_raise_no_false_alarms(name, assert_valid):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(24):
        mass = falling(rng, 20_000)
        pvalues.append(
            le.scan({"m": mass, "x": FEATURES[name](mass, rng)}, rng=rng, **ONE_WINDOW).pvalue
        )
    assert_valid(pvalues, (1e-4, 0.01, 0.05, 0.2))


def test_the_yield_is_unbiased_and_its_error_is_its_scatter():
    rng, pulls = np.random.default_rng(0), []
    for _ in range(20):
        slices = slices_of(np.append(falling(rng, 3000), rng.normal(0.1, 0.2, rng.poisson(500))))
        fit = SpectrumFit.of(slices, np.ones(len(slices.rows), bool))
        pulls.append((fit.values - [500, 0.1]) / fit.errors)
    assert np.abs(np.mean(pulls, axis=0)).max() < 0.75
    assert np.std(pulls, axis=0) == pytest.approx([1, 1], abs=0.5)
