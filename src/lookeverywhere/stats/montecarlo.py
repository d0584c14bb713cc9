"""Valid p-values from pseudo-experiments. A larger statistic is more extreme."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from lookeverywhere.arrays import Bools, Floats, Ints
from lookeverywhere.stats.counting import bonferroni

# Toys stop once this many are as extreme as the data (Besag and Clifford 1991).
ENOUGH_HITS = 20
# Statistics that differ by rounding alone are ties. Some are summed in single precision.
_TIE = 1e-5


@dataclass(frozen=True)
class PValue:
    log: float
    kind: Literal["exact", "sampled", "bound", "asymptotic"]
    log_interval: tuple[float, float] | None = None  # 95 %, from the finite number of toys
    toys: int = 0
    limited_by_toys: bool = False

    def times(self, trials: float) -> "PValue":
        """The bound that covers `trials` such tests."""
        log = float(bonferroni(self.log, trials))
        bound = replace(self, log=log, kind="asymptotic" if self.kind == "asymptotic" else "bound")
        if self.log_interval is None:
            return bound
        low, high = bonferroni(np.array(self.log_interval), trials).tolist()
        return replace(bound, log_interval=(low, high))


def as_extreme(toys: Floats, observed: float) -> Bools:
    return toys >= observed - _TIE * max(1.0, abs(observed))


def counted_pvalue(toys: Floats, observed: float, *, stop_early: bool) -> PValue:
    """(1 + hits) / (1 + toys), or hits / toys up to the toy that made the hits enough."""
    places = np.flatnonzero(as_extreme(toys, observed))
    if stop_early and len(places) >= ENOUGH_HITS:
        hits, count = ENOUGH_HITS, int(places[ENOUGH_HITS - 1]) + 1
        pvalue = hits / count
    else:
        hits, count = len(places), len(toys)
        pvalue = (1 + hits) / (1 + count)
    low, high = map(float, rate_interval(hits, count))
    log_interval = (math.log(low) if low else -math.inf, math.log(max(high, pvalue)))
    return PValue(math.log(pvalue), "sampled", log_interval, count, limited_by_toys=hits == 0)


def importance_pvalue(
    toys: Floats, log_weights: Floats, observed: float, log_weight: float
) -> PValue:
    """The tail of a statistic, from `toys` of an alternative and their importance weights.

    Counting the data as one more draw, with its own `log_weight`, makes this valid for any fixed
    number of draws (Harrison 2012).
    """
    hits = log_weights[as_extreme(toys, observed)]
    log_unit = hits.max(initial=log_weight)
    weights = np.exp(np.append(hits, log_weight) - log_unit)
    # A weighted count is about as precise as this many events of equal weight.
    effective = weights.sum() ** 2 / np.sum(weights**2)
    spread = special.gammaincinv([effective, effective + 1], [0.025, 0.975]) / effective
    log = float(math.log(weights.sum() / (len(toys) + 1)) + log_unit)
    low, high = np.minimum(0.0, log + np.log(spread)).tolist()
    # Without any draw as extreme as the data, the true tail may be any amount smaller.
    return PValue(min(0.0, log), "sampled", (low if len(hits) else -math.inf, high), len(toys))


def rate_interval(hits: Ints | int, count: int, level: float = 0.95) -> tuple[Floats, Floats]:
    """Clopper and Pearson's interval for a rate."""
    outside = (1 - level) / 2
    low = np.where(hits > 0, special.betaincinv(hits, count - hits + 1, outside), 0.0)
    high = np.where(hits < count, special.betaincinv(hits + 1, count - hits, 1 - outside), 1.0)
    return low, high


def tail_curve(toys: Floats, log_weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Rising values of the statistic, each with the logarithm of its estimated tail."""
    order = np.argsort(-toys)
    weights = np.zeros(len(toys)) if log_weights is None else log_weights[order]
    log_tail = np.minimum(0.0, np.logaddexp.accumulate(weights) - math.log(len(toys)))
    shown = spread_ranks(len(toys))[::-1]
    return toys[order][shown], log_tail[shown]


def spread_ranks(count: int) -> Ints:
    """At most 400 indices into a sorted list, enough to draw it on a linear or logarithmic axis."""
    ranks = np.concatenate([np.geomspace(1, count, 200), np.linspace(1, count, 200)])
    return np.unique(ranks.round().astype(int)) - 1
