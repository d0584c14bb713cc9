import math

import numpy as np
import pytest

import lookeverywhere as le

KFOLD = {"method": "bdt", "split": "kfold", "folds": 2}


@pytest.mark.parametrize(
    ("options", "rates", "verdict"),
    [
        ({"split": "all"}, [0.526, 0.146, 0.0189], "too small"),
        ({"split": "holdout", "events": 50_000}, [0.0485, 0.0090, 0.00098], "calibrated"),
        ({"split": "kfold", "folds": 2}, [0.0859, 0.0341, 0.0072], "too small"),
        ({"split": "kfold", "folds": 5}, [0.149, 0.0598, 0.0111], "too small"),
        ({"split": "kfold", "folds": 10}, [0.200, 0.0761, 0.0133], "too small"),
    ],
)
def test_the_binned_toy_has_the_reference_rates(options, rates, verdict):
    """The reference comes from 400,000 toys of an independent program, to three digits."""
    options = {"events": 25_000, "toys": 200_000, "method": "binned", **options}
    curve = le.calibrate("gaussian", rng=0, **options).curves[0]
    assert curve.verdict == verdict
    for measured, rate in zip(curve.rates[:3], rates, strict=True):
        error = math.sqrt(rate * (1 - rate) * (1 / 200_000 + 1 / 400_000))
        assert measured.rate == pytest.approx(rate, abs=3.5 * error)


def test_the_kernel_scans_local_pvalue_is_too_small_and_its_global_one_is_not():
    """This is about the verdicts. `test_kernel_scan` tests the same null with more toys."""
    raw, corrected = le.calibrate("gaussian", events=500, toys=50, rng=0).curves
    assert (raw.verdict, corrected.verdict) == ("too small", "calibrated")


def test_a_pool_must_hold_data_and_template():
    with pytest.raises(le.InputError, match="too small a pool"):
        le.calibrate(le.datasets.gaussian(999, rng=0), events=500)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    le.calibrate(
        le.datasets.gaussian(6000, rng=0), events=1000, toys=300, out=folder, rng=0, **KFOLD
    )
    return folder


def test_a_saved_calibration_replaces_permutations(saved, assert_valid):
    rng, calibration = np.random.default_rng(1), le.load(saved)
    results = [
        le.search(*rng.normal(size=(2, 1000, 2)), calibration=calibration, rng=rng, **KFOLD)
        for _ in range(100)
    ]
    assert_valid([result.pvalue for result in results])
    assert {result.toys for result in results} == {300}
    fitted = [result.calibrated_pvalue - result.pvalue for result in results]
    assert np.abs(fitted).mean() < 0.05


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((2, 900, 2), {}, "data events 1000, not 900"),
        ((2, 1000, 3), {}, "features 2, not 3"),
        ((2, 1000, 2), {"folds": 3}, "folds 2, not 3"),
    ],
)
def test_a_calibration_refuses_another_search(saved, shape, options, message):
    with pytest.raises(le.InputError, match=message):
        le.search(
            *np.random.default_rng(1).normal(size=shape), calibration=saved, **KFOLD | options
        )
