import hist
import numpy as np
import pandas as pd
import pytest
import uproot

import lookeverywhere as le
from lookeverywhere.likelihood.model import Model

RNG = np.random.default_rng(0)
BACKGROUND, SIGNAL, OBSERVED = RNG.beta(1, 4, 2000), RNG.beta(4, 1, 1000), RNG.beta(1, 3, 110)
YIELDS = {"background_yield": 100, "signal_yield": 10}


def assert_same(first, second):
    assert first.expected_significance == pytest.approx(second.expected_significance)
    assert first.log_pvalue == pytest.approx(second.log_pvalue)


def run(background=BACKGROUND, signal=SIGNAL, observed=OBSERVED, **options):
    return le.significance(background, signal, observed=observed, **YIELDS | options)


def simulated(result):
    return Model.of(result.templates).simulated


def filled(scores, storage=hist.storage.Weight):
    return hist.Hist(hist.axis.Regular(4, 0.1, 0.7), storage=storage()).fill(scores)


def test_default_bins_double_from_the_signals_end():
    assert simulated(run()) == pytest.approx([1200, 400, 200, 100, 50, 25, 25])


def test_a_score_that_points_the_other_way_gives_the_same():
    assert_same(run(), run(-BACKGROUND, -SIGNAL, -OBSERVED))
    cut = run(-BACKGROUND, -SIGNAL, -OBSERVED, cut=-0.5)
    assert_same(run(cut=0.5), cut)


def test_signal_in_both_tails_gets_bins_at_both_ends():
    result = run(np.linspace(0, 1, 2000), np.append(SIGNAL, 1 - SIGNAL) ** 1.01)
    assert simulated(result)[[0, 1, -2, -1]] == pytest.approx([25] * 4)


def test_a_background_simulated_flat_in_a_falling_tail_keeps_its_sensitivity():
    scores, signal = np.linspace(0, 15, 20_000), RNG.normal(10, 1, 5000)
    options = {"background_weight": np.exp(-scores), "background_yield": 1e5, "signal_yield": 20}
    default, fine = (run(scores, signal, None, bins=bins, **options) for bins in (None, 60))
    assert default.llr.expected > 0.95 * fine.llr.expected


def test_a_cut_drops_events_and_rescales_nothing():
    result = run(cut=0.5)
    assert result.background_yield == pytest.approx(100 * np.mean(BACKGROUND >= 0.5))
    assert result.signal_yield == pytest.approx(10 * np.mean(SIGNAL >= 0.5))
    assert result.templates.observed.sum() == np.sum(OBSERVED >= 0.5)


def test_negative_weights_give_yield_and_variance():
    templates = run([0.1, 0.2, 0.3], background_weight=[1, -1, 2], background_yield=2).templates
    assert (templates.background, templates.background_variance) == ([2], [6])


def test_a_negative_top_bin_is_merged_and_reported():
    weights = [5, 4, 1, -2]
    result = run(
        [0.1, 0.5, 0.9, 0.95], background_weight=weights, background_yield=8, bins=[0, 0.4, 0.8, 1]
    )
    assert result.templates.background.tolist() == [5, 3]
    assert result.templates.signal.sum() == pytest.approx(10)
    assert any("Merged 3 bins into 2" in note for note in result.notes)


def test_events_of_weight_zero_and_a_common_factor_change_nothing():
    weights = np.append(np.full(2000, 0.3), np.zeros(10))
    padded = run(np.append(BACKGROUND, np.linspace(0.5, 2, 10)), background_weight=weights)
    assert_same(run(), padded)


def test_rare_heavy_events_keep_the_end_bin_wide():
    heavy = np.append(np.linspace(0, 0.3, 59), np.sort(BACKGROUND)[-40])
    result = run([BACKGROUND, heavy], background_yield=[50, 50])
    assert result.templates.edges[-2] < heavy[-1]


def test_each_background_is_scaled_to_its_own_yield():
    result = run([BACKGROUND, SIGNAL[:500]], background_yield=[90, 10], bins=[0, 0.5, 1])
    above = 90 * np.mean(BACKGROUND >= 0.5) + 10 * np.mean(SIGNAL[:500] >= 0.5)
    assert result.templates.background == pytest.approx([100 - above, above])
    assert result.templates.background_variance.sum() == pytest.approx(90**2 / 2000 + 10**2 / 500)


def test_a_score_with_two_values_keeps_them_apart():
    result = run(np.arange(2000) < 10, np.arange(100) < 90, [1, 0, 0])
    assert simulated(result) == pytest.approx([1990, 10])


def test_a_constant_score_is_a_counting_experiment():
    result = run(np.full(500, 0.5), np.full(500, 0.5), np.full(110, 0.5))
    assert result.baselines["binned_asimov"] == pytest.approx(result.baselines["counting_asimov"])


@pytest.mark.parametrize("rounded", ["observed", "background"])
def test_scores_rounded_in_one_sample_fake_no_excess(rounded):
    rng = np.random.default_rng(1)
    samples = {"background": rng.beta(1, 4, 200_000), "observed": rng.beta(1, 4, 200_000)}
    both = run(**{role: one.round(1) for role, one in samples.items()}, signal=SIGNAL.round(1))
    samples[rounded] = samples[rounded].round(1).astype(np.float32)
    assert run(**samples).templates.observed.tolist() == both.templates.observed.tolist()


@pytest.mark.parametrize("observed", [[], [0.9]])
def test_zero_or_one_observed_events(observed):
    result = run(observed=observed, background_yield=0.2, limit=True)
    assert result.templates.observed.sum() == len(observed)
    if observed:
        assert 0.002 < result.pvalue < 0.004  # one event in the top 25 of 2,000
    else:
        assert (result.pvalue, result.limit.observed) == (1, pytest.approx(0.2996, abs=1e-4))


def test_tables_need_no_option_for_score_and_weight():
    weights = RNG.uniform(0.5, 2, 2000)
    table = pd.DataFrame({"event": np.arange(2000), "Score": BACKGROUND, "weight": weights})
    assert_same(run(table), run(background_weight=weights))
    unweighted = run(table.rename(columns={"weight": "genWeight"}), background_weight="1")
    assert_same(unweighted, run())


@pytest.mark.parametrize("storage", [hist.storage.Weight, hist.storage.Double])
def test_uhi_histograms_keep_their_flow_bins_and_variances(storage):
    from_scores = run(bins=np.linspace(0.1, 0.7, 5))
    histograms = [filled(one, storage) for one in (BACKGROUND, SIGNAL, OBSERVED)]
    assert_same(run(*histograms), from_scores)
    assert_same(run(*histograms[:2]), from_scores)


@pytest.mark.parametrize("alternative", ["additive", "replacement"])
def test_exported_histograms_give_the_same_result(tmp_path, alternative):
    path = tmp_path / "templates.root"
    result = run(export=path, alternative=alternative, signal_yield=120)
    with uproot.open(path) as file:
        assert file["background"].to_hist().values() == pytest.approx(result.templates.background)
    background, signal, observed = (f"{path}:{role}" for role in result.to_histograms())
    again = le.significance(
        background, signal, observed=observed, histograms=True, alternative=alternative
    )
    assert_same(again, result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"background": {"a": BACKGROUND, "b": BACKGROUND}}, "none is called 'score'"),
        ({"background": {"score": BACKGROUND, "genWeight": BACKGROUND}}, "it has genWeight"),
        ({"background": [0.5]}, "background holds one event"),
        ({"observed": [0.5, np.nan]}, "observed: column 'x0' is NaN.* first in row 1"),
        ({"background_weight": -BACKGROUND}, "weights sum to -"),
        ({"background_yield": None}, "Say how many events"),
        ({"background_yield": -1}, "background_yield must be"),
        ({"background_yield": 1e30}, "Check its units"),
        ({"background_yield": [1, 2]}, "1 background sample.* and 2 yield"),
        ({"background_cross_section": 1, "luminosity": 1}, "background_yield does not apply"),
        ({"signal_yield": None, "signal_cross_section": 1}, "needs a luminosity"),
        ({"background_yield": None, "signal_yield": None, "luminosity": 1}, "scales nothing"),
        ({"background_uncertainty": 10}, "for 10 %, give 0.1"),
        ({"cut": 5}, "background is left with no events"),
        ({"bins": [0, 1, 0.5]}, "rising edges"),
        ({"bins": 10**9}, "bins must be"),
        ({"confidence_level": 0.9}, "does not apply to a run without a limit"),
        ({"coupling": 1}, "Give both coupling"),
        ({"signal_yield": 0, "limit": True}, "no signal to set a limit on"),
        ({"export": "model.xml"}, "end it in .json"),
        ({"background": filled(BACKGROUND)}, "both as scores, or both as histograms"),
        ({"histograms": True}, "do not have the same edges"),
        (
            {"background": [1, 2], "signal": [1, 1], "observed": [1, 0.5], "histograms": True},
            "whole numbers",
        ),
        (
            {"background": filled(BACKGROUND), "signal": filled(SIGNAL), "observed": [4, 3, 2, 1]},
            "If these are counts",
        ),
    ],
)
def test_bad_input_gets_a_message(options, message):
    with pytest.raises(le.InputError, match=message):
        run(**options)
