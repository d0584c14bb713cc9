import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import lookeverywhere as le
from lookeverywhere.training.fit import Retraining

EXAMPLES = Path(__file__).parents[2] / "examples"
YIELDS = {"background_yield": 200, "signal_yield": 30}


def events(count, shift, seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 3)), columns=list("abc"))
    return table.assign(a=table.a + shift)


BACKGROUND, SIGNAL = events(4000, 0, 1), events(3000, 1, 2)


def dnn(background=BACKGROUND, signal=SIGNAL, **options):
    return le.train("dnn", background, signal, **{"epochs": 6, "rng": 0, **options})


def images(count, row, seed):
    pixels = np.random.default_rng(seed).random((count, 25, 25))
    pixels[:, row] += 1
    return pixels


def test_held_out_scores_reach_the_best_possible_auc():
    result = dnn()
    scores = np.r_[result.background_scores["score"], result.signal_scores["score"]]
    assert result.auc == pytest.approx(roc_auc_score(np.repeat([0, 1], [2000, 1500]), scores))
    assert result.auc == pytest.approx(norm.cdf(1 / np.sqrt(2)), abs=0.03)


def test_scored_events_are_exactly_those_not_trained_on(monkeypatch):
    seen, fit = [], le.models.DNNClassifier.fit
    monkeypatch.setattr(
        le.models.DNNClassifier, "fit", lambda *given: seen.append(given[1]) or fit(*given)
    )
    result = dnn(held_out=0.3, where="b > -1")
    for role, table in (("background", BACKGROUND), ("signal", SIGNAL)):
        trained = np.isin(table.to_numpy(np.float32), seen[0]).all(axis=1)
        rows = result.held_out_rows[role]
        np.testing.assert_array_equal(rows, np.flatnonzero(~trained & (table.b > -1)))
        assert len(rows) == round(0.3 * (table.b > -1).sum())
        scores = getattr(result, f"{role}_scores")["score"]
        np.testing.assert_allclose(scores, result.score(table.iloc[rows]), rtol=1e-5)


def test_a_reweighted_background_is_split_alike_and_its_weights_are_learned():
    weights = np.exp(BACKGROUND.a - 0.5)  # turns the Gaussian into one shifted by 1
    result = dnn(signal=BACKGROUND.assign(Weight=weights))
    rows = result.held_out_rows["signal"]
    np.testing.assert_array_equal(rows, result.held_out_rows["background"])
    assert result.features == ("a", "b", "c")
    assert result.auc == pytest.approx(norm.cdf(1 / np.sqrt(2)), abs=0.03)
    scaled = weights[rows] * weights.sum() / weights[rows].sum()
    np.testing.assert_allclose(result.signal_scores["weight"], scaled)
    assert list(result.background_scores) == ["score"]


def test_negative_weights_keep_their_sign_in_the_scores():
    weights = np.where(np.arange(4000) % 10, 1.0, -1.0)
    result = dnn(background_weight=weights)
    signs = np.sign(result.background_scores["weight"])
    np.testing.assert_array_equal(signs, weights[result.held_out_rows["background"]])
    assert "negative weights" in result.notes[-1]


def test_weights_labels_and_identifiers_are_never_features_by_default():
    def cluttered(table, label):
        count = np.arange(len(table))
        return table.assign(mcWeight=1 + label, Label=label, event_number=count, w=1 + label)

    result = dnn(cluttered(BACKGROUND, 0), cluttered(SIGNAL, 1), signal_weight="2 * w")
    assert result.features == ("a", "b", "c")
    assert "mcWeight, Label, event_number" in result.notes[-1]


def test_higgsml_trains_on_its_thirty_features(real_data):
    result = dnn(*sorted((real_data / "higgsml").glob("*.csv")))
    assert len(result.features) == 30
    assert all(name.startswith(("DER", "PRI")) for name in result.features)
    assert 0.8 < result.auc < 0.95


def test_events_that_agree_by_chance_are_no_copies():
    for step in (1, 0.1, 0.03):
        rounded = [(table / step).round() for table in (BACKGROUND, SIGNAL)]
        assert dnn(*rounded, epochs=1).trained_events["background"] == 2000


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"background": BACKGROUND.assign(y=0), "signal": SIGNAL.assign(y=1)},
            "'y' is constant in",
        ),
        ({"signal": SIGNAL.assign(c=SIGNAL.c + 1000)}, "'c' barely overlaps"),
        ({"signal": SIGNAL.sample(3000, replace=True, random_state=0)}, "are repeats"),
        ({"features": "a,b", "signal_weight": "b", "where": "b > 0"}, "'b' holds the weights"),
        ({"signal": SIGNAL[:5]}, "at least 20"),
        ({"signal": SIGNAL.assign(b=np.nan)}, "column 'b' is NaN"),
        ({"signal": SIGNAL.assign(b=1e300)}, "beyond 1e.38"),
        ({"signal": None}, "needs a signal"),
        ({"signal_weight": np.zeros(3000)}, "more than 0"),
        ({"signal_weight": np.arange(3000) == 0}, "holds one event"),
        ({"signal_weight": np.r_[4000, [-1] * 2999]}, "too few events of positive weight"),
        ({"smear": 0.5}, "smear does not apply to the dnn"),
        ({"held_out": 1}, "below 1"),
        ({"bootstrap": 1}, "at least 2"),
        ({"signal_yield": 3}, "background_yield"),
        ({"alternative": "replacement"}, "without yields"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(le.InputError, match=message):
        dnn(**options)


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        (np.ones((30, 625)), {}, r"shape \(30, 625\)"),
        (np.ones((30, 20, 20)), {}, "20 x 20 x 1"),
        (np.full((30, 25, 25), np.nan), {}, "row 0"),
        (np.tile(images(30, 3, 1), (2, 1, 1)), {}, "appears 2 times"),
        (images(30, 3, 1), {"signal_weight": [1, 2]}, "one weight for each"),
        (images(30, 3, 1), {"where": "a > 0"}, "where does not apply"),
        (images(30, 3, 1), {"smear": 1e9}, "in pixels"),
    ],
)
def test_bad_images_are_refused(signal, options, message):
    with pytest.raises(le.InputError, match=message):
        le.train("cnn", images(30, 9, 0), signal, **options)


def test_cnn_from_files_with_weights_beside_the_images(tmp_path):
    background, signal = images(200, 9, 0), images(200, 15, 1)
    np.save(tmp_path / "qcd.npy", background)
    np.savez(tmp_path / "top.npz", images=signal, weight=np.full(200, 3.0))
    files = tmp_path / "qcd.npy", tmp_path / "top.npz"
    le.train("cnn", *files, epochs=4, smear=0.5, rng=0, out=tmp_path / "run")
    result = le.load(tmp_path / "run")
    assert result.auc > 0.99
    assert result.signal_scores["weight"].sum() == pytest.approx(600)
    again = result.score(files[1])[result.held_out_rows["signal"]]
    np.testing.assert_allclose(again, result.signal_scores["score"], rtol=1e-4)


def test_vae_never_sees_the_signal_and_leaves_no_stale_scores(tmp_path):
    both = le.train("vae", BACKGROUND, SIGNAL, epochs=3, rng=0, out=tmp_path)
    assert len(both.signal_scores["score"]) == len(SIGNAL)
    alone = le.train("vae", BACKGROUND, epochs=3, bootstrap=2, rng=0, out=tmp_path, overwrite=True)
    np.testing.assert_array_equal(both.background_scores["score"], alone.background_scores["score"])
    assert not (tmp_path / "signal_scores.parquet").exists()
    assert le.load(tmp_path) == alone


def test_scoring_repeats_the_features_and_the_selection():
    result = dnn(features="a,r=sqrt(b^2 + c^2),c", where="r < 2")
    observed = events(50, 0, 3)
    inputs = observed.assign(b=np.hypot(observed.b, observed.c))
    expected = result.model.predict_proba(inputs.to_numpy())[:, 1]
    found = result.score(observed[["c", "b", "a"]])
    np.testing.assert_allclose(found, expected[inputs.b < 2], rtol=1e-5)
    assert [len(result.score(observed[:count], where="a < 99")) for count in (0, 1)] == [0, 1]
    with pytest.raises(le.InputError, match=r"column 'r' .* row 0"):
        result.score(observed.assign(b=np.nan), where="a < 99")


def test_scoring_takes_a_plain_array_by_position():
    result = dnn()
    np.testing.assert_array_equal(result.score(SIGNAL.to_numpy()), result.score(SIGNAL))


def test_bootstrap_is_saved_and_extended_from_its_checkpoints(tmp_path, monkeypatch):
    first = dnn(bootstrap=2, **YIELDS, jobs=1, out=tmp_path)
    assert le.load(tmp_path) == first
    indices, retrain = [], Retraining.__call__
    monkeypatch.setattr(
        Retraining,
        "__call__",
        lambda *given: indices.append(given[1]) or retrain(*given),
    )
    more = dnn(bootstrap=4, **YIELDS, jobs=2, out=tmp_path)
    assert sorted(indices) == [2, 3]
    each = more.retrainings["expected_significance"]
    np.testing.assert_array_equal(each[:2], first.retrainings["expected_significance"])
    assert 0 < more.spread["expected_significance"]["std"] == each.std(ddof=1) < 0.3
    assert each.mean() == pytest.approx(more.expected_significance, abs=0.5)
    for role, high_scores in (("background", False), ("signal", True)):
        shares = more.retrainings[f"{role}_density"] * np.diff(more.edges)
        np.testing.assert_allclose(shares.sum(axis=1), 1)
        assert ((shares @ more.edges[1:] > 0.5) == high_scores).all()


def test_bootstrap_on_dask_matches_threads():
    with pytest.importorskip("lookeverywhere.runner.cluster").connect("local", 1) as client:
        assert dnn(bootstrap=2, client=client) == dnn(bootstrap=2, jobs=1)


def test_from_events_to_an_observed_significance_on_the_command_line(tmp_path, command):
    background, signal, data = (tmp_path / f"{name}.csv" for name in ("b", "s", "data"))
    run, observed = tmp_path / "run", tmp_path / "observed.parquet"
    BACKGROUND.to_csv(background)
    SIGNAL.assign(weight=np.linspace(1, 2, 3000)).to_csv(signal)
    pd.concat([events(200, 0, 4), events(100, 1, 5)]).to_csv(data)
    yields = "--background-yield", 200, "--signal-yield", 100

    trained = command("train", "dnn", background, signal, *yields, "--out", run, "--json")
    assert command("score", run, data, "--out", observed).status == 0
    files = run / "background_scores.parquet", run / "signal_scores.parquet"
    tested = command("significance", *files, *yields, "--observed", observed, "--json")

    assert [list(pd.read_parquet(file)) for file in files] == [["score"], ["score", "weight"]]
    trained, tested = json.loads(trained.stdout), json.loads(tested.stdout)
    assert tested["expected_significance"] == pytest.approx(trained["expected_significance"])
    assert tested["significance"] > 4
    model = le.models.load(run / "model.npz")
    expected = model.predict_proba(pd.read_csv(data, index_col=0).to_numpy())[:, 1]
    np.testing.assert_allclose(pd.read_parquet(observed).score, expected, rtol=1e-5)
    again = command("score", run, data, "--out", observed)
    assert again.status == 2
    assert "--overwrite" in again.stderr


@pytest.mark.parametrize(
    ("script", "folder"), [("top_tagging_cnn", "smear_0.5"), ("zh_dnn", ""), ("zh_vae", "")]
)
def test_example_goes_from_events_to_the_luminosity_plot(script, folder, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [script, "--out", str(tmp_path)])
    runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
    result = le.load(tmp_path / folder)
    assert (tmp_path / folder / "luminosity.pdf").exists()
    assert result.llr.expected > result.baselines["counting_asimov"]


@pytest.mark.parametrize(
    "rearranged",
    [
        lambda table: table.sample(frac=1, random_state=0),
        lambda table: table[1:],
        lambda table: table.assign(weight=table.weight.where(table.index > 0, 0.0)),
        lambda table: table[table.b > 0].map(lambda x: float(f"{x:.7g}")),
        lambda table: pd.concat([SIGNAL.set_index(SIGNAL.index - 9000).assign(weight=1.0), table]),
    ],
    ids=["shuffled", "a row lost", "a weight of 0", "skimmed and saved as text", "mixed"],
)
def test_a_shared_event_falls_on_one_side_whatever_its_row(rearranged):
    signal = rearranged(BACKGROUND.assign(weight=np.exp(0.05 * BACKGROUND.a)))
    rows = dnn(signal=signal, epochs=1).held_out_rows
    shared = signal.index[(signal.index >= 0) & (signal.weight > 0)]
    assert set(signal.index[rows["signal"]]) & set(shared) == set(rows["background"]) & set(shared)


def test_discrete_features_are_not_split_by_value():
    result = dnn(BACKGROUND.round(), SIGNAL.round(), epochs=1)
    held = SIGNAL.round().iloc[result.held_out_rows["signal"]]
    assert np.mean(held.a == 1) == pytest.approx(np.mean(SIGNAL.round().a == 1), abs=0.03)
    assert len(held) == pytest.approx(1500, abs=100)
