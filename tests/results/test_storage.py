import json
import math
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import lookeverywhere as le
from lookeverywhere.results import migrations, storage
from lookeverywhere.results.search import NullCurve, TopEvent

DATA, TEMPLATE = le.datasets.dijets(1500, 100, rng=0), le.datasets.dijets(1500, rng=1)
FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture(scope="module")
def result():
    return le.search(DATA, TEMPLATE, features="mj1,delta_mj", rng=0)


def search_with_every_option():
    return le.search(
        DATA,
        TEMPLATE,
        features="mj1,ratio=delta_mj/mj1",
        where="mj1 > 0.02",
        template_weight="1 + tau21_j1",
        method="bdt",
        split="kfold",
        folds=3,
        cuts=[0.2, 0.05],
        early_stopping=False,
        toys=9,
        rng=7,
        jobs=1,
    )


@pytest.mark.parametrize(
    "make",
    [
        search_with_every_option,
        lambda: le.search(DATA, TEMPLATE, features="mj1", tolerance=5, toys=64),
        lambda: le.scan(DATA, mass="tau21_j1", range=(0.4, 0.7), width=0.2, features="mj1"),
        lambda: le.calibrate("gaussian", events=500, toys=50, method="binned", bins=3),
        lambda: le.inject(
            TEMPLATE, DATA, events=300, signal_events=[0, 9], repeats=2, method="binned"
        ),
    ],
)
def test_a_saved_result_is_equal_in_every_field(make, tmp_path):
    original = make()
    original.save(tmp_path)
    loaded = le.load(tmp_path)
    for field in fields(original):
        assert repr(getattr(loaded, field.name)) == repr(getattr(original, field.name))
    assert loaded == original
    assert repr(loaded) == repr(original)
    assert list(tmp_path.glob("*.pdf"))


@given(
    log_pvalue=st.floats(-1e6, 0),
    anything=st.floats(),
    text=st.text(),
    scores=arrays.arrays(arrays.floating_dtypes(endianness="="), st.integers(0, 5)),
)
def test_any_values_survive_strict_json(result, log_pvalue, anything, text, scores):
    changed = replace(
        result,
        log_pvalue=log_pvalue,
        log_pvalue_interval=(-math.inf, log_pvalue),
        notes=(text,),
        scores=scores,
        top_events=(TopEvent(1, anything, {text: anything}),),
        null_curve=NullCurve(text, anything, scores, scores),
    )
    document, saved = storage.encode(changed)
    loaded = storage.decode(type(result), json.loads(json.dumps(document, allow_nan=False)), saved)
    assert repr(vars(loaded)) == repr(vars(changed))


def test_another_runs_result_is_not_overwritten(result, tmp_path):
    result.save(tmp_path)
    result.save(tmp_path)
    other = le.search(DATA, TEMPLATE, features="mj1", rng=1)
    with pytest.raises(le.InputError, match=r"the data input differs.*seed was 0, not 1"):
        other.save(tmp_path)
    assert le.load(tmp_path) == result
    other.save(tmp_path, overwrite=True)
    assert le.load(tmp_path) == other
    plots = {path.stem for path in tmp_path.glob("*.pdf")}
    assert {"feature-1", "null"} <= plots
    assert not any(name.endswith("-2") for name in plots)  # the first run's second feature


def test_damaged_and_newer_results_are_named(result, tmp_path, no_report):
    with pytest.raises(le.InputError, match="Cannot read"):
        le.load(tmp_path)
    result.save(tmp_path)
    np.savez(tmp_path / "arrays.npz", scores=[1.0])
    with pytest.raises(le.InputError, match="belongs to another run"):
        le.load(tmp_path)
    for text, message in [
        ('{"format_version": 99}', "newer"),
        ("{", "damaged"),
        ('{"format_version": 1}', "damaged"),
    ]:
        (tmp_path / "result.json").write_text(text)
        with pytest.raises(le.InputError, match=message):
            le.load(tmp_path)
        with pytest.raises(le.InputError, match=message):
            result.save(tmp_path)


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: x for key, item in items for place, x in leaves(item, (*path, key)).items()}


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("format-*/*")), ids=lambda x: x.name
)
def test_results_of_every_format_version_open_and_save_again(folder, tmp_path):
    loaded, saved = le.load(folder), json.loads((folder / "result.json").read_text())
    assert loaded.provenance.options == saved["provenance"]["options"]
    assert getattr(loaded, "log_pvalue", None) == saved.get("log_pvalue")
    version = saved.pop("format_version")
    if not any(old >= version and verb == loaded.verb for old, verb in migrations.MIGRATIONS):
        del saved["array_checksums"]
        found = leaves(loaded.to_dict())
        for place, value in leaves(saved).items():
            assert found[place] == (
                pytest.approx(value, rel=1e-12) if type(value) is float else value
            )
    loaded.save(tmp_path)
    assert le.load(tmp_path) == loaded


def test_a_model_in_format_1_gives_the_scores_of_its_release():
    training = le.load(FORMAT_1 / "train")
    scores = training.score({name: np.array([0.1, 0.5]) for name in training.features})
    assert scores == pytest.approx([0.5622158, 0.01521288], rel=1e-5)


def load_edited(verb, edit, folder):
    shutil.copytree(FORMAT_1 / verb, folder, dirs_exist_ok=True)
    document = json.loads((folder / "result.json").read_text())
    edit(document)
    (folder / "result.json").write_text(json.dumps(document))
    return le.load(folder)


def test_only_a_field_with_a_default_may_be_missing(tmp_path):
    assert load_edited("inject", lambda document: document.pop("notes"), tmp_path).notes == ()
    with pytest.raises(le.InputError, match=r"damaged.*'repeats'"):
        load_edited("inject", lambda document: document.pop("repeats"), tmp_path)


@pytest.mark.parametrize(("saved_as", "factor"), [(0, 2), (1, 1)])
@pytest.mark.usefixtures("no_report")
def test_migrations_run_in_order_from_the_saved_version(saved_as, factor, tmp_path, monkeypatch):
    current, today = le.load(FORMAT_1 / "calibrate"), migrations.FORMAT_VERSION
    current.save(tmp_path)
    document = json.loads((tmp_path / "result.json").read_text())
    document["format_version"] = today + saved_as
    (tmp_path / "result.json").write_text(json.dumps(document))

    steps = {
        (today + 1, "calibrate"): lambda old: old.update(log_pvalues=old["log_pvalues"] - 1),
        (today, "calibrate"): lambda old: old.update(log_pvalues=old["log_pvalues"] * 2),
        (today, "search"): dict.clear,
    }
    monkeypatch.setattr(migrations, "MIGRATIONS", steps)
    monkeypatch.setattr(migrations, "FORMAT_VERSION", today + 2)
    assert np.array_equal(le.load(tmp_path).log_pvalues, factor * current.log_pvalues - 1)
