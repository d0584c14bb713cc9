"""Fit a region's spectrum with a peak on a smooth background, for its mass and its yield."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from lookeverywhere.arrays import Bools, Floats, Ints
from lookeverywhere.resonance.fits import Counts
from lookeverywhere.resonance.slices import PER_WIDTH, Slices

_DEGREES = (1, 2, 3, 4)  # of the logarithm of the background
_FREEDOMS = (2.5, 5.0, 40.0)  # of Student's t: from the long tails of a jet's mass to a Gaussian
_BIN = 0.5 / PER_WIDTH
_NARROWEST, _WIDEST, _FARTHEST = _BIN / 3, 0.6, 0.6  # the peak's scale and place, in widths
_LIFT_PER_CUT = 0.25  # standard deviations of the background, as measured with injected signals
_NEGLIGIBLE = 0.3  # of a bin's fluctuation: a peak's flank beneath that needs no mask
_SHORTEST_MASK, _LONGEST_MASK = 0.5, 1.5  # to each side, in widths


@dataclass(frozen=True, eq=False)
class Shape:
    """One model's fit. Places and lengths are in widths."""

    criterion: float  # Akaike's
    values: Floats  # the yield and the place
    variances: Floats
    full_width: float
    background: Floats
    peak: Floats


@dataclass(frozen=True, eq=False)
class SpectrumFit:
    """The models' average by their Akaike weights, so that the errors hold their spread."""

    places: Floats
    counts: Ints
    best: Shape
    values: Floats
    errors: Floats
    background: Floats

    @classmethod
    def of(cls, slices: Slices, selected: Bools) -> "SpectrumFit":
        """`selected` has one entry per event of `slices`."""
        places = (slices.places[:, None] + [-_BIN / 2, _BIN / 2]).ravel()
        is_upper = slices.event_places >= slices.places[slices.slice_of]
        counts = np.bincount((2 * slices.slice_of + is_upper)[selected], minlength=len(places))
        shapes = [_fit(Counts(places, counts), d, f) for d in _DEGREES for f in _FREEDOMS]
        best = min(shapes, key=lambda shape: shape.criterion)
        # Where no model fits, small differences between them mean little.
        dispersion = max(1.0, best.criterion / len(places))
        weights = special.softmax([-shape.criterion / (2 * dispersion) for shape in shapes])
        values = weights @ np.array([shape.values for shape in shapes])
        variances = [dispersion * x.variances + (x.values - values) ** 2 for x in shapes]
        background = weights @ np.array([shape.background for shape in shapes])
        return cls(places, counts, best, values, np.sqrt(weights @ np.array(variances)), background)

    @property
    def window_background(self) -> float:
        return float(self.background[np.abs(self.places) < 0.5].sum())

    def events(self, cuts: int) -> float:
        """The yield, less the background that `cuts` gain by being chosen on the same events.

        Where the peak outweighs the background, its own events place the cuts.
        """
        fitted, background = float(self.values[0]), self.window_background
        return max(0.0, fitted - _LIFT_PER_CUT * cuts * background / math.sqrt(background + fitted))

    def edges(self) -> tuple[Floats, Floats]:
        return self.places - _BIN / 2, self.places + _BIN / 2

    def mask(self) -> Floats:
        """The places between which the peak would disturb other windows."""
        centre = self.best.values[1]
        stands_out = self.best.peak > _NEGLIGIBLE * np.sqrt(self.best.background + 1)
        reach = np.abs(self.places[stands_out] - centre).max(initial=0)
        return centre + np.array([-1, 1]) * np.clip(reach, _SHORTEST_MASK, _LONGEST_MASK)


def _fit(counts: Counts, degree: int, freedom: float) -> Shape:
    places, observed, base = counts.places, counts.counts, counts.polynomial(degree)

    def parts(terms: Floats) -> tuple[Floats, Floats]:
        events, centre, scale = terms[:3]
        low, high = (
            special.stdtr(freedom, (places + x - centre) / scale) for x in (-_BIN / 2, _BIN / 2)
        )
        return np.exp(np.clip(base @ terms[3:], -30, 30)), events * (high - low)

    def residuals(terms: Floats) -> Floats:
        means = np.add(*parts(terms))
        return np.sign(observed - means) * np.sqrt(
            2 * np.maximum(special.kl_div(observed, means), 0)
        )

    outside = np.abs(places) > 0.5
    terms = np.linalg.lstsq(base[outside], np.log(observed[outside] + 0.5))[0]
    excess = np.where(outside, 0, observed - np.exp(base @ terms))
    centre = places[np.convolve(excess, [1, 2, 3, 2, 1], "same").argmax()]
    start = [max(1.0, excess.sum()), np.clip(centre, -0.5, 0.5), 0.2, *terms]
    free = [np.inf] * len(terms)
    bounds = [0, -_FARTHEST, _NARROWEST, *np.negative(free)], [np.inf, _FARTHEST, _WIDEST, *free]
    fit = optimize.least_squares(residuals, start, bounds=bounds, x_scale="jac", ftol=1e-5)
    # Fisher's information, which the residuals' own slopes underrate in nearly empty bins.
    means = np.add(*parts(fit.x))
    slopes = optimize.approx_fprime(fit.x, lambda terms: np.add(*parts(terms)), 1e-6)
    information = slopes.T @ (slopes / means[:, None])
    # The bounds on the place and the scale are knowledge too, where a weak peak gives little.
    information[[1, 2], [1, 2]] += 12 / np.array([2 * _FARTHEST, _WIDEST]) ** 2
    size = np.sqrt(np.diag(information)) + 1e-30
    variances = np.diag(np.linalg.pinv(information / np.outer(size, size))) / size**2
    full_width = 2 * fit.x[2] * math.sqrt(freedom * (2 ** (2 / (freedom + 1)) - 1))
    return Shape(2 * fit.cost + 2 * len(start), fit.x[:2], variances[:2], full_width, *parts(fit.x))
