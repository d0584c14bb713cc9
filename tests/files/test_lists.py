"""Sums, counts, extrema, elements and cuts over lists."""

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lookeverywhere as le
from lookeverywhere.files import selection

EVENTS = {
    "nJet": [2, 0, 1, 3],
    "pt": [[50.0, 20.0], [], [70.0], [40.0, 35.0, 10.0]],
    "eta": [[1.0, -3.0], [], [-0.5], [2.5, 0.25, -1.0]],
    "id": [[6, 2], [], [0], [2, 7, 4]],
    "mu": [[5.0], [8.0, 6.0], [], [9.0, 7.0, 3.0]],
    "flags": [2, 3, 4, 5],
    "mask": [4, 4, 4, 4],
    "x": [-1.5, 0, 2.5, 49],
}

# What TTreeFormula of ROOT 6.40 gives for these events. None is an event with no value.
FROM_ROOT = {
    "Sum$(pt)": [70, 0, 70, 85],
    "Sum$(pt[])": [70, 0, 70, 85],
    "Sum$(pt*(pt>30))": [50, 0, 70, 75],
    "Sum$(pt>30 && abs(eta)<2.4)": [1, 0, 1, 1],
    "Sum$(pt>30)>=1 && x<10": [1, 0, 1, 0],
    "Sum$(pt*x)": [-105, 0, 175, 4165],
    "Sum$(x)": [-1.5, 0, 2.5, 49],
    "Sum$(pt[1])": [20, 0, 0, 35],
    "Sum$(mu*pt[1])": [100, 0, 0, 665],
    "Sum$(pt>pt[0]/2)": [1, 0, 1, 2],
    "Sum$(pt/Max$(pt))": [1.4, 0, 1, 2.125],
    "Sum$(pt>Sum$(pt)/nJet)": [1, 0, 0, 2],
    "Sum$(pt)+Length$(mu)": [71, 2, 70, 88],
    "Sum$((id&2)>0)": [2, 0, 0, 2],
    "Sum$(id&2)": [4, 0, 0, 4],
    "Length$(pt)": [2, 0, 1, 3],
    "Length$(pt>30)": [2, 0, 1, 3],
    "Length$(pt[1])": [1, 0, 0, 1],
    "Length$(x)": [1, 1, 1, 1],
    "Max$(pt)": [50, 0, 70, 40],
    "Max$(-pt)": [-20, 0, -70, -10],
    "Max$(pt[1])": [20, 0, 0, 35],
    "Min$(pt)": [20, 0, 70, 10],
    "Min$(eta)": [-3, 0, -0.5, -1],
    "MaxIf$(pt,eta<0)": [20, 0, 70, 10],
    "MaxIf$(-pt,eta<0)": [-20, 0, -70, -10],
    "MinIf$(pt,pt>30)": [50, 0, 70, 35],
    "MinIf$(pt,eta>5)": [0, 0, 0, 0],
    "Alt$(pt[1],-1)": [20, -1, -1, 35],
    "Alt$(pt[1]+mu[0],-1)": [25, -1, -1, 44],
    "Alt$(pt[2],Alt$(pt[1],0))": [20, 0, 0, 10],
    "Alt$(x,3)": [-1.5, 0, 2.5, 49],
    "pt[1]>30 || x>-5": [1, None, None, 1],
    "flags&1": [0, 1, 0, 1],
    "flags|8": [10, 11, 12, 13],
    "flags&mask": [0, 0, 4, 4],
    "flags&2^2": [0, 0, 4, 4],
    "flags&0x4": [0, 0, 4, 4],
    "(flags&4)==4": [0, 0, 1, 1],
    "flags>2&x<10": [0, 1, 1, 0],
    "flags&2&&x": [1, 0, 0, 0],
    "flags|1&2": [2, 3, 4, 5],
    "flags&1|8": [8, 9, 8, 9],
    "flags&1+2": [2, 3, 0, 1],
    "1<<flags": [4, 8, 16, 32],
    "flags>>1&1": [1, 1, 0, 0],
    "flags&1<<2": [0, 0, 4, 4],
    "flags<<1>6": [0, 0, 1, 1],
    "!x>1": [0, 0, 0, 0],
    "flags/2": [1, 1.5, 2, 2.5],
    "floor(x/49.0)": [-1, 0, 0, 1],
    "x>0?1:2": [2, 2, 1, 1],
    "int(x)": [-1, 0, 2, 49],
    "sq(x)": [2.25, 0, 6.25, 2401],
    "fmod(x,2)": [-1.5, 0, 0.5, 1],
    "TMath::Hypot(x,3)": [3.354101966, 3, 3.905124838, 49.09175083],
    "TVector2::Phi_mpi_pi(x)": [-1.5, 0, 2.5, -1.265482457],
}
# Where ROOT gives NaN, or drops events that the expression provides for.
OUR_OWN = {
    "pt[nJet - 1]": [20, None, 70, 10],
    "Alt$(mu[id[0] - 1], -1)": [-1, -1, -1, 7],
    "Alt$(mu[nJet - 2], -1)": [5, -1, -1, 7],
    "Sum$(Alt$(mu[id], 0))": [0, 0, 0, 3],
    "pt[0] + (nJet > 1 ? pt[1] : 0)": [70, None, 70, 75],
    "Alt$(pt[1], mu[0])": [20, 8, None, 35],
}


@pytest.fixture(params=[selection.BATCH, 3])
def batches(request, monkeypatch):
    monkeypatch.setattr(selection, "BATCH", request.param)


def compute(expression, events):
    return le.read(events, [f"result={expression}"]).result


@pytest.mark.parametrize(("expression", "expected"), (FROM_ROOT | OUR_OWN).items())
def test_expressions_mean_what_they_do_in_root(batches, expression, expected):
    expected = {row: value for row, value in enumerate(expected) if value is not None}
    assert compute(expression, ak.Array(EVENTS)).to_dict() == pytest.approx(expected, rel=1e-9)


NUMBERS = st.lists(st.integers(-50, 50), max_size=3)


@given(st.lists(st.lists(NUMBERS, max_size=3), max_size=6))
def test_lists_of_lists_agree_with_loops(hits):
    hits = [[[1]], *hits]
    events = ak.Array({"hits": hits})[::-1][::-1]  # no longer laid out in order
    flat = [[hit for layer in event for hit in layer] for event in hits]
    expected = {
        "Sum$(hits * (hits > 3))": [sum(hit for hit in one if hit > 3) for one in flat],
        "Length$(hits)": [len(one) for one in flat],
        "Min$(hits)": [min(one, default=0) for one in flat],
        "Max$(hits[1])": [max(one[1], default=0) if one[1:] else 0 for one in hits],
        "Alt$(hits[-1][0], 99)": [one[-1][0] if one and one[-1] else 99 for one in hits],
    }
    assert le.read(events, list(expected)).to_dict("list") == expected


@pytest.mark.parametrize(
    ("cut", "rows"),
    [
        ("pt > 45", [0, 2]),
        ("pt < 30 && eta < -2", [0]),  # one and the same jet
        ("pt > 45 && eta < -2", []),
        ("pt > 30 || x > -5", [0, 2, 3]),
        ("id & 4", [0, 3]),
    ],
)
def test_a_cut_on_a_list_keeps_events_in_which_any_element_passes(batches, cut, rows):
    assert le.read(EVENTS, "x", where=cut).index.tolist() == rows


def test_a_missing_list_or_element_is_not_an_empty_one():
    events = {"pt": [[50.0, None], None, [], [20.0]], "row": [0, 1, 2, 3]}
    found = le.read(events, "Sum$(pt), Max$(pt), Length$(pt), Sum$(Alt$(pt, 0))")
    nan = np.nan
    np.testing.assert_array_equal(
        found, [[nan, nan, 2, 50], [nan] * 4, [0, 0, 0, 0], [20, 20, 1, 20]]
    )
    assert le.read(events, "row", where="Sum$(pt > 60) == 0").row.tolist() == [2, 3]
    assert le.read(events, "row", where="pt != 50").row.tolist() == [3]


def test_sums_are_taken_in_64_bits():
    events = {"pt": np.array([[2**24, 1, 1]], "f4"), "n": np.full((1, 4), 2**62)}
    assert le.read(events, "Sum$(pt), Sum$(n)").values.tolist() == [[2**24 + 2, 2.0**64]]


def test_a_file_without_events_gives_no_sums():
    assert le.read(ak.Array(EVENTS)[:0], "Sum$(pt), pt[0], Max$(pt)", where="pt > 1").empty


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("Sum$(pt + mu)", "lists of different lengths"),
        ("pt * 2", r"'pt \* 2' holds a list.*Sum\$\(pt \* 2\)"),
        ("pt[0][0]", "more indices"),
        ("sum(pt)", r"Nearest: Sum\$"),
        ("Sum$(Iteration$)", r"Iteration\$ is not supported"),
    ],
)
def test_what_has_no_single_value_is_explained(expression, cause):
    with pytest.raises(le.InputError, match=cause):
        compute(expression, EVENTS)
