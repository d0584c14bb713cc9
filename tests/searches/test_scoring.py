"""`select` and `score` of a search, in the session and from its saved files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import lookeverywhere as le
from lookeverywhere.results import storage

EDGES = np.linspace(-3, 3, 7)


def table(events, seed, signal=0, names="ab"):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(events, len(names)))
    values[:signal, :2] = rng.normal([1.5, 0.5], 0.1, (signal, 2))
    return pd.DataFrame(values, columns=list(names))


@pytest.fixture(scope="module")
def samples():
    return table(2000, 0, signal=120), table(2000, 1)


def search(*samples, **options):
    toys = {} if "method" in options else {"toys": 32}
    return le.search(*samples, rng=0, jobs=1, **toys, **options)


@pytest.fixture(scope="module")
def bump(samples):
    return search(*samples)


def reloaded(result, folder):
    storage.save(result, folder, overwrite=True)  # without the report, which is slow to draw
    loaded = le.load(folder)
    assert loaded == result
    return loaded


def assert_reproduces(result, data):
    scores, selected = result.score(data), result.select(data)
    kept = slice(None) if result.rows is None else result.rows
    assert np.array_equal(scores[kept], result.scores)
    assert np.isnan(scores).sum() == len(scores) - result.data_events
    assert selected.dtype == bool
    assert selected.sum() == selected[kept].sum() == result.excess.observed


def with_difference(kind):
    data, template = (
        table(3000, seed, names="abc" if kind == "direction" else "ab") for seed in (2, 3)
    )
    rng = np.random.default_rng(4)
    if kind == "bump":
        data[:100] = rng.normal(1, 0.1, (100, 2))
    elif kind == "shape":
        data["a"] += 0.25
    elif kind == "ridge":
        data.loc[:299, "b"] = 0.5 * data.a[:300] + rng.normal(0.3, 0.01, 300)
    else:
        for one in (data, template):
            one["c"] = one.a + one.b + 0.2 * one.c
        data.loc[:59, "c"] += 1
    return data, template


@pytest.mark.parametrize("kind", ["bump", "shape", "ridge", "direction"])
def test_the_kernel_scan_gives_its_own_counts_and_scores_again(kind, tmp_path):
    data, template = with_difference(kind)
    result = reloaded(search(data, template), tmp_path)
    assert result.difference.kind == kind
    assert_reproduces(result, data)
    assert result.select(template).sum() == pytest.approx(result.excess.expected)
    assert np.array_equal(result.score(data[7:8]), result.scores[7:8])


def test_expressions_and_where_are_evaluated_again(samples, tmp_path):
    data, template = (one.assign(c=1) for one in samples)
    found = search(data, template, features="x=2*a, b, c, one=b-b+1", where="x > -1 && one > 0")
    result = reloaded(found, tmp_path)
    assert_reproduces(result, data)
    assert np.array_equal(np.isnan(result.score(data)), data.a <= -0.5)
    # The constant column is not needed, and a file may have other case, order and gaps.
    other = data[["b", "a"]].rename(columns=str.upper)
    other.loc[:9, "B"] = np.nan
    other.to_parquet(tmp_path / "other.parquet")
    assert np.isnan(result.score(tmp_path / "other.parquet")[:10]).all()
    assert np.array_equal(result.select(other), result.select(data) & (data.index >= 10))
    assert result.select(data[:0]).shape == (0,)
    assert not result.select(data.assign(a=-3.0)).any()
    with pytest.raises(le.InputError, match="no column 'b'"):
        result.score(data[["a"]])


def test_columns_without_names_go_by_position(samples):
    data, template = (one.assign(c=one.a[::-1].to_numpy()) for one in samples)
    result = search(data.to_numpy(), template, features="b,a")
    for events in (data, data.to_numpy(), data[["b", "a"]].to_numpy()):
        assert_reproduces(result, events)
    with pytest.raises(le.InputError, match="4 unnamed column"):
        result.select(np.zeros((5, 4)))


@pytest.mark.parametrize(
    "stored",
    [
        lambda data, template: (data, template.round(1)),
        lambda data, template: (data.round(2), np.floor(10 * template) / 10),
        lambda data, template: (data.round(1), template),
        lambda data, template: (data.round(1).astype("f4"), template.round(1)),
        lambda data, template: (data.astype("f4"), template),
    ],
    ids=["template", "both", "data", "two precisions", "single precision"],
)
def test_events_are_rounded_as_the_search_rounded_them(samples, stored, tmp_path):
    data, template = stored(*samples)
    result = reloaded(search(data, template, features="x=a+b,b"), tmp_path)
    assert_reproduces(result, data)
    assert result.select(template).sum() == pytest.approx(result.excess.expected)


def test_the_counts_are_of_all_events_even_if_the_data_were_thinned():
    rng = np.random.default_rng(0)
    data = {"x": np.append(rng.exponential(size=3000), rng.normal(9, 0.1, 8))}
    bulk, tail = rng.exponential(size=3000), 2 + rng.exponential(size=20_000)
    bulk = bulk[bulk < 2]
    weights = np.append(np.ones(len(bulk)), np.full(len(tail), 3000 * np.exp(-2) / len(tail)))
    template = {"x": np.append(bulk, tail), "weight": weights}
    result = search(data, template)
    assert any("thinned" in note for note in result.notes)
    assert_reproduces(result, data)
    share = np.average(result.select(template), weights=weights)
    assert result.excess.expected == pytest.approx(3008 * share)


def test_a_rate_selects_every_event_and_no_excess_selects_none(samples):
    data, template = table(3000, 5), samples[1]
    result = search(data, template, rate=True, where="a > 0")
    assert result.rate_leads
    assert "in the number of events" in result.summary().verdict
    assert np.array_equal(result.select(data), data.a > 0)
    assert np.array_equal(result.score(data)[result.rows], result.scores)
    allowed = search(data, template, tolerance=50)
    assert allowed.excess is None
    assert not allowed.select(data).any()
    assert np.array_equal(allowed.score(data), allowed.scores)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "bdt"},
        {"method": "mlp"},
        {"method": "binned"},
        {"method": "binned", "bins": EDGES, "expected": np.full(36, 1 / 36)},
    ],
    ids=["bdt", "mlp", "binned", "known"],
)
def test_one_saved_model_gives_the_scores_and_counts_of_the_search(samples, options, tmp_path):
    if options["method"] == "mlp":
        pytest.importorskip("jax")
    data, template = (one[:600] for one in samples)
    given = (data,) if "expected" in options else (data, template)
    assert_reproduces(reloaded(search(*given, split="all", toys=1, **options), tmp_path), data)


@pytest.mark.parametrize("method", ["bdt", "binned"])
def test_the_mean_of_several_models_finds_the_signal_in_new_events(samples, method, tmp_path):
    found = search(*samples, method=method)
    result, new = reloaded(found, tmp_path), table(5000, 6, signal=1000)
    assert np.array_equal(result.score(new), found.score(new))
    selected = result.select(new)
    assert selected[:1000].mean() > 0.5
    assert selected[1000:].mean() < 0.1


def test_a_classifier_of_ones_own_works_until_it_is_saved(samples, tmp_path):
    tree = DecisionTreeClassifier(max_depth=4)
    result = search(*samples, method=tree, split="all", toys=1)
    assert_reproduces(result, samples[0])
    with pytest.raises(le.InputError, match=r"own DecisionTreeClassifier.*not saved"):
        reloaded(result, tmp_path).score(samples[0])


@pytest.mark.parametrize("call", ["select", "score"])
def test_a_result_of_the_first_release_says_why_it_cannot(samples, call):
    result = le.load(Path(__file__).parents[1] / "results/format-1/search")
    with pytest.raises(le.InputError, match=r"release 0\.1\.0"):
        getattr(result, call)(samples[0])


def test_the_core_shows_an_excess_that_can_bear_the_breakdown_tolerance():
    data, template = (
        le.datasets.dijets(5000, signal_events=100, rng=1),
        le.datasets.dijets(5000, rng=2),
    )
    result = search(data, template)
    excess, core, factor = result.excess, result.excess.core, 1 + result.breakdown_tolerance
    assert excess.observed < factor * excess.expected
    assert core.observed > 2 * factor * core.expected
    cut = np.sort(result.scores[result.select(data)])[-core.observed]
    assert np.sum(result.score(template)[result.select(template)] >= cut) <= core.expected
    assert result.summary().facts["Breakdown"].endswith("in that core")


@pytest.mark.parametrize(
    ("pvalue", "has_counts", "is_doubted"),
    [(0.3, False, True), (0.03, False, True), (0.02, True, True), (0.001, True, False)],
)
def test_a_summary_describes_only_an_excess_worth_describing(bump, pvalue, has_counts, is_doubted):
    result = replace(bump, log_pvalue=np.log(pvalue), breakdown_tolerance=None)
    facts = result.summary().facts
    assert ("Events there" in facts) == ("Best region" in facts) == has_counts
    assert ("background alone gives one as large" in " ".join(facts.values())) == is_doubted


def test_a_summary_explains_a_global_significance_above_the_local_one(bump):
    for change, is_explained in ((-1, True), (1, False)):
        facts = replace(bump, log_pvalue=bump.log_raw_pvalue + change).summary().facts
        assert ("global figure is higher, since" in facts["Local"]) == is_explained
        assert ("Trials factor" in facts) != is_explained
