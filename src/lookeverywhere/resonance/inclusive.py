"""The ordinary bump hunt, for a peak whose features look like the background's."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.resonance.fits import Counts, gaussians
from lookeverywhere.resonance.slices import Slices, Spectrum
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
        return min(0.0, -self.evidence())

    def evidence(self) -> float:
        """-ln p for a peak as wide as the window suits, and three narrower ones across its middle.

        It is negative where Bonferroni's p-value exceeds 1, so that it also ranks deficits.
        """
        counts, places = self.counts, self.slices.places
        wide = gaussians(places, np.zeros(1), (0.25,))
        peaks = np.vstack([wide, gaussians(places, np.array([-0.19, 0, 0.19]), (0.12,))])
        base = counts.polynomial(self.degree)
        fits = counts.fit(base, peaks)
        gains = np.maximum(0, counts.fit(base).deviance - fits.deviance) / self.dispersion
        sigmas = np.sign(fits.height) * np.sqrt(gains)
        return -float(log_pvalue_of(sigmas.max())) - math.log(len(peaks))

    def with_counts(self, counts: Ints) -> "BumpHunt":
        """For another experiment. It holds no events, and so is light to send to a worker."""
        nothing = Spectrum(np.empty(0), np.empty(0), {}, 0)
        return replace(self, slices=replace(self.slices, spectrum=nothing, events=counts))

    def background_counts(self, rng: np.random.Generator) -> Ints:
        """About the curve through the sidebands, and as scattered as those are."""
        extra = max(self.dispersion - 1, 1e-9)
        return rng.poisson(rng.gamma(self._background / extra, extra))

    @cached_property
    def _background(self) -> Floats:
        counts, in_window = self.counts, self.slices.in_window
        fit = counts.fit(counts.polynomial(self.degree), in_window[None].astype(float))
        level = np.exp(np.clip(fit.height[0], -30, 30) * in_window)
        # Between nearly empty sidebands, the curve can rise to anything.
        return np.minimum(fit.rates[0] / level, 2 * counts.counts.max() + 1)


def _chi2_log_tail(value: float, freedom: int) -> float:
    """By Wilson and Hilferty's cube root, which never underflows."""
    spread = 2 / (9 * freedom)
    return float(log_pvalue_of((np.cbrt(value / freedom) - 1 + spread) / math.sqrt(spread)))
