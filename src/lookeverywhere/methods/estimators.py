"""A user's own classifier: what it must offer, and how it is trained and asked for scores."""

import inspect
from typing import Any

import numpy as np

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.errors import InputError

_SCORES = ("predict_proba", "decision_function", "predict")


def check_classifier(estimator: Any) -> None:
    name = getattr(estimator, "__name__", type(estimator).__name__)
    if isinstance(estimator, type):
        fault = f"is a class. Give an instance, as in {name}()"
    elif not callable(getattr(estimator, "fit", None)):
        fault = "has no fit(X, y). Wrap it in a class that has"
    elif not _takes_labels(estimator):
        fault = (
            "does not learn from labels: its fit(X, y) must tell data (1) from template (0). To "
            "use a fixed anomaly score, compute it for both samples and search in that column"
        )
    elif not any(hasattr(estimator, score) for score in _SCORES):
        fault = f"gives no score. It needs one of {', '.join(_SCORES)}"
    else:
        return
    raise InputError(f"method takes the name of a method, or a classifier. {name} {fault}.")


def _takes_labels(estimator: Any) -> bool:
    from sklearn.base import BaseEstimator
    from sklearn.utils import get_tags

    last = getattr(estimator, "steps", [(None, estimator)])[-1][1]
    if isinstance(last, BaseEstimator) and type(last).__module__.startswith("sklearn."):
        return get_tags(last).estimator_type in ("classifier", "regressor")
    try:
        inspect.signature(estimator.fit).bind("X", "y")
    except TypeError:
        return False
    return True


def parameters_of(estimator: Any) -> dict[str, Any]:
    if hasattr(estimator, "get_params"):
        return estimator.get_params()
    attributes = getattr(estimator, "__dict__", {})
    return {x: one for x, one in attributes.items() if isinstance(one, int | float | str | None)}


def fitted(estimator: Any, features: Floats, is_data: Bools, seeds: dict[str, int]) -> Any:
    """A trained copy, so that no model starts from what another has learned."""
    from sklearn.base import clone

    copy = clone(estimator, safe=False)
    if hasattr(copy, "set_params"):
        copy.set_params(**seeds)
    elif seeds:
        vars(copy).update(seeds)
    copy.fit(features, is_data.astype(int))
    return copy


def scores_from(estimator: Any, features: Floats) -> Floats:
    name = next(score for score in _SCORES if hasattr(estimator, score))
    scores = np.asarray(getattr(estimator, name)(features), float)
    if scores.shape not in [(len(features), *more) for more in ((), (1,), (2,))]:
        raise InputError(
            f"{type(estimator).__name__}.{name} gave the shape {scores.shape} for "
            f"{len(features):,} events. It must give one score, or two probabilities, for each."
        )
    if np.isnan(scores).any():
        raise InputError(f"{type(estimator).__name__} gave NaN as a score.")
    return scores.reshape(len(features), -1)[:, -1]
