import numpy as np
import pandas as pd
import pytest

import lookeverywhere as le

DIJET = {"mass": "mjj", "range": (2.7, 4.5), "width": 0.4, "step": 0.2, "rng": 0}
USUAL = ["mj1", "delta_mj", "tau21_j1", "tau21_j2"]
SHIFTED = ["m1=mj1 + 0.1*mjj", "dm=delta_mj + 0.1*mjj", "tau21_j1", "tau21_j2"]
ONE_WINDOW = {"mass": "m", "range": (1, 2), "width": 1}


def spectrum(rng, drift=lambda mass: 0, events=8000):
    mass = 3 * rng.beta(1, 1.5, events)
    return {"m": mass, "x": rng.normal(size=events) + drift(mass)}


def with_resonance(rng, events=300):
    sample = spectrum(rng, lambda mass: 0.5 * mass, events=20_000)
    sample["y"] = rng.normal(size=20_000)
    for name, centre in {"m": 1.5, "x": 2.0, "y": 1.0}.items():
        sample[name][:events] = rng.normal(centre, 0.1, events)
    return sample


def closed_share(result):
    return np.mean([window.closed for window in result.windows])


@pytest.mark.parametrize("features", [USUAL, SHIFTED], ids=["usual", "shifted"])
def test_lhc_olympics_with_and_without_signal(real_data, features):
    background = pd.read_parquet(real_data / "lhco/full_background.parquet")
    result = le.scan(background, features=features, **DIJET)
    assert result.significance < 3
    assert closed_share(result) >= 5 / 8
    signal = pd.read_parquet(real_data / "lhco/full_signal.parquet").sample(600, random_state=0)
    result = le.scan(pd.concat([background, signal]), features=features, **DIJET)
    assert result.significance > 4
    assert (result.best_window.low, result.best_window.high) == (3.3, 3.7)


def test_cms_same_sign_pairs_show_nothing(real_data):
    options = {"mass": "mass", "range": (4.5, 19.5), "width": 1.5, "where": "!opposite_sign"}
    result = le.scan(real_data / "cms/dimuons.parquet", rng=0, **options)
    assert result.significance < 3
    assert closed_share(result) >= 0.5


def test_the_j_psi_is_found(real_data):
    options = {"mass": "mass", "range": (2.9, 3.3), "width": 0.4, "sideband": 0.25}
    assert le.scan(real_data / "cms/dimuons.parquet", rng=0, **options).significance > 8


DRIFTS = {
    "linear": lambda rng: spectrum(rng, lambda mass: mass),
    "curved": lambda rng: spectrum(rng, lambda mass: 0.06 * (mass - 1.5) ** 2),
    "threshold": lambda rng: spectrum(rng, lambda mass: 0.6 * (mass > rng.uniform(1, 2))),
    "tied": lambda rng: spectrum(rng) | {"x": rng.poisson(1, 8000)},
}


@pytest.mark.parametrize("drift", DRIFTS)
def test_drifting_features_raise_no_false_alarms(drift, assert_valid):
    rng = np.random.default_rng(0)
    results = [le.scan(DRIFTS[drift](rng), rng=rng, jobs=1, **ONE_WINDOW) for _ in range(200)]
    assert_valid(
        [1 if result.pvalue is None else result.pvalue for result in results], (0.01, 0.05)
    )
    if drift in ("linear", "tied"):
        assert np.mean([closed_share(result) for result in results]) >= 0.95


@pytest.mark.parametrize("method", ["kernel", "bdt"])
def test_a_resonance_is_found_and_described(method):
    sample = with_resonance(np.random.default_rng(0))
    result = le.scan(sample, mass="m", range=(0.9, 2.1), width=0.6, method=method, rng=0)
    best = result.best_window
    assert (best.low, best.high, result.kind) == (1.2, 1.8, "bound")
    assert result.pvalue / best.pvalue == pytest.approx(3)
    assert result.significance > 5
    assert result.breakdown_tolerance > 0.1
    assert result.excess.ranges["x"][0] < 2 < result.excess.ranges["x"][1]
    peak = result.spectrum.edges[np.argmax(result.spectrum.selected)]
    assert 1.3 < peak < 1.7


def test_the_order_of_the_columns_does_not_matter():
    sample = with_resonance(np.random.default_rng(0), events=100)
    sample["y"] = sample["y"].round(1)
    first, second = (le.scan(sample, features=x, rng=0, **ONE_WINDOW) for x in ("x,y", "y,x"))
    assert first.windows == second.windows


def test_a_blind_scan_does_not_depend_on_the_window():
    sample = with_resonance(np.random.default_rng(0))
    blind = le.scan(sample, blind=True, rng=0, **ONE_WINDOW)
    assert (blind.pvalue, blind.windows[0].significance, blind.spectrum) == (None, None, None)
    assert (
        le.scan(sample, blind=True, where="m < 1 || m > 2", rng=0, **ONE_WINDOW).windows
        == blind.windows
    )


def test_an_unclosed_window_has_no_significance_but_shows_its_excess():
    rng = np.random.default_rng(0)
    sample = with_resonance(rng)
    sample["y"] += 1.5 * (sample["m"] < 0.5)
    result = le.scan(sample, rng=0, **ONE_WINDOW)
    (window,) = result.windows
    assert (result.pvalue, window.closed, window.significance) == (None, False, None)
    assert "y" in window.features_at_fault
    assert window.unvalidated_significance > 5
    assert "not validated" in result.summary().verdict


def test_a_window_without_room_is_not_closed():
    result = le.scan(spectrum(np.random.default_rng(0)), mass="m", range=(0.5, 1.5), width=1, rng=0)
    assert result.pvalue is None
    assert "no room" in result.windows[0].reason


def test_too_few_toys_do_not_pass_for_closure():
    sample = spectrum(np.random.default_rng(0), lambda mass: 3.0 * (mass < 0.5))
    result = le.scan(sample, method="binned", split="all", toys=19, rng=0, **ONE_WINDOW)
    assert not result.windows[0].closed


def test_relative_windows():
    sample = spectrum(np.random.default_rng(0))
    result = le.scan(
        sample, mass="m", range=(1, 1.728), width=0.44, relative=True, blind=True, rng=0
    )
    assert [(window.low, window.high) for window in result.windows] == [(1, 1.44), (1.2, 1.728)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"range": (2, 1)}, "rising"),
        ({"width": 5}, "No window fits"),
        ({"range": (1000, 2000), "width": 400}, "Check its units"),
        ({"width": 0.5, "step": 1e-9}, "more than 1,000 windows"),
        ({"method": "binned", "bins": [0, 1]}, "not edges"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(le.InputError, match=message):
        le.scan(spectrum(np.random.default_rng(0)), **ONE_WINDOW | options)


def test_copied_events_are_refused():
    sample = pd.DataFrame(spectrum(np.random.default_rng(0)))
    with pytest.raises(le.InputError, match="appears 2 times"):
        le.scan(pd.concat([sample, sample]), **ONE_WINDOW)
