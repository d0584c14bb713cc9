"""Write, then read: every format gives back the same events."""

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import lookeverywhere as le
from lookeverywhere.files.formats import ndarrays, text
from lookeverywhere.files.reader import read_array

pytestmark = pytest.mark.filterwarnings("ignore::Warning:tables")

NAMES = st.from_regex(r"[A-Z][a-z0-9_]{0,5}", fullmatch=True).map(lambda name: f"{name}_1")
DTYPES = st.sampled_from(["f8", "f4", "i8", "i4", "u1", "?"])


@st.composite
def frames(draw):
    events = draw(st.integers(2, 20))
    names = draw(st.lists(NAMES, min_size=1, max_size=5, unique=True))
    values = arrays(DTYPES, events, elements={"allow_nan": False})
    return pd.DataFrame({name: draw(values) for name in names})


@settings(max_examples=12)
@given(frame=frames())
def test_named_columns_come_back_exactly(save, frame):
    found = le.read(save(frame))
    assert list(found) == list(frame)
    for name, written in frame.items():
        np.testing.assert_array_equal(found[name].astype(written.dtype), written)


def _hdf5_matrix(path, values):
    with h5py.File(path, "w") as file:
        file["events"] = values


UNNAMED = {
    "rows.npy": np.save,
    "by_column.npy": lambda path, values: np.save(path, np.asfortranarray(values)),
    "big_endian.npy": lambda path, values: np.save(path, values.astype(">f8")),
    "one.npz": np.savez_compressed,
    "keyed.npz": lambda path, values: np.savez(path, X=np.asfortranarray(values)),
    "several.npz": lambda path, values: np.savez(path, *values.T),
    "savetxt.txt": np.savetxt,
    "aligned.dat": lambda path, values: np.savetxt(path, values, fmt="%30.17e"),
    "savetxt.csv": lambda path, values: np.savetxt(path, values, delimiter=","),
    "matrix.h5": _hdf5_matrix,
    "fixed.h5": lambda path, values: pd.DataFrame(values).to_hdf(path, key="df"),
    "table.h5": lambda path, values: pd.DataFrame(values).to_hdf(path, key="df", format="table"),
    "numbered.csv": lambda path, values: pd.DataFrame(values).to_csv(path),
    "numbered.parquet": lambda path, values: pd.DataFrame(values).to_parquet(path),
}


@pytest.mark.parametrize("name", UNNAMED)
@settings(max_examples=8)
@given(
    values=arrays(
        float, st.tuples(st.integers(2, 9), st.integers(1, 12)), elements={"allow_nan": False}
    )
)
def test_unnamed_columns_go_by_position(tmp_path_factory, name, values):
    path = tmp_path_factory.mktemp("unnamed") / name
    UNNAMED[name](path, values)
    found = le.read(path)
    assert list(found) == [f"x{position}" for position in range(values.shape[1])]
    assert all(dtype.isnative for dtype in found.dtypes)
    np.testing.assert_array_equal(found, values)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(ndarrays, "SLAB_BYTES", 500)
    monkeypatch.setattr(text, "BLOCK_BYTES", 5000)


@pytest.mark.parametrize("name", UNNAMED)
def test_few_columns_of_a_wide_array_are_read_in_pieces(tmp_path, small_pieces, name):
    values = np.random.default_rng(0).normal(size=(301, 12))
    UNNAMED[name](tmp_path / name, values)
    np.testing.assert_array_equal(le.read(tmp_path / name, "x10,x2"), values[:, [10, 2]])


def test_few_columns_of_a_wide_table_are_read_in_pieces(save, small_pieces):
    values = np.random.default_rng(0).normal(size=(301, 12))
    frame = pd.DataFrame(values).add_prefix("c").assign(passes=values[:, 0] > 0)
    found = le.read(save(frame), "c10,c2", where="passes")
    pd.testing.assert_frame_equal(found, frame.loc[frame.passes, ["c10", "c2"]])


def test_a_truncated_file_is_named_as_such(save, frame):
    path = save(frame)
    whole = path.read_bytes()
    is_text = path.suffix in (".csv", ".txt")
    path.write_bytes(whole[: whole.rindex(b".") if is_text else len(whole) // 2])
    with pytest.raises(le.InputError, match=rf"{path.name}.*truncated"):
        le.read(path)


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_pandas_columns_that_are_stored_as_numbers_but_are_not(tmp_path, layout):
    frame = pd.DataFrame({"pt": [1.5, 2.5], "day": pd.to_datetime(["2020", "2021"]), "run": [7, 8]})
    if layout == "table":
        frame["channel"] = pd.Categorical([11, 13])
    frame.set_index(["run", [0, 1]]).to_hdf(tmp_path / "a.h5", key="df", format=layout)
    assert le.read(tmp_path / "a.h5").to_dict("list") == {"pt": [1.5, 2.5]}


def test_hdf5_lists_its_tables_and_takes_one_by_name(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["signal/pt"], file["signal/jets"] = [1.0, 2.0], [[1, 2], [3, 4]]
        file["signal/kind"], file["qcd/pt"], file["version"] = ["e", "µ"], [3.0, 4.0, 5.0], 2
    with pytest.raises(le.InputError, match="Choose from qcd, signal"):
        le.read(tmp_path / "a.h5")
    found = le.read(f"{tmp_path}/a.h5:/signal", "pt,jets[1]", where="kind == 'µ'")
    assert found.values.tolist() == [[2, 4]]
    assert le.read(f"{tmp_path}/a.h5:qcd/pt").pt.tolist() == [3, 4, 5]


def test_hdf5_lists_of_varying_length(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["met"] = [1, 2, 3]
        file.create_dataset("pt", 3, h5py.vlen_dtype(float))[:] = np.array(
            [[5], [], [7, 6]], object
        )
    assert le.read(tmp_path / "a.h5", "met,pt[0]").values.tolist() == [[1, 5], [3, 7]]


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize("names", [["\u03b7", "pt"], [f"feature_{i}" for i in range(900)]])
def test_numpy_names_in_any_script_and_number(tmp_path, names):
    records = np.ones(2, [(name, "f4") for name in names])
    np.save(tmp_path / "a.npy", records)
    np.savez(tmp_path / "a.npz", records)
    assert list(le.read(tmp_path / "a.npy")) == list(le.read(tmp_path / "a.npz")) == names


def test_scores_that_awkward_saved_without_a_name(tmp_path):
    ak.to_parquet(ak.Array([0.1, 0.2]), tmp_path / "a.parquet")
    assert le.read(tmp_path / "a.parquet").to_dict("list") == {"x0": [0.1, 0.2]}


def test_what_is_read_can_be_changed(save, frame):
    for source in (save(frame[:9]), frame):
        found = le.read(source)
        found.loc[0, "pt"] = -1.0
        assert found.pt[0] == -1 != le.read(source).pt[0]


def test_images_are_found_beside_their_labels(tmp_path):
    images = np.arange(24, dtype="u1").reshape(2, 3, 4)
    np.save(tmp_path / "a.npy", images)
    np.savez(tmp_path / "a.npz", labels=[0, 1], images=images)
    np.savez(tmp_path / "two.npz", top=images, qcd=images + 1)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["jets/images"], file["labels"] = images, [0, 1]
    for name in ("a.npy", "a.npz", "two.npz:top", "a.h5", "a.h5:/jets/images"):
        np.testing.assert_array_equal(read_array(f"{tmp_path}/{name}", "top"), images, strict=True)
    assert np.shares_memory(read_array(images, "top"), images)
    assert read_array([tmp_path / "a.npy", tmp_path / "a.h5"], "top").shape == (4, 3, 4)
    with pytest.raises(le.InputError, match="Choose from top, qcd"):
        read_array(tmp_path / "two.npz", "top")
    with pytest.raises(le.InputError, match=r"shape \(2, 3, 4\)"):
        le.read(tmp_path / "a.npz:images")


@pytest.mark.parametrize(
    ("name", "shape", "column", "first"),
    [
        ("JetClassII_example.parquet", (100, 17), "jet_pt", 717.32721),
        ("events_anomalydetection_tiny.h5", (1000, 2101), "x2", 2.7376692),
        ("fact_gamma.hdf5", (1000, 262), "arrival_time_mean", 50.665108),
        ("ntpl001_staff_rntuple_v1-0-0-0.root", (3354, 9), "Age", 58),
        ("uproot-HZZ.root", (2421, 28), "MET_px", 5.9127712),
        ("uproot-Zmumu.root", (2304, 19), "E1", 82.201866),
    ],
)
def test_files_that_other_programs_wrote(real_data, name, shape, column, first):
    found = le.read(real_data / "formats" / name)
    assert found.shape == shape
    assert found[column][0] == pytest.approx(first)
