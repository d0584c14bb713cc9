"""Fit the leading region on the fine bins, to describe it better. No p-value depends on this."""

import math
from collections.abc import Sequence

import numpy as np

from lookeverywhere.arrays import Bools, Floats, Ints
from lookeverywhere.methods.kernel.grid import Axis, Coordinate, Grid
from lookeverywhere.methods.kernel.screening import squared_significance
from lookeverywhere.methods.kernel.subsets import outer_product

_INSIDE = 0.25  # the weight from which an event counts as inside a region
_LEAST_GAIN = 2.0  # in squared significance: what two more parameters gain by chance
_NEGLIGIBLE_BEYOND = 0.03  # relative to the events in a range: it then stays open on that side
_MOST_EVENTS = 2_000_000  # a region with more is far wider than the scan's bins
_CENTRES, _WIDTHS = 33, 10


def codes_inside(
    grid: Grid, axes: Sequence[Axis], profiles: list[Floats], is_data: Bools, data_share: float
) -> list[Bools]:
    """By axis and code, whether it lies in the region of `profiles` once that is sharpened."""
    by_code = [profile[axis.bin_of_code] for axis, profile in zip(axes, profiles, strict=True)]
    near = np.flatnonzero((outer_product(profiles) > 0).take(grid.cells(axes)))
    if len(near) <= _MOST_EVENTS:
        codes = [grid.codes[axis.coordinate, near] for axis in axes]
        residuals = is_data[near] - data_share
        banks = [
            _gaussians(grid.coordinates[axis.coordinate], profile > 0)
            for axis, profile in zip(axes, by_code, strict=True)
        ]
        for place in 2 * list(range(len(axes))):
            factors = (by_code[i][codes[i]] for i in range(len(axes)) if i != place)
            others = math.prod(factors, start=np.ones(len(near)))
            excess, squares = (
                np.bincount(codes[place], weights, len(by_code[place]))
                for weights in (others * residuals, others**2)
            )
            trials = np.vstack([by_code[place], banks[place]])
            merits = squared_significance(trials @ excess, trials**2 @ squares, data_share)
            merits[0] += _LEAST_GAIN
            by_code[place] = trials[merits.argmax()]
    return [
        _opened(profile >= _INSIDE, grid.coordinates[axis.coordinate].events)
        for axis, profile in zip(axes, by_code, strict=True)
    ]


def _gaussians(coordinate: Coordinate, support: Bools) -> Floats:
    """As (profile, code), with a peak of 1: in the normal score, and in the value itself."""
    profiles = np.zeros((2, _WIDTHS * _CENTRES, len(support)), np.float32)
    if support.sum() > 1:
        for some, scale in zip(
            profiles, (coordinate.normal_scores, coordinate.values), strict=True
        ):
            places = scale[support] - scale[support][0]
            places = (places / (places[-1] or 1)).astype(np.float32)
            # Centres at evenly spaced codes follow the events, wherever an outlier may lie.
            centres = places[np.linspace(0, len(places) - 1, _CENTRES).round().astype(int)]
            widths = np.geomspace(0.015, 0.5, _WIDTHS, dtype=np.float32)
            distances = (places - centres[:, None]) / widths[:, None, None]
            some[:, support] = np.exp(-0.5 * np.minimum(distances**2, 30)).reshape(len(some), -1)
    return profiles.reshape(-1, len(support))


def _opened(inside: Bools, events: Ints) -> Bools:
    """With the ends of the axis included, where next to no events lie beyond the range."""
    first, last = np.flatnonzero(inside)[[0, -1]]
    few = _NEGLIGIBLE_BEYOND * events[inside].sum()
    inside[:first], inside[last + 1 :] = (
        events[:first].sum() <= few,
        events[last + 1 :].sum() <= few,
    )
    return inside
