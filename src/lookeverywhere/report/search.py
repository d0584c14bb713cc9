"""The plots of a search."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.report.panel import BLUE, ORANGE, RED, Panel, literal
from lookeverywhere.report.prediction import prediction_panels
from lookeverywhere.results.difference import Projection
from lookeverywhere.results.excess import Excess, FeatureHistograms, Histogram
from lookeverywhere.results.search import SearchResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def panels(result: SearchResult) -> list[Panel]:
    projections = result.difference.projections if result.difference else ()
    found = [
        Panel(f"difference-{number}", _caption(each), partial(plot_projection, result, each))
        for number, each in enumerate(projections, start=1)
    ]
    # A smooth distortion lies everywhere, so it has no region to shade.
    is_smooth = any(each.span is None for each in projections)
    found += excess_panels(None if is_smooth else result.excess, result.histograms)
    if (prediction := result.prediction) is not None:
        found += prediction_panels(prediction.stacks, prediction.pulls)
    if len(result.null_curve.values):
        caption = "How often background alone reaches each value of the statistic."
        found.append(Panel("null", caption, partial(plot_null, result)))
    return found


def _caption(projection: Projection) -> str:
    if projection.span is None:
        return f"Data over template against {projection.label}."
    return f"{projection.label}, near the best region."


def excess_panels(excess: Excess | None, histograms: Sequence[FeatureHistograms]) -> list[Panel]:
    if excess is not None and excess.is_box:
        selected = "near the best region, after its cuts on the other features"
    else:
        selected = "for the events in the best region"
    views = {"feature": "for all events"} | ({"region": selected} if excess else {})
    return [
        Panel(
            f"{view}-{number}",
            f"{feature.name}, {caption}.",
            partial(plot_feature, excess, feature, view == "region"),
        )
        for view, caption in reversed(views.items())
        for number, feature in enumerate(histograms, start=1)
    ]


def plot_histogram(histogram: Histogram, *, ax: "Axes") -> None:
    if histogram.template is not None:
        ax.stairs(
            histogram.template, histogram.edges, fill=True, color=BLUE, alpha=0.35, label="template"
        )
    centres = (histogram.edges[1:] + histogram.edges[:-1]) / 2
    errors = np.sqrt(histogram.data)
    ax.errorbar(centres, histogram.data, errors, fmt="o", color="black", ms=3, lw=1, label="data")
    ax.set(ylabel="events", xlim=histogram.edges[[0, -1]])
    ax.set_ylim(bottom=0)


def plot_feature(
    excess: Excess | None, feature: FeatureHistograms, inside: bool, ax: "Axes"
) -> None:
    histogram = feature.inside if inside and feature.inside else feature.everywhere
    plot_histogram(histogram, ax=ax)
    ax.set_xlabel(literal(feature.name))
    if excess is not None:
        # A bin per whole number is a unit wide, and so is a region of one such value.
        margin = 0.5 * np.allclose(np.diff(feature.everywhere.edges), 1)
        low, high = excess.ranges[feature.name]
        label = "best region" if excess.is_box else "80 % of the region's data"
        _shade(histogram, (low - margin, high + margin), label, ax)


def plot_projection(result: SearchResult, projection: Projection, ax: "Axes") -> None:
    if projection.span is None:
        plot_ratio(projection.histogram, result.data_events / result.template_events, ax=ax)
    else:
        plot_histogram(projection.histogram, ax=ax)
        _shade(projection.histogram, projection.span, "best region", ax)
    ax.set_xlabel(literal(projection.label))


def plot_ratio(histogram: Histogram, template_weight: float, *, ax: "Axes") -> None:
    """The error bars hold the statistical errors of both samples."""
    assert histogram.template is not None
    filled = histogram.template > 0
    data, template = histogram.data[filled], histogram.template[filled]
    errors = np.sqrt(np.maximum(data, 1) + data**2 * template_weight / template) / template
    lows, halves = histogram.edges[:-1][filled], np.diff(histogram.edges)[filled] / 2
    ax.axhline(1, color=BLUE, lw=1)
    ax.errorbar(lows + halves, data / template, errors, halves, fmt="o", color="black", ms=3, lw=1)
    ax.set_ylabel("data / template")


def _shade(histogram: Histogram, span: Sequence[float], label: str, ax: "Axes") -> None:
    """On a logarithmic axis, if the region would else be lost at the foot of the histogram."""
    ax.axvspan(*span, facecolor=ORANGE, edgecolor=ORANGE, alpha=0.25, label=label, zorder=0)
    inside = (histogram.edges[1:] > span[0]) & (histogram.edges[:-1] <= span[1])
    if histogram.data[inside].max(initial=0) < 0.1 * histogram.data.max():
        ax.set(yscale="log", ylim=(0.5, 2 * histogram.data.max()))


def plot_null(result: SearchResult, ax: "Axes") -> None:
    curve = result.null_curve
    shown = np.isfinite(curve.values) & np.isfinite(curve.log_tail)
    ax.plot(
        curve.values[shown],
        curve.log_tail[shown] / np.log(10),
        color=BLUE,
        label="background alone",
    )
    ax.axvline(curve.observed, color=RED, lw=1)
    ax.plot(curve.observed, result.log_pvalue / np.log(10), "o", color=RED, label="observed")
    ax.set(xlabel=curve.statistic, ylabel="log10 of the global p-value")
