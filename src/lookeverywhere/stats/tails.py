"""Upper tails P(X >= observed), ties included, as logarithms that never underflow."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lookeverywhere.arrays import Floats

_NEAR_UNDERFLOW = 1e-250
_POISSON_FAR = 1e-4  # SciPy's tail is too small beyond 4.5 sigma, for means above ten million
_SERIES_BLOCK = 4096


def significance_of(log_pvalue: ArrayLike) -> Any:
    """The one-sided Z = Phi^-1(1 - p), which is minus infinity at p = 1."""
    return 0.0 - special.ndtri_exp(log_pvalue)


def log_pvalue_of(significance: ArrayLike) -> Any:
    return special.log_ndtr(np.negative(significance))


def poisson_log_tail(observed: ArrayLike, mean: ArrayLike) -> Any:
    observed, mean = np.broadcast_arrays(observed, mean)

    def far_tail(count: float, mean: float) -> float:
        first = special.xlogy(count, mean) - mean - special.gammaln(count + 1)
        return first + _log_series(lambda k: mean / (k + 1), count)

    tail = np.where(observed > 0, special.gammainc(observed, mean), 1.0)
    return _log_or_far_tail(tail, _POISSON_FAR, far_tail, observed, mean)


def binomial_log_tail(observed: ArrayLike, trials: ArrayLike, chance: ArrayLike) -> Any:
    observed, trials, chance = np.broadcast_arrays(observed, trials, chance)

    def far_tail(count: float, trials: float, chance: float) -> float:
        if count > trials:
            return -np.inf
        odds = chance / (1 - chance)
        first = binomial_log_pmf(count, trials, chance)
        return first + _log_series(lambda k: np.maximum(trials - k, 0) / (k + 1) * odds, count)

    tail = special.betainc(observed, trials - observed + 1, chance)
    tail = np.where(observed > trials, 0.0, np.where(observed > 0, tail, 1.0))
    return _log_or_far_tail(tail, _NEAR_UNDERFLOW, far_tail, observed, trials, chance)


def hypergeometric_log_tail(observed: int, draws: int, marked: int, total: int) -> float:
    """Of `draws` taken from `total`, `observed` or more are among the `marked`: Fisher's test."""
    if observed <= max(0, draws - (total - marked)):
        return 0.0
    counts = np.arange(observed, min(draws, marked) + 1)
    ways = log_choose(marked, counts) + log_choose(total - marked, draws - counts)
    return min(0.0, float(special.logsumexp(ways) - log_choose(total, draws)))


def binomial_log_pmf(count: Any, trials: Any, chance: Any) -> Any:
    weight = special.xlogy(count, chance) + special.xlog1py(trials - count, -chance)
    return log_choose(trials, count) + weight


def log_choose(total: Any, chosen: Any) -> Any:
    return -np.log1p(total) - special.betaln(chosen + 1, total - chosen + 1)


def _log_or_far_tail(
    tail: Floats, far: float, far_tail: Callable[..., float], *arguments: Floats
) -> Any:
    log_tail = np.array(np.log(np.maximum(tail, far)))
    for index in np.flatnonzero(tail < far):
        log_tail.flat[index] = far_tail(*(float(argument.flat[index]) for argument in arguments))
    return log_tail[()]


def _log_series(ratio_to_next: Callable[[Floats], Floats], start: float) -> float:
    """ln(1 + r(start) + r(start) r(start + 1) + ...), for falling ratios under 1."""
    total = term = 1.0
    while term > 1e-18:
        terms = term * np.cumprod(ratio_to_next(start + np.arange(_SERIES_BLOCK, dtype=float)))
        total, term, start = total + terms.sum(), terms[-1], start + _SERIES_BLOCK
    return float(np.log(total))
