"""Check the options of a search, and make the procedure that they describe."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import (
    InputError,
    check_choice,
    check_count,
    check_positive,
    refuse_options,
    require_extra,
)
from lookeverywhere.methods.binning import checked_bins
from lookeverywhere.methods.kernel.search import KernelSearch
from lookeverywhere.methods.known import KnownSearch
from lookeverywhere.methods.learned import LearnedSearch
from lookeverywhere.methods.learners import EstimatorLearner, HistogramLearner, TreeLearner
from lookeverywhere.methods.splits import SPLITS, Split
from lookeverywhere.models.bdt.boosting import BoostingOptions
from lookeverywhere.results.excess import LARGEST_TOLERANCE

METHODS = ("kernel", "binned", "bdt", "mlp")
DEFAULT_DRAWS = 500
DEFAULT_PERMUTATIONS = 999
_DEFAULT_CUTS = (0.1, 0.01, 0.001)
DEFAULT_BINS = 5
_DEFAULT_FOLDS = 5
_MOST_FOLDS = 100
MOST_TOYS = 10**9


class MethodOptions(TypedDict, total=False):
    """The options of `search` that the other verbs pass on."""

    method: Any
    split: Any
    folds: int | None
    cuts: Sequence[float] | float | None
    bins: Any
    early_stopping: bool | None
    tolerance: float


@dataclass(frozen=True)
class Procedure:
    search: KernelSearch | LearnedSearch | KnownSearch
    options: dict[str, Any]  # with the defaults filled in, as JSON values

    @property
    def needs_toys(self) -> bool:
        """Whether each global p-value costs a run of permutations."""
        return not isinstance(self.search, KernelSearch) and self.search.split.needs_toys

    @property
    def label(self) -> str:
        method, split, folds = (self.options.get(name) for name in ("method", "split", "folds"))
        return " ".join(filter(None, [method, f"{folds}-fold" if folds else split]))


def make_procedure(
    *,
    method: Any = "kernel",
    split: str | None = None,
    folds: int | None = None,
    cuts: Sequence[float] | float | None = None,
    bins: Any = None,
    expected: ArrayLike | None = None,
    early_stopping: bool | None = None,
    toys: int | None = None,
    tolerance: float = 0.0,
) -> Procedure:
    name = _method_name(method)
    tolerance = check_positive("tolerance", tolerance, or_zero=True)
    if tolerance > LARGEST_TOLERANCE:
        raise InputError(
            f"tolerance is a fraction, 0.1 for 10 %, of at most {LARGEST_TOLERANCE:g}."
        )
    if name != "binned":
        refuse_options(f"the method {name}", bins=bins, expected=expected)
    if name not in ("bdt", "mlp"):
        refuse_options(f"the method {name}", early_stopping=early_stopping is not None)
    if name == "kernel":
        refuse_options("the kernel scan", split=split, folds=folds, cuts=cuts)
        draws = DEFAULT_DRAWS if toys is None else check_count("toys", toys, most=MOST_TOYS)
        options = {"method": name, "toys": draws, "tolerance": tolerance}
        return Procedure(KernelSearch(draws, tolerance), options)

    chosen = _split(split or SPLITS[0], folds, toys, tolerance)
    toys = DEFAULT_PERMUTATIONS if toys is None else check_count("toys", toys, most=MOST_TOYS)
    options = {"method": name, "split": chosen.name, "folds": chosen.folds, "tolerance": tolerance}
    options["toys"] = toys if chosen.needs_toys else None
    learned = partial(LearnedSearch, split=chosen, toys=toys, tolerance=tolerance)
    if name == "binned":
        refuse_options("the binned method, which selects its best bin", cuts=cuts)
        options["bins"] = bins = checked_bins(DEFAULT_BINS if bins is None else bins)
        if expected is None:
            learner = partial(HistogramLearner, bins)
            per_feature = isinstance(bins, list) and isinstance(bins[0], list)
            return Procedure(learned(learner, per_feature, cuts=(None,)), options)
        if isinstance(bins, int):
            raise InputError("With expected, give the edges of its bins as bins.")
        options["expected"] = chances = _bin_chances(expected)
        return Procedure(KnownSearch(bins, chances, chosen, toys, tolerance), options)

    options["cuts"] = efficiencies = _efficiencies(_DEFAULT_CUTS if cuts is None else cuts)
    classifier, settings = _classifier(method, early_stopping)
    order_matters = not isinstance(method, str)
    return Procedure(learned(classifier, order_matters, cuts=efficiencies), options | settings)


def make_procedures(
    *, method: Any = "kernel", split: Any = None, **options: Any
) -> list[Procedure]:
    """Each of several methods with each of several splits, and the options that apply to it."""
    procedures, unused = [], {"split": split, **options}
    for one_method in _listed(method):
        name = _method_name(one_method)
        for one_split in [None] if name == "kernel" else _listed(split):
            applies = {
                "split": name != "kernel",
                "folds": one_split == "kfold",
                "cuts": name not in ("kernel", "binned"),
                "bins": name == "binned",
                "early_stopping": name in ("bdt", "mlp"),
            }
            own = {key: value for key, value in options.items() if applies.get(key, True)}
            procedures.append(make_procedure(method=one_method, split=one_split, **own))
            unused = {key: value for key, value in unused.items() if not applies.get(key, True)}
    refuse_options(
        "these methods and splits", **{key: value is not None for key, value in unused.items()}
    )
    labels = [procedure.label for procedure in procedures]
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"Name each method and split once, not {labels}.")
    return procedures


def _listed(choices: Any) -> list[Any]:
    if isinstance(choices, str):
        return [choice.strip() for choice in choices.split(",")]
    return list(choices) if isinstance(choices, list | tuple) else [choices]


def _method_name(method: Any) -> str:
    if isinstance(method, str):
        check_choice("method", method, METHODS)
        return method
    can_score = hasattr(method, "predict_proba") or hasattr(method, "decision_function")
    if isinstance(method, type) or not (can_score and hasattr(method, "get_params")):
        raise InputError(
            f"method must be one of {', '.join(METHODS)}, or an instance of a scikit-learn "
            "classifier with predict_proba or decision_function."
        )
    return type(method).__name__


def _split(name: str, folds: int | None, toys: int | None, tolerance: float) -> Split:
    check_choice("split", name, SPLITS)
    if name == "kfold":
        folds = _DEFAULT_FOLDS if folds is None else check_count("folds", folds, 2, _MOST_FOLDS)
    else:
        refuse_options(f"the split {name}", folds=folds)
    split = Split(name, folds)
    if not split.needs_toys:
        refuse_options(f"the split {name}, whose p-value is a formula", toys=toys)
    elif tolerance:
        raise InputError(
            f"The split {name} cannot honour a tolerance, since its toys assume an exact template. "
            "Use sequential, holdout or the kernel scan."
        )
    return split


def _classifier(method: Any, early_stopping: bool | None) -> tuple[Any, dict[str, Any]]:
    """What makes the learner, and the settings to record."""
    if not isinstance(method, str):
        parameters = sorted(method.get_params().items())
        settings = ", ".join(f"{name}={value!r}" for name, value in parameters)
        return partial(EstimatorLearner, method), {"estimator": settings}
    stops = method == "bdt" if early_stopping is None else bool(early_stopping)
    if method == "bdt":
        return partial(TreeLearner, BoostingOptions(early_stopping=stops)), {
            "early_stopping": stops
        }
    require_extra("nn", "The method mlp")
    from lookeverywhere.models import MLPClassifier

    return partial(EstimatorLearner, MLPClassifier(early_stopping=stops)), {"early_stopping": stops}


def _efficiencies(cuts: Any) -> tuple[float, ...]:
    values = list(cuts) if np.iterable(cuts) else [cuts]
    if not values or not all(isinstance(cut, Real) and 0 < float(cut) < 1 for cut in values):
        raise InputError(f"cuts are template efficiencies between 0 and 1, not {cuts!r}.")
    return tuple(sorted(set(map(float, values)), reverse=True))


def _bin_chances(expected: ArrayLike) -> Floats:
    chances = np.asarray(expected, float)
    if not ((chances >= 0).all() and 0 < chances.sum() <= 1 + 1e-6):
        raise InputError(
            "expected holds each bin's probability: none negative, and at most 1 together. "
            "Divide expected counts by the expected number of all events."
        )
    return chances / max(1.0, chances.sum())
