import gzip

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot


def _root(make):
    def write(path, frame):
        with uproot.recreate(path) as file:
            getattr(file, make)("events", ak.zip({name: frame[name].to_numpy() for name in frame}))

    return write


def _datasets(path, frame):
    with h5py.File(path, "w", track_order=True) as file:
        for name in frame:
            file[name] = frame[name].to_numpy()


def _compound(path, frame):
    with h5py.File(path, "w") as file:
        file["run/events"] = np.asarray(frame.to_records(index=False))


def _gzipped(path, frame):
    path.write_bytes(gzip.compress(frame.to_csv(index=False).encode()))


WRITERS = {
    "ttree.root": _root("mktree"),
    "rntuple.root": _root("mkrntuple"),
    "datasets.h5": _datasets,
    "compound.h5": _compound,
    "fixed.h5": lambda path, frame: frame.to_hdf(path, key="df", mode="w"),
    "blosc.h5": lambda path, frame: frame.to_hdf(
        path, key="df", mode="w", complib="blosc", complevel=5
    ),
    "table.h5": lambda path, frame: frame.to_hdf(path, key="df", mode="w", format="table"),
    "data_columns.h5": lambda path, frame: frame.to_hdf(
        path, key="df", mode="w", format="table", data_columns=True, index=False
    ),
    "events.parquet": lambda path, frame: frame.to_parquet(path, row_group_size=64),
    "events.csv": lambda path, frame: frame.to_csv(path),
    "events.csv.gz": _gzipped,
    "events.txt": lambda path, frame: frame.to_csv(path, sep=" ", index=False),
    "records.npy": lambda path, frame: np.save(path, frame.to_records(index=False)),
    "columns.npz": lambda path, frame: np.savez(path, **frame),
}


@pytest.fixture(params=WRITERS, scope="session")
def save(request, tmp_path_factory):
    """Write a DataFrame, with its column names, in each format in turn."""

    def write(frame):
        path = tmp_path_factory.mktemp("format") / request.param
        WRITERS[request.param](path, frame)
        return path

    return write


@pytest.fixture
def frame():
    rng = np.random.default_rng(1)
    columns = {"pt": rng.exponential(30, 200), "eta": rng.normal(size=200)}
    return pd.DataFrame(columns | {"jets": rng.poisson(3, 200)})
