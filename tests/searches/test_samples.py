"""The weight rule, bookkeeping columns and rounding, which all verbs share."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lookeverywhere as le
from lookeverywhere.files import sources
from lookeverywhere.samples.reading import load_samples


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def plain(rng, events, scale=1.0):
    return pd.DataFrame({"pt": rng.exponential(scale, events), "eta": rng.normal(size=events)})


def reweighted(rng, events, name="weight"):
    """Generated too hard, and weighted back to the spectrum of `plain`."""
    table = plain(rng, events, 1.3)
    return table.assign(**{name: np.exp(-table.pt * (1 - 1 / 1.3))})


@pytest.mark.parametrize("options", [{}, {"exclude": "weight"}, {"features": "pt,eta"}])
def test_weights_are_used_whatever_the_data_hold(rng, options):
    data, template = plain(rng, 5000).assign(weight=1.0), reweighted(rng, 15_000)
    result = le.search(data, template, rng=0, **options)
    assert result.features == ("pt", "eta")
    assert result.significance < 3
    assert le.search(data, template, template_weight=1, rng=0, **options).significance > 5


def test_weighted_data_are_unweighted_too(rng):
    data, template = reweighted(rng, 15_000), plain(rng, 5000)
    assert le.search(data, template, rng=0).significance < 3
    assert le.search(data, template, data_weight="1", rng=0).significance > 5


VERBS = {
    "data": lambda one, other, **given: le.search(one, other, **given),
    "template": lambda one, other, **given: le.search(other, one, **given),
    "scan": lambda one, _, **given: le.scan(one, mass="eta", range=(-0.5, 0.5), width=1, **given),
    "calibrate": lambda one, _: le.calibrate(one, events=50, toys=20),
    "inject": lambda one, other: le.inject(other, one, events=50, signal_events=5, repeats=1),
    "train": lambda one, other: le.train("dnn", other, one),
    "significance": lambda one, other: le.significance(
        other, one, score="pt", background_yield=9, signal_yield=1
    ),
    "observed": lambda one, other: le.significance(
        other, other, observed=one, score="pt", background_yield=9, signal_yield=1
    ),
}


@pytest.mark.parametrize("name", ["weights", "w", "wgt", "genWeight", "evt_wt", "MC_WGHT"])
@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_asks_about_a_column_named_like_a_weight(rng, verb, name):
    with pytest.raises(le.InputError, match=f"may be weighted: it has {name}"):
        VERBS[verb](reweighted(rng, 500, name), plain(rng, 500))


def test_a_constant_weight_does_not_hide_a_varying_one(rng):
    with pytest.raises(le.InputError, match="it has genWeight"):
        le.search(plain(rng, 500), reweighted(rng, 500, "genWeight").assign(weight=1.0))


def test_observed_events_with_weights_are_refused_or_counted_once(rng):
    background, observed = plain(rng, 500), reweighted(rng, 9)
    options = {"score": "pt", "background_yield": 9, "signal_yield": 1, "rng": 0}
    with pytest.raises(le.InputError, match="observed events are counted"):
        le.significance(background, background + 1, observed=observed, **options)
    waived, bare = (
        le.significance(background, background + 1, observed=one, observed_weight=1, **options)
        for one in (observed, observed[["pt"]])
    )
    assert waived.pvalue == bare.pvalue


def test_a_feature_named_w_is_used_when_asked_for(rng):
    data, template = ({"x": rng.normal(size=2000), "w": rng.normal(size=2000)} for _ in range(2))
    data["w"][:80] = rng.normal(2.5, 0.05, 80)
    for features in ("x,w", "x,a=2*w"):
        assert le.search(data, template, features=features, rng=0).significance > 4


def test_inject_draws_by_weight_and_never_searches_the_weights(rng):
    # Once weighted, this signal is the background.
    background, signal = plain(rng, 6000).assign(weight=0.5), reweighted(rng, 9000)
    result = le.inject(background, signal, events=3000, signal_events=3000, repeats=5, rng=0)
    assert result.features == ("pt", "eta")
    assert result.curves[0].significance.median[0] < 2


def test_pools_with_copies_are_refused_as_a_search_would(rng):
    pool = plain(rng, 2000).sample(2000, replace=True, random_state=0)
    with pytest.raises(le.InputError, match="repeats of another row"):
        le.calibrate(pool, events=500, toys=20)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("event", lambda rng, count: np.arange(count)),
        ("runNumber", lambda rng, count: rng.integers(0, count // 100, count)),
        ("lumiBlock", lambda rng, count: rng.integers(0, count, count)),
        ("n", lambda rng, count: np.cumsum(rng.integers(1, 9, count)).astype(float)),
        ("k", lambda rng, count: np.arange(count) % (count // 3)),
    ],
)
def test_bookkeeping_is_left_out_unless_named(rng, name, values):
    data, template = (plain(rng, n).assign(**{name: values(rng, n)}) for n in (3000, 4000))
    result = le.search(data, template, rng=0)
    assert result.features == ("pt", "eta")
    assert f"Left out {name}," in result.notes[0]
    assert le.search(data, template, features=[name, "pt"], rng=0).significance > 3


@pytest.mark.parametrize("wrap", [lambda table: table, le.Process], ids=["plain", "process"])
def test_counters_with_different_steps_are_left_out(rng, wrap):
    data, template = (plain(rng, 300).assign(n=step * np.arange(300)) for step in (3, 2))
    assert le.search(data, wrap(template), rng=0).features == ("pt", "eta")


def test_each_file_is_opened_once_and_each_column_read_once(rng, tmp_path, monkeypatch):
    opened, loaded, open_table = [], [], sources._open_table

    def watched(file):
        opened.append(file.path.stem)
        table = open_table(file)
        return replace(table, load=lambda names: loaded.extend(names) or table.load(names))

    monkeypatch.setattr(sources, "_open_table", watched)
    data, template = tmp_path / "data.parquet", tmp_path / "template.parquet"
    plain(rng, 300).to_parquet(data)
    reweighted(rng, 900).to_parquet(template)
    for background in (template, le.Process(template)):
        le.search(data, background, rng=0)
        assert sorted(opened) == ["data", "template"]
        assert sorted(loaded) == ["eta", "eta", "pt", "pt", "weight"]
        del opened[:], loaded[:]


def test_a_sample_sorted_by_a_whole_numbered_feature_keeps_it(rng):
    data, template = (plain(rng, 3000).assign(jets=np.sort(rng.poisson(5, 3000))) for _ in range(2))
    assert "jets" in le.search(data, template, rng=0).features


def gev(rng, events=20_000):
    return pd.DataFrame({"pt": 20 + rng.exponential(20, events), "eta": rng.normal(size=events)})


def short_mantissa(values):
    return (values.to_numpy(np.float32).view(np.uint32) & 0xFFFC0000).view(np.float32)


@pytest.mark.parametrize(
    "rounded",
    [np.round, np.floor, short_mantissa, lambda x: x.map("{:.2g}".format).astype(float)],
    ids=["nearest", "down", "short mantissa", "two digits"],
)
@pytest.mark.parametrize(
    "options", [{"features": "a=log(pt),eta"}, {"features": "a=pt*cosh(eta)", "where": "pt > 25"}]
)
def test_rounding_is_matched_before_expressions_and_cuts(rng, rounded, options):
    data = gev(rng)
    result = le.search(data.assign(pt=rounded(data.pt)), gev(rng), rng=0, **options)
    assert result.significance < 3
    assert any("rounded to that grid" in note for note in result.notes)


def test_rounding_in_lists_is_matched(rng):
    data, template = (gev(rng).pt.to_numpy() for _ in range(2))
    samples = (ak.Array({"pt": ak.unflatten(x, [2] * 10_000)}) for x in (data.round(), template))
    assert le.search(*samples, features="a=log(pt[1])", rng=0).significance < 3


@pytest.mark.parametrize("seed", range(6))
def test_the_value_at_a_sharp_edge_decides_the_way_of_rounding(seed):
    data, template = (pd.DataFrame(le.datasets.dijets(4000, rng=[seed, one])) for one in (0, 1))
    _, matched = load_samples({"data": data.round(2), "template": template}, {}, alike=True)
    np.testing.assert_allclose(matched.columns["delta_mj"], template.delta_mj.round(2), atol=1e-6)


def test_a_cut_on_a_grid_value_is_the_same_at_both_precisions(rng):
    values = rng.integers(1, 9, 1000) / 10
    given = {"data": {"x": values.astype(np.float32)}, "template": {"x": values}}
    data, template = load_samples(given, {}, where="x > 0.3")
    assert len(data) == len(template) == np.sum(values > 0.35)


def test_ties_that_cannot_be_matched_are_refused(rng):
    data, template = gev(rng), gev(rng)
    data, template = (
        data.assign(pt=np.log(data.pt.round())),
        template.assign(pt=np.log(template.pt)),
    )
    with pytest.raises(le.InputError, match="'pt' has tied values in data"):
        le.search(data, template)


def test_a_derived_mass_has_a_name_in_features_and_cuts(rng):
    table = gev(rng, 100)
    (sample,) = load_samples({"data": table}, {}, "r=eta/m", where="m > 60", also=["m=2*pt"])
    np.testing.assert_allclose(sample.columns["r"], (table.eta / (2 * table.pt))[table.pt > 30])
    (sample,) = load_samples({"data": table}, {}, "a=2*pt", also=["m=a+1"])
    np.testing.assert_allclose(sample.columns["m"], 2 * table.pt + 1)


class MeanShift:
    def fit(self, features, labels):
        self.shift = features[labels == 1].mean(axis=0) - features[labels == 0].mean(axis=0)

    def predict(self, features):
        return features @ self.shift


def test_a_classifier_needs_only_fit_and_a_score(rng):
    data, template = rng.normal(size=(2, 4000, 3))
    classifier = MeanShift()
    assert le.search(data, template, method=classifier, rng=0).significance < 3
    data[:200] += 2
    assert le.search(data, template, method=classifier, rng=0).significance > 5
    assert not vars(classifier)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (IsolationForest(), "does not learn from labels"),
        (make_pipeline(StandardScaler(), KMeans()), "does not learn from labels"),
        (type("Blind", (MeanShift,), {"fit": lambda self, features: None})(), "from labels"),
        (type("Mute", (), {"fit": MeanShift.fit})(), "gives no score"),
        (MeanShift, "is a class"),
        (print, "has no fit"),
    ],
)
def test_what_cannot_classify_is_refused(rng, method, message):
    with pytest.raises(le.InputError, match=message):
        le.search(*rng.normal(size=(2, 100)), method=method)


@pytest.mark.parametrize("verb", ["scan", "calibrate", "inject"])
def test_a_misspelt_keyword_blames_the_verb(verb):
    with pytest.raises(TypeError, match=rf"{verb}\(\) got an unexpected keyword argument 'metod'"):
        getattr(le, verb)(metod="bdt")


def test_weights_that_cannot_be_read_are_not_overlooked(rng, tmp_path):
    data, template = plain(rng, 300), reweighted(rng, 300)
    in_lists = {**template, "weight": ak.unflatten(template.weight.to_numpy(), 1)}
    template.to_parquet(tmp_path / "a.parquet")
    plain(rng, 300).to_parquet(tmp_path / "b.parquet")
    for source in (in_lists, tmp_path / "*.parquet"):
        with pytest.raises(le.InputError, match="weight"):
            le.search(data, source, features="pt,eta")
