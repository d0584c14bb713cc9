"""Against values that were worked out independently, and the paper's published curves."""

import json

import numpy as np
import pandas as pd
import pytest

import lookeverywhere as le

TOP = {"background_cross_section": 48829.2, "signal_cross_section": 53.1684}
ZH = {"background_cross_section": 14.009, "signal_cross_section": 17.125}


def known(null, alternative, **options):
    return le.significance(null, alternative, alternative="replacement", histograms=True, **options)


def test_worked_cases(real_data):
    for case in json.loads((real_data / "scores/tiny_cases.json").read_text()):
        result = known(case["h0"], case["h1"], observed=case["observed"])
        loose = known(case["h0"], case["h1"], observed=case["observed"], background_uncertainty=0.1)
        found = {
            "T_median": result.llr.median / 2 + result.signal_yield,
            "Z_median": result.expected_significance,
            "Z_sym": result.llr.symmetric,
            "Z_asimov": result.asimov_significance,
            "Z_asimov_bkg10": loose.asimov_significance,
            "LLR_obs": result.llr.observed,
            "p_obs": result.pvalue,
            "mu_hat": result.fit.strength,
            "q0_obs": result.fit.q0,
            "q0_obs_bkg10": loose.fit.q0,
        }
        assert found == pytest.approx({key: case[key] for key in found}, abs=1e-5)


def reference_templates(folder, row):
    if row.binning == "one":
        return np.array([row.b]), np.array([row.s]), {}
    smear = f"_smear{row.smear:g}" if row.smear else ""
    table = pd.read_csv(folder / f"templates/{row.case}_{row.binning}{smear}.csv")
    null, excess = table.h0_fb * row.lumi_fb, (table.h1_fb - table.h0_fb) * row.lumi_fb
    cut = {"bins": [*table.lo, table.hi.iloc[-1]], "cut": row.p_cut} if row.p_cut else {}
    return null.to_numpy() * (1 + row.bkg_shift), excess.to_numpy(), cut


def test_reference_grid(real_data):
    for row in pd.read_csv(real_data / "scores/reference.csv").itertuples():
        null, excess, cut = reference_templates(real_data / "scores", row)
        result = le.significance(null, excess, histograms=True, background_uncertainty=0.1, **cut)
        tolerance = 0.002 if row.case.startswith("top") else 0.03
        assert len(result.templates.background) == row.n_bins
        assert (result.llr.expected, result.llr.symmetric) == pytest.approx(
            (row.Z_median, row.Z_sym), abs=tolerance
        )
        assert (result.asimov_significance, *result.baselines.values()) == pytest.approx(
            (
                row.Z_asimov_q0_bkg10,
                row.s_over_sqrt_b,
                row.s_over_sqrt_sb,
                row.Z_count_asimov,
                row.Z_asimov_q0,
            ),
            abs=1e-4,
        )


def test_what_if_scan_matches_the_rescaled_backgrounds(real_data):
    table = pd.read_csv(real_data / "scores/templates/top_cnn_avg99.csv")
    result = known(table.h0_fb * 10, table.h1_fb * 10)
    grid = pd.read_csv(real_data / "scores/reference.csv")
    rows = grid.query("binning == 'avg99' and p_cut == 0 and lumi_fb == 10 and bkg_shift != 0")
    expected = {f"{row.bkg_shift:+.0%}": row.Z_median for row in rows.itertuples()}
    assert result.what_if == pytest.approx(expected, abs=0.002)


def test_published_top_curves(real_data):
    table = pd.read_csv(real_data / "scores/templates/top_cnn_avg99.csv")
    errors = []
    for row in pd.read_csv(real_data / "scores/published_top.csv").itertuples():
        llr = known(table.h0_fb * row.lumi_fb, table.h1_fb * row.lumi_fb).llr
        ours = llr.symmetric if row.criterion.startswith("symmetric") else llr.expected
        errors.append(abs(ours / row.Z - 1))
    assert np.mean(errors) < 0.02


def test_the_papers_scores(real_data):
    def run(background, signal, **options):
        files = (real_data / f"scores/{name}.txt" for name in (background, signal))
        return le.significance(*files, **options)

    top = run("cnn_qcd", "cnn_top", luminosity=10, **TOP)
    assert len(top.templates.background) == 11
    assert (top.expected_significance, top.llr.expected) == pytest.approx((1.11, 4.66), abs=0.005)
    dnn = run("dnn_sm", "dnn_eft", luminosity=14, alternative="replacement", **ZH)
    assert dnn.llr.expected == pytest.approx(5.417, abs=0.005)
    vae = run("vae_sm", "vae_eft", luminosity=14, alternative="replacement", **ZH)
    assert vae.baselines["binned_asimov"] == pytest.approx(4.207, abs=0.005)


def test_two_halves_of_one_sample_do_not_differ(real_data):
    scores = np.loadtxt(real_data / "scores/dnn_sm.txt")
    result = le.significance(
        scores[::2], scores[1::2], background_yield=200, signal_yield=0, alternative="replacement"
    )
    assert result.expected_significance <= result.llr.expected < 1
