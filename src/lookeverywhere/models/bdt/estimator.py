"""The BDT as a scikit-learn classifier."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import check_count
from lookeverywhere.models.bdt.binning import bin_features, encode
from lookeverywhere.models.bdt.boosting import BoostingOptions, fit_ensemble
from lookeverywhere.models.binary import BinaryClassifier
from lookeverywhere.runner.cores import available_cores


@dataclass(kw_only=True, eq=False, repr=False)
class BDTClassifier(BinaryClassifier, BaseEstimator):
    """The mean of several histogram-boosted classifiers, for two classes.

    Each member trains on its own random half of each class, and validates on the other half, as in
    [1]_.

    Parameters
    ----------
    members : int, default 10
        The number of classifiers to average.
    max_trees : int, default 100
        The most trees in a member.
    max_leaves : int, default 31
        The most leaves in a tree, up to 255.
    learning_rate : float, default 0.1
        The factor on each leaf's value.
    min_leaf_events : int, default 20
        The fewest training events in a leaf.
    early_stopping : bool, default True
        Whether a member stops once `patience` trees in a row have not lowered its validation loss.
    patience : int, default 10
        With `early_stopping`, the trees to wait for a lower loss.
    restore_best : bool, default False
        Whether a member that stops early drops the trees after its lowest validation loss.
    random_state : int, numpy.random.Generator or None
        Chooses the halves.
    n_jobs : int or None
        The number of threads: one by default, and -1 for all cores. It does not change the result.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The labels, in the order of the columns of `predict_proba`.
    n_trees_ : array of shape (members,)
        The number of trees in each member.
    ensemble_ : Ensemble
        The bin edges and the members' trees.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : array of str
        Their names, if `X` had any.

    Notes
    -----
    Features must be finite. They are rounded to float32 and put in at most 255 bins each. Events
    cannot be weighted.

    References
    ----------
    .. [1] Hein, Nachman and Shih, arXiv:2512.13787.

    Examples
    --------
    >>> import numpy as np
    >>> import lookeverywhere as le
    >>> labels = np.arange(2000) % 2
    >>> events = le.datasets.gaussian(2000, rng=0) + 3 * labels[:, None]
    >>> model = le.models.BDTClassifier(random_state=0).fit(events, labels)
    >>> model.predict([[0, 0], [3, 3]])
    array([0, 1])
    """

    members: int = BoostingOptions.members
    max_trees: int = BoostingOptions.max_trees
    max_leaves: int = BoostingOptions.max_leaves
    learning_rate: float = BoostingOptions.learning_rate
    min_leaf_events: int = BoostingOptions.min_leaf_events
    early_stopping: bool = BoostingOptions.early_stopping
    patience: int = BoostingOptions.patience
    restore_best: bool = BoostingOptions.restore_best
    random_state: int | np.random.Generator | None = None
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on features `X`, of shape (events, features), and labels `y` of two classes."""
        settings = self.get_params()
        rng = np.random.default_rng(settings.pop("random_state"))
        threads = _count_threads(settings.pop("n_jobs"))
        options = BoostingOptions(**settings)
        features, labels = validate_data(self, X, y, dtype=np.float32)
        is_data, rows = self._fit_classes(labels), np.arange(len(labels))
        self.ensemble_ = fit_ensemble(bin_features(features), is_data, rows, rng, options, threads)
        self.n_trees_ = np.array([len(member.trees) for member in self.ensemble_.members])
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class, of shape (events, 2)."""
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float32, reset=False)
        threads = _count_threads(self.n_jobs)
        with ThreadPoolExecutor(threads) as pool:
            second = np.concatenate(list(pool.map(self._score, np.array_split(features, threads))))
        return np.column_stack([1 - second, second])

    def _score(self, features: Floats) -> Floats:
        binned = encode(features, self.ensemble_.edges)
        return self.ensemble_.probabilities(binned, np.arange(len(binned)))


def _count_threads(n_jobs: int | None) -> int:
    if n_jobs == -1:
        return available_cores()
    return 1 if n_jobs is None else check_count("n_jobs", n_jobs)
