"""Find a thin oblique ridge in the plane of two features, by a discrete Radon transform.

A ridge is straight either in the features' own values or in their normal scores.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from lookeverywhere.arrays import Bools, Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.methods.kernel.family import Setting
from lookeverywhere.methods.kernel.profiles import ALONG_RIDGE, BOX_RESOLUTIONS
from lookeverywhere.methods.kernel.regions import View
from lookeverywhere.methods.kernel.screening import squared_significance
from lookeverywhere.methods.kernel.wording import ridge_difference
from lookeverywhere.results.region import Combination, Term

# Slopes are multiples of 1 / steps. Those that first appear at each step share this prior, so a
# wide ridge does not pay for the slopes that only a thin one needs.
_SHARE_BY_STEPS = {1: 0.35, 4: 0.2, 8: 0.15, 16: 0.15, 32: 0.15}
_MOST_TRIALS = 12_000  # planes times slopes, which sets the steps for many features
_FEWEST_VALUES = 20  # a feature with fewer distinct values has no thin ridges
_REACH = 3.2  # of the plane, in standardised units
_BINS = 256  # across a ridge
_ROWS = 128  # along it
_SEGMENT_ROWS = np.array([0, 50, 64, 78, _ROWS])  # at the quartiles of a Gaussian
_LINEAR = 0.1  # normal scores this close to a linear function of the values add nothing


@dataclass(frozen=True, eq=False)
class _Standardised:
    feature: int
    bin_of_code: Ints
    unit: float | None  # of the feature's own values; None for normal scores
    is_linear: bool


def best_ridge(setting: Setting, *, diagonal_only: bool) -> View | None:
    planes = _planes(setting)
    if not planes:
        return None
    most = 1 if diagonal_only else max(1, _MOST_TRIALS / (4 * len(planes)))
    slopes, priors = _slopes([steps for steps in _SHARE_BY_STEPS if steps <= most])
    # With the axes swapped, the same slopes give the steep lines. The diagonals are not repeated.
    trials = [(x, y, slice(None)) for x, y in planes]
    trials += [(y, x, slice(2, None)) for x, y in planes if len(slopes) > 2]
    log_priors = np.log(priors / len(planes))

    def best_slope(trial: tuple[_Standardised, _Standardised, slice]) -> tuple[float, ...]:
        x, y, used = trial
        codes = setting.grid.codes[x.feature], setting.grid.codes[y.feature]
        counts = _count(*codes, x.bin_of_code, y.bin_of_code, setting.pool.is_data)
        peaks = _peaks(counts, slopes[used], setting.data_share)
        merits = peaks / 2 + log_priors[used]
        return tuple(each[merits.argmax()] for each in (merits, slopes[used], peaks))

    found = setting.runner.map(best_slope, trials)
    winner = int(np.argmax([merit for merit, *_ in found]))
    (x, y, _), (merit, slope, peak) = trials[winner], map(float, found[winner])
    return View(
        "a ridge",
        (_across(setting, x, y, slope), setting.names[x.feature]),
        (BOX_RESOLUTIONS[1], ALONG_RIDGE),
        merit - peak / 2,
        peak,
        ridge_difference,
    )


def _planes(setting: Setting) -> list[tuple[_Standardised, _Standardised]]:
    linear, normal = [], []
    for feature, coordinate in enumerate(setting.grid.coordinates):
        if len(coordinate.edges) < _FEWEST_VALUES:
            continue
        scores, values = coordinate.normal_scores, coordinate.values
        low, high = np.interp([-2.5, 2.5], scores, values)
        if low == high:
            continue  # nearly all events share one value
        unit = (high - low) / 5
        standard = (values - (low + high) / 2) / unit
        is_linear = bool(np.abs(standard - scores)[np.abs(scores) < 2].max() < _LINEAR)
        linear.append(_Standardised(feature, _bins(standard), unit, is_linear))
        normal.append(_Standardised(feature, _bins(scores), None, is_linear))
    curved = [(x, y) for x, y in combinations(normal, 2) if not (x.is_linear and y.is_linear)]
    return [*combinations(linear, 2), *curved]


def _bins(standard: Floats) -> Ints:
    return np.clip((standard / _REACH + 1) * _BINS / 2, 0, _BINS - 1).astype(np.uint8)


def _slopes(all_steps: list[int]) -> tuple[Floats, Floats]:
    """From -1 to 1 with the diagonals first, and each one's prior in one orientation."""
    priors: dict[float, float] = {}
    total = sum(_SHARE_BY_STEPS[steps] for steps in all_steps)
    for steps in all_steps:
        new = [k / steps for k in range(-steps, steps + 1) if k and k / steps not in priors]
        orientations = 1 if steps == 1 else 2
        priors |= dict.fromkeys(new, _SHARE_BY_STEPS[steps] / (total * orientations * len(new)))
    return np.array(list(priors)), np.array(list(priors.values()))


def _across(setting: Setting, x: _Standardised, y: _Standardised, slope: float) -> Combination:
    """y - slope x, which is constant on the ridge."""
    first, second = setting.names[x.feature], setting.names[y.feature]
    if x.unit and y.unit:
        # Rounded, so that the label is exact.
        slope, scales, words = float(f"{slope * y.unit / x.unit:.5g}"), {}, (second, first)
    else:
        scales = {first: setting.scale(x.feature), second: setting.scale(y.feature)}
        words = f"z({second})", f"z({first})"
    label = f"{words[0]} {'-' if slope > 0 else '+'} {abs(slope):.5g} * {words[1]}"
    return Combination(label, (Term(1.0, (second,)), Term(-slope, (first,))), scales)


@compiled
def _count(x_codes: Ints, y_codes: Ints, x_bins: Ints, y_bins: Ints, is_data: Bools) -> Floats:
    """As (row, bin and mark). The events on the rim, which holds all beyond it, are left out."""
    counts = np.zeros((_ROWS, _BINS, 2), np.int32)
    for event in range(len(is_data)):
        row = x_bins[x_codes[event]] // (_BINS // _ROWS)
        counts[row, y_bins[y_codes[event]], np.uint8(is_data[event])] += 1
    counts[0] = counts[-1] = 0
    counts[:, 0] = counts[:, -1] = 0
    return counts.reshape(_ROWS, -1).astype(np.float32)


@compiled(fastmath=True)
def _peaks(counts: Floats, slopes: Floats, data_share: float) -> Floats:
    """By slope, the largest z^2 of a band: 2 to 32 bins wide, and all or part of the plane long."""
    peaks, segments = np.zeros(len(slopes)), len(_SEGMENT_ROWS) - 1
    excess, events = np.zeros((2, segments + 1, 2 * _BINS), np.float32)
    band_excess, band_events = np.zeros((2, 2 * _BINS), np.float32)
    for index, slope in enumerate(slopes):
        sheared = np.zeros(4 * _BINS, np.float32)
        for segment in range(segments):
            for row in range(_SEGMENT_ROWS[segment], _SEGMENT_ROWS[segment + 1]):
                shift = _BINS / 2 - slope * (row + 0.5 - _ROWS / 2) * _BINS / _ROWS
                source, target = counts[row], sheared[2 * math.floor(shift + 0.5) :]
                for place in range(len(source)):
                    target[place] += source[place]
            for place in range(2 * _BINS):
                total = sheared[2 * place] + sheared[2 * place + 1]
                events[segment + 1, place] = total
                excess[segment + 1, place] = sheared[2 * place + 1] - data_share * total
        for first, last in ((0, 4), (0, 2), (1, 3), (2, 4), (0, 1), (3, 4)):
            for place in range(2 * _BINS):
                band_excess[place] = excess[last, place] - excess[first, place]
                band_events[place] = events[last, place] - events[first, place]
            for half in (1, 2, 4, 8, 16):
                next_excess, next_events = band_excess[half:], band_events[half:]
                for place in range(len(next_excess)):
                    band_excess[place] += next_excess[place]
                    band_events[place] += next_events[place]
                for merit in squared_significance(band_excess, band_events, data_share):
                    peaks[index] = max(peaks[index], merit)
    return peaks
