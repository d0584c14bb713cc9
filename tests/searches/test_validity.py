"""On background alone, p <= a may come at most a fraction a of the time."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import special, stats
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier

import lookeverywhere as le
from lookeverywhere.methods import learners
from lookeverywhere.methods.registry import make_method
from lookeverywhere.models.bdt.boosting import BoostingOptions
from lookeverywhere.options import MethodOptions
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Pool

SPLITS = {
    "sequential": {},
    "holdout": {},
    "kfold": {"folds": 2, "toys": 4},
    "all": {"toys": 4},
}


@pytest.fixture
def null_pvalues(search_pvalue):
    def run(draw, sizes, repeats, **options):
        rng = np.random.default_rng(0)
        samples = ([draw(rng, size) for size in sizes] for _ in range(repeats))
        return np.array([search_pvalue(*pair, rng=rng, **options) for pair in samples])

    return run


@pytest.fixture
def two_members(monkeypatch):
    """The BDT's p-values rest on its splits, not on how many members it averages."""
    monkeypatch.setattr(learners, "BoostingOptions", partial(BoostingOptions, members=2))


def gaussian(rng, size):
    return rng.normal(size=(size, 2))


def tied(rng, size):
    undefined = np.where(rng.random(size) < 0.3, -999, rng.normal(size=size).round(1))
    return {"jets": rng.poisson(2, size), "tagged": rng.random(size) < 0.3, "x": undefined}


@pytest.mark.parametrize(
    ("draw", "sizes"),
    [
        (gaussian, (500, 500)),
        (gaussian, (60, 1800)),
        (gaussian, (1800, 60)),
        (tied, (500, 500)),
        (tied, (60, 1800)),
    ],
)
def test_kernel_scan(draw, sizes, null_pvalues, assert_valid):
    pvalues = null_pvalues(draw, sizes, 400)
    assert_valid(pvalues)
    # And not valid merely by being large. The families can overlap wholly, which leaves what the
    # largest gives by itself: with two features, boxes have 0.6 of Sidak's exponent.
    assert stats.binom.cdf(np.sum(pvalues <= 0.5), 400, 1 - 0.5**0.6) > 5e-4


def test_kernel_scan_on_real_background(real_data, assert_valid):
    features = ["mj1", "delta_mj", "tau21_j1", "tau21_j2"]
    pool = pd.read_parquet(real_data / "lhco/sr_background.parquet", columns=features)
    calibration = le.calibrate(pool, events=1000, toys=150, rng=0)
    raw, corrected = np.exp(calibration.log_pvalues.T)
    assert_valid(corrected)
    assert np.median(raw) < 0.001


def test_kernel_scan_on_many_features(null_pvalues, assert_valid):
    assert_valid(null_pvalues(lambda rng, size: rng.normal(size=(size, 6)), (150, 150), 60))


@pytest.mark.usefixtures("two_members")
@pytest.mark.parametrize("name", ["binned", "bdt", "mlp", "tree"])
def test_every_method_and_split(name, assert_valid):
    """Fails from 1.46 times too many alarms at p <= 0.2 in one split, or 1.22 times in all."""
    classifiers = {
        "mlp": le.models.MLPClassifier(hidden=(8,), max_epochs=2, learning_rate=0.1),
        "tree": DecisionTreeClassifier(max_depth=4),
    }
    levels, pvalues = (0.05, 0.2, 0.4), []
    for seed, (split, options) in enumerate(SPLITS.items()):
        options = {"method": classifiers.get(name, name), "split": split, **options}
        method, rng, logs = make_method(MethodOptions(**options)), np.random.default_rng(seed), []
        for _ in range(250):
            samples = [dict(zip("ab", gaussian(rng, 250).T, strict=True)) for _ in range(2)]
            runner = Runner.within_toy(rng)
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                logs.append(method.run(Pool.of(*samples), runner).pvalue.log)
        # Reading and describing the samples would take longer, and leave the p-value as it is.
        assert le.search(*samples, rng=runner.seed, **options).log_pvalue == logs[-1]
        pvalues.append(np.exp(logs))
        assert_valid(pvalues[-1], levels)
        assert np.mean(pvalues[-1] <= 0.4) > 0.15  # and not valid merely by being large
    assert_valid(np.concatenate(pvalues), levels)


@pytest.mark.parametrize("split", SPLITS)
def test_known_bin_probabilities(split, null_pvalues, assert_valid):
    edges = np.linspace(-2, 2, 6)
    chances = np.diff(special.ndtr(edges))
    options = {"method": "binned", "bins": edges, "expected": np.outer(chances, chances)}
    assert_valid(null_pvalues(gaussian, [3000], 300, split=split, **options))


@pytest.mark.usefixtures("two_members")
@pytest.mark.parametrize("split", ["sequential", "holdout"])
def test_formulas_on_tied_features_and_unequal_sizes(split, null_pvalues, assert_valid):
    assert_valid(null_pvalues(tied, (100, 3000), 150, method="bdt", split=split))


class Memoriser(BaseEstimator):
    """Gives each event the mark of the next training event along the first feature."""

    def fit(self, features, marks):
        order = np.argsort(features[:, 0])
        self.places_, self.marks_ = features[order, 0], marks[order]
        return self

    def decision_function(self, features):
        return self.marks_[self.places_[:-1].searchsorted(features[:, 0])]


def test_sequential_holds_for_an_overfitting_classifier(assert_valid):
    options = {"events": 400, "method": Memoriser(), "rng": 0, "jobs": 1}
    pvalues = np.exp(le.calibrate("gaussian", toys=10_000, **options).log_pvalues[:, -1])
    assert_valid(pvalues, (1e-3, 0.01, 0.05, 0.5))
    assert np.mean(pvalues <= 0.05) > 0.04
    features, marks = le.datasets.gaussian(400, rng=0), np.arange(400) % 2
    assert np.array_equal(Memoriser().fit(features, marks).decision_function(features), marks)


def low_template(rng, size):
    """10 % too few events in a third of the space."""
    events = rng.normal(size=(size, 2))
    return events[(events[:, 0] < 0.43) | (rng.random(size) < 0.9)]


@pytest.mark.usefixtures("two_members")
@pytest.mark.parametrize(
    "options", [{}, {"method": "bdt"}, {"method": "bdt", "split": "holdout"}], ids=str
)
def test_a_tolerance_covers_a_low_template(options, search_pvalue, assert_valid):
    rng = np.random.default_rng(0)
    pvalues = [
        search_pvalue(
            gaussian(rng, 20_000), low_template(rng, 20_000), tolerance=0.1, rng=rng, **options
        )
        for _ in range(30)
    ]
    assert_valid(pvalues)


def test_a_low_template_is_a_discovery_without_a_tolerance():
    rng = np.random.default_rng(0)
    samples = gaussian(rng, 200_000), low_template(rng, 200_000)
    result = le.search(*samples, rng=0)
    assert result.significance > 5
    assert 0.02 < result.breakdown_tolerance < 0.1
    assert le.search(*samples, tolerance=0.1, rng=0).pvalue > 0.05


def test_a_weighted_template(search_pvalue, assert_valid):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(300):
        wide = rng.normal(0, 1.5, 3000)
        template = {"x": wide, "w": np.exp(-0.5 * wide**2 * (1 - 1 / 1.5**2))}
        data = {"x": rng.normal(size=2000)}
        pvalues.append(search_pvalue(data, template, template_weight="w", rng=rng))
    assert_valid(pvalues)
    assert le.search(data, template, template_weight="1", rng=0).significance > 5
