"""Each kind of difference is found by the default search, and named for what it is."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import lookeverywhere as le
from lookeverywhere.results.region import printable_range


def samples(features, events=6000, seed=0):
    rng = np.random.default_rng(seed)
    names = list("abcdefghijkl"[:features])
    return *(pd.DataFrame(x, columns=names) for x in rng.normal(size=(2, events, features))), rng


def far_tail():
    data, template, rng = samples(2, 100_000)
    data.loc[:44, "a"] = rng.normal(20, 0.5, 45)
    return data, template


def shifted_mean():
    data, template, _ = samples(2)
    return data.assign(a=102 + 12 * data.a), template.assign(a=100 + 12 * template.a)


def wider():
    data, template, _ = samples(2)
    return data.assign(b=1.12 * data.b), template


def correlated():
    data, template, _ = samples(2)
    return data.assign(b=0.15 * data.a + 0.989 * data.b), template


def checkerboard():
    data, template, rng = samples(3)
    flipped = (data.prod(axis=1) < 0) & (rng.random(len(data)) < 0.25)
    return data.assign(c=np.where(flipped, -data.c, data.c)), template


def ridge():
    data, template, rng = samples(2)
    data.loc[:229, "b"] = -2 * data.a[:230] + rng.normal(0.8, 0.04, 230)
    return data * [10, 1], template * [10, 1]


def curved_ridge():
    data, template, rng = samples(2)
    data.loc[:299, "b"] = 0.5 * data.a[:300] + rng.normal(0.3, 0.02, 300)
    return (x.assign(a=np.exp(x.a)) for x in (data, template))


def direction():
    data, template, _ = samples(12)
    data.iloc[:110] += np.repeat([1.1, -1.1], [9, 3])
    return data, template


def correlated_direction():
    """Whitened, the last three features count against the signal. Still it is high in them."""
    data, template, rng = samples(5, 4000)
    data, template = (0.32 * x + 0.95 * rng.normal(size=(4000, 1)) for x in (data, template))
    data.iloc[:120] += [2.5, 2.5, 1, 1, 1]
    return data, template


def off_a_plane():
    data, template, _ = samples(3)
    data.loc[:99, "c"] += 6
    return (x.assign(c=x.a + x.b + 0.05 * x.c) for x in (data, template))


def mean_beside_a_default():
    data, template, _ = samples(2)
    return (
        x.assign(a=np.where(x.b < -0.5, -999, mean + 10 * x.a))
        for x, mean in ((data, 52), (template, 50))
    )


def outliers():
    data, template, _ = samples(12)
    data.iloc[:110] *= 2
    return data, template


CASES = {
    far_tail: ("tail", "the upper tail of a"),
    shifted_mean: ("shape", r"the mean of a is (1\.[6-9]|2|2\.[0-4]) % high"),
    wider: ("shape", r"the spread of b is 1\d % high"),
    correlated: ("shape", r"the correlation of a and b is high by 0\.1"),
    checkerboard: ("shape", "^the shape of a, b and c differs smoothly"),
    ridge: ("ridge", r"the line a = -(4\.9|5\.0)\d* \* b \+ (3\.9|4\.0)"),
    curved_ridge: ("ridge", "a ridge on which b rises with a"),
    direction: ("direction", "high in a, b, c, d and 5 more, and low in j, k and l"),
    correlated_direction: ("direction", "at once high in a, b[^,]*(, [cd])*( and e)?$"),
    off_a_plane: ("direction", "break the usual relation between a, b and c"),
    mean_beside_a_default: ("shape", r"the mean of a is [34](\.\d)? % high"),
    outliers: ("distance", "far from the centre"),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_found_named_and_saved(case, tmp_path):
    data, template = case()
    result = le.search(data, template, rng=0, jobs=1, out=tmp_path)
    kind, words = CASES[case]
    assert result.significance > 4.5
    assert result.difference.kind == kind
    assert re.search(words, result.summary().facts["Difference"])
    inside = le.load(tmp_path).region.contains(data)
    assert inside.sum() == result.excess.observed
    assert result.region.contains(template).sum() == result.excess.expected
    assert result.scores[inside].mean() > result.scores[~inside].mean()
    assert 0 <= result.scores.min() <= result.scores.max() <= 1.001


@pytest.mark.parametrize("case", [far_tail, shifted_mean, ridge, outliers])
def test_the_breakdown_tolerance_brings_it_to_three_sigma(case):
    data, template = case()
    tolerance = le.search(data, template, rng=0).breakdown_tolerance
    again = le.search(data, template, rng=0, tolerance=tolerance)
    assert again.significance == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize("case", [correlated, ridge, direction])
def test_threads_and_the_order_of_columns_do_not_matter(case):
    data, template = case()
    one = le.search(data, template, rng=0, jobs=1)
    two = le.search(data.iloc[:, ::-1], template, rng=0, jobs=2)
    assert one.log_pvalue == two.log_pvalue
    assert np.array_equal(one.scores, two.scores)


@pytest.mark.parametrize("sizes", [(3000, 3000), (6000, 100), (100, 6000)])
@pytest.mark.parametrize("tolerance", [0.002, 0.1])
def test_a_tolerance_covers_the_worst_template_for_a_mean(
    sizes, tolerance, search_pvalue, assert_valid
):
    """The template's surplus lies far out, where it moves the mean and the width most."""
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(60):
        data, template = (rng.normal(size=size) for size in sizes)
        template[rng.random(len(template)) < tolerance / (1 + tolerance)] -= 10
        pvalues.append(search_pvalue(data, template, tolerance=tolerance, rng=rng))
    assert_valid(pvalues)


def test_a_peak_is_boxed_more_finely_than_the_scan_bins_it():
    """The demo's peak lies at 0.4 and is 0.037 wide. The scan's own box is about 0.7 wide."""
    low, high = le.demo().region.ranges["delta_mj"]
    assert low < 0.4 - 0.037 < 0.4 + 0.037 < high < low + 0.3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_rounded_range_lets_in_hardly_any_events(dtype):
    values = np.append([-999.0] * 100, np.linspace(2.5, 4.5, 1000)).astype(dtype)
    assert printable_range(values, values <= 2.6) == (-np.inf, pytest.approx(2.6, abs=0.005))
    assert printable_range(values, values == -999) == (-999, -999)


def test_a_feature_that_is_nearly_always_zero_gives_no_warning():
    data, template, _ = samples(2, 14_000)
    pair = (x.assign(a=np.maximum(x.a - 2.65, 0)) for x in (data, template))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert le.search(*pair, rng=0, jobs=1).pvalue > 1e-3


def test_the_printed_region_is_the_one_that_was_counted():
    data, template, rng = samples(2)
    data, template = (x.assign(b=x.b.round()).astype("float32") for x in (data, template))
    data.loc[:149] = np.stack([rng.normal(0.5, 0.05, 150), np.ones(150)], 1).astype("float32")
    result = le.search(data, template, rng=0)
    _, low, _, high, *rest = result.summary().facts["Best region"].replace(",", "").split()
    assert rest == ["b", "=", "1"]
    assert np.sum(data.a.between(float(low), float(high)) & (data.b == 1)) == result.excess.observed
