"""Turn a weighted template into pools in which every event has the same odds of being data.

Weights are in units of data events. Two identities do the work:

- Data = positive - negative weights, so the negative events can join the data.
- Where a template is too thin for some odds, the data can be thinned instead. So a sample whose
  tail has light events gives several pools: one for the bulk, and finer ones for the tail.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.events import Events
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Pool

_LIGHTEST = 1 / 200  # a template gains little from more events than 200 for each of the data
_LEVEL_RATIO, _MOST_FINER_LEVELS = 4, 3
_FEWEST_IN_ZONE = 30
_OUTERMOST = 20  # heavy events, whose spacing tells how much further they may reach
_MARGIN = 3.0  # in lengths of their exponential tail: 0.05 data events are expected beyond it


@dataclass(frozen=True, eq=False)
class Comparison:
    """The events that one pool keeps."""

    data: Events
    negative: Events  # marked as data
    template: Events

    @cached_property
    def pool(self) -> Pool:
        columns = Pool.of(self.data.columns, self.negative.columns, self.template.columns).columns
        return Pool(columns, len(self.data) + len(self.negative), len(self.negative))


def comparisons(
    data: Events, template: Events, runner: Runner, floor: float = 0.0, by_row: bool = False
) -> list[Comparison]:
    """The first keeps the bulk. `floor` is a weight that an unseen event may have anywhere.

    With `by_row`, an event keeps its random number as a morph moves others across the selection.
    """
    if template.weights is None or not template.has_uneven_weights:
        return [Comparison(data, template.take(np.arange(0)), template)]
    unit = len(data) / template.weights.sum()
    sizes, is_negative = np.abs(template.weights) * unit, template.weights < 0
    levels, (data_limits, limits) = _envelope(data, template, sizes, floor * unit)
    rows = template.input_rows if by_row else np.arange(len(template))
    draws = runner.stream("unweighting").random(rows.max() + 1)[rows]
    data_draws = runner.stream("thinning").random(len(data))
    found = []
    for level in levels:
        odds = min(level, 1.0) if is_negative.any() else level  # one event cannot cancel more
        kept = sizes * np.minimum(1, odds / limits)
        passed = data_draws * data_limits < odds
        found.append(
            Comparison(
                data if passed.all() else data.take(passed),
                template.take(is_negative & (draws < kept)),
                template.take(~is_negative & (draws * odds < kept)),
            )
        )
    return found


def _envelope(
    data: Events, template: Events, sizes: Floats, floor: float
) -> tuple[list[float], list[Floats]]:
    """Falling weights, and for each event of both samples the least that bounds its neighbours."""
    levels, lightest = [float(sizes.max())], max(floor, _LIGHTEST, lightest_of(sizes))
    limits = [np.full(len(one), levels[0]) for one in (data, template)]
    count = min(_MOST_FINER_LEVELS, int(math.log(levels[0] / lightest, _LEVEL_RATIO)))
    for level in 1.001 * np.geomspace(levels[0], lightest, max(0, count) + 1)[1:]:
        zones = _beyond_heavy_events(data, template, sizes, level)
        if np.count_nonzero(zones[1]) < _FEWEST_IN_ZONE:
            continue
        level = max(float(sizes[zones[1]].max()), lightest)
        if level < levels[-1] / 2:
            levels.append(level)
            for limit, zone in zip(limits, zones, strict=True):
                limit[zone] = level
    return levels, limits


def lightest_of(weights: Floats) -> float:
    """The weight of a sample's lightest events, stray ones aside."""
    return float(np.quantile(np.abs(weights[:: 1 + len(weights) // 10_000]), 0.02))


def _beyond_heavy_events(
    data: Events, template: Events, sizes: Floats, level: float
) -> list[Bools]:
    """The events that lie, in any feature, well beyond all template events heavier than `level`."""
    zones = [np.zeros(len(one), bool) for one in (data, template)]
    heavy = np.flatnonzero(sizes > level)
    if len(heavy) <= _OUTERMOST:  # too few to show where their kind ends
        return zones
    for name in template.columns:
        for sign in (1.0, -1.0):
            values = sign * template.columns[name][heavy].astype(float)
            outermost = np.argpartition(values, -_OUTERMOST - 1)[-_OUTERMOST - 1 :]
            length = values[outermost].mean() - values[outermost].min()
            # Each of them stands for so many data events, which reach further than it does.
            margin = _MARGIN + math.log(max(1.0, sizes[heavy[outermost]].max()))
            edge = values.max() + margin * length
            for zone, sample in zip(zones, (data, template), strict=True):
                zone |= sign * sample.columns[name].astype(float) > edge
    return zones
