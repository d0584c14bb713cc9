"""Turn a result's panels into Matplotlib figures."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from lookeverywhere.errors import InputError, check_choice
from lookeverywhere.report import calibrate, inject, scan, search, significance, train
from lookeverywhere.report.panel import Panel
from lookeverywhere.results.base import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANEL_INCHES = (5.0, 3.6)
_PANELS_OF_VERB: dict[str, Callable[[Any], list[Panel]]] = {
    "search": search.panels,
    "scan": scan.panels,
    "calibrate": calibrate.panels,
    "inject": inject.panels,
    "significance": significance.panels,
    "train": train.panels,
}


def panels_of(result: Result) -> list[Panel]:
    return _PANELS_OF_VERB[result.verb](result)


def draw(panel: Panel, ax: "Axes") -> None:
    panel.draw(ax)
    if ax.get_legend() is None and ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", framealpha=0.7, edgecolor="none")


def plot(result: Result, name: str | None = None, *, ax: "Axes | None" = None) -> "Figure":
    """Draw all of a result's plots in one figure, or the one called `name` on `ax`."""
    panels = {panel.name: panel for panel in panels_of(result)}
    if not panels:
        raise InputError("This result has nothing to plot.")
    if name is not None:
        check_choice("The plot's name", name, panels)
        panels = {name: panels[name]}
    if ax is not None:
        draw(next(iter(panels.values())), ax)
        return cast("Figure", ax.figure)

    from matplotlib import pyplot

    columns = min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    width, height = PANEL_INCHES
    figure = pyplot.figure(figsize=(width * columns, height * rows), layout="constrained")
    for place, panel in enumerate(panels.values(), start=1):
        draw(panel, figure.add_subplot(rows, columns, place))
    return figure
