"""The plots of a search."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.report import axes
from lookeverywhere.report.distribution import Distribution, stack_of
from lookeverywhere.report.limits import limit_panels
from lookeverywhere.report.panel import BLUE, RED, Panel, named
from lookeverywhere.report.prediction import pull_panels
from lookeverywhere.results.difference import Projection
from lookeverywhere.results.excess import Excess
from lookeverywhere.results.labels import Labels
from lookeverywhere.results.prediction import Stack
from lookeverywhere.results.scan import ScanResult
from lookeverywhere.results.search import SearchResult
from lookeverywhere.results.search_summary import NOTABLE

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def panels(result: SearchResult) -> list[Panel]:
    labels, prediction = result.labels, result.prediction
    projections = result.difference.projections if result.difference else ()
    found = limit_panels(result.limits, labels, "Signal mass")
    for number, each in enumerate(projections, start=1):
        found.append(replace(_projection(number, each, labels), in_report=_is_notable(result)))
    # A smooth distortion lies everywhere, so it has no region to shade.
    excess = None if any(each.span is None for each in projections) else result.excess
    stacks = prediction.stacks if prediction else ()
    background = "Prediction" if prediction else "Template"
    found += excess_panels(result, excess, background, with_features=not stacks)
    for number, stack in enumerate(stacks, start=1):
        caption = f"{stack.feature}, for all events, over the processes after the fit."
        plot = _feature(stack, excess if _is_notable(result) else None, labels)
        found.append(plot.panel(f"stack-{number}", caption))
    found += pull_panels(prediction.pulls if prediction else (), labels)
    if len(result.null_curve.values):
        caption = "How often background alone reaches each value of the statistic."
        found.append(Panel("null", caption, partial(plot_null, result)))
    return found


def _is_notable(result: SearchResult | ScanResult) -> bool:
    """Chance alone gives the best region an excess, so a null result's report leaves that out."""
    return (result.significance or 0) >= NOTABLE


def _projection(number: int, projection: Projection, labels: Labels) -> Panel:
    name, span = projection.label, projection.span
    plot = Distribution(
        stack_of(name, projection.histogram),
        labels,
        named(labels, name),
        region=span and ("Best region", span),
        equal_bins=span is None,
    )
    view = "near the best region" if span else "in a few well-filled bins, drawn equally wide"
    return plot.panel(f"difference-{number}", f"{name}, {view}.")


def excess_panels(
    result: SearchResult | ScanResult,
    excess: Excess | None,
    background: str,
    everywhere: str = "for all events",
    with_features: bool = True,
) -> list[Panel]:
    """Without `with_features`, the plots of all events stay out of the report."""
    if excess is not None and excess.is_box:
        inside = "near the best region, after its cuts on the other features"
    else:
        inside = "for the events in the best region"
    regions, features, labels, is_notable = [], [], result.labels, _is_notable(result)
    for number, each in enumerate(result.histograms, start=1):
        stack, caption = (
            stack_of(each.name, each.everywhere, background),
            f"{each.name}, {everywhere}.",
        )
        plot = _feature(stack, excess if is_notable else None, labels)
        features.append(plot.panel(f"feature-{number}", caption, with_features))
        if excess is not None:
            stack = stack_of(each.name, each.inside or each.everywhere, background)
            caption = f"{each.name}, {inside}. The region was chosen for its excess."
            plot = _feature(stack, excess, labels)
            regions.append(plot.panel(f"region-{number}", caption, is_notable))
    return regions + features


def _feature(stack: Stack, excess: Excess | None, labels: Labels) -> Distribution:
    region = None
    if excess is not None and stack.feature in excess.ranges:
        # A bin per whole number is a unit wide, and so is a region of one such value.
        margin = 0.5 * np.allclose(np.diff(stack.edges), 1)
        low, high = excess.ranges[stack.feature]
        name = "Best region" if excess.is_box else "80 % of best region"
        region = name, (low - margin, high + margin)
    return Distribution(stack, labels, named(labels, stack.feature), region)


def plot_null(result: SearchResult, ax: "Axes") -> None:
    curve = result.null_curve
    shown = np.isfinite(curve.values) & np.isfinite(curve.log_tail)
    ax.plot(curve.values[shown], curve.log_tail[shown] / np.log(10), color=BLUE, label="No signal")
    log_pvalue = result.log_pvalue if result.log_shapes_pvalue is None else result.log_shapes_pvalue
    ax.plot(curve.observed, log_pvalue / np.log(10), "o", color=RED, ms=6, label="Observed")
    ax.set_xlabel(f"Statistic: {curve.statistic}")
    ax.locator_params(axis="x", nbins=6)
    axes.pvalue_axis(ax, "Global $p$-value")
    axes.add_legend(ax, below=True)
