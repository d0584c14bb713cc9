"""HDF5 files that are sound but unusual, and those that would give values they do not hold."""

import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest

import lookeverywhere as le
from lookeverywhere.files.reader import read_array


@pytest.fixture
def virtual(tmp_path):
    def write(rows=4):
        layout = h5py.VirtualLayout((rows,), "f8")
        for part in (0, 1):
            with h5py.File(tmp_path / f"part{part}.h5", "w") as file:
                file["score"] = [part + 0.25, part + 0.5]
            layout[2 * part : 2 * part + 2] = h5py.VirtualSource(f"part{part}.h5", "score", (2,))
        with h5py.File(tmp_path / "all.h5", "w") as file:
            file.create_virtual_dataset("score", layout)
        return tmp_path / "all.h5"

    return write


def test_a_virtual_dataset_needs_its_sources(tmp_path, virtual):
    path = virtual()
    assert le.read(path).score.tolist() == [0.25, 0.5, 1.25, 1.5]
    with h5py.File(tmp_path / "part1.h5", "r+") as file:
        file.move("score", "renamed")
    with pytest.raises(le.InputError, match=r"part1\.h5:score, which is missing"):
        le.read(path)
    (tmp_path / "part0.h5").unlink()
    with h5py.File(path) as file:
        for source in (path, file, file["score"]):
            with pytest.raises(le.InputError, match=r"part0\.h5:score, which is missing"):
                le.read(source)
    with pytest.raises(le.InputError, match="missing"):
        read_array(path, "scores")


def test_a_virtual_dataset_with_a_gap_is_refused(virtual):
    with pytest.raises(le.InputError, match="never written"):
        le.read(virtual(rows=6))


def test_a_virtual_dataset_with_a_short_source_is_refused(tmp_path, virtual):
    path = virtual()
    with h5py.File(tmp_path / "part1.h5", "w") as file:
        file["score"] = [1.25]
    with pytest.raises(le.InputError, match=r"all\.h5"):
        le.read(path)


def test_values_that_were_never_written_are_not_zeros(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("stopped", 4, "f8", chunks=(2,), compression="gzip")[:2] = 1
        file.create_dataset("forgotten", 4, "f8")
        file.create_dataset("label", 4, "f8", fillvalue=0)
    for name in ("stopped", "forgotten"):
        with pytest.raises(le.InputError, match=f"'/{name}' was never written"):
            le.read(tmp_path / "a.h5", name)
    assert le.read(tmp_path / "a.h5", "label").label.tolist() == [0] * 4


def test_links_are_followed(tmp_path):
    with h5py.File(tmp_path / "friend.h5", "w") as file:
        file["score"] = [5, 6]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["events/x"] = [1, 2]
        file["events/y"] = h5py.SoftLink("/events/x")
        file["events/z"] = h5py.ExternalLink("friend.h5", "score")
        file["events/loop"] = file["latest"] = h5py.SoftLink("/events")
    for name in ("a.h5", "a.h5:events", "a.h5:latest"):
        assert le.read(tmp_path / name).to_dict("list") == {"x": [1, 2], "y": [1, 2], "z": [5, 6]}
    (tmp_path / "friend.h5").unlink()
    assert (
        "links to a missing file or dataset: events/z"
        in le.read(tmp_path / "a.h5").attrs["notes"][0]
    )


@pytest.mark.parametrize("size", [512, 2**16])
def test_a_user_block_may_hold_anything(tmp_path, size):
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=size) as file:
        file["x"] = [1, 2]
    with (tmp_path / "a.h5").open("r+b") as file:
        file.write(b"<html>About this sample")
    assert le.read(tmp_path / "a.h5").x.tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
def test_pickled_column_names_are_refused(tmp_path):
    pd.DataFrame({0: [1.0, 2], "a": [3.0, 4]}).to_hdf(tmp_path / "a.h5", key="df")
    with pytest.raises(le.InputError, match="pickled column names"):
        le.read(tmp_path / "a.h5")


@pytest.mark.parametrize("mode", ["pass", "file.swmr_mode = True"])
def test_a_file_that_is_being_written_is_not_called_damaged(tmp_path, mode):
    script = (
        "import h5py, sys; file = h5py.File(sys.argv[1], 'w', libver='latest')\n"
        f"file['x'] = [1, 2]; {mode}; file.flush(); print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, tmp_path / "a.h5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(le.InputError, match="another program has it open for writing"):
            le.read(tmp_path / "a.h5")
    assert le.read(tmp_path / "a.h5").x.tolist() == [1, 2]


def test_an_unknown_compression_is_not_called_damage(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("x", 2, "f8", compression=300, allow_unknown_filter=True)
        dataset.id.write_direct_chunk((0,), np.ones(2).tobytes())
    with pytest.raises(le.InputError, match="compression or feature that is not installed"):
        le.read(tmp_path / "a.h5")
