"""Say in plain words which kind of difference a family found, with histograms that show it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats
from lookeverywhere.methods.description import (
    MOST_SHOWN,
    ratio_histogram,
    sample_weights,
    zoomed_histogram,
)
from lookeverywhere.results.difference import Difference, Projection
from lookeverywhere.results.region import Region, within
from lookeverywhere.samples.pool import Pool, rows_of

_TAIL_SHARE = 0.01  # of the template, in a range that counts as a tail
_BROAD_SHARE = 0.15  # of the template, in a region that counts as broad
_MOST_NAMED = 5
_LEAST_OFFSET = 0.5  # in normal scores, of events that count as high or low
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
        slope, offset = _fitted_line(pool, region, slope)
        line = f"{slope:#.4g} * {x.features[0]} {'-' if offset < 0 else '+'} {abs(offset):#.4g}"
        text = f"an excess along the line {y.features[0]} = {line}"
    return Difference("ridge", text, (projection,))


def _fitted_line(pool: Pool, region: Region, slope: float) -> tuple[float, float]:
    """Least squares on the excess near a ridge, whose own slope comes from a coarse list."""
    (cut,) = region.cuts
    y, x = (pool.columns[term.features[0]].astype(float) for term in cut.combination.terms)
    offset, reach = (cut.low + cut.high) / 2, 0.75 * (cut.high - cut.low)
    along = Region(region.ranges).contains(pool.columns) if region.ranges else True
    for _ in range(3):
        near = along & (np.abs(y - slope * x - offset) <= reach)
        if (excess := pool.is_data[near] - pool.data_share).sum() <= 0:
            break
        centre = np.average([x[near], y[near]], axis=1, weights=excess)
        spread = excess * (x[near] - centre[0])
        # Background noise can swamp the excess's spread. The line then stays as it is.
        if (lever := spread @ (x[near] - centre[0])) <= 3 * np.linalg.norm(
            spread * (x[near] - centre[0])
        ):
            break
        slope = float(spread @ (y[near] - centre[1]) / lever)
        offset = float(centre[1] - slope * centre[0])
    return slope, offset


def direction_difference(pool: Pool, region: Region) -> Difference:
    (cut,) = region.cuts
    inside = rows_of(pool.columns, region.contains(pool.columns) & (pool.roles > 0))
    means = {name: cut.combination.scales[name](x).mean() for name, x in inside.items() if len(x)}
    least = max([_LEAST_OFFSET, *(0.3 * abs(mean) for mean in means.values())])
    parts = [
        f"{word} in {_listed(names)}"
        for word, sign in (("high", 1), ("low", -1))
        if (names := [name for name, mean in means.items() if sign * mean > least])
    ]
    if parts:
        text = f"an excess of events that are at once {', and '.join(parts)}"
    else:
        weights = {term.features[0]: abs(term.coefficient) for term in cut.combination.terms}
        names = [name for name in pool.columns if weights[name] > 0.2 * max(weights.values())]
        text = f"an excess of events that break the usual relation between {_listed(names)}"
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
    parts = []
    for moment, key in zip(shown, notable, strict=False):
        text, own_sigmas = _moment_in_words(pool, moment)
        # Outliers can hide in the user's units what is plain in normal scores.
        agrees = own_sigmas * np.sign(sigmas[key]) > _LEAST_SIGMAS
        parts.append(
            text if agrees else f"the shape of {_listed([*dict.fromkeys(moment)])} differs"
        )
    if len(notable) > len(shown):
        parts.append(f"{len(notable) - len(shown)} more such moments differ")
    if sum(sigmas[moment] ** 2 for moment in notable) < chi_square / 3:
        names = [name for name in order if name in region.features]
        parts.insert(0, f"the shape of {_listed(names)} differs smoothly")
        if len(names) == 1 and not shown:
            shown = [(names[0],)]
            own = (_moment_in_words(pool, power * shown[0]) for power in (1, 2))
            parts += [text for text, own_sigmas in own if own_sigmas**2 > chi_square / 3]
    variables = dict(_variable_of(pool, moment) for moment in shown)
    if len(shown) != 1 or len(region.features) > len(set(shown[0])):
        fit = region.cuts[0].combination
        variables[fit.label] = fit(pool.columns)
    projections = tuple(
        Projection(label, ratio_histogram(pool, values))
        for label, values in list(variables.items())[:MOST_SHOWN]
    )
    return Difference("shape", "; ".join(dict.fromkeys(parts)), projections)


def _moment_in_words(pool: Pool, moment: tuple[str, ...]) -> tuple[str, float]:
    """Its change in the user's units, and how many standard errors that is."""
    names = _listed(list(dict.fromkeys(moment)))
    kind = "mean" if len(moment) == 1 else "spread" if moment[0] == moment[1] else "correlation"
    defined = np.logical_and.reduce([_is_defined(pool.columns[name]) for name in moment])
    values = [pool.columns[name][defined].astype(float) for name in moment]

    def measure(weights: Floats) -> tuple[float, float]:
        """The moment and its variance."""
        weights = weights[defined] / weights[defined].sum()
        first, last = (column - weights @ column for column in (values[0], values[-1]))
        spread = np.sqrt(weights @ first**2)
        if kind == "mean":
            terms = values[0]
        elif kind == "spread":
            terms = (first**2 / spread + spread) / 2
        else:
            terms = first * last / (spread * np.sqrt(weights @ last**2))
        return weights @ terms, weights**2 @ (terms - weights @ terms) ** 2

    with np.errstate(all="ignore"):
        (found, variance), (expected, other_variance) = map(measure, sample_weights(pool))
        change = found - expected
        sigmas = float(
            np.nan_to_num(change / np.sqrt(variance + other_variance), posinf=0, neginf=0)
        )
    word = "high" if change > 0 else "low"
    # A percentage means little for a mean of values that take both signs.
    if expected > 0 and (kind == "spread" or (kind == "mean" and values[0].min() >= 0)):
        return f"the {kind} of {names} is {_percent(change / expected)} {word}", sigmas
    return f"the {kind} of {names} is {word} by {float(f'{abs(change):.2g}'):g}", sigmas


def _is_defined(column: Array) -> Bools:
    """False at a default value such as -999: one at an end, with a gap wider than all the rest."""
    for end in (column.min(), column.max()):
        rest = column[column != end]
        if len(rest) and 0 < np.ptp(rest) < np.abs(rest - end).min():
            return column != end
    return np.ones(len(column), bool)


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
