import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import lookeverywhere as le
from lookeverywhere.files.reader import read_array, read_samples

pytestmark = pytest.mark.filterwarnings("ignore::Warning:tables")


def test_a_glob_or_a_list_makes_one_sample(tmp_path, frame):
    frame[:50].to_parquet(tmp_path / "part1.parquet")
    frame[50:50].to_parquet(tmp_path / "part2.parquet")
    frame[50:].iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "part3.csv")
    for source in (tmp_path / "part*", sorted(tmp_path.iterdir())):
        pd.testing.assert_frame_equal(le.read(source, where="pt > 20"), frame[frame.pt > 20])


def test_a_glob_takes_a_key(tmp_path):
    for run in (1, 2):
        np.savez(tmp_path / f"run{run}.npz", a=[[run, 0]], b=[[0, 0]])
    assert le.read(f"{tmp_path}/run?.npz:a").x0.tolist() == [1, 2]


def test_a_file_named_twice_is_refused(tmp_path, frame):
    frame.to_csv(tmp_path / "a.csv")
    with pytest.raises(le.InputError, match="named twice"):
        le.read([tmp_path / "a.csv", tmp_path / "*.csv"])


def test_odd_characters_in_a_name_are_taken_as_they_are(save, frame):
    path = save(frame)
    assert len(le.read(path.rename(path.with_name("run[1] 12::30 é.dat")))) == len(frame)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (b"<!DOCTYPE html>\n<html>Not found</html>", "web page"),
        (b"", "empty"),
        (b"ro", "truncated"),
        (b"root\0" + bytes(range(256)), "damaged"),
    ],
)
def test_a_file_that_is_not_the_data(tmp_path, content, cause):
    (tmp_path / "a.root").write_bytes(content)
    with pytest.raises(le.InputError, match=rf"a\.root.*{cause}"):
        le.read(tmp_path / "a.root")


def test_a_folder_and_a_missing_file(tmp_path):
    for read in (le.read, lambda path: read_array(path, "images")):
        with pytest.raises(le.InputError, match="is a folder"):
            read(tmp_path)
        with pytest.raises(le.InputError, match=r"No file matches.*a\.root:tree"):
            read(tmp_path / "a.root:tree")


def test_an_unknown_failure_is_not_called_damage(tmp_path):
    (tmp_path / "a.npy").write_bytes(b"\x93NUMPY\x09\x00\x02\x00\x00\x00{}")
    (tmp_path / "link.csv").symlink_to(tmp_path / "gone.csv")
    for name, cause in {"a.npy": "ValueError: Header", "link.csv": "No such file"}.items():
        with pytest.raises(le.InputError, match=cause) as refusal:
            le.read(tmp_path / name)
        assert "damaged" not in str(refusal.value)


def test_a_url_is_refused(tmp_path, frame):
    frame.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(le.InputError, match="Only local files"):
        le.read((tmp_path / "a.parquet").as_uri())


class Touch:
    """Unpickling this creates a file."""

    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


@pytest.fixture
def trap(tmp_path):
    trap = Touch(tmp_path / "marker")
    pickle.loads(pickle.dumps(trap, 0))
    trap.marker.unlink()  # fails unless the trap works
    yield trap
    assert not trap.marker.exists()


def test_numpy_pickles_never_run(tmp_path, trap):
    np.save(tmp_path / "a.npy", [trap, trap])
    np.savez(tmp_path / "a.npz", x=[trap, trap])
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(trap))
    for name in ("a.npy", "a.npz", "a.npz:x", "a.pkl"):
        with pytest.raises(le.InputError, match="pickle"):
            le.read(tmp_path / name)
        with pytest.raises(le.InputError):
            read_array(tmp_path / name, "images")
    np.savez(tmp_path / "b.npz", x=[trap, trap], y=[1, 2])
    assert list(le.read(tmp_path / "b.npz")) == ["y"]


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_pandas_pickles_never_run(tmp_path, trap, layout):
    path = tmp_path / "a.h5"
    frame = pd.DataFrame({"pt": [1.5, 2.5]} | ({"objects": trap} if layout == "fixed" else {}))
    frame.to_hdf(path, key="df", format=layout)
    payload = np.bytes_(pickle.dumps(trap, 0))
    with h5py.File(path, "r+") as file:
        for node in (file, file["df"], *file["df"].values()):
            node.attrs["info"] = node.attrs["name"] = payload
    assert le.read(path).to_dict("list") == {"pt": [1.5, 2.5]}
    if layout == "table":
        with h5py.File(path, "r+") as file:
            file["df/table"].attrs["values_block_0_kind"] = payload
        with pytest.raises(le.InputError, match="column names"):
            le.read(path)


@pytest.mark.parametrize("content", ["pt,eta\n", "pt,eta\n1,2\n"])
def test_too_few_events_are_refused_by_file_name(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(le.InputError, match=r"a\.csv holds (no events|one event)"):
        read_samples({"data": tmp_path / "a.csv"})


def test_light_formats_import_no_heavy_library(tmp_path, frame):
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", frame)
    script = (
        "import sys; from lookeverywhere.files.reader import read_samples\n"
        "read_samples({name: name for name in sys.argv[1:]}, where='pt > 1')\n"
        "print({'pandas', 'awkward', 'uproot', 'h5py'} & set(sys.modules))"
    )
    found = subprocess.check_output([sys.executable, "-c", script, *tmp_path.iterdir()], text=True)
    assert found == "set()\n"
