"""The learned methods: boosted trees, a user's classifier, a network and a histogram."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats, Ints
from lookeverywhere.errors import require_extra
from lookeverywhere.methods.binning import Bins, cells_of, checked_bins, edges_for
from lookeverywhere.methods.estimators import check_classifier, fitted, parameters_of, scores_from
from lookeverywhere.methods.learned import LearnedSearch, Model
from lookeverywhere.models.bdt.binning import BinnedFeatures, bin_features
from lookeverywhere.models.bdt.boosting import BoostingOptions, fit_ensemble
from lookeverywhere.options import BINS, MethodOptions


def _matrix(columns: Sequence[Array]) -> Floats:
    return np.stack(columns, axis=1, dtype=np.float32)


class TreeSearch(LearnedSearch):
    own_options = ("cuts", "early_stopping")

    def __init__(self, options: MethodOptions) -> None:
        stops = options.early_stopping is None or bool(options.early_stopping)
        super().__init__(options, early_stopping=stops)

    def learner(self, columns: Sequence[Array]) -> "_Trees":
        return _Trees(BoostingOptions(early_stopping=self.settings["early_stopping"]), columns)


class _Trees:
    def __init__(self, options: BoostingOptions, columns: Sequence[Array]) -> None:
        self.options, self.pooled = options, bin_features(_matrix(columns))

    def encode(self, columns: Sequence[Array]) -> BinnedFeatures:
        return self.pooled.encode(_matrix(columns))

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator) -> Model:
        return fit_ensemble(self.pooled, is_data, rows, rng, self.options).probabilities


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

    def learner(self, columns: Sequence[Array]) -> "_Estimator":
        from lookeverywhere.models import MLPClassifier

        return _Estimator(MLPClassifier(early_stopping=self.settings["early_stopping"]), columns)


class _Estimator:
    def __init__(self, estimator: Any, columns: Sequence[Array]) -> None:
        self.estimator, self.pooled = estimator, _matrix(columns)

    def encode(self, columns: Sequence[Array]) -> Floats:
        return _matrix(columns)

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator) -> Model:
        seeded = [name for name in parameters_of(self.estimator) if name.endswith("random_state")]
        seeds = {name: int(rng.integers(2**31)) for name in seeded}
        shuffled = rng.permutation(rows)
        estimator = fitted(self.estimator, self.pooled[shuffled], is_data[shuffled], seeds)
        shuffle_seed = rng.integers(2**63)

        def model(features: Floats, rows: Ints) -> Floats:
            # Shuffled here too: the pool lists the data first, which a model must not notice.
            order = np.random.default_rng(shuffle_seed).permutation(len(rows))
            scores = np.empty(len(rows))
            scores[order] = scores_from(estimator, features[rows[order]])
            return scores

        return model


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

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator) -> Model:
        bins = int(np.prod([len(edges) - 1 for edges in self.edges]))
        counts = np.bincount(2 * self.pooled[rows] + is_data[rows], minlength=2 * bins + 2)
        template, data = counts.reshape(-1, 2)[:bins].T
        # One more template event keeps the ratio finite, and empty corners from winning.
        by_cell = np.zeros(bins + 1)
        by_cell[np.argsort(data / (template + 1), kind="stable")] = np.arange(1, bins + 1) / bins
        return lambda cells, rows: by_cell[cells[rows]]
