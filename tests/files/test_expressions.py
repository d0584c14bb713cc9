import math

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


@given(st.text("xn01.e+-*/^%()[]<>=!&|,:'`$ ", max_size=10))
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
        ("n & 4", "test a bit"),
        ("x = 1", "== compares"),
        ("sqrt(x", "brackets"),
        ("not ok", r"write !\("),
        ("sqr(x)", "Unknown function"),
        ("sum(x)", "no function sum"),
        ("x[0]", "'x' holds numbers"),
        ("kind > 1", "'kind' holds text"),
        ("1 % 0", "Cannot compute"),
        ("-" * 5000 + "x", "nested too deeply"),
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
