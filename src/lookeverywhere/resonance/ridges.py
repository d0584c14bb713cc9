"""A narrow population whose feature moves with mass makes a true bump at a fixed feature.

It also runs on through the sidebands. So look there for a ridge that passes through the
candidate's box; if there is one, let the box slide along it, and see if a peak remains.
"""

import math
from itertools import product

import numpy as np

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.resonance.boxes import Box, inside
from lookeverywhere.resonance.closure import DEGREE
from lookeverywhere.resonance.fits import Counts
from lookeverywhere.resonance.rivals import Rival, peak_log_pvalue
from lookeverywhere.resonance.slices import Slices
from lookeverywhere.samples.pool import Columns
from lookeverywhere.stats.tails import log_pvalue_of, significance_of

# The feature is measured from the middle of the box, in units of the box's length.
_STEEPNESS = np.append(np.arange(0.3, 2, 0.1), np.arange(2, 4.1, 0.2))  # per width
_SLOPES = np.append(-_STEEPNESS, _STEEPNESS)
_BANDS = ((0.0, 0.5), (0.0, 0.25), (-0.25, 0.25), (0.25, 0.25))  # middle and half length
_BINS = np.arange(-50, 51) / 5
_LENGTHS = (1, 3, 9)  # of the box, as the unit: a narrow box may hold only part of a ridge
_NARROW = 0.2  # of the events: the longest unit is tried only if it holds fewer
_LOG_RIDGE = log_pvalue_of(3.3)  # for one feature
# A ridge shows about as many sigma in the sidebands as it fakes in the box. Chance and a real
# peak's flanks show half as many. Sidebands of fewer slices show less of it.
_OF_THE_PEAK, _FULL_SIDEBANDS = 0.68, 23
_FADED = 0.6  # of its -ln p: with less left in the sliding box, the peak was the ridge
_FEWEST_VALUES = 8


def ridge_rival(slices: Slices, columns: Columns, box: Box, log_trials: float) -> Rival | None:
    """`columns` hold the events of `slices`."""
    in_window = slices.in_window[slices.slice_of]
    fixed, remaining = inside(box, columns), []

    def log_pvalue_in(chosen: Bools) -> float:
        counts = Counts(slices.places, slices.count(chosen), slices.events)
        return peak_log_pvalue(counts, counts.polynomial(DEGREE))

    log_peak = log_pvalue_in(fixed)
    by_chance = significance_of(_LOG_RIDGE - math.log(len(box) or 1))
    shown = math.sqrt(min(1, np.sum(~slices.in_window) / _FULL_SIDEBANDS))
    needed = max(by_chance, _OF_THE_PEAK * shown * significance_of(log_peak))
    for name, lengths in product(box, _LENGTHS):
        selected = columns[name][fixed & in_window]
        if len(np.unique(selected)) < _FEWEST_VALUES:
            continue
        low, high = np.quantile(selected, [0.03, 0.97])
        scaled = (columns[name] - (low + high) / 2) / (lengths * ((high - low) or np.ptp(selected)))
        near = inside(box, columns, without=name)
        if lengths == _LENGTHS[-1] and np.mean(np.abs(scaled[near]) < 0.5) > _NARROW:
            continue
        sigmas, slope = _strongest_ridge(slices, scaled, near)
        if sigmas > needed:
            sliding = near & (np.abs(scaled - slope * slices.event_places) <= 0.55)
            if (left := log_pvalue_in(sliding)) > _FADED * log_peak:
                remaining.append(left)
    if remaining:
        return Rival("a population that moves with mass", min(0.0, max(remaining) + log_trials))
    return None


def _strongest_ridge(slices: Slices, scaled: Floats, near: Bools) -> tuple[float, float]:
    """Its local Z and its slope.

    A score test in the sidebands, against a share that is a parabola in every bin of the feature.
    """
    sides, bins = ~slices.in_window, len(_BINS) - 1
    near = near & (scaled > _BINS[0]) & (scaled < _BINS[-1])
    cells = slices.slice_of[near] * bins + _BINS.searchsorted(scaled[near]) - 1
    counts = np.bincount(cells, minlength=len(sides) * bins).reshape(-1, bins)[sides]
    places, events = slices.places[sides], slices.events[sides]
    root = np.sqrt(events)[:, None]
    basis = np.linalg.qr(root * slices.moments(DEGREE)[sides])[0]
    smooth = (basis / root) @ (basis * root).T
    expected = np.maximum(smooth.T @ counts, 0)
    offsets = (_BINS[1:] + _BINS[:-1]) / 2 - _SLOPES[:, None, None] * places[:, None]
    found = []
    for middle, half in _BANDS:
        bands = np.clip(0.5 + (half - np.abs(offsets - middle)) / (_BINS[1] - _BINS[0]), 0, 1)
        weights = (bands - smooth @ bands).reshape(len(_SLOPES), -1)
        scores = weights @ counts.ravel()
        variance = np.maximum(weights**2 @ counts.ravel(), weights**2 @ expected.ravel())
        best = np.argmax(sigmas := scores / np.sqrt(variance + 1e-12))
        found.append((float(sigmas[best]), float(_SLOPES[best])))
    return max(found)
