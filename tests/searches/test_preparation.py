"""Differences between two samples that are no physics must never be a discovery."""

import numpy as np
import pytest

import lookeverywhere as le


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def refused(message, *samples, **options):
    with pytest.raises(le.InputError, match=message):
        le.search(*samples, rng=0, **options)


def test_a_constant_column_is_ignored_with_a_note(rng):
    data, template = ({"x": rng.normal(size=500), "beam": np.full(500, 7)} for _ in range(2))
    result = le.search(data, template, rng=0)
    assert result.features == ("x",)
    assert "'beam'" in result.notes[0]


def test_a_truth_label_is_refused(rng):
    data = {"x": rng.normal(size=500), "flag": np.arange(500) < 20}
    template = {"x": rng.normal(size=500), "flag": np.zeros(500)}
    refused("'flag' is constant in template", data, template)
    refused("'flag' is constant in data", template, data)


def test_samples_that_barely_overlap_are_refused(rng):
    mass = rng.exponential(size=(2, 100))
    refused("'m' barely overlaps", {"m": mass[0] * 1000}, {"m": mass[1]})
    refused("'n' barely overlaps", {"n": np.arange(300)}, {"n": np.arange(300, 600)})


@pytest.mark.parametrize("features", [1, 4])
@pytest.mark.parametrize(("data_size", "template_size"), [(2000, 2000), (300, 9000)])
def test_copied_rows_are_refused(rng, features, data_size, template_size):
    data, template = (rng.normal(size=(size, features)) for size in (data_size, template_size))
    refused("data: every row appears 2 times", np.tile(data, (2, 1)), template)
    refused("template: .* are repeats", data, rng.choice(template, template_size))
    refused("data: .* are repeats", np.vstack([data, data[:100]]), template)


def test_one_row_many_times_is_refused_and_a_few_copies_are_not(rng):
    data, template = rng.normal(size=(2, 9000, 2))
    assert le.search(np.vstack([data, data[:20]]), template, rng=0).significance < 3
    data[:30] = 0
    refused("data: one row has 30 repeats", data, template)


def test_copies_of_rounded_rows_are_refused(rng):
    data, template = rng.normal(size=(2, 20_000, 2)).round(2)
    refused("every row appears 2 times", np.tile(data, (2, 1)), template)
    refused("every row appears 2 times", np.tile(data[:, 0], 2), template[:, 0])
    refused("are repeats", data, rng.choice(template, 20_000))


def test_a_signal_in_discrete_features_is_not_taken_for_copies(rng):
    data, template = rng.poisson(2, (2, 5000, 2))
    data[:60] = 12
    assert le.search(data, template, rng=0).significance > 5
    data, template = rng.normal(size=(2, 20_000, 2))
    data[:1000] = rng.normal(1, 0.03, (1000, 2))
    assert le.search(data.round(2), template.round(2), rng=0).significance > 10


ROUNDINGS = {
    "three decimals": (lambda x: x.round(3), lambda x: x),
    "two against three decimals": (lambda x: x.round(2), lambda x: x.round(3)),
    "truncated": (lambda x: np.floor(x * 50) / 50, lambda x: x),
    "bin centres": (lambda x: (np.floor(x * 20) + 0.5) / 20, lambda x: x),
    "half precision": (lambda x: x.astype(np.float16), lambda x: x),
}


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounding_in_one_sample_is_no_excess(rng, rounding, swap):
    samples = [round_(rng.beta(4, 9, (80_000, 2))) for round_ in ROUNDINGS[rounding]]
    result = le.search(*samples[:: -1 if swap else 1], rng=0)
    assert result.significance < 3
    assert "rounded to that grid" in result.notes[0]


@pytest.mark.parametrize("method", ["kernel", "bdt", "binned"])
def test_one_grid_at_two_precisions_is_no_excess(rng, method):
    data, template = rng.integers(1, 30, (2, 20_000, 2)) * 0.1
    for pair in [(data.astype(np.float32), template), (data.round(1), template)]:
        result = le.search(*pair, method=method, rng=0)
        assert result.significance < 3
        assert not result.notes


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_values_are_refused(rng, bad):
    data, template = rng.normal(size=(2, 100))
    data[[7, 50]] = bad
    refused(
        "'m' is NaN, infinite or empty in 2 of 100 rows, first in row 7",
        {"m": data},
        {"m": template},
    )


def test_values_too_large_for_single_precision_are_refused(rng):
    refused("beyond 1e.38 in size in 1 of 3 rows", [1.0, 1e300, 2.0], rng.normal(size=10))


def test_rows_of_weight_zero_change_nothing(rng):
    data, template, weights = rng.random((3, 1000))
    padded = np.insert(template, 5, [9.0] * 10), np.insert(weights, 5, [0.0] * 10)
    expected = le.search(data, template, template_weight=weights, rng=0)
    assert le.search(data, padded[0], template_weight=padded[1], rng=0) == expected
    assert "unweighting kept" in expected.notes[0]


def test_a_templates_weights_are_never_ignored(rng):
    data, template, weights = rng.random((3, 1000))
    expected = le.search({"x": data}, {"x": template}, template_weight=weights, rng=0)
    assert le.search({"x": data}, {"x": template, "Weight": weights}, rng=0) == expected
    refused("it has mcWeight", {"x": data}, {"x": template, "mcWeight": weights})


def test_unusable_weights_are_refused(rng):
    data, template, weights = rng.random((3, 1000))
    refused("has 3 negative weights", data, template, data_weight=np.append(weights[3:], [-1] * 3))
    weights[17] = 1e4
    refused(r"largest weights are 1e\+04 in row 17", data, template, template_weight=weights)
