"""Is a candidate a peak? Fit its spectrum with a peak, and with what else could fake an excess."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.resonance.fits import Counts, gaussians
from lookeverywhere.resonance.slices import PER_WIDTH
from lookeverywhere.stats.tails import log_pvalue_of, significance_of

_PEAK_CENTRES = np.linspace(-0.5, 0.5, 9)
_PEAK_WIDTHS = (0.07, 0.14, 0.22, 0.32, 0.45)
_PEAK_HEIGHTS = (0.3, 5.0, 100.0)  # over the background: a tall peak is broad in the logarithm
_INDEPENDENT_PEAKS = 10
_EDGE_WIDTHS = (0.01, 0.08, 0.2)
_TURN_ON_WIDTHS = (0.12, 0.25, 0.5)
_SWELL_WIDTHS = (1.0, 1.5)
_TERM_COST = 5.0  # in deviance: a rival that needs a curved background must show that it is one
_PEAK_MARGIN = 2.0  # the deviance by which a peak must beat every rival
# The best rival seldom takes up more than five sixths of a real peak's deviance.
_SIGMAS_PER_LEAD = 2.5
# No rival's shape is exact. Of the deviance that a strong one takes up, a share is left to a peak.
_SHAPE_ERROR, _STRONG_RIVAL = 0.01, 200.0
_LEFT_BY_AN_EDGE = 0.1  # of the deviance that it takes up, at most, where it is certain
_EDGE, _SWELL = "an edge", "a broad swell"
# In a region without background, a parabola in the log-odds is itself a narrow Gaussian. So a
# curve that is this many times higher in the window than a width away on both sides is no rival,
# unless it is a slope that ends in a cliff.
_PEAKED = 3.0
# A step that a slope happens to undo, or a structure that leaves a bulge in the window, is a
# coincidence. Such a rival must fit better by this much.
_RETURNS, _CONTRIVED = 1.05, 12.0
_FADED = 0.3  # of its -ln p: with less left, a peak belonged to the background
SMALL_EXCESS = 0.2  # of its background: so little can come from a slight misfit
# The excess over a parabola, as a share of that over a line. Under the second, the sidebands may be
# the flanks of a swell; but two more terms also take a third of a real peak's Z.
_SMALL_BESIDE_BULGE, _BESIDE_A_SWELL, _TAKEN_BY_TERMS = 0.6, 0.8, 1 / 3


@dataclass(frozen=True)
class Rival:
    """Another account of an excess, and the smallest p-value that it leaves to a peak."""

    name: str
    log_pvalue: float
    is_certain: bool = False  # an edge that accounts for the whole spectrum, as a peak does not


def best_rival(counts: Counts, degree: int, log_trials: float = 0.0, lead: float = 0.0) -> Rival:
    """A peak must either fit better than the rival, or stand out on top of it.

    `degree` is the background's. The region was chosen in exp(`log_trials`) trials. `lead` is a
    head start for the peak in deviance, or if negative a handicap.
    """
    peaks, bases = _peaks(counts.places), [counts.polynomial(d) for d in (degree - 1, degree)]
    as_peak = math.inf
    for base in bases:
        fits = counts.fit(base, peaks)
        best = fits.deviance[fits.height > 0].min(initial=math.inf)
        as_peak = min(as_peak, best + _TERM_COST * base.shape[1])
    found: list[tuple[float, str, Floats, Floats]] = []
    for name, shapes in _rival_shapes(counts).items():
        for base in bases:
            fits = counts.fit(base, shapes)
            rise = _rise(counts, fits.rates)
            deviance = fits.deviance + _CONTRIVED * (name != _SWELL) * (rise > _RETURNS)
            if name != _EDGE or base is not bases[0]:
                deviance[rise > _PEAKED] = math.inf
            # With its neighbours on the grid, the rival can still shift and widen under a peak.
            nearby = shapes[max(0, deviance.argmin() - 1) :][:3]
            found.append((deviance.min() + _TERM_COST * base.shape[1], name, base, nearby))
    as_rival, name, base, nearby = min(found, key=lambda entry: entry[0])
    terms = np.column_stack([base, nearby.T])
    left = counts.fit(terms).deviance[0]
    taken = counts.fit(base).deviance[0] - left
    fits_well = left - len(counts.places) < _LEFT_BY_AN_EDGE * taken
    slack = _SHAPE_ERROR * max(0.0, taken - _STRONG_RIVAL)
    log_pvalue = min(0.0, peak_log_pvalue(counts, terms, slack) + log_trials)
    if (lead := lead + as_rival - as_peak - slack) > _PEAK_MARGIN:
        log_pvalue = min(log_pvalue, float(log_pvalue_of(_SIGMAS_PER_LEAD * math.sqrt(lead))))
        return Rival(name, log_pvalue)
    return Rival(name, log_pvalue, bool(name == _EDGE and fits_well and taken > _STRONG_RIVAL))


def flexible_rival(counts: Counts, degree: int) -> Rival | None:
    """An excess that is small beside its background, or its curvature, must bear two more terms."""
    excess, flexible = counts.relative_excess(degree), counts.polynomial(degree + 2)
    spared = 1.0
    if excess >= SMALL_EXCESS:
        if counts.totals is None or _rise(counts, counts.fit(flexible).rates)[0] > _PEAKED:
            return None
        over_parabola, over_line = map(math.log1p, (excess, counts.relative_excess(1)))
        if over_parabola >= _BESIDE_A_SWELL * over_line:
            return None
        if over_parabola >= _SMALL_BESIDE_BULGE * over_line:
            spared -= _TAKEN_BY_TERMS
    significance = significance_of(peak_log_pvalue(counts, flexible)) / spared
    return Rival("a more flexible background", float(log_pvalue_of(significance)))


def drift_rival(counts: Counts, other: Counts, degree: int) -> Rival | None:
    """Does the peak fade in the `other` region, which follows the features the other way?"""

    def log_pvalue(counts: Counts) -> float:
        base = counts.polynomial(degree)
        is_peaked = _rise(counts, counts.fit(base).rates)[0] > _PEAKED
        return peak_log_pvalue(counts, counts.polynomial(1) if is_peaked else base)

    left = log_pvalue(other)
    return Rival("a drift of the features", left) if left > _FADED * log_pvalue(counts) else None


def peak_log_pvalue(counts: Counts, base: Floats, slack: float = 0.0) -> float:
    """Of a peak of any place and width in the window, over `base`, less `slack` in deviance."""
    gain = counts.gain(base, _peaks(counts.places)).max()
    # Where even that fit is bad, the counts' errors are scaled until it is two sigma from good.
    freedom = max(1, len(counts.places) - base.shape[1] - 1)
    scale = max(1.0, (counts.fit(base).deviance[0] - gain) / (freedom + math.sqrt(8 * freedom)))
    gain = max(0.0, gain - slack) / scale
    return min(0.0, float(log_pvalue_of(math.sqrt(gain))) + math.log(_INDEPENDENT_PEAKS))


def _peaks(places: Floats) -> Floats:
    shapes = gaussians(places, _PEAK_CENTRES, _PEAK_WIDTHS)
    # Breit-Wigner peaks too, but only narrow ones: the tails of a wide one would pass for a swell.
    tailed = np.vstack(
        [1 / (1 + ((places - _PEAK_CENTRES[:, None]) / w) ** 2) for w in _PEAK_WIDTHS[:2]]
    )
    every = np.vstack([shapes, tailed])
    return np.vstack([np.log1p(height * every) / math.log1p(height) for height in _PEAK_HEIGHTS])


def _rival_shapes(counts: Counts) -> dict[str, Floats]:
    places = counts.places
    between = np.linspace(-2, 2, 4 * PER_WIDTH + 1)
    distances = [(places - between[:, None]) / width for width in _EDGE_WIDTHS]
    # A step between two levels; and a turn-on from nothing, or a turn-off, which is a kink.
    edges = [special.expit(distance) for distance in distances]
    if counts.totals is None:
        edges += [
            special.log_expit(distance) * width
            for distance, width in zip(distances, _EDGE_WIDTHS, strict=True)
        ]
        # A step with long tails.
        edges += [np.arctan((places - between[:, None]) / w) for w in _TURN_ON_WIDTHS]
        # A cut on a quantity with a Gaussian resolution, as a trigger's is.
        edges += [special.log_ndtr((places - between[:, None]) / w) * w**2 for w in _TURN_ON_WIDTHS]
    beside = np.arange(0.8, 2.6, 0.25)
    return {
        _EDGE: np.vstack(edges),
        _SWELL: gaussians(places, np.linspace(-1.5, 1.5, 13), _SWELL_WIDTHS),
        "a structure in a sideband": gaussians(places, np.append(-beside, beside), (0.12, 0.3)),
    }


def _rise(counts: Counts, rates: Floats) -> Floats:
    """Each curve's top in the window, over the higher of its values a width from the centre.

    An inclusive spectrum may well turn on and then fall steeply, so there it counts as none.
    """
    if counts.totals is None:
        return np.ones(len(rates))
    beside = [np.abs(counts.places - side).argmin() for side in (-1, 1)]
    return rates[:, np.abs(counts.places) < 0.5].max(axis=1) / rates[:, beside].max(axis=1)
