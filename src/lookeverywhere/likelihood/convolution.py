"""The distribution of T = sum of w_i n_i over independent counts, without toys.

Each term is rounded to a fine grid, and the terms are convolved by FFT. The rounded sum is a test
statistic in its own right, so its tail is an exact p-value. An FFT resolves only probabilities
above 1e-15, so the counts are first tilted by exp(u T) until the tail of interest is typical.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, special  # its FFT keeps its plans, and takes half the time of NumPy's

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.stats.roots import solve

GRID_POINTS = 4096
_REACH = 8  # tables cover this many standard deviations, and as many events, on either side
_FFT_NOISE = 1e-15
_LARGEST_TILT = 60.0


@dataclass(frozen=True)
class Counts:
    """Independent counts, each with the variance mean * (1 + dispersion * mean).

    A dispersion of 0 is Poisson, -1/trials is binomial and 1/shape is negative binomial.
    """

    mean: Floats
    dispersion: Floats

    @classmethod
    def poisson(cls, mean: Floats) -> "Counts":
        return cls(mean, np.zeros_like(mean))

    def and_one(self, mean: float, dispersion: float) -> "Counts":
        return Counts(np.append(self.mean, mean), np.append(self.dispersion, dispersion))

    @property
    def most(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.where(self.dispersion < 0, np.rint(-1 / self.dispersion), np.inf)

    @property
    def variance(self) -> Floats:
        return self.mean * (1 + self.dispersion * self.mean)

    def tilted_moments(self, tilts: Floats) -> tuple[Floats, Floats]:
        """Mean and variance once each probability is multiplied by exp(tilt * count)."""
        growth = np.exp(tilts)
        excess = self.dispersion * self.mean
        # Past the pole of a negative binomial, the moments are as good as infinite.
        damping = np.maximum(1 + excess - excess * growth, 1e-100)
        mean = self.mean * growth / damping
        return mean, mean * (1 + excess) / damping

    def cumulant(self, tilts: Floats) -> Floats:
        """ln E[exp(tilt * count)] of each count."""
        poisson = self.mean * np.expm1(tilts)
        divisor = np.where(self.dispersion == 0, 1, self.dispersion)
        return np.where(
            self.dispersion == 0, poisson, -np.log1p(-self.dispersion * poisson) / divisor
        )


@dataclass(frozen=True)
class Statistic:
    """T in whole steps of a grid."""

    weights: Floats
    step: float

    @classmethod
    def resolving(
        cls, weights: Floats, counts: Counts, tilt: float = 0.0, points: int = GRID_POINTS
    ) -> "Statistic":
        """The statistic whose grid spans the tilted distribution with at least `points` steps."""
        span, largest = _span(weights, counts.tilted_moments(_tilts(weights, tilt))[1])
        # The largest weight is 6 * 2^k steps, so that weights in simple ratios keep their ties.
        return cls(
            weights, largest / (6 * 2.0 ** math.ceil(math.log2(points * largest / span / 6)))
        )

    def of(self, observed: Floats) -> int:
        return int(np.rint(observed * (self.weights / self.step)).sum())

    def distribution(self, counts: Counts, tilt: float = 0.0) -> tuple[Ints, Floats]:
        """The values of T around its tilted mean, and their untilted log probabilities."""
        tilts = _tilts(self.weights, tilt)
        means, variances = counts.tilted_moments(tilts)
        size = _fast_length(_span(self.weights, variances)[0] / self.step)
        spectrum = np.ones(size // 2 + 1, complex)
        log_scale, centre = float(counts.cumulant(tilts).sum()), 0.0
        per_bin = counts.mean, counts.dispersion, counts.most, tilts, means, np.sqrt(variances)
        for weight, *law in zip(self.weights / self.step, *per_bin, strict=True):
            events, log_chances = _tilted_table(*law)
            values = np.rint(events * weight)
            # The table was tilted by the exact term; the convolution needs the rounded one.
            log_chances += tilt * self.step * values - law[3] * events
            peak = log_chances.max()
            chances = np.exp(log_chances - peak)
            total = chances.sum()
            spectrum *= fft.rfft(np.bincount(values.astype(int) % size, chances / total, size))
            log_scale += peak + math.log(total)
            centre += values @ chances / total
        grid = round(centre) - size // 2 + np.arange(size)
        tilted = np.abs(fft.irfft(spectrum, size))[grid % size] + _FFT_NOISE / size
        return grid, np.log(tilted) + log_scale - tilt * self.step * grid

    def quantiles(self, counts: Counts, levels: ArrayLike) -> Array:
        """The smallest values of T at which its distribution function reaches `levels`."""
        grid, log_chances = self.distribution(counts)
        return grid[np.searchsorted(np.cumsum(np.exp(log_chances)), levels)]

    def log_tail(self, counts: Counts, threshold: int, tilt: float) -> float:
        """ln P(T >= threshold), given a tilt under which T is near the threshold."""
        grid, log_chances = self.distribution(counts, tilt)
        above = grid >= min(threshold, grid[-1])
        if tilt > 0:
            return min(0.0, float(special.logsumexp(log_chances[above])))
        return math.log1p(-min(float(np.exp(log_chances[~above]).sum()), 1 - _FFT_NOISE))


def log_tail(counts: Counts, weights: Floats, observed: Floats, points: int = GRID_POINTS) -> float:
    """ln P(T >= its observed value), ties included."""
    used = (weights != 0) & (counts.mean > 0)
    counts = Counts(counts.mean[used], counts.dispersion[used])
    weights, observed = weights[used], observed[used]
    if (observed == np.where(weights > 0, 0, counts.most)).all():
        return 0.0
    if (observed == np.where(weights > 0, counts.most, 0)).all():
        return _log_chance_of_extreme(counts, weights)
    tilt = max(0.0, saddlepoint(counts, weights, float(weights @ observed)))
    statistic = Statistic.resolving(weights, counts, tilt, points)
    return statistic.log_tail(counts, statistic.of(observed), tilt)


def saddlepoint(counts: Counts, weights: Floats, value: float) -> float:
    """The tilt that moves the mean of T to `value`, to a thousandth of its spread."""
    unit = _span(weights, counts.variance)[0] / (2 * _REACH)

    def pull(scaled_tilt: Floats) -> Floats:
        means, variances = counts.tilted_moments(_tilts(weights, scaled_tilt / unit))
        spread = np.sqrt(weights**2 @ variances)
        return np.arcsinh((weights @ means - value) / spread)

    # A negative binomial has no moments beyond its pole, so the search must end before the first.
    has_pole = (counts.dispersion > 0) & (weights > 0)
    poles = np.log1p(1 / (counts.dispersion * counts.mean)[has_pole]) / weights[has_pole]
    last = (1 - 1e-6) * poles.min(initial=np.inf)
    return float(solve(pull, 0.0, high=last * unit, tolerance=1e-3)) / unit


def _tilts(weights: Floats, tilt: float | Floats) -> Floats:
    return np.clip(tilt * weights, -_LARGEST_TILT, _LARGEST_TILT)


def _span(weights: Floats, variances: Floats) -> tuple[float, float]:
    """The range of T that holds all of its probability, and the largest weight that varies."""
    varies = variances >= min(1e-13, variances.max())
    largest = float(np.abs(weights[varies]).max())
    return 2 * _REACH * (math.sqrt(weights**2 @ variances) + largest), largest


def _fast_length(least: float) -> int:
    power = 2 ** math.ceil(math.log2(max(least, 16)))
    return 3 * power // 4 if least <= 0.75 * power else power


def _tilted_table(
    mean: float, dispersion: float, most: float, tilt: float, centre: float, spread: float
) -> tuple[Floats, Floats]:
    """The likely values of one tilted count, and their log probabilities."""
    reach = _REACH * (spread + 1)
    stride = max(1, spread // 1000)  # still finer than the grid
    events = np.arange(max(0, centre - reach) // 1, min(most, centre + reach) + 0.5, stride)
    # P(n + 1) / P(n) = mean (1 + dispersion n) / ((n + 1) (1 + dispersion mean))
    between = events[:-1] + (stride - 1) / 2
    ratios = mean / (1 + dispersion * mean) * (1 + dispersion * between) / (between + 1)
    log_chances = np.concatenate([[0], np.cumsum(np.log(ratios) + tilt) * stride])
    log_chances -= log_chances.max()
    return events, log_chances - math.log(np.exp(log_chances).sum())


def _log_chance_of_extreme(counts: Counts, weights: Floats) -> float:
    """Every count is at the end of its range that makes T largest. No finite tilt gets there."""
    full = weights > 0
    log_empty = counts.cumulant(np.full_like(weights, -np.inf))
    trials = counts.most[full]
    return float(log_empty[~full].sum() + trials @ np.log(counts.mean[full] / trials))
