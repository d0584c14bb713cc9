"""The learned methods: boosted trees, a user's classifier, a network and a histogram."""

from collections.abc import Sequence
from functools import partial
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats, Ints
from lookeverywhere.errors import require_extra
from lookeverywhere.methods.binning import Bins, checked_bins, edges_for
from lookeverywhere.methods.estimators import check_classifier, fitted, parameters_of, scores_from
from lookeverywhere.methods.learned import LearnedSearch
from lookeverywhere.models.bdt.binning import BinnedFeatures, bin_features
from lookeverywhere.models.bdt.boosting import BoostingOptions, fit_ensemble
from lookeverywhere.models.bdt.prediction import Ensemble
from lookeverywhere.options import BINS, MethodOptions
from lookeverywhere.results.scorers import (
    BinScores,
    Forests,
    Networks,
    OwnClassifiers,
    Scorer,
    feature_matrix,
)
from lookeverywhere.stats.cells import cells_of


class TreeSearch(LearnedSearch):
    own_options = ("cuts", "early_stopping")

    def __init__(self, options: MethodOptions) -> None:
        stops = options.early_stopping is None or bool(options.early_stopping)
        super().__init__(options, early_stopping=stops)

    def learner(self, columns: Sequence[Array]) -> "_Trees":
        return _Trees(BoostingOptions(early_stopping=self.settings["early_stopping"]), columns)


class _Trees:
    def __init__(self, options: BoostingOptions, columns: Sequence[Array]) -> None:
        self.options, self.pooled = options, bin_features(feature_matrix(columns, "F"))

    def encode(self, columns: Sequence[Array]) -> BinnedFeatures:
        return self.pooled.encode(feature_matrix(columns, "F"))

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator, threads: int) -> Ensemble:
        return fit_ensemble(self.pooled, is_data, rows, rng, self.options, threads)

    def scores(self, model: Ensemble, encoded: BinnedFeatures, rows: Ints) -> Floats:
        return model.probabilities(encoded, rows)

    def scorer(self, features: tuple[str, ...], threshold: float, models: list[Ensemble]) -> Scorer:
        return Forests.of(features, threshold, models)


class EstimatorSearch(LearnedSearch):
    own_options = ("cuts",)
    order_matters = True

    def __init__(self, options: MethodOptions) -> None:
        check_classifier(options.method)
        self.estimator, parameters = options.method, sorted(parameters_of(options.method).items())
        described = ", ".join(f"{name}={value!r}" for name, value in parameters)
        super().__init__(options, method=type(self.estimator).__name__, estimator=described)

    def learner(self, columns: Sequence[Array]) -> "_Estimator":
        return _Estimator(self.estimator, columns)


class NetworkSearch(LearnedSearch):
    own_options = ("cuts", "early_stopping")

    def __init__(self, options: MethodOptions) -> None:
        require_extra("nn", "The method mlp")
        super().__init__(options, early_stopping=bool(options.early_stopping))

    def learner(self, columns: Sequence[Array]) -> "_Network":
        from lookeverywhere.models import MLPClassifier

        return _Network(MLPClassifier(early_stopping=self.settings["early_stopping"]), columns)


class _Trained(NamedTuple):
    estimator: Any
    shuffle_seed: int


class _Estimator:
    def __init__(self, estimator: Any, columns: Sequence[Array]) -> None:
        self.estimator, self.pooled = estimator, feature_matrix(columns)

    def encode(self, columns: Sequence[Array]) -> Floats:
        return feature_matrix(columns)

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator, _threads: int) -> _Trained:
        seeded = [name for name in parameters_of(self.estimator) if name.endswith("random_state")]
        seeds = {name: int(rng.integers(2**31)) for name in seeded}
        shuffled = rng.permutation(rows)
        estimator = fitted(self.estimator, self.pooled[shuffled], is_data[shuffled], seeds)
        return _Trained(estimator, int(rng.integers(2**63)))

    def scores(self, model: _Trained, encoded: Floats, rows: Ints) -> Floats:
        # Shuffled here too: the pool lists the data first, which a model must not notice.
        order = np.random.default_rng(model.shuffle_seed).permutation(len(rows))
        scores = np.empty(len(rows))
        scores[order] = scores_from(model.estimator, encoded[rows[order]])
        return scores

    def scorer(self, features: tuple[str, ...], threshold: float, models: list[_Trained]) -> Scorer:
        trained = tuple(partial(scores_from, model.estimator) for model in models)
        return OwnClassifiers(features, threshold, type(self.estimator).__name__, trained)


class _Network(_Estimator):
    def scorer(self, features: tuple[str, ...], threshold: float, models: list[_Trained]) -> Scorer:
        from lookeverywhere.models.nn.saving import to_arrays

        return Networks(features, threshold, tuple(to_arrays(x.estimator) for x in models))


class BinnedSearch(LearnedSearch):
    own_options = ("bins",)

    def __init__(self, options: MethodOptions) -> None:
        bins = checked_bins(BINS if options.bins is None else options.bins)
        self.order_matters = isinstance(bins, list) and isinstance(bins[0], list)
        super().__init__(options, bins=bins)

    def learner(self, columns: Sequence[Array]) -> "_Histogram":
        return _Histogram(self.settings["bins"], columns)


class _Histogram:
    """Ranks the bins by their ratio of data to template. The best bin alone scores 1."""

    def __init__(self, bins: Bins, columns: Sequence[Array]) -> None:
        self.edges = edges_for(bins, columns)
        self.pooled = self.encode(columns)

    def encode(self, columns: Sequence[Array]) -> Ints:
        return cells_of(self.edges, columns)

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator, _threads: int) -> Floats:
        bins = int(np.prod([len(edges) - 1 for edges in self.edges]))
        counts = np.bincount(2 * self.pooled[rows] + is_data[rows], minlength=2 * bins + 2)
        template, data = counts.reshape(-1, 2)[:bins].T
        # One more template event keeps the ratio finite, and empty corners from winning.
        by_cell = np.zeros(bins + 1)
        by_cell[np.argsort(data / (template + 1), kind="stable")] = np.arange(1, bins + 1) / bins
        return by_cell

    def scores(self, model: Floats, encoded: Ints, rows: Ints) -> Floats:
        return model[encoded[rows]]

    def scorer(self, features: tuple[str, ...], _cut: float, models: list[Floats], /) -> Scorer:
        best_bin = mode(int(model.argmax()) for model in models)
        return BinScores(features, tuple(self.edges), np.mean(models, axis=0), best_bin)
