import math

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lookeverywhere as le

X, N = np.array([-1.5, 0.5, 2.0, 9.0]), np.array([0, 1, 2, 100_000], dtype="i4")
EVENTS = {"x": X, "n": N, "ok": X > 0, "kind": np.array(["e", "mu", "e", "a&&b"])}


def compute(expression, events=EVENTS):
    return le.read(events, [f"result = {expression}"]).result.to_numpy()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x > 0 && n < 2 || x < -1", [1, 1, 0, 0]),
        ("(x > 0) & (n < 2) | (x < -1)", [1, 1, 0, 0]),
        ("x > 0 and n < 2 or x < -1", [1, 1, 0, 0]),
        ("n && ok", [0, 1, 1, 1]),
        ("!n || ~ok", [1, 0, 0, 0]),
        ("!true || x > 1", [0, 0, 1, 1]),
        ("not x > 1 and ok", [0, 1, 0, 0]),
        ("ok == true", [0, 1, 1, 1]),
        ("ok + ok + (n > 1)", [0, 2, 3, 3]),
        ("sqrt(abs(X))", np.sqrt(abs(X))),
        ("TMath::Abs(x) + np.cos(x) + fabs(x)", 2 * abs(X) + np.cos(X)),
        ("-x^2 + x**2 + pow(x, 2)", X**2),
        ("n / 2 + 1/2", N / 2 + 0.5),
        ("n * n", [0, 1, 4, 10**10]),
        ("(n + 1)^-1 + n^5", 1 / (N + 1) + N.astype(float) ** 5),
        ("9^9^9^9^9", [np.inf] * 4),
        ("(-8)^0.5", [np.nan] * 4),
        ("n % 2", [0, 1, 0, 0]),
        ("n % 0", [np.nan] * 4),
        ("min(x, n) + TMath::Max(x, 1)", np.minimum(X, N) + np.maximum(X, 1)),
        ("atan2(x, n) + log2(n + 1)", np.arctan2(X, N) + np.log2(N + 1)),
        ("where(ok, x, -999)", [-999, 0.5, 2, 9]),
        ("pi + TMath::Pi() + 1e-3 + 2.E1", [2 * math.pi + 20.001] * 4),
        ("kind == 'e' || kind == \"a&&b\"", [1, 0, 1, 1]),
        ("kind != 'e' && x < 1", [0, 1, 0, 0]),
    ],
)
def test_expressions_as_physicists_write_them(expression, expected):
    np.testing.assert_allclose(compute(expression), expected, rtol=1e-14)


SUMS = st.recursive(
    st.sampled_from(["x", "n", "2", "0.5", "-x"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from("+-*"), inner).map(" ".join)
        | st.tuples(st.sampled_from(["({})", "abs({})", "({}) / 3"]), inner).map(
            lambda pair: pair[0].format(pair[1])
        )
    ),
    max_leaves=6,
)


@given(SUMS)
def test_arithmetic_agrees_with_python(expression):
    events = {"x": X[:3], "n": N[:3]}
    np.testing.assert_allclose(
        compute(expression, events), eval(expression, {}, events), atol=1e-12
    )


@given(st.text("xn01.e+-*/^%()[]<>=!&|,:?~'`$ ", max_size=10))
def test_any_text_gives_numbers_or_a_message(expression):
    try:
        assert len(compute(expression)) == len(X)
    except le.InputError as error:
        assert str(error)


def test_a_column_comes_before_a_constant_or_keyword():
    events = {"tau": [1], "pi": [2], "lambda": [3], "m [GeV]": [4], "v0": [5], "pt[0]": [6]}
    assert compute("tau + pi + lambda + `m [GeV]` + v0 + pt[0]", events).tolist() == [21]


def test_later_expressions_see_earlier_names():
    found = le.read(EVENTS, "twice=2*x, square=pow(twice,2)", where="square > 10")
    assert found.to_dict("list") == {"twice": [4, 18], "square": [16, 324]}


def test_event_numbers_keep_every_digit():
    events = {"event": np.array([2**60, 2**60 + 1], dtype="u8")}
    assert compute("event % 2", events).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("floor(x / 49.0)", 1),
        ("n * n", 1.6e19),
        ("n * 2000000000 + n * 2000000000", 1.6e19),
        ("-n * n", -1.6e19),
        ("n << 40", 4e9 * 2**40),
        ("byte - 201", -1),
        ("-byte", -200),
        ("byte + byte", 400),
        ("abs(lowest)", 128),
        ("single == 0.1", False),  # as in ROOT, which also compares in double precision
        ("single * 3", 3 * float(np.float32(0.1))),
        ("word & 1", 1),
        ("word % 10", (2**63 + 1) % 10),
        ("(word & 1 << 63) != 0", True),
        ("word >> 63", 1),
        ("word == 0x8000000000000001", True),
        ("word == 9223372036854775808", False),
        ("lowest & 0b10000000", 128),
    ],
)
def test_nothing_wraps_or_rounds(expression, expected):
    stored = {"x": 49.0, "n": 4_000_000_000, "byte": np.uint8(200), "lowest": np.int8(-128)}
    stored |= {"single": np.float32(0.1), "word": np.uint64(2**63 + 1)}
    events = {name: np.array([value]) for name, value in stored.items()}
    assert compute(expression, events).tolist() == [expected]


@pytest.mark.parametrize(
    ("cut", "rows"),
    [
        ("trigger", [0]),
        ("trigger && row >= 0", [0]),
        ("trigger != 0", [0]),
        ("!trigger", [2]),
        ("trigger ? 1 : 2", [0, 2]),
        ("!(pt > 20)", [2]),
        ("(pt > 20) == 0", [2]),
        ("max(pt, 100) > 0", [0, 2]),
        ("!(flags & 2)", [2]),
        ("kind != 'mu'", [0]),
        ("!(kind == 'e')", [2]),
        # These do not depend on the missing value, or ask for it.
        ("trigger || row == 1", [0, 1]),
        ("trigger | (row == 1)", [0, 1]),
        ("!(trigger && row == 0)", [1, 2]),
        ("Alt$(pt, 0) < 20", [1, 2]),
        ("TMath::IsNaN(pt) && kind == ''", [1]),
    ],
)
def test_a_missing_value_never_passes_a_cut(cut, rows):
    events = {"trigger": [True, None, False], "pt": [30, np.nan, 10], "flags": [6, None, 4]}
    events |= {"kind": ["e", None, "mu"], "row": [0, 1, 2]}
    for source in (events, ak.Array(events)):
        assert le.read(source, "row", where=cut).row.tolist() == rows


def test_events_lost_to_missing_values_are_counted_apart():
    (note,) = le.read({"pt": [30, np.nan, 10]}, where="pt > 20").attrs["notes"]
    assert note.endswith("1 have a missing value in the selection, 1 fail the selection.")


def test_long_and_deep_expressions():
    triggers = {f"HLT_{bit}": np.arange(80) == bit for bit in range(70)}
    events = {"run": np.arange(80), **triggers}
    assert len(le.read(events, "run", where=" || ".join(triggers))) == 70
    assert len(le.read(events, "run", where=" || ".join(f"run=={2 * i}" for i in range(800)))) == 40
    assert compute("-" * 5000 + "x").tolist() == X.tolist()
    assert compute("(1+" * 2000 + "x" + ")" * 2000).tolist() == (X + 2000).tolist()


def test_values_that_are_not_finite_can_be_selected_away():
    events = {"x": [1, np.nan, np.inf, -np.inf]}
    assert le.read(events, where="abs(x) < inf").x.tolist() == [1]


def test_a_long_column_is_computed_whole():
    x = np.arange(600_000.0)
    np.testing.assert_array_equal(compute("x + 1", {"x": x}), x + 1)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("0 < x < 1", "a < x && x < b"),
        ("n & 4 == 4", r"as in \(flags & 4\) == 4"),
        ("n & ~1", "between a condition and a number"),
        ("(n & 6) & (x > 0)", "between a condition and a number"),
        ("x & 1", "whole numbers"),
        ("1 << n + 1", "brackets"),
        ("n & 0x1ffffffffffffffff", "64 bits"),
        ("x = 1", "== compares"),
        ("sqrt(x", "brackets"),
        ("sqr(x)", "no function sqr.*Nearest: Sqrt"),
        ("sum(x)", "no function sum"),
        ("x[0]", "'x' holds numbers"),
        ("kind > 1", "'kind' holds text"),
        ("x+" * 6000 + "x", "10,000 characters"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_computed_is_explained(expression, cause):
    with pytest.raises(le.InputError, match=cause):
        le.read(EVENTS, where=expression)


@pytest.mark.parametrize(
    "expression",
    [
        "open('marker', 'w')",
        "open(x, x)",
        "__import__('pathlib').Path('marker').touch()",
        "np.save('marker', x)",
        "x.tofile('marker')",
        "x.__class__",
        "eval(x)",
        "(lambda: x)()",
        "[x for x in x]",
        "`x`; open('marker', 'w')",
        "\uff4fpen('marker', 'w')",
    ],
)
def test_an_expression_can_only_compute(tmp_path, monkeypatch, expression):
    monkeypatch.chdir(tmp_path)
    for options in ({"where": expression}, {"columns": [f"y={expression}"]}):
        with pytest.raises(le.InputError):
            le.read(EVENTS | {"marker": X, "w": X, "pathlib": X}, **options)
    assert not list(tmp_path.iterdir())


def test_a_column_name_is_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "open('marker', 'w')"
    assert compute(f"`{name}` + 1", {name: [1, 2]}).tolist() == [2, 3]
    assert not list(tmp_path.iterdir())
