"""The map from calculated to empirical p-values (arXiv:2512.13787, appendix C)."""

import math
from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Floats

_LINE_BELOW = 1e-2  # in the empirical p-value
_FEWEST_FOR_LINE = 20
_KNOTS = 12


@dataclass(frozen=True, eq=False)
class Correction:
    """In logarithms: a monotone spline through the knots, and a straight line below the first."""

    log_calculated: Floats
    log_empirical: Floats
    slope: float
    log_floor: float  # a tenth of the smallest empirical p-value: no extrapolation goes lower

    @classmethod
    def fit(cls, log_pvalues: Floats) -> "Correction":
        """From the calculated p-values of background-only pseudo-experiments."""
        values, repeats = np.unique(log_pvalues, return_counts=True)
        counts = np.cumsum(repeats)
        log_rates = np.log(counts / len(log_pvalues))
        in_line = max(_FEWEST_FOR_LINE, _LINE_BELOW * len(log_pvalues))
        join = min(int(np.searchsorted(counts, in_line)), len(values) - 1)
        knots = np.searchsorted(log_rates, np.linspace(log_rates[join], 0, _KNOTS))
        knots = np.unique(np.minimum(knots, len(values) - 1))
        # A least-squares line through the first knot. It is unweighted: rates from more toys are
        # more precise, but they are cumulative, and so strongly correlated with their neighbours.
        run, rise = values[:join] - values[join], log_rates[:join] - log_rates[join]
        slope = float(rise @ rise / (run @ rise)) if join else 0.0
        return cls(values[knots], log_rates[knots], slope, -math.log(10 * len(log_pvalues)))

    def __call__(self, log_pvalue: Floats | float) -> Floats:
        first, last = self.log_calculated[[0, -1]]
        corrected = self.log_empirical[0] + self.slope * np.minimum(log_pvalue - first, 0)
        if last > first:
            from scipy.interpolate import PchipInterpolator

            spline = PchipInterpolator(self.log_calculated, self.log_empirical)
            corrected = np.where(
                log_pvalue < first, corrected, spline(np.clip(log_pvalue, first, last))
            )
        return np.clip(corrected, self.log_floor, 0.0)
