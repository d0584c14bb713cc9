"""What a scan finds, and how it reports it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lookeverywhere as le

DIJET = {"mass": "mjj", "range": (3.3, 3.7), "width": 0.4, "toys": 64, "rng": 0}
ONE_WINDOW = {"mass": "m", "range": (1.25, 1.75), "width": 0.5, "rng": 0}
WINDOWS = ONE_WINDOW | {"range": (0.75, 2.25)}


def spectrum(events=10_000, drift=0.0, seed=0):
    rng = np.random.default_rng(seed)
    mass = 3 * rng.beta(1, 1.5, events)
    return pd.DataFrame({"m": mass, "x": rng.normal(drift * mass), "y": rng.normal(size=events)})


def resonance(events=150, mass=1.5, x=2.0, width=0.1, spread=0.2, seed=1):
    values = np.random.default_rng(seed).normal([mass, x, 0], [width, spread, 1], (events, 3))
    return pd.DataFrame(values, columns=["m", "x", "y"])


@pytest.mark.parametrize(("method", "drift"), [("kernel", 0), ("kernel", 2), ("bdt", 2)])
def test_text_counts_spectrum_and_select_are_one_selection(method, drift, tmp_path):
    signal = resonance(400, x=2 + 1.5 * drift)
    events = pd.concat([spectrum(20_000, drift), signal])
    options = {"features": ["u=x + 1", "y"], "where": "y > -2", "method": method, "out": tmp_path}
    le.scan(events, **ONE_WINDOW, **options)
    result = le.load(tmp_path)
    (peak,), selected = result.peaks, result.select(events)
    assert peak.significance == result.significance > 5
    assert peak.mass == pytest.approx(1.5, abs=3 * peak.mass_error)
    assert peak.events == pytest.approx(result.select(signal).sum(), abs=3 * peak.events_error)
    assert result.breakdown_tolerance > 0.1
    assert not selected[events.y <= -2].any()
    assert (
        result.excess.observed
        == peak.excess.observed
        == events.m[selected].between(1.25, 1.75).sum()
    )
    counts = np.histogram(events.m[selected], result.spectrum.edges)[0]
    assert counts.tolist() == result.spectrum.selected.tolist()
    text = " ".join(str(result).split())
    assert str(peak.region.cuts) in text
    assert ("moves with m" in text) == bool(peak.region.shifts)
    assert not drift or "u" in peak.region.shifts
    low, high = peak.region.cuts.ranges["u"]
    probe = {"m": [1.5] * 2, "x": np.array([low - 1e-4, low + 1e-4]) - 1, "y": [0.0] * 2}
    assert low < 3 + 1.5 * drift < high
    assert result.select(probe).tolist() == [False, True]


def test_more_signal_gives_more_and_a_drift_takes_nothing_away():
    background = spectrum()
    rising = [
        le.scan(pd.concat([background, resonance(events, width=0.125)]), **ONE_WINDOW).significance
        for events in (100, 400, 1600)
    ]
    assert 4 < rising[0] < rising[1] < rising[2]
    events = pd.concat([background, resonance(200, width=0.05)])
    flat, drifting = (
        le.scan(events.assign(x=events.x + s * events.m), **ONE_WINDOW) for s in (0, 2)
    )
    assert drifting.significance == pytest.approx(flat.significance, abs=1)


def test_a_signal_where_there_is_no_background():
    events = pd.concat([spectrum(), resonance(40, x=8)])
    assert le.scan(events, **ONE_WINDOW).significance > 4


def test_a_few_events_at_the_end_of_the_spectrum():
    rng = np.random.default_rng(0)
    mass = np.append(rng.exponential(0.5, 2000), rng.normal(4, 0.08, 25))
    (peak,) = le.scan({"m": mass}, mass="m", range=(2, 4.5), width=0.4, rng=0).peaks
    assert peak.mass == pytest.approx(4, abs=0.05)


def test_a_peak_that_looks_like_the_background_is_found_in_the_spectrum():
    result = le.scan(pd.concat([spectrum(), resonance(600, x=0, spread=1)]), **ONE_WINDOW)
    assert (result.kind, result.region.cuts.features) == ("asymptotic", ())
    assert result.significance > 5
    assert (
        le.scan(
            pd.concat([spectrum(), resonance(600, x=0, spread=1)]), tolerance=0.5, **ONE_WINDOW
        ).peaks
        == ()
    )


def test_two_peaks_in_each_others_sidebands_and_a_mask():
    events = pd.concat(
        [spectrum(), resonance(300, 1.2, width=0.04), resonance(200, 1.7, width=0.04)]
    )
    options = {"mass": "m", "range": (1, 2), "width": [0.2, 0.4], "features": "x", "rng": 0}
    result = le.scan(events, **options)
    assert [round(peak.mass, 1) for peak in result.peaks] == [1.2, 1.7]
    assert min(peak.significance for peak in result.peaks) > 5
    assert len(result.windows) == 9 + 4
    for peak in result.peaks:
        assert peak.log_pvalue == pytest.approx(peak.window.log_pvalue + np.log(13))
    assert all(window.pvalue is not None for window in result.windows)
    masked = le.scan(events, mask=[(1.05, 1.35)], **options)
    assert [round(peak.mass, 1) for peak in masked.peaks] == [1.7]
    assert (masked.windows[1].pvalue, masked.windows[1].reason) == (None, "masked")


def test_twin_peaks_one_width_apart_do_not_cancel():
    twins = [
        resonance(150, mass, x=2.5, width=0.06, seed=seed) for seed, mass in enumerate([1.3, 1.6])
    ]
    options = {"mass": "m", "range": (1, 1.9), "width": 0.3, "features": "x", "rng": 0}
    result = le.scan(pd.concat([spectrum(), *twins]), **options)
    assert sorted(round(peak.mass, 1) for peak in result.peaks) == [1.3, 1.6]


def test_a_strong_peak_off_the_grid_does_not_veto_itself():
    mass = np.append(spectrum().m, resonance(8000, 1.625, width=0.125).m)
    assert le.scan({"m": mass, "event": np.arange(len(mass))}, **ONE_WINDOW).significance > 20


def test_a_gap_or_a_cut_with_strays_hides_no_peak():
    mass = np.append(spectrum(20_000).m, resonance(600).m)
    for kept in (mass[(mass < 0.9) | (mass > 1.1)], np.append(mass[mass > 1], 0)):
        assert le.scan({"m": kept}, **ONE_WINDOW).significance > 5


@pytest.mark.parametrize("span", [(0.5, 1.52), (1.48, 2.5)])
def test_a_peak_at_an_end_of_the_range_is_counted_or_named(span):
    masses = np.append(spectrum(20_000).m, resonance(900).m)
    result = le.scan({"m": masses}, **ONE_WINDOW | {"range": span})
    (named,) = [peak.window for peak in result.peaks] or result.at_ends
    assert named.low < 1.5 < named.high
    assert result.peaks or "widen the range" in result.summary().verdict


def test_the_last_window_ends_with_the_range():
    result = le.scan(spectrum(), mass="m", range=(1, 1.9), width=0.5, blind=True, rng=0)
    assert [window.high for window in result.windows] == [1.5, 1.75, 1.9]


def test_a_feature_that_fails_closure_neither_vetoes_nor_hides_a_peak_in_another():
    events = pd.concat([spectrum(), resonance()])
    events["y"] += np.sin(12 * events.m)
    result = le.scan(events, **ONE_WINDOW)
    assert (result.best_window.closed, result.best_window.features_at_fault) == (False, ("y",))
    assert result.significance > 5


def test_an_edge_is_named_and_not_counted():
    events = spectrum(20_000)
    events["x"] += 0.8 * (events.m > 1.4)
    result = le.scan(events, **ONE_WINDOW)
    assert result.significance < 3 < result.best_window.unvalidated_significance
    assert "not validated" in result.summary().verdict


def test_nothing_depends_on_the_blind_range():
    events, options = spectrum(), WINDOWS | {"blind_range": (1.25, 1.75), "where": "y > -2"}
    signal = resonance(500).query("1.25 < m < 1.75")
    without, shuffled_in = events.query("m < 1.25 or m > 1.75"), pd.concat([signal, events])
    first, second = (le.scan(sample, **options) for sample in (without, shuffled_in))
    assert first == second
    hidden = first.windows[2]
    assert (hidden.events, hidden.pvalue) == (None, None)
    assert hidden.log_closure_pvalue is not None
    assert first.windows[0].pvalue is not None


@pytest.mark.parametrize("fault", [{"x": np.nan}, {"weight": -1e6}, {"weight": np.inf}])
def test_no_message_depends_on_the_blind_range(fault):
    options = ONE_WINDOW | {"blind_range": (1.25, 1.75), "blind": True}
    outside = spectrum(2000).query("m < 1.25 or m > 1.75").assign(weight=1.0)
    hidden = resonance(width=0.05).assign(**{"weight": 1.0} | fault)
    assert le.scan(pd.concat([hidden, outside]), **options) == le.scan(outside, **options)
    outside.iloc[7, 1], messages = np.nan, set()
    for sample in (outside, pd.concat([hidden, outside])):
        with pytest.raises(le.InputError, match=r"without blind_range.* in 1 of") as error:
            le.scan(sample, **options)
        messages.add(str(error.value))
    assert len(messages) == 1


def test_a_null_result_has_a_background_fit_and_advertises_no_excess(tmp_path):
    events = spectrum()
    le.scan(events, out=tmp_path, **WINDOWS)
    result = le.load(tmp_path)
    fit, facts = result.fit, result.summary().facts
    counts = np.histogram(events.m[result.select(events)], [*fit.lows, fit.highs[-1]])[0]
    assert fit.events.tolist() == counts.tolist()
    assert fit.background.sum() == pytest.approx(counts.sum(), rel=0.01)
    assert not fit.peak.any()
    assert list(facts)[:3] == ["Global", "Local", "Windows"]
    assert "all 5 windows" in facts["Global"]


def test_a_blind_scan_does_not_depend_on_the_window():
    events = pd.concat([spectrum(), resonance()])
    blind = le.scan(events, blind=True, **ONE_WINDOW)
    assert (blind.pvalue, blind.windows[0].significance, blind.spectrum) == (None, None, None)
    assert (
        le.scan(events, blind=True, where="m < 1.25 || m > 1.75 || x < 0", **ONE_WINDOW).windows
        == blind.windows
    )
    with pytest.raises(le.InputError, match="holds no region"):
        blind.select(events)


def test_the_order_of_the_columns_does_not_matter():
    events = pd.concat([spectrum(drift=2), resonance(60, x=5)]).round({"x": 1})
    first, second = (le.scan(events, features=x, **ONE_WINDOW) for x in ("x,y", "y,x"))
    assert first.windows == second.windows


def test_windows_that_cannot_be_searched_say_why():
    result = le.scan(spectrum(), mass="m", range=(-1, 1), width=0.5, step=0.5, rng=0)
    reasons = [window.reason for window in result.windows]
    assert reasons == ["beyond the data", "beyond the data", "no room for a sideband", None]
    assert "No result" in str(le.scan(spectrum(), mass="m", range=(0, 0.5), width=0.5, rng=0))


def test_a_window_on_a_sharp_turn_on_is_not_searched_and_the_verdict_says_so():
    mass = spectrum(100_000).m
    result = le.scan(
        {"m": mass[mass > np.random.default_rng(1).normal(1.3, 0.02, len(mass))]}, **WINDOWS
    )
    assert [window.pvalue is None for window in result.windows] == [True] * 3 + [False] * 2
    assert "3 could not be searched. That at 1.25 to 1.75 holds" in result.summary().verdict


def test_relative_windows_and_a_limit_on_the_sidebands():
    options = {"width": 0.44, "sideband": 0.2, "relative": True, "blind": True, "rng": 0}
    result = le.scan(spectrum(), mass="m", range=(1, 1.728), **options)
    assert [(window.low, window.high) for window in result.windows] == [(1, 1.44), (1.2, 1.728)]
    assert result.windows[0].sidebands == pytest.approx((1 / 1.44, 1.44**2))


def test_a_scan_saved_by_the_first_release_prints_and_plots():
    result = le.load(Path(__file__).parents[1] / "results/format-1/scan")
    assert (result.peaks, result.windows[0].closed) == ((), True)
    assert result.excess.observed > 0
    assert "No significant excess" in str(result)
    assert result.plot().axes


def test_inject_and_calibrate_run_whole_scans():
    options = ONE_WINDOW | {"events": 3000, "features": "x"}
    study = le.inject(spectrum(), resonance(), signal_events=[0, 100], repeats=3, **options)
    without, with_signal = study.curves[0].significance.median
    assert without < 2 < 5 < with_signal
    null = le.calibrate(spectrum(), toys=20, **options | WINDOWS | {"step": 1})
    raw, corrected = null.log_pvalues.T
    assert corrected == pytest.approx(np.minimum(0, raw + np.log(2)))
    assert "against their sidebands" in " ".join(str(null).split())
    with pytest.raises(le.InputError, match="width"):
        le.calibrate(spectrum(), events=100, width=1)
    with pytest.raises(le.InputError, match="range and width"):
        le.calibrate(spectrum(), events=100, mass="m")
    with pytest.raises(le.InputError, match="template_events"):
        le.calibrate(spectrum(), template_events=100, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"range": (2, 1)}, "rising"),
        ({"width": [0.5, 5]}, "No window fits"),
        ({"width": []}, "empty"),
        ({"range": (1000, 2000), "width": 400}, "Check its units"),
        ({"width": 0.1, "step": 1e-9}, "more than 1,000 windows"),
        ({"mask": [1, 2, 3]}, "pairs"),
        ({"mask": [(2, 1)]}, "rising"),
        ({"blind_range": 3}, "two rising masses"),
        ({"method": "binned", "bins": [0, 1]}, "not edges"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(le.InputError, match=message):
        le.scan(spectrum(), **ONE_WINDOW | options)


def test_copied_events_are_refused():
    with pytest.raises(le.InputError, match="appears 2 times"):
        le.scan(pd.concat([spectrum(), spectrum()]), **ONE_WINDOW)


def test_lhc_olympics_with_and_without_signal(real_data):
    features = ["m1=mj1 + 0.1*mjj", "dm=delta_mj + 0.1*mjj", "tau21_j1", "tau21_j2"]
    background = pd.read_parquet(real_data / "lhco/full_background.parquet")
    assert le.scan(background, features=features, **DIJET).significance < 3
    signal = pd.read_parquet(real_data / "lhco/full_signal.parquet").sample(600, random_state=0)
    assert le.scan(pd.concat([background, signal]), features=features, **DIJET).significance > 8


def test_the_z_boson_is_the_only_peak_of_heavy_muon_pairs(real_data):
    options = {"mass": "mass", "range": (40, 100), "width": 0.1, "relative": True, "rng": 0}
    (peak,) = le.scan(real_data / "cms/dimuons.parquet", **options).peaks
    assert peak.significance > 5
    assert peak.mass == pytest.approx(91.2, abs=1)
