import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from lookeverywhere.errors import InputError
from lookeverywhere.models.bdt.binning import bin_features
from lookeverywhere.models.bdt.boosting import BoostingOptions, boost, fit_ensemble
from lookeverywhere.models.bdt.estimator import BDTClassifier
from lookeverywhere.models.bdt.growing import empty_workspace
from lookeverywhere.models.bdt.prediction import Ensemble
from lookeverywhere.models.bdt.sampling import empty_half, gather_codes


@pytest.fixture
def one_thread():
    """scikit-learn's OpenMP crawls when tests run side by side."""
    with threadpool_limits(1):
        yield


def generate(events, features, offset=0.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(events, features)).astype(np.float32)
    truth = expit(offset + x[:, 0] * x[:, -1] + np.sin(2 * x[:, features // 2]))
    return x, rng.random(events) < truth, truth


def fit_and_score(x, is_data, **options):
    binned, rows = bin_features(x), np.arange(len(x))
    rng = np.random.default_rng(1)
    ensemble = fit_ensemble(binned, is_data, rows, rng, BoostingOptions(**options))
    return ensemble.probabilities(binned, rows)


def sample_of(binned, is_data, rows):
    marks = is_data[rows]
    sample = empty_half(int(marks.sum()), int((~marks).sum()), len(binned.codes))
    sample.data_rows[:], sample.template_rows[:] = rows[marks], rows[~marks]
    gather_codes(binned.codes, sample.rows, sample.codes)
    return sample


def boost_on_halves(binned, is_data, options):
    first, second = np.array_split(np.arange(len(binned)), 2)
    work = empty_workspace(len(first), len(binned.codes), options.max_leaves)
    halves = sample_of(binned, is_data, first), sample_of(binned, is_data, second)
    return boost(*halves, work, options), first, second


@pytest.mark.parametrize(
    ("features", "offset", "settings"),
    [
        (4, 0, {}),
        (1, 0, {"max_leaves": 5, "patience": 3}),
        (7, -2, {"min_leaf_events": 200, "learning_rate": 0.3}),
        (100, 0, {"max_trees": 10}),
        (3, 0, {"early_stopping": False, "max_trees": 20, "max_leaves": 60}),
    ],
)
def test_matches_scikit_learn_given_the_same_bins_and_split(features, offset, settings, one_thread):
    x, is_data, _ = generate(40_001, features, offset)
    binned, options = bin_features(x), BoostingOptions(**settings)
    member, first, second = boost_on_halves(binned, is_data, options)
    codes = binned.codes.T
    validation = {"X_val": codes[second], "y_val": is_data[second]}
    peer = HistGradientBoostingClassifier(
        max_iter=options.max_trees,
        max_leaf_nodes=options.max_leaves,
        learning_rate=options.learning_rate,
        min_samples_leaf=options.min_leaf_events,
        early_stopping=options.early_stopping,
        n_iter_no_change=options.patience,
    ).fit(codes[first], is_data[first], **(validation if options.early_stopping else {}))

    ours = Ensemble((member,), binned.edges).probabilities(binned, np.arange(len(x)))
    assert len(member.trees) == peer.n_iter_
    assert abs(ours - peer.predict_proba(codes)[:, 1]).max() < 1e-6


def test_restore_best_keeps_the_trees_with_the_lowest_validation_loss():
    x, is_data, _ = generate(4000, 3)
    binned = bin_features(x)
    full, _, second = boost_on_halves(binned, is_data, BoostingOptions())
    best, _, _ = boost_on_halves(binned, is_data, BoostingOptions(restore_best=True))
    losses = []
    for count in range(len(full.trees) + 1):
        shortened = Ensemble((full._replace(trees=full.trees[:count]),), binned.edges)
        p = shortened.probabilities(binned, second)
        losses.append(-np.log(np.where(is_data[second], p, 1 - p)).mean())
    assert len(best.trees) == np.argmin(losses) == len(full.trees) - 10


@pytest.mark.parametrize("features", [1, 6])
def test_learns_the_true_probability(features):
    x, is_data, truth = generate(20_000, features)
    assert np.corrcoef(fit_and_score(x, is_data, members=2), truth)[0, 1] > 0.9


def test_only_the_marks_of_training_rows_matter():
    x, is_data, _ = generate(3000, 4)
    binned, rows = bin_features(x), np.arange(3000)
    train = rows[rows % 3 > 0]

    def score(marks):
        ensemble = fit_ensemble(binned, marks, train, np.random.default_rng(1), BoostingOptions())
        return ensemble.probabilities(binned, rows)

    assert np.array_equal(score(is_data), score(is_data ^ (rows % 3 == 0)))
    assert not np.array_equal(score(is_data), score(is_data ^ (rows == 1)))


def test_a_score_depends_on_the_features_alone():
    x, is_data, _ = generate(9000, 5)
    binned, rows = bin_features(x), np.arange(9000)
    ensemble = fit_ensemble(binned, is_data, rows, np.random.default_rng(1), BoostingOptions())
    scores = ensemble.probabilities(binned, rows)
    some = np.random.default_rng(2).integers(9000, size=100)
    ensemble, binned = pickle.loads(pickle.dumps((ensemble, binned)))
    assert np.array_equal(ensemble.probabilities(binned, some), scores[some])
    assert np.array_equal(ensemble.probabilities(binned.encode(x[some]), rows[:100]), scores[some])
    assert ensemble.probabilities(binned, rows[:0]).shape == (0,)


def test_members_differ_without_early_stopping():
    x, is_data, _ = generate(2000, 3)
    model = BDTClassifier(members=2, max_trees=5, early_stopping=False, random_state=0)
    first, second = model.fit(x, is_data).ensemble_.members
    assert list(model.n_trees_) == [5, 5]
    assert not np.array_equal(first.trees, second.trees)


def test_threads_change_nothing():
    x, is_data, _ = generate(5000, 4)
    expected = fit_and_score(x, is_data)
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(lambda _: fit_and_score(x, is_data), range(4)):
            assert np.array_equal(scores, expected)
    threaded = BDTClassifier(random_state=1, n_jobs=3).fit(x, is_data)
    assert np.array_equal(threaded.predict_proba(x)[:, 1], expected)


@pytest.mark.parametrize("events", [2, 4, 40, 76])
def test_too_few_events_to_cut_give_the_prior(events):
    x, _, _ = generate(events, 2)
    assert np.all(fit_and_score(x, np.arange(events) % 2 == 0) == 0.5)


@pytest.mark.parametrize("events", [0, 1, 1000])
@pytest.mark.parametrize("mark", [False, True])
def test_one_class(events, mark):
    x, _, _ = generate(events, 2)
    assert fit_and_score(x, np.full(events, mark)) == pytest.approx(np.full(events, float(mark)))


def test_constant_features_give_the_prior():
    scores = fit_and_score(np.ones((1000, 3)), np.arange(1000) < 200)
    assert scores == pytest.approx(np.full(1000, 0.2))


def test_tied_features_and_unequal_classes_give_the_rate_of_each_value():
    rng = np.random.default_rng(0)
    value = rng.integers(3, size=100_000)
    is_data = rng.random(len(value)) < np.array([0.01, 0.03, 0.06])[value]
    scores = fit_and_score(value[:, None], is_data, early_stopping=False)
    rates = np.bincount(value, is_data) / np.bincount(value)
    assert np.allclose(scores, rates[value], rtol=0.06)


@pytest.mark.parametrize("learning_rate", [0.1, 1, 1000])
def test_separable_classes_do_not_overflow(learning_rate):
    x = np.round(generate(4000, 2)[0], 1)
    is_data = x[:, 0] > 0
    options = {"max_trees": 2000, "early_stopping": False, "learning_rate": learning_rate}
    scores = fit_and_score(x, is_data, members=2, **options)
    assert np.all((scores > 0) & (scores < 1))
    assert np.allclose(scores, is_data, atol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"members": 0},
        {"max_trees": 2.5},
        {"max_leaves": 1},
        {"max_leaves": 256},
        {"learning_rate": float("nan")},
        {"min_leaf_events": 0},
        {"patience": 0},
        {"early_stopping": "no"},
        {"restore_best": True, "early_stopping": False},
    ],
)
def test_bad_options_are_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        BoostingOptions(**settings)


def test_bad_rows_and_foreign_bins_are_refused():
    x, is_data, _ = generate(100, 2)
    binned, rows = bin_features(x), np.arange(100)
    ensemble = fit_ensemble(binned, is_data, rows, np.random.default_rng(1), BoostingOptions())
    for bad in (rows + 1, rows - 1, is_data):
        with pytest.raises(InputError, match="from 0 to 99"):
            ensemble.probabilities(binned, bad)
    with pytest.raises(InputError, match="not in the bins"):
        ensemble.probabilities(bin_features(x + 1), rows)


def test_boosting_does_not_import_scikit_learn():
    code = "import sys, lookeverywhere.models.bdt.boosting; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@parametrize_with_checks([BDTClassifier(members=3, min_leaf_events=2)])
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
