"""A folder of files as one sample, and the columns that folder names stand for."""

import numpy as np
import pandas as pd
import pytest
import uproot

import lookeverywhere as le
from lookeverywhere.files.reader import read_array


def write_tree(path, met):
    path.parent.mkdir(parents=True, exist_ok=True)
    with uproot.recreate(path) as file:
        file.mktree("Events", {"met": np.array(met, float)})
        file.mktree("Runs", {"run": np.array([1])})


def test_a_folder_as_a_grid_job_leaves_it(tmp_path):
    write_tree(tmp_path / "0001/tree_3.root.1", [4])
    write_tree(tmp_path / "0000/tree_1.root", [1, 2])
    write_tree(tmp_path / "0000/tree_2.root", [3])
    for name in ("0000/job.log", "README.txt", ".DS_Store", "_SUCCESS"):
        (tmp_path / name).write_text("1\n")
    found = le.read(f"{tmp_path}:Events", "met")
    assert found.met.tolist() == [1, 2, 3, 4]
    assert found.attrs["notes"] == (
        f"{tmp_path}: read 0000/tree_1.root, 0000/tree_2.root, 0001/tree_3.root.1; "
        "left out 0000/job.log, README.txt.",
    )
    assert le.read(f"{tmp_path}/000*:Events").met.tolist() == [1, 2, 3, 4]


def test_folders_of_scores_and_of_images(tmp_path):
    for folder in ("scores [v2]", "images"):
        (tmp_path / folder).mkdir()
    for part in (1, 2):
        np.savetxt(tmp_path / f"scores [v2]/{part}.txt", [part / 4])
        np.save(tmp_path / f"images/{part}.npy", np.ones((part, 3, 3)))
    assert le.read(tmp_path / "scores [v2]").x0.tolist() == [0.25, 0.5]
    assert read_array(tmp_path / "images", "images").shape == (3, 3, 3)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a.csv", "a.parquet"], r"\.csv, \.parquet files.*copies"),
        (["a.csv", "a.csv.gz"], r"\.csv, \.csv\.gz files.*copies"),
        (["merged.root", "parts/a.root"], "different depths"),
        (["0000/a.root", "0000/failed/a.root"], "different depths"),
        (["job.log"], "a folder with no ROOT"),
    ],
)
def test_a_folder_that_may_hold_events_twice_is_refused(tmp_path, names, cause):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(le.InputError, match=cause):
        le.read(tmp_path)


def test_partition_columns_are_kept(tmp_path):
    frame = pd.DataFrame({"pt": [1.0, 2, 3], "year": [2016, 2017, 2017], "era": ["B", "B/C", "D"]})
    frame.to_parquet(top := tmp_path / "events", partition_cols=["year", "era"])
    for source in (top, top / "*/*/*.parquet", sorted(top.rglob("*.parquet"))):
        assert le.read(source).to_dict("list") == {"pt": [1, 2, 3], "year": [2016, 2017, 2017]}
        assert le.read(source, "year", where="era == 'B/C'").index.tolist() == [1]


def test_the_folder_that_names_a_sample_is_no_column(tmp_path):
    """Data and template would differ in it for certain."""
    pd.DataFrame({"pt": [1.0, 2], "is_mc": [0, 1]}).to_parquet(tmp_path, partition_cols=["is_mc"])
    for source in ("is_mc=1", "is_mc=1/*.parquet", next((tmp_path / "is_mc=1").iterdir())):
        assert le.read(tmp_path / source).to_dict("list") == {"pt": [2]}
