"""Expected significances of the simple test of H0 against H1, with both templates known.

With Poisson means m0 and m1 in each bin, w = ln(m1 / m0) and T = sum of n w, the log-likelihood
ratio is LLR = 2 (T - sum(m1 - m0)).
"""

import math

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.convolution import Counts, Statistic, saddlepoint
from lookeverywhere.stats.roots import solve
from lookeverywhere.stats.tails import significance_of

_LARGEST_RIPPLE = 3e-4  # in sigma
_WEIGHTS_PROBED = 32
_MEDIAN_GRID_POINTS = 16384


class SimpleTest:
    """Tails of T: by convolution where single events matter, and else by the saddlepoint."""

    def __init__(self, background: Floats, signal: Floats) -> None:
        differs = signal != 0
        self.null = background[differs]
        self.alternative = self.null + signal[differs]
        self.weights = np.log1p(signal[differs] / self.null)
        self.excess = float(signal.sum())
        self.is_smooth = bool(differs.any()) and self._ripple() < _LARGEST_RIPPLE

    def llr(self, total: float | Floats) -> Floats:
        return 2 * np.subtract(total, self.excess)

    def expected(self) -> tuple[float, float]:
        """The median of T under H1, and the significance of seeing it."""
        if not self.weights.size:
            return 0.0, 0.0
        null, alternative = Counts.poisson(self.null), Counts.poisson(self.alternative)
        if self.is_smooth:
            mean, variance, third = (self.alternative @ self.weights**k for k in (1, 2, 3))
            median = mean - third / (6 * variance)  # Cornish and Fisher
            tilt = self._tilt_to(median)
            return float(median), float(self._signed_root(self.null, tilt))
        statistic = Statistic.resolving(self.weights, alternative, points=_MEDIAN_GRID_POINTS)
        steps = int(statistic.quantiles(alternative, 0.5))
        tilt = max(0.0, saddlepoint(null, self.weights, (steps - 0.5) * statistic.step))
        return steps * statistic.step, float(significance_of(statistic.log_tail(null, steps, tilt)))

    def symmetric(self) -> tuple[float, float]:
        """The threshold on T at which alpha = beta, and the significance of that alpha."""
        if not self.weights.size:
            return 0.0, 0.0
        if self.is_smooth:
            unit = math.sqrt(self.null @ self.weights**2)

            def imbalance(tilt: Floats) -> Floats:
                from_null = self._signed_root(self.null, float(tilt))
                return np.array(from_null + self._signed_root(self.alternative, tilt - 1)) / unit

            tilt = float(solve(imbalance, 0.5, slope=2, tolerance=1e-6))
            threshold = self.null @ (self.weights * np.exp(tilt * self.weights))
            return float(threshold), float(self._signed_root(self.null, tilt))
        return self._symmetric_by_convolution()

    def _symmetric_by_convolution(self) -> tuple[float, float]:
        null, alternative = Counts.poisson(self.null), Counts.poisson(self.alternative)
        tilt = self._tilt_to(self.excess)  # the two errors are closest near LLR = 0
        statistic = Statistic.resolving(self.weights, null, tilt)
        grid, log_null = statistic.distribution(null, tilt)
        log_alternative = np.interp(grid, *statistic.distribution(alternative, tilt - 1))
        # In units of the Chernoff bound on both errors, nothing near the threshold underflows.
        log_unit = null.cumulant(tilt * self.weights).sum() - tilt * self.excess
        alpha = np.cumsum(np.exp(np.minimum(log_null - log_unit, 1))[::-1])[::-1]
        beta = np.cumsum(np.exp(np.minimum(log_alternative - log_unit, 1)))
        alpha, beta = np.append(alpha, 0), np.append(0, beta)
        # Randomising on the boundary value moves both errors along a straight line.
        log_alpha = math.log(np.interp(0, beta - alpha, alpha)) + log_unit
        threshold = grid[np.searchsorted(beta - alpha, 0) - 1] * statistic.step
        return float(threshold), float(significance_of(log_alpha))

    def _tilt_to(self, total: float) -> float:
        unit = self.alternative @ self.weights**2

        def pull(tilt: Floats) -> Floats:
            return (self.null @ (self.weights * np.exp(tilt * self.weights)) - total) / unit

        return float(solve(pull, 1.0, tolerance=1e-7))

    def _ripple(self) -> float:
        """How far, in sigma, the steps that single events make could move a smooth tail."""
        fewest = np.minimum(self.null, self.alternative)
        steps = np.sort(np.abs(self.weights))[-_WEIGHTS_PROBED:, None]
        # The modulus of the characteristic function at the frequency of each step.
        damping = np.exp((np.cos(2 * np.pi * self.weights / steps) - 1) @ fewest)
        return float((damping * steps[:, 0]).max() / math.sqrt(fewest @ self.weights**2))

    def _signed_root(self, means: Floats, tilt: float | Floats) -> float:
        """Barndorff-Nielsen's r*: the significance of the value of T that `tilt` makes typical."""
        shifts = tilt * self.weights
        root = math.copysign(math.sqrt(2 * means @ _half_deviance(shifts)), float(tilt))
        variance = means @ (self.weights**2 * np.exp(shifts))
        if abs(root) < 1e-5:
            return float(root + means @ self.weights**3 / (6 * variance**1.5))
        return root + math.log(tilt * math.sqrt(variance) / root) / root


def baselines(background: Floats, signal: Floats) -> dict[str, float]:
    """The textbook figures, all of which take the templates as known."""
    total, excess = float(background.sum()), float(signal.sum())
    return {
        "s/sqrt(b)": abs(excess) / math.sqrt(total),
        "s/sqrt(s+b)": abs(excess) / math.sqrt(total + excess),
        "counting_asimov": _asimov(np.array([total]), np.array([excess])),
        "binned_asimov": _asimov(background, signal),
    }


def _asimov(background: Floats, signal: Floats) -> float:
    return math.sqrt(2 * background @ _half_deviance(special.log1p(signal / background)))


def _half_deviance(shifts: Floats) -> Floats:
    """x e^x - (e^x - 1), with a series where that would cancel."""
    series = shifts**2 * (1 / 2 + shifts * (1 / 3 + shifts / 8))
    return np.where(np.abs(shifts) < 1e-4, series, shifts * np.exp(shifts) - np.expm1(shifts))
