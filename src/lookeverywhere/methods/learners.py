"""The methods that learn a score from marked events, behind one interface.

A learner is made from the pooled features alone, once for all folds and permutations.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.methods.binning import Bins, cells_of, edges_for
from lookeverywhere.models.bdt.binning import BinnedFeatures, bin_features
from lookeverywhere.models.bdt.boosting import BoostingOptions, fit_ensemble

# Scores some rows of encoded events. Higher is more like data.
Model = Callable[[Any, Ints], Floats]


class Learner(Protocol):
    pooled: Any  # the pool, encoded

    def encode(self, columns: Sequence[Array]) -> Any: ...

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator) -> Model: ...


def _matrix(columns: Sequence[Array]) -> Floats:
    return np.stack(columns, axis=1, dtype=np.float32)


class TreeLearner:
    def __init__(self, options: BoostingOptions, columns: Sequence[Array]) -> None:
        self.options, self.pooled = options, bin_features(_matrix(columns))

    def encode(self, columns: Sequence[Array]) -> BinnedFeatures:
        return self.pooled.encode(_matrix(columns))

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator) -> Model:
        return fit_ensemble(self.pooled, is_data, rows, rng, self.options).probabilities


class EstimatorLearner:
    """Any classifier that scikit-learn can clone."""

    def __init__(self, estimator: Any, columns: Sequence[Array]) -> None:
        self.estimator, self.pooled = estimator, _matrix(columns)

    def encode(self, columns: Sequence[Array]) -> Floats:
        return _matrix(columns)

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator) -> Model:
        from sklearn.base import clone

        estimator = clone(self.estimator)
        seeded = [name for name in estimator.get_params() if name.endswith("random_state")]
        estimator.set_params(**{name: int(rng.integers(2**31)) for name in seeded})
        shuffled = rng.permutation(rows)
        estimator.fit(self.pooled[shuffled], is_data[shuffled].astype(int))
        shuffle_seed = rng.integers(2**63)

        def model(features: Floats, rows: Ints) -> Floats:
            # Shuffled here too: in the pool, an event's place gives its mark away.
            order = np.random.default_rng(shuffle_seed).permutation(len(rows))
            scores = np.empty(len(rows))
            if hasattr(estimator, "predict_proba"):
                scores[order] = estimator.predict_proba(features[rows[order]])[:, 1]
            else:
                scores[order] = estimator.decision_function(features[rows[order]])
            if np.isnan(scores).any():
                raise InputError(f"{type(estimator).__name__} gave NaN as a score.")
            return scores

        return model


class HistogramLearner:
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
