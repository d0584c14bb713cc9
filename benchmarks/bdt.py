"""The BDT beside scikit-learn and LightGBM, all with the same settings."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lightgbm
import numpy as np
from common import print_table, seconds
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from lookeverywhere.models import BDTClassifier
from lookeverywhere.models.bdt.binning import bin_features
from lookeverywhere.models.bdt.boosting import BoostingOptions, fit_ensemble

FOLDS = 5
OPTIONS = BoostingOptions()
LIGHTGBM = {
    "objective": "binary",
    "num_leaves": OPTIONS.max_leaves,
    "learning_rate": OPTIONS.learning_rate,
    "min_data_in_leaf": OPTIONS.min_leaf_events,
    "early_stopping_round": OPTIONS.patience,
    "force_col_wise": True,  # the faster of its two layouts here
    "num_threads": 1,
    "verbose": -1,
}
cpu_seconds = partial(seconds, clock=time.process_time)


# Each library bins the events if it can, and gives `fit(rows)`, which gives `predict(rows)`.
def ours(x, y):
    binned, rng = bin_features(x), np.random.default_rng(0)
    return lambda rows: partial(fit_ensemble(binned, y, rows, rng, OPTIONS).probabilities, binned)


def our_estimator(x, y):
    def fit(rows):
        model = BDTClassifier(random_state=0).fit(x[rows], y[rows])
        return lambda rows: model.predict_proba(x[rows])[:, 1]

    return fit


def scikit_learn(x, y):
    def fit(rows):
        members = [
            HistGradientBoostingClassifier(
                early_stopping=True, validation_fraction=0.5, random_state=seed
            ).fit(x[rows], y[rows])
            for seed in range(OPTIONS.members)
        ]
        return lambda rows: np.mean([each.predict_proba(x[rows])[:, 1] for each in members], axis=0)

    return fit


def lightgbm_binned_once(x, y):
    binned, rng = lightgbm.Dataset(x, y, params=LIGHTGBM).construct(), np.random.default_rng(0)

    def fit_member(rows):
        in_training = rng.random(len(rows)) < 0.5
        training, validation = binned.subset(rows[in_training]), binned.subset(rows[~in_training])
        return lightgbm.train(
            LIGHTGBM, training, OPTIONS.max_trees, [validation], keep_training_booster=True
        )

    def fit(rows):
        members = [fit_member(rows) for _ in range(OPTIONS.members)]
        settings = {"num_iteration": -1, "num_threads": 1}  # all trees, as the others keep them
        return lambda rows: np.mean([each.predict(x[rows], **settings) for each in members], axis=0)

    return fit


def background_only(features):
    x = np.random.default_rng(0).normal(size=(240_000, features)).astype(np.float32)
    return x, np.arange(len(x)) < len(x) // 2


def pseudo_experiment(fit, events):
    fold_of = np.arange(events) % FOLDS
    for fold in range(FOLDS):
        fit(np.flatnonzero(fold_of != fold))(np.flatnonzero(fold_of == fold))


def with_ratios(timings):
    return [*timings, *(peer / timings[0] for peer in timings[1:])]


def pseudo_experiment_rows():
    for features in (4, 16):
        x, y = background_only(features)
        timings = [
            cpu_seconds(partial(pseudo_experiment, library(x, y), len(x)), repeats=1)
            for library in (ours, scikit_learn, lightgbm_binned_once)
        ]
        yield features, *with_ratios(timings)


def time_estimator(library, x, y, repeats):
    """Seconds to fit half the events, seconds to predict the others, and their loss."""
    train, test = np.array_split(np.arange(len(x)), 2)
    fit, models, scores = library(x, y), [], []
    fitting = cpu_seconds(lambda: models.append(fit(train)), repeats)
    predicting = cpu_seconds(lambda: scores.append(models[0](test)), repeats)
    return fitting, predicting, log_loss(y[test], scores[0])


def estimator_rows():
    for events, features, repeats in ((2000, 3, 3), (200_000, 10, 1)):
        rng = np.random.default_rng(0)
        x = rng.normal(size=(2 * events, features)).astype(np.float32)
        y = rng.random(len(x)) < expit(x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]))
        libraries = (our_estimator, scikit_learn, lightgbm_binned_once)
        results = [time_estimator(library, x, y, repeats) for library in libraries]
        fitting, predicting, losses = zip(*results, strict=True)
        yield f"{events:,} x {features}, fit", *with_ratios(fitting)
        yield f"{events:,} x {features}, predict", *with_ratios(predicting)
        yield f"{events:,} x {features}, test loss", *(f"{loss:.4f}" for loss in losses), "", ""


def thread_rows():
    x, y = background_only(4)

    def four_experiments(threads):
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: pseudo_experiment(ours(x, y), len(x)), range(4)))

    for threads in (1, 2):
        yield threads, 4 / seconds(partial(four_experiments, threads), repeats=2)


def main():
    x, y = background_only(4)
    BDTClassifier(members=1).fit(x, y).predict_proba(x)  # compiles
    columns = ["lookeverywhere", "scikit-learn", "LightGBM", "x scikit-learn", "x LightGBM"]
    with threadpool_limits(1):
        print_table(
            "A 5-fold, 10-member pseudo-experiment on 120,000 + 120,000 events, CPU seconds",
            ["Features", *columns],
            pseudo_experiment_rows(),
        )
        print_table("`BDTClassifier`, CPU seconds", ["Input", *columns], estimator_rows())
    print_table("Threads, 4 features", ["Threads", "Pseudo-experiments a second"], thread_rows())


if __name__ == "__main__":
    main()
