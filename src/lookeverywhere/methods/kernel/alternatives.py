"""The alternatives of a region, and the normalisation of their likelihood ratios.

The alternative of strength s raises the log-odds that an event is data by s w, where w is the
region's weight at that event. With u the weighted excess, its likelihood ratio is exp(s u - psi):

    psi = sum over events of g(s w),    g(x) = ln(1 - share + share e^x) - share x.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from lookeverywhere.arrays import Floats
from lookeverywhere.jit import compiled

# Each region gets the strengths at which a signal would show with these local significances.
LOCAL_SIGMAS = (4.5, 6.0, 8.0, 12.0)
STRENGTHS = len(LOCAL_SIGMAS)
# Most draws go to the weak ones, since a p-value's precision matters most from 3 to 5 sigma.
LOG_STRENGTH_PRIORS = np.log([0.4, 0.35, 0.18, 0.07])
_FIT_ERROR = 1e-3
_MOST_COEFFICIENTS = 12
_BLOCK = 256  # regions whose work arrays stay in the first-level cache


def event_cumulant(shift: Any, data_share: float) -> Any:
    """g, of the module's docstring."""
    return np.log1p(data_share * np.expm1(shift)) - data_share * shift


def log_sum(log_terms: Any, axis: int | tuple[int, ...] | None = None) -> Floats:
    """As SciPy's `logsumexp`, whose overhead would be a tenth of a small search."""
    largest = np.max(log_terms, axis, initial=-np.inf, keepdims=True)
    # The floor avoids denormal numbers, which are slow.
    scaled = np.exp(np.maximum(log_terms - largest, -40)).sum(axis)
    return np.squeeze(largest, axis) + np.log(np.maximum(scaled, 1))


@dataclass(frozen=True, eq=False)
class Alternatives:
    """With g as a polynomial, psi follows from a region's sums S_m of w^m over the events."""

    data_share: float
    max_strength: float
    coefficients: Floats  # of x^2, x^3, ...

    @property
    def powers(self) -> int:
        """The largest m of the sums that `of_regions` needs."""
        return len(self.coefficients) + 1

    def of_regions(self, power_sums: Floats) -> Floats:
        """For S_m as (power, region), the strengths and their psi as (region, 2, strength)."""
        terms = np.empty((power_sums.shape[1], 2, STRENGTHS), np.float32)
        _fill_terms(power_sums, self.data_share, self.max_strength, self.coefficients, terms)
        return terms


@lru_cache(maxsize=64)
def alternatives_for(data_share: float, coefficient_count: int | None = None) -> Alternatives:
    max_strength = 3 - min(0.0, math.log(data_share / (1 - data_share)))
    shifts = np.linspace(1e-4, max_strength, 400)
    exact = event_cumulant(shifts, data_share) / shifts**2
    for count in [coefficient_count] if coefficient_count else range(4, _MOST_COEFFICIENTS + 1):
        fit = Polynomial.fit(shifts, exact, count - 1, w=1 / exact).convert()
        ratio = fit(shifts) / exact
        if np.ptp(ratio) < _FIT_ERROR:
            break
    # Scaled to lie above g everywhere: too large a psi can only raise the p-value.
    return Alternatives(data_share, max_strength, fit.coef / ratio.min())


@compiled(fastmath=True, error_model="numpy")
def _fill_terms(
    power_sums: Floats, share: float, max_strength: float, coefficients: Floats, terms: Floats
) -> None:
    strength, series = np.empty(_BLOCK), np.empty(_BLOCK)
    per_sigma, skew = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, len(terms), _BLOCK):
        block = terms[start : start + _BLOCK]
        squares, cubes = power_sums[1, start:], power_sums[2, start:]
        for region in range(len(block)):
            variance = share * (1 - share) * squares[region] + 1e-30
            per_sigma[region] = 1 / math.sqrt(variance)
            skew[region] = max(0.0, 1 - 2 * share) * cubes[region] / (squares[region] + 1e-30)
        for index, sigmas in enumerate(LOCAL_SIGMAS):
            for region in range(len(block)):
                # The Gaussian answer, lowered where data are rare and their count is skewed.
                gaussian = sigmas * per_sigma[region]
                corrected = gaussian / math.sqrt(1 + 0.8 * skew[region] * gaussian)
                strength[region] = min(corrected, max_strength)
                series[region] = 0.0
            for order in range(len(coefficients) - 1, -1, -1):
                sums, coefficient = power_sums[order + 1, start:], coefficients[order]
                for region in range(len(block)):
                    series[region] = series[region] * strength[region] + coefficient * sums[region]
            for region in range(len(block)):
                block[region, 0, index] = strength[region]
                block[region, 1, index] = series[region] * strength[region] ** 2
