"""Other libraries' tables keep their column names."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import lookeverywhere as le

pytestmark = pytest.mark.filterwarnings("error")


class Streamed:
    """Has Arrow's protocol and nothing else, as a DuckDB result."""

    def __init__(self, frame):
        self.__arrow_c_stream__ = pa.table(frame).__arrow_c_stream__


class Unknown:
    """A table of some other library, which would also turn into a bare array."""

    def __init__(self, frame):
        self.frame, self.columns = frame, list(frame)

    def __getitem__(self, name):
        return self.frame[name].to_numpy()

    def __array__(self, *_, **__):
        return self.frame.to_numpy()


TABLES = {
    "Dask": lambda frame: dd.from_pandas(frame, 3),
    "Polars": pl.from_pandas,
    "lazy Polars": lambda frame: pl.from_pandas(frame).lazy(),
    "Arrow batch": pa.record_batch,
    "Arrow reader": lambda frame: pa.table(frame).to_reader(),
    "Arrow dataset": lambda frame: pyarrow.dataset.dataset(pa.table(frame)),
    "Arrow structs": lambda frame: pa.array(frame.to_dict("records")),
    "stream": Streamed,
    "unknown": Unknown,
    "dicts": lambda frame: frame.to_dict("records"),
    "named tuples": lambda frame: list(frame.itertuples(index=False)),
    "Series as rows": lambda frame: [row for _, row in frame.iterrows()],
}


@pytest.mark.parametrize("library", TABLES)
def test_columns_go_by_name(frame, library):
    found = le.read(TABLES[library](frame.iloc[:, ::-1]), list(frame), where="pt > 20")
    pd.testing.assert_frame_equal(found, frame[frame.pt > 20], check_dtype=False)


@pytest.mark.parametrize("library", ["Dask", "Polars"])
def test_swapped_columns_are_no_discovery(library):
    rng = np.random.default_rng(0)
    data, template = (
        pd.DataFrame(rng.normal(0, [1, 1.3], (2000, 2)), columns=["a", "b"]) for _ in "12"
    )
    found = le.search(TABLES[library](data), TABLES[library](template[["b", "a"]]), rng=0)
    assert found.features == ("a", "b")
    assert found.pvalue == le.search(data, template, rng=0).pvalue


def test_a_series_keeps_its_name(frame):
    for series in (pl.from_pandas(frame)["eta"], dd.from_pandas(frame, 2).eta, pd.Index(frame.eta)):
        assert le.read(series).to_dict("list") == {"eta": frame.eta.tolist()}
    assert le.read(pd.array([1.0, 2.0])).x0.tolist() == [1, 2]


def test_open_parquet_files(tmp_path, frame):
    frame.to_parquet(path := tmp_path / "a.parquet")
    for source in (pq.ParquetFile(path), pq.ParquetDataset(path), pyarrow.dataset.dataset(path)):
        pd.testing.assert_frame_equal(le.read(source), frame)


def test_polars_lists_nulls_and_categories():
    frame = pl.DataFrame(
        {"pt": [[5.0, 4.0], [3.0], [1.0]], "kind": ["e", None, "mu"]},
        schema_overrides={"kind": pl.Categorical},
    )
    assert le.read(frame, "ht=Sum$(pt)", where="kind != 'mu'").ht.tolist() == [9]


def test_a_named_index_does_not_vanish(tmp_path, frame):
    frame.set_index("pt").to_parquet(tmp_path / "a.parquet")
    for source in (frame.set_index("pt"), tmp_path / "a.parquet"):
        assert le.read(source).attrs["notes"][0].endswith("left out pt (a pandas index).")
        assert le.read(source, "pt").pt.tolist() == frame.pt.tolist()


def test_what_is_no_table_gets_a_message(tmp_path, frame):
    for source in (frame.groupby("jets"), tmp_path.glob("*"), [frame[:1], frame[:2]], pa.scalar(1)):
        with pytest.raises(le.InputError, match="the input"):
            le.read(source)
