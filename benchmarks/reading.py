"""Time and memory of reading 4 columns, beside the bare library call for each format.

Usage: python benchmarks/reading.py [--events N] [--columns 4 200] [FORMAT ...]
       python benchmarks/reading.py --jets    (only expressions over lists, beside Awkward by hand)
The widest files take 8 GB each in the temporary folder, one at a time. Needs Linux.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import uproot
from common import print_table, seconds

import lookeverywhere as le

WANTED = ["x0", "x1", "x2", "x3"]
BATCH = 250_000


def batch(events, columns):
    """Four random float32 columns, and zeros in the others to keep the writing quick."""
    values = np.zeros((events, columns), np.float32)
    values[:, :4] = np.random.default_rng(0).standard_normal((events, 4), np.float32)
    return pd.DataFrame(values, columns=[f"x{i}" for i in range(columns)])


def write_parquet(path, frame, batches):
    table = pa.Table.from_pandas(frame)
    with pq.ParquetWriter(path, table.schema, use_dictionary=False) as writer:
        for _ in range(batches):
            writer.write_table(table)


def write_root(path, frame, batches, make):
    columns = {name: np.ascontiguousarray(frame[name]) for name in frame}
    with uproot.recreate(path, compression=uproot.ZSTD(1)) as file:
        tree = getattr(file, make)("events", columns)
        for _ in range(batches - 1):
            tree.extend(columns)


def write_datasets(path, frame, batches):
    with h5py.File(path, "w") as file:
        for name in frame:
            dataset = file.create_dataset(name, len(frame) * batches, np.float32)
            if name in WANTED:
                dataset[:] = np.tile(frame[name], batches)


def fill(array, rows):
    for start in range(0, len(array), len(rows)):
        array[start : start + len(rows)] = rows


def write_compound(path, frame, batches):
    rows = np.ascontiguousarray(frame).view([(name, "f4") for name in frame])[:, 0]
    with h5py.File(path, "w") as file:
        fill(file.create_dataset("events", len(frame) * batches, rows.dtype), rows)


def write_pandas_fixed(path, frame, batches):
    frame[:2].to_hdf(path, key="df")  # then grown in place, since pandas needs it all in memory
    with h5py.File(path, "r+") as file:
        del file["df/block0_values"]
        shape = (len(frame) * batches, frame.shape[1])
        fill(file.create_dataset("df/block0_values", shape, "f4"), np.ascontiguousarray(frame))


def write_pandas_table(path, frame, batches):
    for _ in range(batches):
        frame.to_hdf(path, key="df", append=True, index=False)


def write_text(path, frame, batches, delimiter):
    rows = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), rows, options)
    with path.open("wb") as file:
        file.write(delimiter.join(frame).encode() + b"\n")
        file.writelines([rows.getvalue()] * batches)


def write_npy(path, frame, batches):
    shape = (len(frame) * batches, frame.shape[1])
    fill(np.lib.format.open_memmap(path, "w+", np.float32, shape), np.ascontiguousarray(frame))


def write_npz(path, frame, batches):
    unwanted = np.zeros(len(frame) * batches, np.float32)
    columns = dict.fromkeys(frame, unwanted) | {one: np.tile(frame[one], batches) for one in WANTED}
    np.savez(path, **columns)


def read_csv(path, delimiter):
    table = pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(delimiter=delimiter),
        convert_options=pyarrow.csv.ConvertOptions(include_columns=WANTED),
    )
    return [column.to_numpy() for column in table.columns]


def read_npy(path):
    mapped = np.load(path, mmap_mode="r")
    return np.load(path) if mapped.shape[1] == len(WANTED) else mapped[:, :4].copy()


# By name: the suffix, the writer, and the library's own call that gives the columns in NumPy.
FORMATS = {
    "parquet": (
        ".parquet",
        write_parquet,
        lambda path: [one.to_numpy() for one in pq.read_table(path, columns=WANTED).columns],
    ),
    "ttree": (
        ".root",
        lambda *arguments: write_root(*arguments, "mktree"),
        lambda path: uproot.open(path)["events"].arrays(WANTED, library="np"),
    ),
    "rntuple": (
        ".root",
        lambda *arguments: write_root(*arguments, "mkrntuple"),
        lambda path: ak.unzip(uproot.open(path)["events"].arrays(WANTED)),
    ),
    "hdf5-datasets": (
        ".h5",
        write_datasets,
        lambda path: [h5py.File(path)[name][:] for name in WANTED],
    ),
    "hdf5-compound": (
        ".h5",
        write_compound,
        lambda path: h5py.File(path)["events"].fields(WANTED)[:],
    ),
    "pandas-fixed": (
        ".h5",
        write_pandas_fixed,
        lambda path: h5py.File(path)["df/block0_values"][:, :4],
    ),
    "pandas-table": (
        ".h5",
        write_pandas_table,
        lambda path: pd.concat(pd.read_hdf(path, columns=WANTED, chunksize=BATCH)),
    ),
    "csv": (
        ".csv",
        lambda *arguments: write_text(*arguments, ","),
        lambda path: read_csv(path, ","),
    ),
    "text": (
        ".txt",
        lambda *arguments: write_text(*arguments, " "),
        lambda path: read_csv(path, " "),
    ),
    "npy": (".npy", write_npy, read_npy),
    "npz": (".npz", write_npz, lambda path: [np.load(path)[name] for name in WANTED]),
}


def read_afresh(path, columns):
    path.touch()  # or a ROOT file's list of branches would be remembered from the last read
    return le.read(path, columns)


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def print_memory_growth(path, small):
    """Peak memory during a read less that before it, over the size of the columns read."""
    le.read(small, WANTED)  # imports
    before = megabytes("VmRSS")
    size = le.read(path, WANTED).memory_usage(index=False).sum() / 2**20
    print((megabytes("VmHWM") - before) / size)


def measure(name, events, columns, repeats):
    suffix, write, bare = FORMATS[name]
    with tempfile.TemporaryDirectory() as folder:
        path, small = Path(folder, f"events{suffix}"), Path(folder, f"small{suffix}")
        write(small, batch(100, 4), 1)
        write(path, batch(BATCH, columns), events // BATCH)
        bare(small), le.read(small, WANTED)
        theirs = seconds(lambda: bare(path), repeats)
        ours = seconds(lambda: read_afresh(path, WANTED), repeats)
        written = np.tile(batch(BATCH, 4), (events // BATCH, 1))
        np.testing.assert_array_equal(le.read(path, WANTED).to_numpy(np.float32), written)
        memory = subprocess.check_output([sys.executable, __file__, "--memory", path, small])
    return name, columns, theirs, ours, ours / theirs, float(memory)


def write_jets(path, events, make, triggers):
    """As in NanoAOD: about five jets an event, in baskets of 100,000 events."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(5, events)
    jets = {
        "Jet_pt": 15 + rng.exponential(30, counts.sum()).astype("f4"),
        "Jet_eta": rng.normal(0, 2, counts.sum()).astype("f4"),
        "Jet_jetId": rng.choice(np.array([0, 2, 6], "i4"), counts.sum()),
    }
    jets = {name: ak.unflatten(values, counts) for name, values in jets.items()}
    flags = {f"HLT_{number}": np.zeros(100_000, bool) for number in range(triggers)}
    parts = [
        {name: ak.to_packed(lists[start : start + 100_000]) for name, lists in jets.items()} | flags
        for start in range(0, events, 100_000)
    ]
    with uproot.recreate(path, compression=uproot.ZSTD(1)) as file:
        tree = getattr(file, make)("Events", parts[0])
        for part in parts[1:]:
            tree.extend(part)


# By expression: the branches that it needs, and the same in Awkward.
OVER_JETS = {
    "Sum$(Jet_pt)": (["Jet_pt"], lambda pt: ak.sum(pt, axis=1)),
    "Sum$(Jet_pt * (Jet_pt > 30))": (["Jet_pt"], lambda pt: ak.sum(pt * (pt > 30), axis=1)),
    "Sum$(Jet_pt > 30 && abs(Jet_eta) < 2.5 && (Jet_jetId & 2))": (
        ["Jet_pt", "Jet_eta", "Jet_jetId"],
        lambda pt, eta, bits: ak.sum((pt > 30) & (abs(eta) < 2.5) & (bits & 2 != 0), axis=1),
    ),
}


def measure_jets(path, expression, repeats):
    branches, compute = OVER_JETS[expression]

    def by_hand():
        with uproot.open(path) as file:
            return compute(*(file["Events"][name].array() for name in branches)).to_numpy()

    def ours():
        return read_afresh(path, [expression]).iloc[:, 0]

    np.testing.assert_allclose(ours(), by_hand(), rtol=1e-5)
    for clock in (time.perf_counter, time.process_time):
        theirs, our_time = seconds(by_hand, repeats, clock), seconds(ours, repeats, clock)
        yield from (theirs, our_time, our_time / theirs)


def jet_rows(repeats):
    for name, make, triggers in [
        ("TTree", "mktree", 0),
        ("TTree, 1,000 more branches", "mktree", 1000),
        ("RNTuple", "mkrntuple", 0),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            write_jets(path := Path(folder, "jets.root"), 1_000_000, make, triggers)
            for expression in OVER_JETS:
                yield name, f"`{expression}`", *measure_jets(path, expression, repeats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(FORMATS))
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--columns", type=int, nargs="+", default=[4, 200])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jets", action="store_true")
    parser.add_argument("--memory", nargs=2, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    warnings.filterwarnings("ignore", module="tables")
    if asked.memory:
        print_memory_growth(*asked.memory)
    elif not asked.jets:
        print_table(
            f"Reading 4 columns of {asked.events:,} events",
            ["Format", "Columns", "Library (s)", "le.read (s)", "Ratio", "Memory / size"],
            (
                measure(name, asked.events, columns, asked.repeats)
                for name in asked.formats
                for columns in asked.columns
            ),
        )
    if asked.jets or len(sys.argv) == 1:
        print_table(
            "Expressions over the jets of 1,000,000 events",
            [
                "Format",
                "Expression",
                "By hand (s)",
                "le.read (s)",
                "Ratio",
                "CPU by hand (s)",
                "CPU of le.read (s)",
                "Ratio",
            ],
            jet_rows(asked.repeats),
        )
