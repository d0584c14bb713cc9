"""Fit counts per slice with a polynomial and one more shape, for many shapes at once."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats, Ints

_MOST_STEPS = 40
_LONGEST_STEP = 4.0  # in any slice's logarithm
_CONVERGED = 0.01  # in deviance


@dataclass(frozen=True, eq=False)
class Fits:
    """One entry per shape."""

    deviance: Floats
    height: Floats  # the last term's coefficient
    rates: Floats  # (shape, slice): the expected counts or, with totals, shares


@dataclass(frozen=True, eq=False)
class Counts:
    """Poisson counts with a logarithmic link or, out of `totals`, binomial ones in log-odds."""

    places: Floats
    counts: Ints
    totals: Ints | None = None

    def polynomial(self, degree: int) -> Floats:
        """As (slice, term)."""
        scaled = np.interp(self.places, self.places[[0, -1]], [-1, 1])
        return np.polynomial.legendre.legvander(scaled, degree)

    def fit(self, base: Floats, shapes: Floats | None = None) -> Fits:
        """The terms `base` alone, or with each row of `shapes` in turn, by Newton's method."""
        design = base[None]
        if shapes is not None:
            bases = np.broadcast_to(base, (len(shapes), *base.shape))
            design = np.concatenate([bases, shapes[:, :, None]], axis=2)
        start = self.counts + 0.5
        if self.totals is None:
            link, variance = np.log(start), start
        else:
            rest = self.totals + 1 - start
            link, variance = np.log(start / rest), start * rest / (self.totals + 1)
        terms = _solve(design, variance[None], (variance * link)[None])
        deviance = self._deviance(design, terms)
        length, active = np.ones(len(design)), np.arange(len(design))
        for _ in range(_MOST_STEPS):
            some = design[active]
            rates, means, variance = self._expect(some, terms[active])
            step = _solve(some, variance, self.counts - means)
            change = np.matvec(some, step)
            gain = np.vecdot(change, self.counts - means)
            # Slices that expect nothing may fall as far as they like.
            largest = np.where(means > 1e-3, np.abs(change), 0).max(axis=1)
            step *= (length[active] / np.maximum(1, largest / _LONGEST_STEP))[:, None]
            reached = self._deviance(some, terms[active] + step)
            better = reached <= deviance[active]
            terms[active[better]] += step[better]
            deviance[active[better]] = reached[better]
            length[active] = np.where(better, 1.0, length[active] / 4)
            if not len(active := active[gain > _CONVERGED]):
                break
        rates = self._expect(design, terms)[0]
        return Fits(deviance, terms[:, -1], rates)

    def gain(self, base: Floats, peaks: Floats) -> Floats:
        """By how much each of `peaks` lowers the deviance; 0 where it fits as a dip."""
        fits = self.fit(base, peaks)
        return np.where(fits.height > 0, np.maximum(0, self.fit(base).deviance - fits.deviance), 0)

    def relative_excess(self, degree: int) -> float:
        """Of the window over the curve through its sidebands."""
        return float(np.expm1(np.clip(self._beside_window(degree)[0], -10, 10)))

    def background(self, degree: int) -> float:
        """The events that the curve through the sidebands expects in the window."""
        height, means = self._beside_window(degree)
        return float(means.sum() / np.exp(min(height, 700)))

    def _beside_window(self, degree: int) -> tuple[float, Floats]:
        """With a free level in the window: that level, and the expected counts there."""
        in_window = np.abs(self.places) < 0.5
        fit = self.fit(self.polynomial(degree), in_window[None].astype(float))
        means = fit.rates[0] * (1 if self.totals is None else self.totals)
        return float(fit.height[0]), means[in_window]

    def _expect(self, design: Floats, terms: Floats) -> tuple[Floats, Floats, Floats]:
        link = np.clip(np.matvec(design, terms), -200, 30)
        if self.totals is None:
            means = np.exp(link)
            return means, means, means
        shares = special.expit(link)
        return shares, self.totals * shares, self.totals * shares * (1 - shares)

    def _deviance(self, design: Floats, terms: Floats) -> Floats:
        means = self._expect(design, terms)[1]
        parts = special.kl_div(self.counts, means)
        if self.totals is not None:
            parts += special.kl_div(self.totals - self.counts, self.totals - means)
        return 2 * parts.sum(axis=1)


def _solve(design: Floats, weights: Floats, residuals: Floats) -> Floats:
    curvature = design.mT @ (weights[:, :, None] * design)
    # A little damping, for a shape that the polynomial holds already or that meets no event.
    damping = 1e-12 * np.trace(curvature, axis1=1, axis2=2) + 1e-9
    curvature += damping[:, None, None] * np.eye(design.shape[2])
    return np.linalg.solve(curvature, design.mT @ residuals[:, :, None])[:, :, 0]


def gaussians(places: Floats, centres: Floats, widths: tuple[float, ...]) -> Floats:
    """As (shape, slice), for every centre with every width."""
    return np.vstack([np.exp(-0.5 * ((places - centres[:, None]) / w) ** 2) for w in widths])
