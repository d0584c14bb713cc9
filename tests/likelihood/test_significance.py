import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

import lookeverywhere as le
from lookeverywhere.likelihood.llr import SimpleTest
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.profile import Likelihood
from lookeverywhere.likelihood.toys import _LlrBlock, _Q0Block

RNG = np.random.default_rng(0)
BACKGROUND, SIGNAL, OBSERVED = RNG.beta(1, 4, 2000), RNG.beta(4, 1, 1000), RNG.beta(1, 3, 110)


def run(scale=1.0, **options):
    return le.significance(
        BACKGROUND, SIGNAL, background_yield=100 * scale, signal_yield=4 * scale, **options
    )


def test_tiny_and_absent_signals():
    tiny = le.significance([28.0], [0.005], histograms=True)
    assert tiny.asimov_significance == pytest.approx(9.449e-4, rel=1e-4)
    assert tiny.baselines["counting_asimov"] == pytest.approx(9.449e-4, rel=1e-4)
    absent = le.significance([28.0], [0.0], observed=[40], histograms=True)
    assert (absent.expected_significance, absent.asimov_significance, absent.pvalue) == (0, 0, 1)
    assert "nan" not in repr(absent)


def test_one_bin_median_is_that_of_the_poisson_count():
    result = le.significance([3.0], [8.0], histograms=True)
    exact = stats.norm.isf(stats.poisson.sf(stats.poisson.median(11) - 1, 3))
    assert result.expected_significance == pytest.approx(exact)


def test_each_nuisance_lowers_the_expected_significance():
    known, simulated = run(simulation_statistics=False), run()
    both = run(background_uncertainty=0.3)
    assert both.expected_significance < simulated.expected_significance
    assert simulated.expected_significance < known.expected_significance
    assert known.expected_significance == pytest.approx(simulated.llr.expected)


def test_the_quoted_luminosities_reach_their_significance():
    for target, factor in run(background_uncertainty=0.1).luminosity_factors.items():
        reached = run(factor, background_uncertainty=0.1).asimov_significance
        assert reached == pytest.approx(int(target), abs=1e-3)
    counting = le.significance([100.0], [20.0], histograms=True, background_uncertainty=0.1)
    assert counting.luminosity_factors == {"3": np.inf, "5": np.inf}


def test_the_quoted_simulation_closes_the_gap():
    def with_events(events):
        background = {"events": [1000.0], "variance": [1000**2 / events]}
        return le.significance(background, [100.0], histograms=True)

    enough = with_events(500 * with_events(500).simulation_factor)
    ratio = enough.asimov_significance / enough.baselines["binned_asimov"]
    assert ratio == pytest.approx(0.95, abs=1e-3)


@pytest.mark.parametrize("excess", [40, -40])
def test_a_replacements_yield_is_its_excess_and_its_cross_section_the_whole(excess):
    samples = np.random.default_rng(0).beta([[2], [3]], 2, (2, 5000))
    by_yield = {"background_yield": 200, "signal_yield": excess}
    by_rate = {
        "background_cross_section": 100,
        "signal_cross_section": 100 + excess / 2,
        "luminosity": 2,
    }
    for options in (by_yield, by_rate):
        result = le.significance(*samples, alternative="replacement", **options)
        assert result.signal_yield == pytest.approx(excess)
    with pytest.raises(le.InputError, match="leaves some events"):
        le.significance(*samples, alternative="replacement", background_yield=30, signal_yield=-40)


def test_noise_between_two_samples_is_no_sensitivity_at_high_counts():
    rng = np.random.default_rng(0)
    options = {"background_yield": 1e6, "signal_yield": 0, "alternative": "replacement"}
    results = [le.significance(*rng.random((2, 5000)), **options) for _ in range(21)]
    assert np.median([result.asimov_significance for result in results]) > 3
    assert np.median([result.expected_significance for result in results]) < 1.5


def test_toys_agree_with_the_exact_tails_on_any_number_of_threads():
    options = {"observed": OBSERVED[:60], "toys": 20_000, "rng": 1, "simulation_statistics": False}
    result = run(0.5, jobs=1, **options)
    assert result == run(0.5, jobs=2, **options)
    assert result.toys.expected == pytest.approx(result.llr.expected, abs=0.07)
    alpha = np.mean(result.toys.null > result.llr.symmetric_threshold)
    assert alpha == pytest.approx(stats.norm.sf(result.llr.symmetric), abs=0.01)


@pytest.mark.parametrize("uncertainty", [0, 0.01])
def test_toys_give_the_tail_of_q0_where_the_formula_fails(uncertainty):
    options = {"toys": 50_000, "rng": 0, "background_uncertainty": uncertainty}
    result = le.significance([0.1], [1.0], observed=[2], histograms=True, **options)
    assert result.toys.q0_pvalue == pytest.approx(stats.poisson.sf(1, 0.1), rel=0.2)


def test_toys_of_q0_redraw_the_nuisances():
    background = {"events": [900.0, 400], "variance": [2000.0, 900]}
    options = {"histograms": True, "background_uncertainty": 0.1, "toys": 4000, "rng": 0}
    result = le.significance(background, [10, 60], observed=[910, 470], **options)
    asymptotic = stats.norm.sf(result.fit.asymptotic_significance)
    assert result.toys.q0_pvalue == pytest.approx(asymptotic, abs=0.015)


def test_toys_can_travel_to_workers():
    templates = Model.of(run().templates)
    likelihood = Likelihood.of(templates)
    null = likelihood.data(templates.background)
    for toy in (
        _LlrBlock(SimpleTest(null.counts, templates.signal)),
        _Q0Block(likelihood, null, null),
    ):
        copy = pickle.loads(pickle.dumps(toy))
        assert (copy(0, np.random.default_rng(0)) == toy(0, np.random.default_rng(0))).all()


BIN = st.tuples(st.floats(-3, 7), st.floats(-3, 1), st.floats(0, 5), st.floats(0, 3))


@pytest.mark.filterwarnings("error")
@given(st.lists(BIN, min_size=1, max_size=4), st.sampled_from([0, 0.2]), st.booleans())
@example([(0.0, 0.0, 0.0, 0.0)], 0, True)
def test_any_templates_give_usable_numbers(bins, uncertainty, replaces):
    log_events, log_ratio, log_simulated, excess = np.transpose(bins)
    events = 10**log_events
    signal = events * 10**log_ratio
    result = le.significance(
        {"events": events, "variance": events**2 / 10**log_simulated},
        {"events": signal, "variance": signal**2 / 10 ** (5 - log_simulated) * 0.9},
        observed=np.rint(events * excess),
        histograms=True,
        background_uncertainty=uncertainty,
        alternative="replacement" if replaces else "additive",
        limit=len(bins) == 2 and bool((signal != events).any()),
    )
    assert result.to_pyhf()["measurements"][0]["config"]["parameters"][0]["bounds"][0][1] > 0
    assert result.limit is None or list(result.limit.expected) == sorted(result.limit.expected)
    assert -np.inf < result.log_pvalue <= 0
    assert 0 <= result.expected_significance <= result.llr.expected * (1 + 1e-6)
    assert "nan" not in result.to_dict()["non_finite"].values()


def test_command_matches_the_function_and_saves_everything(command, tmp_path):
    weights = RNG.uniform(1, 2, 1000)
    pd.DataFrame({"score": BACKGROUND[:1000], "weight": weights}).to_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "b.npy", BACKGROUND[1000:])
    pd.DataFrame({"Score": SIGNAL}).to_csv(tmp_path / "signal.csv", index=False)
    np.savetxt(tmp_path / "observed.txt", OBSERVED)
    options = {
        "background_cross_section": [7, 3],
        "signal_cross_section": 1,
        "luminosity": 10,
        "bins": [0, 0.3, 0.5, np.inf],
        "cut": 0.1,
        "background_uncertainty": 0.1,
        "confidence_level": 0.9,
        "coupling": 2,
        "coupling_terms": [1, 1],
        "toys": 500,
    }
    arguments = [tmp_path / name for name in ("a.parquet", "b.npy", "signal.csv")]
    for name, value in options.items():
        arguments += [f"--{name.replace('_', '-')}", ",".join(map(str, np.atleast_1d(value)))]
    arguments += ["--observed", tmp_path / "observed.txt", "--limit", "--json"]
    out, export = tmp_path / "run", tmp_path / "workspace.json"
    printed = json.loads(
        command("significance", *arguments, "--out", out, "--export", export).stdout
    )

    backgrounds = [{"score": BACKGROUND[:1000], "weight": weights}, BACKGROUND[1000:]]
    result = le.significance(backgrounds, SIGNAL, observed=OBSERVED, limit=True, rng=0, **options)
    for key in "expected_significance", "pvalue", "log_pvalue", "significance", "kind":
        assert printed[key] == pytest.approx(result.to_dict()[key])
    loaded = le.load(out)
    assert loaded.to_dict() == printed
    assert loaded.limit == result.limit
    assert json.loads(export.read_text()) == loaded.to_pyhf()
    assert {path.stem for path in out.glob("*.pdf")} == {
        "scores",
        "bins",
        "llr",
        "luminosity",
        "stack-1",
        "cls",
    }
    again = command("significance", *arguments, "--export", export)
    assert (again.status, "exists" in again.stderr) == (2, True)


def test_command_takes_an_empty_file_as_no_events(command, tmp_path):
    for name, scores in ("background", BACKGROUND), ("signal", SIGNAL), ("observed", []):
        np.savetxt(tmp_path / f"{name}.txt", scores)
    files = tmp_path / "background.txt", tmp_path / "signal.txt"
    options = "--background-yield", 2, "--signal-yield", 1, "--no-simulation-statistics", "--limit"
    text = command("significance", *files, *options, "--observed", tmp_path / "observed.txt").stdout
    assert "(p = 1)" in text
    assert "exactly known" in text
    assert ["Signal", "events", "3"] in [line.split()[:3] for line in text.splitlines()]
