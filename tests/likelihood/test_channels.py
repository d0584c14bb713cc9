"""Channels, named processes and variations."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyhf
import pytest
from scipy import special, stats

import lookeverywhere as le

CHANNELS = {"ee": "flavour == 0", "mm": "flavour == 1"}
SHIFT = {"jes": ({"features": {"score": "up"}}, None)}


def events(count, a, b, seed, muons=0.5):
    rng = np.random.default_rng(seed)
    score, flavour = rng.beta(a, b, count), (rng.random(count) < muons).astype(int)
    columns = {"score": score, "up": score**0.95, "flavour": flavour, "pt": rng.gamma(2, 30, count)}
    return pd.DataFrame(columns)


TOP, SIGNAL, DATA = events(5000, 1, 4, 0), events(3000, 4, 1, 1), events(300, 1, 4, 2)


def top(**options):
    return le.Process(TOP, **{"name": "top", "total": 300, **options})


def run(background, signal=None, **options):
    signal = signal or le.Process(SIGNAL, total=15)
    return le.significance(background, signal, **{"observed": DATA, **options})


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")


@pytest.mark.usefixtures("benchmarks")
def test_agrees_with_a_workspace_written_by_hand():
    from likelihood_shapes import EDGES, Analysis, pyhf_limit, pyhf_significance, with_pyhf

    analysis = Analysis(np.random.default_rng(5), simulated_per_event=10)
    data = analysis.data(1.0, {"jes": -1.0, "top_rate": 1.0})
    result = analysis.run(data, bins=EDGES, limit=True)
    by_hand = with_pyhf(analysis.by_hand(data))
    assert result.fit.asymptotic_significance == pytest.approx(
        pyhf_significance(*by_hand), abs=0.01
    )
    limit = result.limit.observed
    assert limit == pytest.approx(pyhf_limit(*by_hand, limit), rel=0.01)


def test_low_counts_get_the_poisson_tail_averaged_over_the_nuisances():
    """sqrt(q0) would give half of this p-value."""
    processes = [
        le.Process([0.3], name="a", uncertainty=0.4),
        le.Process([0.2], name="b", uncertainty=0.4),
    ]
    result = le.significance(processes, [5.0], observed=[4], histograms=True)
    pulls = np.random.default_rng(0).normal(size=(200_000, 2))
    expected = stats.poisson.sf(3, 1.4**pulls @ [0.3, 0.2]).mean()
    assert result.pvalue == pytest.approx(expected, rel=0.1)
    assert special.ndtr(-result.fit.asymptotic_significance) < 0.6 * expected


def test_a_variation_that_raises_a_bin_on_both_sides_explains_an_excess():
    sides = ({"events": [1000.0, 130]}, {"events": [1000.0, 130]})
    background = le.Process([1000.0, 100], variations={"both": sides})
    result = le.significance(background, [0, 50.0], observed=[1000, 150], histograms=True)
    pulls = np.abs(np.random.default_rng(0).normal(size=100_000))
    assert result.pvalue == pytest.approx(stats.poisson.sf(149, 100 * 1.3**pulls).mean(), rel=0.2)


def test_a_large_pull_that_acts_as_a_factor_is_no_discovery():
    nominal, factors = 8000 * 0.5 ** np.arange(8), np.linspace(0.6, 1.6, 8)
    sides = ({"events": nominal * factors}, {"events": nominal / factors})
    background = le.Process(nominal, variations={"tilt": sides})
    observed = np.rint(nominal * factors**2.5)
    result = le.significance(background, np.arange(8.0) ** 2, observed=observed, histograms=True)
    assert result.significance < 1 < 3 < result.fit.asymptotic_significance
    assert result.costs["large_pulls"].raw_log_pvalue < stats.norm.logsf(3)
    assert "If pulled far" in str(result)


def test_a_large_pull_multiplies_the_noise_of_a_variations_own_sample():
    """The sample shows no shift, to +-300 events. The chance of 1,500 is that of x y > 5."""
    nominal, other = ({"n": [1e5, 2e3], "variance": [1.0, variance]} for variance in (1.0, 9e4))
    background = le.Process(nominal, variations={"shower": ({"events": other}, None)})
    result = le.significance(background, [0, 1500.0], observed=[1e5, 3500], histograms=True)
    x, y, z = np.random.default_rng(0).normal(size=(3, 400_000))
    assert result.pvalue > np.mean(300 * x * y + 45 * z > 1500) > 5e-4


def test_channels_without_nuisances_keep_the_exact_test():
    options = {"bins": [0, 0.6, 1], "simulation_statistics": False, "limit": True}
    result = run(top(), channels=CHANNELS, **options)

    def counts(table):
        return np.histogram2d(table.flavour, table.score, [2, options["bins"]])[0].ravel()

    background, signal = counts(TOP) * 300 / len(TOP), counts(SIGNAL) * 15 / len(SIGNAL)
    plain = le.significance(background, signal, observed=counts(DATA), histograms=True, limit=True)
    assert (result.kind, result.limit.kind) == ("exact", "exact")
    assert result.pvalue == pytest.approx(plain.pvalue)
    assert result.limit.observed == pytest.approx(plain.limit.observed)


def test_a_variation_moves_events_between_channels():
    process = top(variations={"jes": ({"features": {"pt": "pt*1.1"}}, None)})
    result = run(process, channels="low=pt<50,high=pt>=50", bins=1)
    (variation,) = result.templates.backgrounds[0].variations
    assert variation.up[1] == pytest.approx(300 * np.mean(TOP.pt * 1.1 >= 50))
    assert variation.down[1] == pytest.approx(300 * np.mean(TOP.pt * 0.9 >= 50))


def test_the_expected_significance_does_not_depend_on_the_observed_events():
    excess = pd.concat([DATA, events(400, 4, 1, 8)])
    blind, seen = (run(top(), observed=one) for one in (None, excess))
    assert seen.templates.signal_statistics > blind.templates.signal_statistics
    assert seen.expected_significance == blind.expected_significance


def test_a_heavy_process_may_reach_a_channel_where_it_has_no_event():
    signal = le.Process(events(2000, 4, 1, 3, muons=1), total=15)
    free, confined = (
        run(
            [top(), le.Process(events(5, 1, 9, 4, muons=0), name="qcd", total=50, confined=flag)],
            signal,
            channels=CHANNELS,
        )
        for flag in (False, True)
    )
    assert free.expected_significance < 2 < 4 < confined.expected_significance
    assert free.costs["missed_events"].sample == "qcd"


def test_an_uncertain_signal_weakens_the_limit_as_cousins_and_highland_found():
    limits = [
        le.significance(
            [1e-6], [1.0], observed=[0], histograms=True, limit=True, signal_uncertainty=x
        ).limit.observed
        for x in (0.0, 0.2)
    ]
    assert limits[1] / limits[0] == pytest.approx(1 + 3 * np.log(1.2) ** 2 / 2, abs=0.01)


def test_workspaces_keep_their_names_and_combine_to_the_joint_fit():
    processes = [
        top(variations=SHIFT),
        le.Process(events(900, 2, 3, 5), name="vv", total=30, uncertainty=0.2),
    ]
    data = pd.concat([DATA, events(30, 2, 3, 6), events(12, 4, 1, 7)])
    options = {"observed": data, "bins": [0, 0.6, 1], "luminosity_uncertainty": 0.02}
    apart = [run(processes, channels=dict([one]), **options).to_pyhf() for one in CHANNELS.items()]
    workspace = pyhf.Workspace.combine(*map(pyhf.Workspace, apart))
    model = workspace.model()
    assert (model.config.channels, model.config.samples) == (["ee", "mm"], ["signal", "top", "vv"])
    assert {"jes", "vv_rate", "luminosity", "mu"} < set(model.config.parameters)
    pvalue = pyhf.infer.hypotest(0, workspace.data(model), model, test_stat="q0")
    joint = run(processes, channels=CHANNELS, **options)
    assert -special.ndtri(pvalue) == pytest.approx(joint.fit.asymptotic_significance, abs=0.02)


def test_under_replacement_a_shared_variation_leaves_no_false_excess():
    def varied(counts):
        sides = ({"events": np.multiply(counts, [0.9, 1.3])}, None)
        return le.Process(counts, variations={"scale": sides})

    result = le.significance(
        varied([400.0, 100]), varied([400.0, 150]), histograms=True, alternative="replacement"
    )
    model = pyhf.Workspace(result.to_pyhf()).model()
    values = [1.0] * len(model.config.par_order)  # the signal alone, at +1 sigma
    assert model.expected_actualdata(values) == pytest.approx([360, 195])


def test_variations_without_an_effect_and_targets_out_of_reach_do_no_harm():
    idle = run(top(variations={"idle": ({"weight": "1"}, None)}), le.Process(SIGNAL, total=15))
    assert idle.pvalue == pytest.approx(run(top()).pvalue, rel=0.2)
    assert (idle.pulls[0].value, idle.pulls[0].error) == pytest.approx((0, 1))
    hopeless = le.significance(le.Process([100.0], uncertainty=0.3), [5.0], histograms=True)
    assert hopeless.luminosity_factors == {"3": np.inf, "5": np.inf}


def test_an_array_of_scores_is_rounded_like_the_observed_column():
    background, signal = (
        le.Process(x.score.to_numpy(), name=n, total=9) for n, x in [("a", TOP), ("b", SIGNAL)]
    )
    assert "coarser grid" in run(background, signal, observed=DATA[["score"]].round(2)).notes[0]


def test_the_command_reads_a_prediction_and_reports_pulls(tmp_path, command):
    for name, table in {"top": TOP, "signal": SIGNAL, "data": DATA}.items():
        table.to_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / "p.toml").write_text(
        '[[process]]\nname = "top"\nevents = "top.parquet"\ntotal = 200\nuncertainty = 0.5\n'
        'variations.jes.up.features.score = "up"\n[signal]\nevents = "signal.parquet"\ntotal = 15\n'
    )
    files = "--prediction", tmp_path / "p.toml", "--observed", tmp_path / "data.parquet"
    options = "--channels", "ee=flavour==0,mm=flavour==1", "--toys", 20, "--out", tmp_path / "run"
    printed = json.loads(command("significance", *files, *options, "--json").stdout)
    result = le.load(tmp_path / "run")
    assert [pull["name"] for pull in printed["pulls"]] == ["top_rate", "jes"]
    assert result.pulls[0].value == pytest.approx(1, abs=0.1)  # 300 events for 200 +- 50 %
    assert sum(one.processes["top"].sum() for one in result.stacks) == pytest.approx(300, rel=0.03)
    assert "top_rate" in str(result)
    assert "mm/observed" in result.to_histograms()


@pytest.mark.parametrize(
    ("background", "options", "message"),
    [
        (top(), {"channels": {"a": "pt > 10", "b": "pt > 50"}}, "would count twice"),
        (top(), {"channels": {"a": "flavour == 0", "b": "flavour == 7"}}, "Channel 'b'"),
        (top(), {"channels": "flavour==0"}, "channels names"),
        (top(), {"channels": {"a": "flavor == 0"}}, "flavor"),
        (top(), {"channels": CHANNELS, "bins": {"em": 2}}, "'em'"),
        (top(), {"background_yield": 5}, "background_yield"),
        (top(variations={"jes": ({"features": {"pt": "pt*1.03"}}, None)}), {}, "no effect"),
        (top(variations={"mu": ({"total": 310}, None)}), {}, "Rename"),
        (top(total=None), {}, "Give as total"),
        (top(), {"luminosity_uncertainty": 1.7}, "give 0.017"),
        (top(), {"observed": pd.concat([DATA, DATA])}, "2 times"),
        (top(), {"channels": {"low": "score < 0.001"}}, "No event of the signal"),
        (
            top(
                total=None, weight="0.06", variations={"x": ({"events": TOP, "weight": "1"}, None)}
            ),
            {},
            "17 times",
        ),
        (top(name="signal"), {}, "its own name"),
    ],
)
def test_bad_descriptions_are_refused(background, options, message):
    with pytest.raises(le.InputError, match=message):
        run(background, **options)
