"""Limits by injection, against formulas and against fresh pseudo-experiments."""

import json
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import lookeverywhere as le
from lookeverywhere.runner.cores import one_thread
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.signals import Signal
from lookeverywhere.studies.limits import Limiter

QUICK = {"limit": True, "limit_toys": 60, "rng": 0, "jobs": 1}
EDGES = {"method": "binned", "split": "all", "bins": [-9, -1, 0, 1, 1.3, 1.7, 9], "toys": 9}


@dataclass(frozen=True)
class Count:
    """A counting experiment, for which CLs is a ratio of Poisson sums."""

    background: float
    label = ""

    def evidence(self, signal, rng):
        return self.of(rng.poisson(self.background) + len(signal["x"]))

    def of(self, count):
        return -math.log(special.pdtrc(count - 1, self.background)) if count else 0.0

    def exact_limit(self, count):
        def cls(signal):
            return stats.poisson.cdf(count, self.background + signal) / stats.poisson.cdf(
                count, self.background
            )

        return optimize.brentq(lambda signal: cls(signal) - 0.05, 0, 5000)

    def limit(self, count, toys, seed, uncertainty=0.0):
        signal = Signal("s", None, None, 1.0, None, uncertainty)
        runner = Runner.within_toy(np.random.default_rng(seed))
        with one_thread():
            return Limiter([], None, toys).limit(
                signal, {"x": np.zeros(3000)}, self, self.of(count), runner
            )


@pytest.mark.parametrize(
    ("background", "count"), [(0.01, 0), (0.01, 3), (4, 6), (400, 400), (400, 430), (400, 520)]
)
def test_a_counting_experiment_gives_the_exact_limit(background, count):
    experiment = Count(background)
    limit = experiment.limit(count, 1200, seed=count)
    assert limit.observed == pytest.approx(experiment.exact_limit(count), rel=0.1)
    assert limit.relative_error < 0.06


def test_the_bands_are_the_limits_at_the_quantiles_of_the_count():
    experiment = Count(400)
    counts = stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), 400)
    exact = [experiment.exact_limit(count) for count in counts]
    lowest, *others = experiment.limit(400, 3000, seed=1).expected
    assert others == pytest.approx(exact[1:], rel=0.12)
    # Hardly an injection falls under the lowest band, where the fit is meant to err upward.
    assert 0.88 * exact[0] < lowest < exact[1]


def test_an_uncertain_signal_has_a_weaker_limit():
    """Without background, CLs is the chance of no event, here for a log-normal mean."""

    def chance(signal):
        return stats.norm.expect(lambda z: np.exp(-signal * 2**z), lb=-8, ub=8)

    exact = optimize.brentq(lambda signal: chance(signal) - 0.05, 1, 20)
    assert exact > 4.5
    assert Count(0.01).limit(0, 2000, 2, uncertainty=1.0).observed == pytest.approx(exact, rel=0.12)


def normal(events, seed, mean=0.0, width=1.0):
    return {"x": np.random.default_rng(seed).normal(mean, width, events)}


def fresh_cls(statistic, observed, events, repeats=3000):
    """From samples that the limit has not seen. `statistic` takes a signal count and a stream."""
    rng = np.random.default_rng(9)
    under = [
        np.mean([statistic(rng.poisson(mean), rng) <= observed for _ in range(repeats)])
        for mean in (events, 0)
    ]
    return under[0] / under[1]


def counted(counts, others):
    """The binned method's statistic, written out."""
    best = np.argmax(counts / (others + 1))
    share = counts.sum() / (counts.sum() + others.sum())
    return -math.log(special.bdtrc(counts[best] - 1, counts[best] + others[best], share))


@pytest.mark.parametrize("weighted", [False, True])
def test_fresh_experiments_at_a_searchs_limit_have_a_cls_of_five_per_cent(weighted):
    data, template = normal(2000, 1), normal(8000, 2)
    if weighted:  # too small a spread to thin it, but it is resampled and not shuffled
        template["weight"] = 1 + 1e-6 * np.random.default_rng(3).random(8000)
    options = QUICK | EDGES | {"limit_toys": 400}
    limit = le.search(data, template, signal=normal(3000, 3, 1.5, 0.1), **options).limit

    shares, peak = (np.diff(stats.norm.cdf(EDGES["bins"], *x)) for x in ((0, 1), (1.5, 0.1)))

    def statistic(events, rng):
        pseudo_data = rng.multinomial(2000, shares) + rng.multinomial(events, peak)
        return counted(pseudo_data, rng.multinomial(8000, shares))

    observed = counted(*(np.histogram(x["x"], EDGES["bins"])[0] for x in (data, template)))
    assert 0.015 < fresh_cls(statistic, observed, limit.observed) < 0.09


def test_a_signal_that_looks_like_the_background_is_limited_by_the_rate_alone():
    data, signal = normal(400, 1), normal(600, 3)
    background = le.Process(normal(8000, 2), total=400, uncertainty=0.1)
    options = QUICK | EDGES | {"signal": signal}
    shapes = le.search(data, background.events, **options)
    assert math.isinf(shapes.limit.observed)
    assert "simulated ones allow no more" in shapes.limit.reason
    result = le.search(data, background, rate=True, **options | {"limit_toys": 160})
    # The shapes' chance excess sets the statistic, which the count must then exceed.
    cut, spread = result.raw_significance, math.sqrt(400 + 40**2 + 400**2 / 8000)
    gaussian = spread * (cut - stats.norm.ppf(0.05 * stats.norm.cdf(cut)))
    assert cut > 0
    assert result.limit.observed == pytest.approx(gaussian, rel=0.25)


def test_a_nuisance_that_mimics_the_signal_weakens_the_limit():
    data, template, signal = normal(2000, 1), normal(8000, 2), normal(3000, 3, 1.5, 0.1)
    bump = ({"weight": "1 + 0.5*(x > 1.3 && x < 1.7)"}, None)
    plain, varied = (
        le.search(data, le.Process(template, variations=x), signal=signal, **QUICK | EDGES).limit
        for x in ({}, {"bump": bump})
    )
    # One sigma of it is 0.5 of the 104 events there, and one of their fluctuation about 11.
    assert plain.expected[2] < 50
    assert varied.expected[2] > 1.5 * 52


def test_a_limit_counts_events_before_the_selection_and_leaves_the_search_alone(tmp_path):
    data, template, signal = normal(1000, 1), normal(1000, 2), normal(2000, 3, 1.5, 0.1)
    halved = {"x": np.append(signal["x"], np.full(2000, -20.0))}
    options = QUICK | EDGES | {"where": "x > -10", "luminosity": 4}
    whole = le.search(data, template, signal=signal, **options).limit
    result = le.search(
        data, template, signal=le.Process(halved, total=30), out=tmp_path, **options | {"jobs": 2}
    )
    assert result.limit.efficiency == 0.5
    assert result.limit.observed == pytest.approx(2 * whole.observed, rel=1e-6)
    assert result.limit.cross_section.observed == pytest.approx(whole.observed / 2, rel=1e-6)
    assert result.limit.strength.observed == pytest.approx(whole.observed / 30, rel=1e-6)
    assert result.pvalue == le.search(data, template, where="x > -10", rng=0, **EDGES).pvalue
    assert le.load(tmp_path) == result
    crossing = np.interp(
        result.limit.observed, result.limit.curve.events, result.limit.curve.observed
    )
    assert crossing == pytest.approx(0.05, rel=0.05)


@pytest.mark.parametrize("sign", [1, -1])
def test_pseudo_data_are_thinned_as_one_heavy_event_thins_the_data(sign):
    weights = np.where(np.arange(6000) % 10, 0.4, -0.4)
    options = QUICK | {"signal": normal(3000, 3, 1.5, 0.1)}
    light = le.search(normal(2000, 1), normal(6000, 2) | {"weight": weights}, **options).limit
    weights[3001] = 8 * sign
    heavy = le.search(normal(2000, 1), normal(6000, 2) | {"weight": weights}, **options).limit
    # An eighth of the data remains, so the signal must grow by the root of that or more.
    assert heavy.expected[2] > 2.5 * light.expected[2]


def test_a_signal_is_rounded_as_the_template_made_the_data():
    data, template, signal = normal(1000, 1), normal(1000, 2), normal(1000, 3, 1.5, 0.1)

    def rounded(sample):
        return {"x": np.round(sample["x"] * 2) / 2}

    matched = le.search(data, rounded(template), signal=signal, **QUICK | EDGES)
    by_hand = le.search(rounded(data), rounded(template), signal=rounded(signal), **QUICK | EDGES)
    assert matched.limit.observed == by_hand.limit.observed


def test_named_signals_of_which_one_fails_the_selection():
    signals = {"low": normal(500, 3, -2, 0.1), "high": normal(500, 4, 1.5, 0.1)}
    result = le.search(
        normal(900, 1), normal(900, 2), signal=signals, where="x > 0", **QUICK | EDGES
    )
    low, high = result.limits
    assert (low.name, low.observed, low.efficiency) == ("low", math.inf, 0)
    assert "Only 0 of its events" in low.reason
    assert high.observed < 100
    with pytest.raises(le.InputError, match="limits on 2 signals"):
        _ = result.limit


def test_an_excess_is_not_excluded():
    signal = normal(3000, 3, 1.5, 0.1)
    data = {"x": np.append(normal(2000, 1)["x"], normal(200, 4, 1.5, 0.1)["x"])}
    limit = le.search(data, normal(2000, 2), signal=signal, **QUICK).limit
    assert limit.expected[-1] < 200 < limit.observed < 400


def spectrum(events, seed):
    rng = np.random.default_rng(seed)
    return {"m": rng.exponential(1, events), "x": rng.normal(size=events)}


def resonance(mass, events=2000, x=1.0, width=0.1):
    rng = np.random.default_rng(5)
    return {"m": rng.normal(mass, 0.1, events), "x": rng.normal(x, width, events)}


SCAN = {"mass": "m", "range": (1.1, 2.3), "width": 0.4}


def test_the_inclusive_limit_is_that_of_a_fit_to_the_spectrum():
    """The asymptotic limit for this peak on a cubic, from the Fisher information."""
    masses = {"m": spectrum(200_000, 1)["m"]}
    options = QUICK | SCAN | {"limit_toys": 1000, "range": (1.3, 1.7)}
    limit = le.scan(masses, signal=resonance(1.5, 3000), **options).limit
    edges = np.linspace(0.5, 2.5, 41)
    means, peak = -200_000 * np.diff(np.exp(-edges)), np.diff(stats.norm.cdf(edges, 1.5, 0.1))
    slopes = np.column_stack([peak, means[:, None] * np.vander(edges[1:], 4)])
    ideal = 1.96 * math.sqrt(np.linalg.inv(slopes.T @ (slopes / means[:, None]))[0, 0])
    # The hunt does not know the peak's width, which costs a little.
    assert 0.9 * ideal < limit.expected[2] < 1.5 * ideal


def test_a_scan_gives_limits_against_mass(command, tmp_path):
    pd.DataFrame(spectrum(20_000, 1)).to_parquet(tmp_path / "data.parquet")
    arguments = ["--mass", "m", "--range", 1.1, 2.3, "--width", 0.4, "--mask", "1.9,2.3"]
    for name, signal in {
        "a": resonance(2.1),
        "b": resonance(1.3, x=3.5),
        "c": resonance(5),
    }.items():
        pd.DataFrame(signal).to_parquet(tmp_path / f"{name}.parquet")
        arguments += ["--signal", f"{'1.3=' * (name == 'b')}{tmp_path / name}.parquet"]
    run = command(
        "scan", tmp_path / "data.parquet", *arguments, "--limit", "--limit-toys", 60, "--json"
    )
    found, masked, outside = json.loads(run.stdout)["limits"]
    assert [one["mass"] for one in (found, masked, outside)] == pytest.approx(
        [1.3, 2.1, 5], abs=0.02
    )
    assert found["window"] == [1.1, 1.5]
    # Under one background event lies there; the spectrum alone would allow about 150.
    assert 3 < found["observed"] < 40
    assert (masked["observed"], outside["observed"]) == (None, None)
    assert "masked" in masked["reason"]
    assert "in no window" in outside["reason"]


def test_a_signal_moves_with_the_features():
    """Its events lie in a thin band, which a tilt against mass would make ten times as wide."""
    events, signal = spectrum(40_000, 1), resonance(1.5, x=1.0, width=0.03)
    options = QUICK | SCAN | {"range": (1.3, 1.7), "limit_toys": 120}
    plain = le.scan(events, signal=signal, **options)
    tilted = le.scan(events, signal=signal, features="y=x + 3*m", **options)
    assert tilted.windows[0].moved == ("y",)
    assert tilted.limit.expected[2] == pytest.approx(plain.limit.expected[2], rel=0.4)


def test_a_signal_at_one_rounded_value_is_spread_as_it_would_be_in_the_data():
    """Left as a spike among masses that are spread over their step, it would stand out far more."""
    masses = {"m": np.round(spectrum(100_000, 1)["m"] * 5) / 5}
    options = QUICK | {"mass": "m", "range": (1.4, 1.8), "width": 0.4, "limit_toys": 240}
    rounded = le.scan(masses, signal={"m": np.full(3000, 1.6)}, **options).limit
    flat = np.random.default_rng(2).uniform(1.5, 1.7, 3000)
    smooth = le.scan({"m": spectrum(100_000, 1)["m"]}, signal={"m": flat}, **options).limit
    assert rounded.expected[2] > 0.75 * smooth.expected[2]


def test_a_signal_that_peaks_far_from_its_stated_mass_says_so():
    masses = {"m": spectrum(20_000, 1)["m"]}
    assert "peak at 1.5" in str(le.scan(masses, signal={2.2: resonance(1.5)}, **QUICK | SCAN))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": False}, "signal, limit_toys do not apply to a run without --limit"),
        ({"signal": None}, "Give its events with --signal"),
        ({"tolerance": 0.1}, "tolerance does not apply to a limit"),
        ({"limit_toys": 5}, "limit_toys"),
        ({"signal": []}, "1 to 200 samples"),
        ({"signal": {-1.0: normal(50, 3)}}, "mass"),
        ({"signal": {"y": np.arange(50.0)}}, "'x'"),
        ({"signal": normal(50, 3, 1500, 10)}, "Check its units"),
        ({"signal": normal(50, 3) | {"weight": np.arange(50.0) - 2}}, "2 negative weights"),
        ({"signal": [le.Process(normal(50, 3), name="a")] * 2}, "Two signals are called 'a'"),
        ({"signal": {"x": normal(500, 3, 1.5, 0.15)["x"].round(1)}}, "as precisely as the data"),
        ({"where": "x < 9", "signal": normal(50, 3, 20)}, "holds no events"),
        ({"labels": {"limit": "Cross-section [pb]"}}, "in events or in fb"),
        ({"data_weight": np.linspace(1, 2, 300)}, "A limit counts events"),
    ],
)
def test_a_limit_that_cannot_be_set_is_refused(options, message):
    with pytest.raises(le.InputError, match=message):
        le.search(normal(300, 1), normal(300, 2), **QUICK | {"signal": normal(50, 3)} | options)


def test_a_signal_outside_a_scans_range_is_refused():
    with pytest.raises(le.InputError, match="outside the range"):
        le.scan(spectrum(2000, 1), signal=resonance(3.5), **QUICK | SCAN)
