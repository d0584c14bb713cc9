"""Inputs that do not belong together are matched or refused."""

import shutil

import hist
import numpy as np
import pandas as pd
import pytest
import uproot

import lookeverywhere as le

RNG = np.random.default_rng(0)
BACKGROUND, SIGNAL, OBSERVED = RNG.beta(1, 3, 4000), RNG.beta(4, 1, 2000), RNG.beta(1, 3, 200)
YIELDS = {"background_yield": 200, "signal_yield": 10}
LABELS = ["CR"] * 1000 + ["SR"] * 10, ["CR"] + ["SR"] * 20, ["SR"] * 12 + ["CR"] * 1000


def run(background, signal, observed, **options):
    return le.significance(background, signal, observed=observed, **options)


def categories(labels, fixed=None):
    axis = hist.axis.StrCategory(fixed or [], growth=not fixed)
    return hist.Hist(axis, storage=hist.storage.Weight()).fill(labels)


def filled(scores, weight=None, storage=None, high=1, **axis):
    return hist.Hist(hist.axis.Regular(10, 0, high, **axis), storage=storage).fill(
        scores, weight=weight
    )


def value_counts(labels):
    return pd.Series(labels).value_counts()


def with_text_column(labels):
    return value_counts(labels).rename_axis("region").reset_index()


def integer_categories(labels):
    axis = hist.axis.IntCategory([], growth=True)
    return hist.Hist(axis).fill([7 * (label == "SR") for label in labels])


@pytest.mark.parametrize("fill", [categories, integer_categories, value_counts, with_text_column])
def test_categories_are_matched_by_label(fill):
    templates = run(*map(fill, LABELS), histograms=True).templates
    assert templates.background.tolist() == [1000, 10]
    assert templates.signal.tolist() == [1, 20]
    assert templates.observed.tolist() == [1000, 12]


def test_a_category_that_a_growing_axis_never_saw_is_empty():
    templates = run(categories(LABELS[0]), categories(["SR"] * 9), categories(["CR"] * 5)).templates
    assert (templates.signal.tolist(), templates.observed.tolist()) == ([0, 9], [5, 0])


@pytest.mark.parametrize(
    ("observed", "message"),
    [
        (categories(["CR", "sr"]), "has events in the categories sr"),
        (categories(["CR"], fixed=["CR"]), "lacks the categories SR"),
        (categories(["CR", "other"], fixed=["CR", "SR"]), "1 event.* in the overflow bin"),
        (hist.Hist(hist.axis.Regular(2, 0, 1)).fill([0.1]), "has categories, but observed has bin"),
    ],
)
def test_other_categories_are_refused(observed, message):
    with pytest.raises(le.InputError, match=message):
        run(categories(LABELS[0]), categories(LABELS[1]), observed)


def test_shifted_integer_axes_and_edges_that_differ_in_narrow_bins_are_refused():
    def jets(start):
        return hist.Hist(hist.axis.Integer(start, start + 3)).fill([1, 2, 2])

    with pytest.raises(le.InputError, match="lacks the categories 0"):
        run(jets(0), jets(0), jets(1))

    def near_one(edge):
        return hist.Hist(hist.axis.Variable([0, edge, 1])).fill([0.5, 1 - 1e-9])

    with pytest.raises(le.InputError, match="same edges"):
        run(near_one(1 - 1e-6), near_one(1 - 1e-6), near_one(1 - 1e-7))


def test_edges_in_single_precision_are_the_same_edges():
    edges = np.linspace(0, 1, 31)
    double, single = (hist.axis.Variable(one) for one in (edges, edges.astype(np.float32)))
    templates = (hist.Hist(double).fill(one) for one in (BACKGROUND, SIGNAL))
    assert run(*templates, hist.Hist(single).fill(OBSERVED), **YIELDS).pvalue > 0.01


@pytest.mark.parametrize(
    ("background", "signal", "observed", "message"),
    [
        ({}, {}, filled(np.append(OBSERVED, [np.nan] * 10)), "10 event.* in the overflow bin"),
        ({}, {}, filled(np.append(OBSERVED, -999)), "1 event.* in the underflow bin"),
        ({}, {}, np.append(OBSERVED, 7), "1 event.* in the overflow bin"),
        ({"high": 0.6, "flow": False}, {"high": 0.6}, filled(OBSERVED, high=0.6), "has none"),
        ({"high": 0.6}, {"high": 0.6}, filled(OBSERVED, high=0.6, flow=False), "no such bin"),
    ],
)
def test_flow_bins_that_only_some_samples_have_are_refused(background, signal, observed, message):
    with pytest.raises(le.InputError, match=message):
        run(filled(BACKGROUND, **background), filled(SIGNAL, **signal), observed, **YIELDS)


@pytest.mark.parametrize(
    "background",
    [
        filled(BACKGROUND, weight=25.0),
        filled(BACKGROUND) * 0.05,
        [filled(BACKGROUND), filled(BACKGROUND, weight=0.5)],
        uproot.to_writable(np.histogram(BACKGROUND, 10, (0, 1), weights=np.full(4000, 2.3))),
        {"events": np.arange(1.0, 11), "variance": np.arange(10.0)},
    ],
    ids=["weighted", "scaled", "one of two", "ROOT without Sumw2", "zero in one bin"],
)
def test_unknown_variances_are_refused_unless_the_templates_are_exact(background):
    with pytest.raises(le.InputError, match=r"are unknown.*Weight storage.*no-simulation-stat"):
        run(background, filled(SIGNAL), None, histograms=True)
    exact = run(background, filled(SIGNAL), None, histograms=True, simulation_statistics=False)
    assert exact.expected_significance == pytest.approx(exact.llr.expected)


def test_unknown_variances_of_the_signal_are_refused():
    with pytest.raises(le.InputError, match="variances of signal are unknown"):
        run(filled(BACKGROUND), filled(SIGNAL, weight=0.03), None)


def test_one_exact_process_among_others_is_named():
    result = run([filled(BACKGROUND), np.ones(10)], filled(SIGNAL), None, histograms=True)
    assert any("background 2 has no variances" in note for note in result.notes)


def test_a_root_histogram_is_known_by_its_content(tmp_path):
    with uproot.recreate(tmp_path / "h.root") as file:
        file["b"], file["s"] = filled(BACKGROUND), filled(SIGNAL)
    path = shutil.copy(tmp_path / "h.root", tmp_path / "h.root.1")
    assert run(f"{path}:b", f"{path}:s", None, histograms=True).background_yield == 4000
    with pytest.raises(le.InputError, match="The file holds b, s"):
        run(f"{path}:b", f"{path}:top", None, histograms=True)


@pytest.mark.parametrize(
    "samples",
    [
        ({"bdt": BACKGROUND}, {"bdt": SIGNAL}, {"mass": OBSERVED}),
        ({"score": BACKGROUND, "nn": BACKGROUND}, {"nn": SIGNAL}, OBSERVED),
        (pd.Series(BACKGROUND, name="bdt"), SIGNAL, pd.Series(OBSERVED, name="nn")),
    ],
)
def test_scores_from_different_columns_are_refused(samples):
    with pytest.raises(le.InputError, match="different columns"):
        run(*samples, **YIELDS)


def test_arrays_that_are_chosen_by_name_may_have_any_names(tmp_path):
    np.savez(path := tmp_path / "scores.npz", qcd=BACKGROUND, top=SIGNAL)
    result = run(f"{path}:qcd", f"{path}:top", {"bdt": OBSERVED}, **YIELDS)
    assert result.pvalue == run(BACKGROUND, SIGNAL, OBSERVED, **YIELDS).pvalue


@pytest.fixture
def with_files(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line, yields="200"):
        for name in line.split():
            if name.endswith(".npy") and "*" not in name:
                (tmp_path / name).parent.mkdir(exist_ok=True)
                np.save(name, RNG.random(300))
        return command(
            "significance", *line.split(), "--background-yield", yields, "--signal-yield", 10
        )

    return call


@pytest.mark.parametrize(
    "line",
    [
        "bkg_1.npy bkg_2.npy sig_1.npy sig_2.npy",
        "qcd.npy models/ggH.npy models/VBF.npy",
        "qcd.npy a_signal.npy b_signal.npy",
        "qcd.npy top.npy --observed data1.npy data2.npy",
        "--observed data1.npy data2.npy qcd.npy top.npy",
    ],
)
def test_a_pattern_that_the_shell_spread_over_two_roles_is_refused(with_files, line):
    done = with_files(line)
    assert (done.status, "pattern in quotes" in done.stderr) == (2, True)


def test_the_summary_says_which_file_played_which_role(with_files):
    def roles(*arguments):
        lines = (" ".join(line.split()) for line in with_files(*arguments).stdout.splitlines())
        return [line for line in lines if " from " in line and ".npy" in line][:3]

    assert roles("mc_qcd_1.npy mc_qcd_2.npy mc_sig.npy --observed run1.npy") == [
        "Background from mc_qcd_1.npy, mc_qcd_2.npy",
        "Signal from mc_sig.npy",
        "Observed from run1.npy",
    ]
    assert roles("mc_qcd_*.npy mc_s*.npy") == [
        "Background from mc_qcd_1.npy, mc_qcd_2.npy",
        "Signal from mc_sig.npy",
    ]
    assert roles("qcd.npy top_1.npy top_2.npy", "150,50")[1:] == [
        "Background 2 from top_1.npy",
        "Signal from top_2.npy",
    ]
