"""Say in plain words which kind of difference a family found, with histograms that show it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.methods.description import (
    MOST_SHOWN,
    ratio_histogram,
    sample_weights,
    zoomed_histogram,
)
from lookeverywhere.results.difference import Difference, Projection
from lookeverywhere.results.region import Region, within
from lookeverywhere.samples.pool import Pool

_TAIL_SHARE = 0.01  # of the template, in a range that counts as a tail
_BROAD_SHARE = 0.15  # of the template, in a region that counts as broad
_MOST_NAMED = 5
_MOST_MOMENTS = 3  # that are put into words
_LEAST_SIGMAS = 2.0  # of a moment that is worth a mention


def box_difference(pool: Pool, region: Region) -> Difference:
    template = {name: pool.columns[name][pool.data_events :] for name in region.ranges}
    tails = []
    for name, (low, high) in region.ranges.items():
        if np.mean(template[name] >= low) < _TAIL_SHARE:
            tails.append(f"the upper tail of {name}")
        elif np.mean(template[name] <= high) < _TAIL_SHARE:
            tails.append(f"the lower tail of {name}")
    if tails:
        return Difference("tail", f"an excess in {_listed(tails)}")
    extent = "broad" if np.mean(region.contains(template)) >= _BROAD_SHARE else "local"
    return Difference("bump", f"a {extent} excess in {_listed(list(region.ranges))}")


def ridge_difference(pool: Pool, region: Region) -> Difference:
    (cut,) = region.cuts
    y, x = cut.combination.terms
    projection, slope = _projection(pool, region), -x.coefficient
    if math.isinf(cut.high - cut.low):
        text = f"an excess at {'high' if math.isinf(cut.high) else 'low'} {cut.combination.label}"
    elif cut.combination.scales:
        trend = "rises" if slope > 0 else "falls"
        text = f"an excess along a ridge on which {y.features[0]} {trend} with {x.features[0]}"
    else:
        offset = (cut.low + cut.high) / 2
        line = f"{slope:.5g} * {x.features[0]} {'-' if offset < 0 else '+'} {abs(offset):.10g}"
        text = f"an excess along the line {y.features[0]} = {line}"
    return Difference("ridge", text, (projection,))


def direction_difference(pool: Pool, region: Region) -> Difference:
    (cut,) = region.cuts
    side = 1 if cut.low > -cut.high else -1
    weights = {term.features[0]: side * term.coefficient for term in cut.combination.terms}
    least = 0.2 * max(map(abs, weights.values()))
    parts = [
        f"{word} in {_listed(names)}"
        for word, sign in (("high", 1), ("low", -1))
        if (names := [name for name in pool.columns if sign * weights[name] > least])
    ]
    text = f"an excess of events that are at once {', and '.join(parts)}"
    return Difference("direction", text, (_projection(pool, region),))


def distance_difference(pool: Pool, region: Region) -> Difference:
    (cut,) = region.cuts
    # The squared distance has a mean of one per feature.
    place = "far from" if cut.low > len(pool.columns) else "close to"
    text = f"an excess of events {place} the centre, in all {len(pool.columns)} features together"
    return Difference("distance", text, (_projection(pool, region),))


def shape_difference(
    pool: Pool, region: Region, sigmas: dict[tuple[str, ...], float], chi_square: float
) -> Difference:
    """`sigmas` holds the signed significance of each mean, width and correlation in the fit."""
    order = list(pool.columns)
    ranked = sorted(sigmas, key=lambda moment: -abs(sigmas[moment]))
    least = max(_LEAST_SIGMAS, 0.4 * max(map(abs, sigmas.values()), default=0))
    notable = [moment for moment in ranked if abs(sigmas[moment]) >= least]
    shown = [tuple(sorted(moment, key=order.index)) for moment in notable[:_MOST_MOMENTS]]
    pairs = zip(shown, notable, strict=False)
    parts = list(dict.fromkeys(_moment_in_words(pool, x, sigmas[key]) for x, key in pairs))
    if len(notable) > len(shown):
        parts.append(f"{len(notable) - len(shown)} more such moments differ")
    if sum(sigmas[moment] ** 2 for moment in notable) < chi_square / 3:
        names = [name for name in order if name in region.features]
        parts.insert(0, f"the shape of {_listed(names)} differs smoothly")
    variables = dict(_variable_of(pool, moment) for moment in shown)
    if len(parts) > 1 or not shown:
        fit = region.cuts[0].combination
        variables[fit.label] = fit(pool.columns)
    projections = tuple(
        Projection(label, ratio_histogram(pool, values))
        for label, values in list(variables.items())[:MOST_SHOWN]
    )
    return Difference("shape", "; ".join(parts), projections)


def _moment_in_words(pool: Pool, moment: tuple[str, ...], sigmas: float) -> str:
    """With the size in the user's units, if that has the same sign as in normal scores."""
    values = [pool.columns[name].astype(float) for name in moment]

    def measure(weights: Floats) -> Any:
        if len(values) == 1:
            return weights @ values[0]
        first, second = (column - weights @ column for column in values)
        if moment[0] == moment[1]:
            return np.sqrt(weights @ first**2)
        return weights @ (first * second) / np.sqrt((weights @ first**2) * (weights @ second**2))

    word, names = "high" if sigmas > 0 else "low", _listed(list(dict.fromkeys(moment)))
    kind = "mean" if len(moment) == 1 else "spread" if moment[0] == moment[1] else "correlation"
    with np.errstate(all="ignore"):
        found, expected = map(measure, sample_weights(pool))
        change = found - expected
        if not (math.isfinite(change) and change * sigmas > 0):
            return f"the shape of {names} differs"
    # A percentage means little for a mean of values that take both signs.
    if expected > 0 and (kind == "spread" or (kind == "mean" and values[0].min() >= 0)):
        return f"the {kind} of {names} is {_percent(change / expected)} {word}"
    return f"the {kind} of {names} is {word} by {float(f'{abs(change):.2g}'):g}"


def _variable_of(pool: Pool, moment: tuple[str, ...]) -> tuple[str, Array]:
    """The variable against which the ratio of data to template shows a moment."""
    if len(set(moment)) == 1:
        return moment[0], pool.columns[moment[0]]
    first, second = (pool.columns[name] - np.median(pool.columns[name]) for name in moment)
    return " * ".join(f"({name} - median)" for name in moment), first * second


def _projection(pool: Pool, region: Region) -> Projection:
    """Of the combination that the region cuts on, after its other cuts."""
    (cut,) = region.cuts
    values = cut.combination(pool.columns)
    near = replace(region, cuts=()).contains(pool.columns)
    inside = values[within(values, cut.low, cut.high)]
    span = float(inside.min()), float(inside.max())
    return Projection(cut.combination.label, zoomed_histogram(pool, values, near, span), span)


def _percent(share: float) -> str:
    percent = 100 * abs(share)
    return f"{percent:.2g} %" if percent < 10 else f"{percent:,.0f} %"


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return f"{', '.join(names[: _MOST_NAMED - 1])} and {len(names) - _MOST_NAMED + 1} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
