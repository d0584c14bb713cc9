"""The p-value of ln T: from null draws if it is large, and else by importance sampling."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.runner.runner import Runner, StopAfter
from lookeverywhere.stats.montecarlo import (
    ENOUGH_HITS,
    PValue,
    as_extreme,
    counted_pvalue,
    importance_pvalue,
    tail_curve,
)

_MOST_NULL_BATCHES = 6
# Above this ln T, the p-value is too small for the null draws to gather enough hits.
_LOG_T_OF_SMALL_PVALUES = 1.0
# A draw this far above the data in ln T has a negligible weight 1 / T, so its sum stops there.
_LOG_FAR_ABOVE = 8.0
# The data's ln T is summed in another order than the draws'. Ties must survive the rounding.
_ROUNDING = 1e-3


class Sampler(Protocol):
    """A mixture of alternatives. It is sent to workers, so it holds no more than draws need."""

    def null_draws(self, index: int, rng: np.random.Generator, /) -> Floats:
        """ln T for one batch of pseudo-experiments without signal."""

    def signal_draws(
        self, count: int, ceiling: float, runner: Runner, name: str, /
    ) -> tuple[Floats, Floats]:
        """ln T for draws from the mixture, and ln of their importance weights.

        Above `ceiling`, a lower bound on ln T and an upper bound on the weight will do.
        """


@dataclass(frozen=True, eq=False)
class Tail:
    """The p-value of the observed ln T, and the estimated tail at rising values of ln T."""

    pvalue: PValue
    values: Floats
    log_tail: Floats

    def log_tail_at(self, value: float) -> float:
        if not len(self.values):
            return 0.0
        beyond = max(0.0, value - self.values[-1])  # where the tail falls at least as 1 / T
        return float(np.interp(value, self.values, self.log_tail, left=0.0)) - beyond


def counted_tail(sampler: Sampler, observed: float, runner: Runner, label: str) -> Tail | None:
    """None if the p-value is too small to count."""
    if observed == -math.inf:
        return Tail(PValue(0.0, "exact"), np.empty(0), np.empty(0))
    if observed >= _LOG_T_OF_SMALL_PVALUES:
        return None
    observed -= _ROUNDING
    null = runner.run(
        f"batches of null draws{label}",
        sampler.null_draws,
        _MOST_NULL_BATCHES,
        stop=StopAfter(ENOUGH_HITS, lambda batches: as_extreme(batches, observed).sum(axis=1)),
    ).ravel()
    if as_extreme(null, observed).sum() < ENOUGH_HITS:
        return None
    return Tail(counted_pvalue(null, observed, stop_early=True), *tail_curve(null))


def sampled_tail(
    sampler: Sampler, observed: float, log_weight: float, draws: int, runner: Runner, label: str
) -> Tail:
    """`log_weight` is ln of the importance weight that the data would have as a draw."""
    observed, ceiling = observed - _ROUNDING, observed + _LOG_FAR_ABOVE
    values, log_weights = sampler.signal_draws(draws, ceiling, runner, f"batches of draws{label}")
    pvalue = importance_pvalue(values, log_weights, observed, log_weight)
    # As in the p-value, the data count as one more draw.
    values, log_tail = tail_curve(np.append(values, observed), np.append(log_weights, log_weight))
    known = np.isfinite(values) & (values <= observed + _LOG_FAR_ABOVE / 2)
    return Tail(pvalue, values[known], log_tail[known])
