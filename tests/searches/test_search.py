import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import lookeverywhere as le


@pytest.fixture(scope="module")
def samples():
    """A bump of 120 events at (1.5, 1), which are the last rows of the data."""
    rng = np.random.default_rng(0)
    data = np.vstack([rng.normal(size=(3880, 2)), rng.normal([1.5, 1], 0.1, (120, 2))])
    return tuple(pd.DataFrame(x, columns=["a", "b"]) for x in (data, rng.normal(size=(4000, 2))))


def test_the_lhc_olympics_example(real_data):
    files = (real_data / f"lhco/example_{role}.parquet" for role in ("data", "template"))
    result = le.search(*files, rng=0)
    ranges = result.excess.ranges
    assert result.significance >= 7
    assert ranges["mj1"][0] < 0.1 < ranges["mj1"][1] < 0.2
    assert ranges["delta_mj"][0] < 0.4 < ranges["delta_mj"][1]
    assert ranges["tau21_j2"][1] < 0.4


def test_the_excess_is_a_box_that_users_can_cut_themselves(samples):
    result = le.search(*samples, rng=0)
    ranges = result.excess.ranges
    counts = [np.sum(x.a.between(*ranges["a"]) & x.b.between(*ranges["b"])) for x in samples]
    assert [result.excess.observed, result.excess.expected] == counts
    assert ranges["a"][0] < 1.5 < ranges["a"][1]
    assert result.raw_significance > result.significance > 5
    assert result.pvalue_interval[0] < result.pvalue < result.pvalue_interval[1]


@pytest.mark.parametrize("options", [{}, {"method": "bdt"}, {"method": "bdt", "split": "holdout"}])
def test_scores_follow_the_input_and_single_out_the_signal(samples, options):
    result = le.search(*samples, rng=0, **options)
    assert len(result.scores) == 4000
    assert np.mean(np.argsort(-result.scores)[:60] >= 3880) > 0.6
    assert result.top_events[0].score == result.scores.max()


@pytest.mark.parametrize("options", [{}, {"method": "bdt"}, {"method": "bdt", "split": "holdout"}])
def test_the_breakdown_tolerance_brings_the_excess_to_three_sigma(samples, options):
    tolerance = le.search(*samples, rng=0, **options).breakdown_tolerance
    again = le.search(*samples, rng=0, tolerance=tolerance, **options)
    assert again.significance == pytest.approx(3, abs=0.25)


@pytest.mark.parametrize("options", [{}, {"method": "bdt", "split": "kfold", "toys": 40}])
def test_threads_do_not_change_the_result(samples, options):
    one, two = (le.search(*samples, rng=3, jobs=jobs, **options) for jobs in (1, 2))
    assert one == two
    assert one != le.search(*samples, rng=4, **options)


@pytest.mark.parametrize("method", ["kernel", "bdt", "binned"])
def test_names_order_and_units_of_columns_do_not_matter(samples, method):
    data, template = samples
    expected = le.search(data, template, method=method, rng=0).log_pvalue
    renamed = template[["b", "a"]].rename(columns={"a": " A "})
    for pair in [
        (data[["b", "a"]], renamed),
        (data.to_numpy(), template.to_numpy()),
        (data * [1000, 1], template * [1000, 1]),
        (data.assign(c=7, unused=np.nan), template.assign(c=7)),
    ]:
        assert le.search(*pair, method=method, rng=0).log_pvalue == expected


def test_a_signal_is_found_among_many_features():
    rng = np.random.default_rng(0)
    data, template = rng.normal(size=(2, 5000, 12))
    data[:200, [2, 7, 9]] = rng.normal(1, 0.2, (200, 3))
    result = le.search(data, template, rng=0)
    assert (result.kind, set(result.excess.ranges)) == ("bound", {"x2", "x7", "x9"})
    assert result.significance > 5


@pytest.mark.parametrize("slope", [1, -1])
def test_a_thin_diagonal_ridge_is_found(slope):
    data, template = np.random.default_rng(0).normal(size=(2, 25_000, 2))
    data[:450, 1] = slope * data[:450, 0] + 0.03 * data[:450, 1]
    result = le.search(data, template, rng=0)
    assert result.significance > 4
    assert not result.excess.is_box
    assert result.scores[:450].mean() > 10 * result.scores[450:].mean()


def test_an_enormous_excess_keeps_a_finite_logarithm():
    rng = np.random.default_rng(0)
    data, template = rng.normal(size=(2, 30_000))
    data[:6000] = rng.normal(3, 0.1, 6000)
    for method in ("kernel", "bdt"):
        result = le.search(data, template, method=method, rng=0)
        assert -math.inf < result.log_pvalue < -400
        assert "discovery" in repr(result)
        assert result.kind == "exact" or result.log_pvalue_interval[0] == -math.inf


@pytest.mark.parametrize("events", [2, 3, 10, 30])
def test_tiny_samples_show_nothing(events):
    data, template = np.random.default_rng(0).normal(size=(2, events, 3))
    assert le.search(data, template, rng=0).pvalue > 0.01


@pytest.mark.parametrize("split", ["sequential", "holdout", "kfold", "all"])
def test_a_classifier_that_gives_every_event_the_same_score(samples, split):
    assert le.search(*samples, method=DummyClassifier(), split=split, rng=0).pvalue == 1


def test_raw_pvalues_are_the_papers(samples):
    data, template = samples
    result = le.search(data[-2000:], template, method=LinearSVC(), split="all", toys=19, rng=0)
    assert [cut.template for cut in result.cuts] == [400, 40]  # 0.001 would keep under 10
    for cut in result.cuts:
        assert cut.raw_pvalue == pytest.approx(
            stats.nbinom.sf(cut.observed - 1, cut.template, 2 / 3)
        )
    assert result.trials_factor == pytest.approx(result.pvalue / result.raw_pvalue)


def test_too_few_toys_give_a_limit_and_an_extrapolation(samples):
    result = le.search(*samples, method="bdt", split="kfold", folds=2, toys=49, rng=0)
    assert result.limited_by_toys
    assert result.pvalue == pytest.approx(1 / 50)
    assert result.extrapolated_pvalue == pytest.approx(1 / 490)
    assert "at least" in result.summary().verdict


def test_known_probabilities_give_a_binomial_pvalue(samples):
    edges = np.linspace(-2, 2, 6)
    chances = np.outer(*[np.diff(special.ndtr(edges))] * 2)
    counts = np.histogram2d(*samples[0].to_numpy().T, edges)[0]
    best = np.argmax(counts / chances)
    result = le.search(
        samples[0], method="binned", bins=edges, expected=chances, split="all", rng=0
    )
    assert result.excess.observed == counts.flat[best]
    exact = stats.binom.logsf(counts.flat[best] - 1, 4000, chances.flat[best])
    assert result.log_raw_pvalue == pytest.approx(exact)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "kfold"}, "split does not apply to the method kernel"),
        ({"bins": 4}, "bins does not apply"),
        ({"early_stopping": False}, "early_stopping does not apply"),
        ({"method": "bdt", "folds": 3}, "folds does not apply"),
        ({"method": "bdt", "toys": 99}, "toys does not apply"),
        ({"method": "binned", "cuts": [0.1]}, "cuts does not apply"),
        ({"method": "bdt", "split": "all", "tolerance": 0.1}, "cannot honour a tolerance"),
        ({"method": "bdt", "cuts": [10]}, "between 0 and 1"),
        ({"method": "bdt", "cuts": [1e-4]}, "No cut keeps 10"),
        ({"method": "binned", "bins": [3, 1]}, "rising edges"),
        ({"method": "binned", "bins": 5000}, "more than 1,000,000 cells"),
        ({"method": "binned", "bins": [50, 60]}, "Check their units"),
        ({"method": "forest"}, "must be one of"),
        ({"method": LogisticRegression}, "an instance"),
        ({"tolerance": -1}, "0 or more"),
        ({"toys": 0}, "whole number"),
    ],
)
def test_wrong_options_are_refused(samples, options, message):
    with pytest.raises(le.InputError, match=message):
        le.search(*samples, **options)


def test_numba_is_set_up_before_any_thread_can_call_it():
    script = "import sys, lookeverywhere.methods.registry; sys.modules['numba.np.npyimpl']"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_too_many_features_are_refused():
    with pytest.raises(le.InputError, match="up to 100 features"):
        le.search(*np.random.default_rng(0).normal(size=(2, 50, 101)))


def test_a_narrow_peak_far_out_in_two_correlated_features_is_found(real_data):
    """Release 0.1.0 gave about 6 sigma for this."""
    rng = np.random.default_rng(0)
    events = le.read(real_data / "zh/sm.parquet", "pt_h,mt_zh").to_numpy()
    data, template = np.split(rng.permutation(events), 2)
    data[:100] = rng.normal([300, 750], [8, 20], (100, 2))
    assert le.search(data, template, rng=0).significance > 6
