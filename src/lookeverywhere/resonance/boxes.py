"""Turn what any method selected into a region that can be printed, saved and applied again."""

import math

import numpy as np

from lookeverywhere.arrays import Bools
from lookeverywhere.resonance.balance import counting_deviance
from lookeverywhere.resonance.closure import Sidebands
from lookeverywhere.resonance.windows import Interval, Plan
from lookeverywhere.results.mass_region import MassRegion
from lookeverywhere.results.region import Region, printable_range, within
from lookeverywhere.samples.pool import Columns, Pool

Box = dict[str, Interval]
_TRIMS = np.array([0.0, 0.03, 0.1, 0.2, 0.35])  # of the selected data, that a cut may take off
_LEAST_GAIN = 3.0  # in deviance, for which a cut is worth making
_FIRST_CUTS, _MOST_CUTS = 4, 8
_PLACES = np.arange(-12, 13) / 4  # in widths: where a moving cut is tabulated


def inside(box: Box, columns: Columns, without: str | None = None) -> Bools:
    """Who passes all cuts, but for that on the feature `without`."""
    passed = np.ones(len(next(iter(columns.values()))), bool)
    for name in box.keys() - {without}:
        passed &= within(columns[name], *box[name])
    return passed


def fitted_box(pool: Pool, selected: Bools) -> Box:
    """Set one feature's cuts at a time, among quantiles of the selected data, for the best Z."""
    if not (chosen := selected & pool.is_data).any():
        return {}
    ends = {}
    for name, column in pool.columns.items():
        lows, highs = np.quantile(column[chosen], [_TRIMS, 1 - _TRIMS], method="nearest")
        ends[name] = np.append(-np.inf, lows), np.append(np.inf, highs)

    def best_cut(name: str, box: Box) -> Interval:
        near, (lows, highs) = inside(box, pool.columns, without=name), ends[name]
        data, template = (
            values.searchsorted(highs, "right") - values.searchsorted(lows)[:, None]
            for values in (
                np.sort(pool.columns[name][near & x]) for x in (pool.is_data, ~pool.is_data)
            )
        )
        cuts = np.isfinite(lows)[:, None].astype(int) + np.isfinite(highs)
        merit = counting_deviance(data, template, pool.data_share) - _LEAST_GAIN * cuts
        low, high = np.unravel_index(merit.argmax(), merit.shape)
        return lows[low], highs[high]

    # Start from the cuts that narrow the pool down most: a small excess shows only inside them.
    start = {name: (lows[2], highs[2]) for name, (lows, highs) in ends.items()}
    names = sorted(start, key=lambda x: within(pool.columns[x], *start[x]).mean())[:_MOST_CUTS]
    box = {name: start[name] for name in names[:_FIRST_CUTS]}
    for name in names[::-1] * 2:
        box[name] = best_cut(name, box)
    passed = {name: within(pool.columns[name], *box[name]) for name in pool.columns if name in box}
    return {x: printable_range(pool.columns[x], cut) for x, cut in passed.items() if not cut.all()}


def mass_region(cuts: Region, sidebands: Sidebands, plan: Plan) -> MassRegion:
    """The cuts on a moved feature follow its quantiles, as far as the sidebands reach."""
    slices, shifts = sidebands.slices, {}
    places = np.clip(_PLACES, slices.places[0], slices.places[-1])
    for name in cuts.features:
        if motion := sidebands.motions.get(name):
            untied, is_lump = slices.spectrum.untied(name)
            middle = float(np.median(motion.curves[:, 0]))
            shifts[name] = np.array(
                [
                    motion.shift(end, places)
                    * (math.isfinite(end) and not np.isclose(untied[is_lump], end).any())
                    for end in cuts.ranges.get(name, (middle, middle))
                ]
            )
    masses = plan.mass_at(slices.centre + slices.width * _PLACES)
    return MassRegion(cuts, float(plan.mass_at(slices.centre)), masses, shifts)
