"""The ordinary bump hunt, for a peak whose features look like the background's."""

import math
from dataclasses import dataclass

import numpy as np

from lookeverywhere.resonance.fits import Counts, gaussians
from lookeverywhere.resonance.slices import Slices
from lookeverywhere.stats.counting import bonferroni
from lookeverywhere.stats.tails import log_pvalue_of

_DEGREE = 3  # of the logarithm of the spectrum
_FITS_ABOVE = math.log(0.02)
_FEWEST_FOR_CUBIC = 10  # events on each side: with fewer, a cubic takes up the peak itself


@dataclass(frozen=True, eq=False)
class BumpHunt:
    slices: Slices
    degree: int
    log_closure_pvalue: float  # of the fit to the sidebands alone
    dispersion: float  # their deviance per degree of freedom, or 1 if that is less

    @classmethod
    def choose(cls, slices: Slices) -> "BumpHunt":
        """The first rung of the ladder whose sidebands fit, or else the one that comes nearest."""
        tried = []
        for rung, added in slices.ladder():
            tried.append(cls._of(rung, added))
            if tried[-1].log_closure_pvalue > _FITS_ABOVE:
                break
        return max(tried, key=lambda hunt: hunt.log_closure_pvalue)

    @classmethod
    def _of(cls, slices: Slices, added: int) -> "BumpHunt":
        outer = slices.for_closure()
        sides = Counts(outer.places, outer.events)
        is_sparse = min(side.sum() for side in slices.sides()) < _FEWEST_FOR_CUBIC
        degree = min(_DEGREE + added - int(is_sparse), len(sides.counts) // 2)
        freedom = len(sides.counts) - degree - 1
        deviance, flexible = (
            sides.fit(sides.polynomial(d)).deviance[0] for d in (degree, degree + 2)
        )
        # A smooth misfit shows in two more terms long before it does in the whole deviance.
        log_pvalue = min(_chi2_log_tail(deviance, freedom), (flexible - deviance) / 2)
        return cls(slices, degree, float(bonferroni(log_pvalue, 2)), max(1.0, deviance / freedom))

    @property
    def counts(self) -> Counts:
        return Counts(self.slices.places, self.slices.events)

    def log_pvalue(self) -> float:
        """For a peak as wide as the window suits, and three narrower ones across its middle."""
        counts, places = self.counts, self.slices.places
        wide = gaussians(places, np.zeros(1), (0.25,))
        peaks = np.vstack([wide, gaussians(places, np.array([-0.19, 0, 0.19]), (0.12,))])
        gain = counts.gain(counts.polynomial(self.degree), peaks).max()
        return float(bonferroni(log_pvalue_of(math.sqrt(gain / self.dispersion)), len(peaks)))


def _chi2_log_tail(value: float, freedom: int) -> float:
    """By Wilson and Hilferty's cube root, which never underflows."""
    spread = 2 / (9 * freedom)
    return float(log_pvalue_of((np.cbrt(value / freedom) - 1 + spread) / math.sqrt(spread)))
