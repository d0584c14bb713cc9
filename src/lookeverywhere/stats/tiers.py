"""The exact tail of a weighted count of data events in tiers of fixed size.

A tier holds the events in one range of score ranks. Within a block the tiers' counts are
multivariate hypergeometric: independent binomials, given their total. The distribution of the
weighted sum follows from its characteristic function. For a far tail, where rounding would swamp
that transform, each outcome's probability is first multiplied by exp(tilt * sum), which makes the
observed sum a typical one (exponential tilting).
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.stats.roots import solve
from lookeverywhere.stats.tails import log_choose

_SMALLEST_UNTILTED = 1e-7  # the transform's rounding errors are about 1e-15 of the peak
_LOG_NEGLIGIBLE = -40.0
_WINDOW_SIGMAS = 12


@dataclass(frozen=True)
class Block:
    sizes: tuple[int, ...]  # events per tier; the same number of tiers in all blocks
    weights: tuple[int, ...]  # of a data event in each tier: falling, and 0 for the last
    data_events: int


@dataclass(frozen=True)
class WeightedCount:
    """Its null: marks shuffled within blocks or, with `chance`, independent marks."""

    blocks: tuple[Block, ...]
    chance: float | None = None

    def log_tail(self, observed: int) -> float:
        """ln P(sum >= observed)."""
        log_tail = self._log_tail(observed, 0.0)
        if log_tail > math.log(_SMALLEST_UNTILTED):
            return log_tail
        spread = self._moments(0.0)[1]

        def surplus(sigmas: Floats) -> Floats:
            # Half a unit short, since no finite tilt makes the largest possible sum the mean.
            return np.asarray(self._moments(float(sigmas) / spread)[0] - (observed - 0.5))

        sigmas = solve(surplus, 5.0, slope=spread, low=0, tolerance=1e-4)
        return self._log_tail(observed, float(sigmas) / spread)

    def mean_and_spread(self) -> tuple[float, float]:
        return self._moments(0.0)

    def largest_sum(self) -> int:
        sizes, weights, totals = self._arrays()
        if self.chance is None:
            sizes = np.diff(np.minimum(sizes.cumsum(axis=1), totals[:, None]), prepend=0)
        return int(np.sum(sizes * weights))

    def _log_tail(self, observed: int, tilt: float) -> float:
        sums, chances, log_scale = _tilted_distribution(self, tilt)
        if observed <= sums[0]:
            return 0.0
        beyond = sums >= observed
        tail = chances[beyond] @ np.exp(-tilt * (sums[beyond] - observed))
        return min(0.0, math.log(tail) - tilt * observed + log_scale) if tail > 0 else -math.inf

    def _arrays(self) -> tuple[Ints, Ints, Ints]:
        rows = [(block.sizes, block.weights, block.data_events) for block in self.blocks]
        sizes, weights, totals = map(np.array, zip(*rows, strict=True))
        return sizes, weights, totals

    def _log_odds(self, tilt: float) -> Floats:
        """Per block and tier. Any offset is exact given the totals; this one makes them typical."""
        sizes, weights, totals = self._arrays()
        if self.chance is not None:
            return special.logit(self.chance) + tilt * weights

        def surplus(offsets: Floats) -> Floats:
            return (sizes * special.expit(offsets[:, None] + tilt * weights)).sum(axis=1) - totals

        untilted = special.logit(totals / sizes.sum(axis=1))
        return solve(surplus, untilted, slope=totals / 2)[:, None] + tilt * weights

    def _moments(self, tilt: float) -> tuple[float, float]:
        sizes, weights, _ = self._arrays()
        chances = special.expit(self._log_odds(tilt))
        variance = np.sum(sizes * chances * (1 - chances) * weights**2)
        return float(np.sum(sizes * chances * weights)), math.sqrt(variance)


@lru_cache(maxsize=32)
def _tilted_distribution(count: WeightedCount, tilt: float) -> tuple[Ints, Floats, float]:
    """Sums, chances and c, such that P(sum) = chance exp(c - tilt sum)."""
    sizes, weights, totals = count._arrays()
    log_odds = count._log_odds(tilt)
    mean, spread = count._moments(tilt)
    reach = _WINDOW_SIGMAS * (spread + weights.max())
    sums = np.arange(max(0, int(mean - reach)), min(count.largest_sum(), int(mean + reach)) + 1)
    period = 2 ** math.ceil(math.log2(len(sums) + 1))
    angles = 2 * np.pi / period * np.arange(period // 2 + 1)

    chances = special.expit(log_odds)
    variances = sizes * chances * (1 - chances)
    # |1 - p + p e^(ix)|^n <= exp(-n p (1 - p) (1 - cos x)) rules out nearly all angles.
    log_bound = sum(
        np.abs(np.exp(1j * np.outer(angles, weight[:-1])) @ variance[:-1]) - variance[:-1].sum()
        for weight, variance in zip(weights, variances, strict=True)
    )
    kept = np.flatnonzero(log_bound > _LOG_NEGLIGIBLE)
    transform = np.zeros(len(angles), complex)
    transform[kept] = 1
    for size, weight, chance, total in zip(sizes, weights, chances, totals, strict=True):
        given = total if count.chance is None else None
        transform[kept] *= _characteristic(angles[kept], size, weight, chance, given)

    offsets = log_odds[:, -1]
    log_scale = np.sum(sizes * np.logaddexp(0, log_odds))
    if count.chance is None:
        log_scale -= np.sum(offsets * totals + log_choose(sizes.sum(axis=1), totals))
    else:
        log_scale -= sizes.sum(axis=1) @ np.logaddexp(0, offsets)
    return sums, np.fft.irfft(transform.conj(), period)[sums % period], float(log_scale)


def _characteristic(
    angles: Floats, sizes: Ints, weights: Ints, chances: Floats, total: int | None
) -> Floats:
    """E[exp(i angle sum)] for independent binomials, over the outcomes that have `total`."""
    turns, points = np.zeros(1), 1
    if total is not None:
        # Averaging over a second angle, which multiplies the total, cancels all other totals.
        variances = sizes * chances * (1 - chances)
        points = min(sizes.sum() + 1, 2 * _WINDOW_SIGMAS * (int(math.sqrt(variances.sum())) + 2))
        turns = 2 * np.pi / points * np.arange(points)
        turns = turns[variances[-1] * (np.cos(turns) - 1) > _LOG_NEGLIGIBLE]
    product = np.tile(np.exp(-1j * turns * (total or 0)), (len(angles), 1))
    for size, weight, chance in zip(sizes, weights, chances, strict=True):
        phases = np.outer(np.exp(1j * angles * weight), np.exp(1j * turns))
        product *= (1 - chance + chance * phases) ** size
    return product.sum(axis=1) / points
