import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot

import lookeverywhere as le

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
