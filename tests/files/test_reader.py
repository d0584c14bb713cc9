import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lookeverywhere as le
from lookeverywhere.files.reader import column_names, read_samples


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.to_dict("list"),
        lambda frame: dict(frame.items()),
        lambda frame: frame.to_records(index=False),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"jets": "category"}),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: pd.DataFrame(frame.to_numpy()),
        lambda frame: ak.Array(frame.to_dict("list")),
        lambda frame: pa.Table.from_pandas(frame.set_index(frame.index[::-1].to_numpy())),
        lambda frame: frame.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()} "),
    ],
)
def test_inputs_in_memory_line_up(frame, convert):
    _, template = read_samples({"data": frame, "template": convert(frame)})
    assert (template.source, template.rows, template.weights) == ("template", None, None)
    pd.testing.assert_frame_equal(pd.DataFrame(template.columns), frame, check_dtype=False)


def test_one_column_of_scores():
    scores = np.linspace(0, 1, 5)
    for source in (scores, list(scores), pd.Series(scores), ak.Array(scores), pa.array(scores)):
        assert le.read(source).to_dict("list") == {"x0": list(scores)}
    assert column_names(pd.Series(scores, name="bdt")) == ["bdt"]


def test_columns_keep_their_type_and_are_not_copied():
    columns = {"a": np.ones(3, "f4"), "b": np.arange(3, dtype="i2"), "c": np.ones(3, bool)}
    for source in (columns, pd.DataFrame(columns, copy=False)):
        (events,) = read_samples({"data": source})
        assert all(np.shares_memory(events.columns[name], columns[name]) for name in columns)


def test_default_features_are_the_shared_numeric_columns(frame):
    data, template = read_samples(
        {"data": frame.assign(run=1, kind="e", w=1), "template": frame.assign(truth=0, w=2.0)},
        exclude="JETS",
        weights={"template": "w / 2"},
        also=["pt", "mass=2*pt"],
    )
    assert data.names == template.names == ("eta", "pt", "mass")
    assert data.notes == (
        "data: left out run (not shared by all inputs).",
        "data: left out kind (not numeric).",
    )
    assert template.notes == ("template: left out truth (not shared by all inputs).",)
    assert data.weights is None
    assert template.weights.tolist() == [1] * len(frame)


def test_names_that_differ_only_in_case_stay_apart():
    both = {"M": [1, 2], "m": [3, 4]}
    _, template = read_samples({"data": both, "template": {"m": [5, 6], "M": [7, 8]}})
    assert template.matrix().tolist() == [[7, 5], [8, 6]]
    assert read_samples({"data": both, "template": {"m": [5, 6]}})[0].names == ("m",)


def test_weights_follow_the_selection(frame):
    weights = np.arange(len(frame))
    (events,) = read_samples({"data": frame}, where="pt > 30", weights={"data": weights})
    assert events.weights.tolist() == events.rows.tolist() == list(frame.index[frame.pt > 30])


def test_an_array_lines_up_with_a_table_that_has_a_weight_column(frame):
    sources = {"data": frame.to_numpy(), "template": frame.assign(w=1.0)}
    data, template = read_samples(sources, weights={"template": "w"})
    np.testing.assert_array_equal(data.matrix(), template.matrix())


def test_unnamed_weights_never_displace_a_feature():
    sources = {"data": np.ones((3, 2)), "template": np.ones((3, 3))}
    assert read_samples(sources, weights={"template": "x2"})[1].names == ("x0", "x1")
    with pytest.raises(le.InputError, match="weights in the last column"):
        read_samples(sources, weights={"template": "x0"})


@pytest.mark.parametrize(
    "column",
    [
        [1.0, 2.0, np.inf, np.nan],
        [1, 2, None, None],
        pd.array([1, 2, None, None], dtype="Int64"),
        pd.array([True, False, None, None], dtype="boolean"),
        np.ma.masked_array([1, 2, 3, 4], [0, 0, 1, 1]),
        ak.Array([1, 2, None, None]),
        pa.array([1, 2, None, None]),
    ],
)
def test_missing_values_matter_only_where_they_are_used(column):
    sources = {"data": {"a": column, "row": np.arange(4)}}
    with pytest.raises(le.InputError, match=r"'a' is NaN.* 2 of 3 rows, first in row 2"):
        read_samples(sources, where="row > 0")
    assert len(read_samples(sources, where="row < 2")[0]) == 2
    assert len(read_samples(sources, features="row")[0]) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"features": "pt,etta"}, "data has no column 'etta'. Nearest: eta"),
        ({"exclude": "jet"}, "no column 'jet'. Nearest: jets"),
        ({"where": "mass > 1"}, "no column 'mass'. It has: pt, eta, jets"),
        ({"where": "pt < 0"}, "data holds no events"),
        ({"where": np.ones(200, bool)}, "expression as text"),
        ({"features": "pt", "also": ["PT"]}, "'pt' is asked for twice"),
        ({"features": "pt", "exclude": "eta"}, "exclude does not apply"),
        ({"features": ""}, "empty"),
        ({"features": [0, 1]}, "x0, x1"),
        ({"exclude": "pt,eta,jets"}, "no numeric column left"),
        ({"weights": {"data": [1, 2]}}, "200 events. Give one number for each"),
    ],
)
def test_bad_options(frame, options, cause):
    with pytest.raises(le.InputError, match=cause):
        read_samples({"data": frame}, **options)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (np.ones((5, 2)), "template has 2 unnamed column.*data has 3"),
        ({"mass": [1, 2]}, r"data \(pt, eta, jets\) and template \(mass\) share no"),
        ({"pt": [1, 2], "eta": [1, 2, 3]}, "'pt' has 2 rows but 'eta' has 3"),
        ([[1, 2], [3]], "rows of equal length"),
        (None, "not a path, a table or an array"),
        (np.array([["a"], ["b"]]), "Convert them to numbers"),
        (np.ones((3, 20_000)), "transpose"),
    ],
)
def test_bad_samples(frame, template, cause):
    with pytest.raises(le.InputError, match=cause):
        read_samples({"data": frame, "template": template})


def test_any_text_can_name_a_column(tmp_path):
    names = ["<script>", "[bold]", "$x^$", "a=b", "m, GeV", "µ"]
    pd.DataFrame([range(6), range(6)], columns=names).to_csv(tmp_path / "a.csv")
    assert list(le.read(tmp_path / "a.csv")) == list(le.read(tmp_path / "a.csv", names)) == names
    assert list(le.read(tmp_path / "a.csv", "`m, GeV`, [bold]")) == ["m, GeV", "[bold]"]
