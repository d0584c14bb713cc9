"""Tests on the numbers of data and template events that pass a cut."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.stats.tails import binomial_log_tail


def with_tolerance(data_share: Any, tolerance: float) -> Any:
    """The chance that an event is data, once its odds are raised by the factor 1 + tolerance."""
    return data_share * (1 + tolerance) / (1 + data_share * tolerance)


def conditional_log_pvalue(data: ArrayLike, template: ArrayLike, data_share: ArrayLike) -> Any:
    """The conditional binomial test, which also holds for fixed cuts and tied scores."""
    return binomial_log_tail(data, np.add(data, template), data_share)


def paper_log_pvalue(data: ArrayLike, template: ArrayLike, data_share: ArrayLike) -> Any:
    """The negative binomial tail with r = `template` (arXiv:2512.13787, appendix A.2).

    It suits a cut placed on a template event, which then does not count as a trial.
    """
    return conditional_log_pvalue(data, np.maximum(np.subtract(template, 1), 0), data_share)


def bonferroni(log_pvalue: Any, trials: float) -> Any:
    return np.minimum(0.0, log_pvalue + math.log(trials))
