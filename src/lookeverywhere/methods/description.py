"""Describe a selected region in the user's units: ranges, counts and histograms."""

from functools import reduce
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats
from lookeverywhere.methods.finding import Selection
from lookeverywhere.results.excess import Excess, FeatureHistograms, Histogram
from lookeverywhere.samples.pool import Pool

MOST_SHOWN = 4
_BINS = 40
_SAMPLE_FOR_QUANTILES = 100_000
_CROWD = 0.2  # of the values in one bin; an exponential has 0.14 in its first
_SMALLEST_SHARE = 1e-3  # of the median: a logarithmic axis from any lower would be mostly empty
_RATIO_QUANTILES = (0.002, 0.03, 0.1, 0.22, 0.4, 0.6, 0.78, 0.9, 0.97, 0.998)


def describe(
    pool: Pool, selection: Selection | None, known_expectation: float | None = None
) -> tuple[Excess | None, tuple[FeatureHistograms, ...]]:
    scale = _template_scale(pool.roles)
    is_data = pool.roles > 0
    if selection is None or not selection.passed[is_data].any():
        return None, tuple(
            FeatureHistograms(name, _histogram(column, pool.roles, scale, None), None)
            for name, column in list(pool.columns.items())[:MOST_SHOWN]
        )
    box, counted = selection.box, selection.counted
    inside = reduce(np.logical_and, box.values()) if box else selection.passed
    if box:
        ranges = {name: _range(x, box[name]) for name, x in pool.columns.items() if name in box}
    else:
        ranges = _typical_ranges(pool, inside & is_data)
    counted_scale = _template_scale(pool.roles[counted])
    expected = known_expectation or float(
        _template_weights(pool.roles[inside], counted_scale).sum()
    )
    excess = Excess(ranges, int(np.sum(inside & is_data)), expected, is_box=bool(box))

    def histograms(name: str) -> FeatureHistograms:
        column, span = pool.columns[name], ranges[name]
        other_cuts = [passed for other, passed in box.items() if other != name]
        near = reduce(np.logical_and, other_cuts, counted) if box else inside
        everywhere = _histogram(column, pool.roles, scale, span)
        zoomed = _histogram(column[near], pool.roles[near], counted_scale, span, zoom=bool(box))
        return FeatureHistograms(name, everywhere, zoomed)

    return excess, tuple(map(histograms, ranges))


def _template_scale(roles: Array) -> float:
    """Events marked as data per template event, or 0 without a template."""
    marked = np.count_nonzero(roles)
    return 0.0 if marked == len(roles) else float(marked / (len(roles) - marked))


def _template_weights(roles: Array, scale: float) -> Floats:
    return np.array([scale, 0.0, -1.0])[roles]


def _counts(values: Floats, roles: Array, scale: float, bins: Any, span: Any = None) -> Histogram:
    data, edges = np.histogram(values[roles > 0], bins, span)
    positive, negative = (np.histogram(values[roles == role], bins, span)[0] for role in (0, -1))
    if not scale:
        return Histogram(edges.astype(float), data.astype(float), None)
    template, variance = scale * positive - negative, scale**2 * positive + negative
    return Histogram(edges.astype(float), data.astype(float), template, variance)


def zoomed_histogram(
    pool: Pool, values: Floats, shown: Bools, span: tuple[float, float]
) -> Histogram:
    """Of the `shown` events' values, in the neighbourhood of `span`."""
    return _histogram(values[shown], pool.roles[shown], _template_scale(pool.roles), span, True)


def ratio_histogram(pool: Pool, values: Floats) -> Histogram:
    """In a few well-filled bins, so that a ratio shows a small trend."""
    some = np.sort(values[:: max(1, len(values) // _SAMPLE_FOR_QUANTILES)])
    edges = np.unique(np.quantile(some, _RATIO_QUANTILES, method="lower")).astype(float)
    if len(edges) < len(_RATIO_QUANTILES):
        # Tied values get the bin that starts at them, so the largest needs one too.
        edges = np.append(edges, edges[-1] + (np.diff(edges).min() if len(edges) > 1 else 1))
    return _counts(values, pool.roles, _template_scale(pool.roles), edges)


def sample_weights(pool: Pool) -> tuple[Floats, Floats]:
    """The pooled events' weights in the data and in the template, each summing to 1."""
    data, template = (
        1.0 * (pool.roles > 0),
        _template_weights(pool.roles, _template_scale(pool.roles)),
    )
    return data / data.sum(), template / template.sum()


def _range(column: Floats, passed: Bools) -> tuple[float, float]:
    """A scan breaks ties, so a value at either end counts only if most of its events pass."""
    values = column[passed]
    for end in (values.min(), values.max()):
        if passed[column == end].mean() < 0.5 and (values != end).any():
            values = values[values != end]
    return float(values.min()), float(values.max())


def _typical_ranges(pool: Pool, chosen: Bools) -> dict[str, tuple[float, float]]:
    """Where 80 % of the chosen events lie, in the features that narrow them down most."""
    ranges, shares = {}, {}
    for name, column in pool.columns.items():
        low, high = np.quantile(column[chosen], [0.1, 0.9], method="nearest").tolist()
        ranges[name], shares[name] = (low, high), np.mean((column >= low) & (column <= high))
    narrowest = sorted(shares, key=shares.__getitem__)[:MOST_SHOWN]
    return {name: span for name, span in ranges.items() if name in narrowest}


def _histogram(
    values: Floats,
    roles: Array,
    scale: float,
    span: tuple[float, float] | None,
    zoom: bool = False,
) -> Histogram:
    """Over the bulk of the values and `span`; with `zoom`, over the neighbourhood of `span`."""
    some = values[:: max(1, len(values) // _SAMPLE_FOR_QUANTILES)]
    low, high = np.quantile(some, [0.002, 0.998]).tolist()
    if span is not None:
        reach = 1.5 * (span[1] - span[0]) if zoom and span[1] > span[0] else np.inf
        low, high = (
            max(min(low, span[0]), span[0] - reach),
            min(max(high, span[1]), span[1] + reach),
        )
    bins = int(np.clip(np.sqrt(np.sum(roles > 0)), 8, _BINS))
    is_whole = (some == np.round(some)).all()
    if high - low < _BINS and is_whole:
        low, high = np.floor(low) - 0.5, np.ceil(high) + 0.5
        bins = round(high - low)
    elif high - low <= 1e-4 * abs(high):
        low, high = low - 1e-4 * abs(high), high + 1e-4 * abs(high)
    elif (edges := _logarithmic_edges(some, low, high, bins)) is not None:
        if is_whole:
            edges = np.unique(np.append(np.ceil(edges[:-1]) - 0.5, np.floor(high) + 0.5))
        return _counts(values, roles, scale, edges)
    return _counts(values, roles, scale, bins, (low, high))


def _logarithmic_edges(values: Floats, low: float, high: float, bins: int) -> Floats | None:
    """If equal bins would crowd the values into the one that lies nearest to 0."""
    sizes = np.abs(values[(values >= low) & (values <= high) & (values != 0)])
    if not len(sizes):
        return None
    crowd, typical = np.quantile(sizes, [_CROWD, 0.5]).tolist()
    nearest, farthest = max(low, -high, 0), max(high, -low)
    if crowd > min(nearest + (farthest - nearest) / _BINS, farthest / 10):
        return None
    if low > _SMALLEST_SHARE * typical:
        return np.geomspace(low, high, bins + 1)
    # Linear near 0 and logarithmic far from it, on either side.
    unit = typical / 2
    edges = unit * np.sinh(np.linspace(np.arcsinh(low / unit), np.arcsinh(high / unit), bins + 1))
    edges[[0, -1]] = low, high
    return edges
