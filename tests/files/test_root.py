import os
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot

import lookeverywhere as le

DATA = Path(__file__).with_name("data")
JETS = ak.Array({"Jet_pt": [[50.0, 20.0], [], [70.0], [40.0, 30.0, 10.0]], "met": [1, 2, 3, 4]})


def test_several_trees_are_listed(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("nominal", {"x": np.zeros(3)})
        file.mkrntuple("shifted/up", {"x": np.ones(3)})
        file["histogram"] = np.histogram([1, 2])
    for name in ("a.root", "a.root:nomnal"):
        with pytest.raises(le.InputError, match="Choose from nominal, shifted/up, as in"):
            le.read(tmp_path / name)
    assert le.read(tmp_path / "a.root:shifted/up").x.tolist() == [1, 1, 1]


def test_the_latest_cycle_is_read_once(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("events", {"x": np.zeros(2)})
    with uproot.update(tmp_path / "a.root") as file:
        file.mktree("events", {"x": np.ones(3)})
    assert uproot.open(tmp_path / "a.root").keys() == ["events;1", "events;2"]
    assert le.read(tmp_path / "a.root").x.tolist() == [1, 1, 1]
    assert le.read(tmp_path / "a.root:events;1").x.tolist() == [0, 0]


def test_a_file_that_is_written_again_is_read_again(tmp_path):
    for name in ("x", "y"):  # of the same size and date, as a copy can leave them
        with uproot.recreate(tmp_path / "a.root", compression=None) as file:
            file.mktree("events", {name: np.zeros(2)})
        os.utime(tmp_path / "a.root", (0, 0))
        assert list(le.read(tmp_path / "a.root")) == [name]


@pytest.fixture(params=["mktree", "mkrntuple", "parquet", "awkward", "arrow", "pandas", "dict"])
def jets(request, tmp_path):
    if request.param.startswith("mk"):
        with uproot.recreate(tmp_path / "a.root") as file:
            getattr(file, request.param)("events", {name: JETS[name] for name in JETS.fields})
        return tmp_path / "a.root"
    ak.to_parquet(JETS, tmp_path / "a.parquet")
    return {
        "parquet": tmp_path / "a.parquet",
        "awkward": JETS,
        "arrow": ak.to_arrow_table(JETS),
        "pandas": pd.DataFrame(JETS.tolist()),
        "dict": {name: JETS[name].tolist() for name in JETS.fields},
    }[request.param]


def test_a_list_as_a_feature_shows_how_to_pick_an_element(jets):
    with pytest.raises(le.InputError, match=r"'Jet_pt' holds a list.*Jet_pt\[0\]"):
        le.read(jets, "jet_pt")


def test_sums_over_jets_in_every_format(jets):
    found = le.read(jets, "ht=Sum$(Jet_pt * (Jet_pt > 25)), n=Length$(Jet_pt), Max$(Jet_pt)")
    assert found.values.tolist() == [[50, 2, 50], [0, 0, 0], [70, 1, 70], [70, 3, 40]]


def test_events_that_lack_an_element_are_dropped_and_counted(jets):
    found = le.read(jets, "Jet_pt[1], last=Jet_pt[-1] + met", where="Jet_pt[0] > 45")
    assert found.to_dict("index") == {0: {"Jet_pt[1]": 20, "last": 21}}
    (note,) = found.attrs["notes"]
    assert note.endswith("1 of 4 events; 1 lack Jet_pt[0], 1 fail the selection, 1 lack Jet_pt[1].")
    assert le.read(jets, "Jet_pt[999999999]").empty


def test_nested_fields_and_nested_lists(tmp_path):
    events = ak.Array({"Jet": [[{"pt": 5.0}], []], "hits": [[[1], [2, 3]], [[4], [5, 6]]]})
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mkrntuple("events", events)
    ak.to_parquet(events, tmp_path / "a.parquet")
    for source in (events, tmp_path / "a.root", tmp_path / "a.parquet"):
        assert le.read(source, "Jet.pt[0], hits[1][1]").values.tolist() == [[5, 3]]
    with pytest.raises(le.InputError, match=r"hits\[0\]\[0\]"):
        le.read(events, "hits[0]")


def test_jagged_branches_agree_with_uproot(real_data):
    path = real_data / "formats" / "uproot-HZZ.root"
    px = uproot.open(path)["events"]["Muon_Px"].array()
    np.testing.assert_array_equal(le.read(path, "Muon_Px[1]").iloc[:, 0], px[ak.num(px) > 1, 1])


def test_a_member_is_named_by_its_path():
    first = {
        **{"mu.pt": 10, "el.pt": 20, "tau.pt": 30, "leaves.pt": 40, "met": 50},
        **{"pair.first.pt": 20, "pair.second.pt": 10, "top.fP.fX": 60},
    }
    found = le.read(DATA / "objects.root")
    assert found[list(first)].to_dict("list") == {name: [pt, pt + 1] for name, pt in first.items()}
    assert found.attrs["notes"][-1].endswith("left out histogram (not numeric).")
    sums = le.read(DATA / "objects.root", "Sum$(tracks.fX), Sum$(hits)")
    assert sums.values.tolist() == [[1, 3], [3, 6]]
    with pytest.raises(le.InputError, match=r"no column 'pt'. Nearest: mu\.pt, el\.pt"):
        le.read(DATA / "objects.root", "pt")


def test_a_field_that_cannot_be_read_spoils_no_other():
    found = le.read(DATA / "rntuple.root")
    assert list(found) == ["met", "mass", "pair.0", "pair.1"]
    np.testing.assert_array_equal(found, [[50, np.nan, 0, 0.5], [51, 91, 1, 0.5]])
    assert found.attrs["notes"][0].endswith("left out top (not numeric).")


@pytest.mark.parametrize("name", ["objects.root", "rntuple.root"])
def test_what_uproot_has_open_is_read(name):
    with uproot.open(DATA / name) as file:
        branch = [file["Events/met"]] if name == "objects.root" else []
        for source in (file, file["Events"], *branch):
            assert le.read(source, "met").met.tolist() == [50, 51]


def test_a_histogram_is_called_one(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file["b"] = np.histogram([1, 2])
    for source in (
        tmp_path / "a.root",
        tmp_path / "a.root:b",
        uproot.open(tmp_path / "a.root")["b"],
    ):
        with pytest.raises(le.InputError, match=r"is a TH1D, not a tree.*--histograms"):
            le.read(source)
