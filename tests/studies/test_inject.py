import numpy as np
import pytest

import lookeverywhere as le

BACKGROUND = le.datasets.gaussian(20_000, rng=0)
SIGNAL = np.random.default_rng(1).normal([1.5, 1], 0.1, (2000, 2))


@pytest.fixture(scope="module")
def study():
    options = {
        "method": ["kernel", "bdt"],
        "split": ["sequential", "kfold"],
        "folds": 2,
        "toys": 49,
    }
    return le.inject(
        BACKGROUND, SIGNAL, events=2000, signal_events=[0, 50, 150], repeats=7, rng=0, **options
    )


def test_significance_rises_with_the_signal(study):
    kernel, sequential, _ = study.curves
    assert [curve.procedure for curve in study.curves] == ["kernel", "bdt sequential", "bdt 2-fold"]
    for curve in (kernel, sequential):
        assert curve.significance.median[0] < 2 < 5 < curve.significance.median[2]
        assert np.interp(
            curve.signal_for_5_sigma, [0, 50, 150], curve.significance.median
        ) == pytest.approx(5)


def test_a_shared_null_limits_the_significance(study):
    curve = study.curves[2]
    assert np.exp(curve.log_pvalues[2]) == pytest.approx(1 / 50)
    assert curve.signal_for_3_sigma is None
    assert "needs more toys" in curve.reach_in_words()


def test_the_sic_approaches_that_of_the_ideal_cut(study):
    """A disc of 1.6 signal widths keeps 72 % of the signal and 0.25 % of the background."""
    assert 0.8 < study.curves[0].max_sic.median[2] / (0.72 / np.sqrt(0.0025)) < 1.2


def test_without_signal_a_shared_null_is_valid(assert_valid):
    options = {"method": "binned", "split": "all", "repeats": 300, "toys": 2000}
    (curve,) = le.inject(BACKGROUND, SIGNAL, events=1000, signal_events=0, rng=0, **options).curves
    assert_valid(np.exp(curve.log_pvalues[0]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "all"}, "split does not apply"),
        ({"toys": 99}, "toys does not apply"),
        ({"method": "kernel,bdt", "bins": 3}, "bins does not apply"),
        ({"signal_events": [2500], "events": 3000}, "holds 2,000 events"),
        ({"signal_events": [1001]}, "from 0 to 1,000"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(le.InputError, match=message):
        le.inject(BACKGROUND, SIGNAL, **{"events": 1000, "signal_events": [0]} | options)


def test_a_truth_label_is_refused():
    background, signal = (
        {"x": x[:, 0], "flag": np.full(len(x), i)} for i, x in enumerate([BACKGROUND, SIGNAL])
    )
    with pytest.raises(le.InputError, match="truth label"):
        le.inject(background, signal, events=1000, signal_events=[10])
