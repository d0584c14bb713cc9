"""Turn a result's panels into Matplotlib figures."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from lookeverywhere.errors import InputError, check_choice
from lookeverywhere.report import calibrate, inject, scan, search, significance, train
from lookeverywhere.report.axes import add_legend
from lookeverywhere.report.panel import Panel
from lookeverywhere.results.base import Result
from lookeverywhere.results.labels import Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANEL_INCHES = (5.2, 4.2)
_MARGINS = {"left": 0.16, "right": 0.955, "bottom": 0.13, "top": 0.925}
_RIGHT_OF_PVALUE = 0.885  # its lines of global significance are named there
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


def _draw(panel: Panel, labels: Labels, ax: "Axes") -> None:
    from lookeverywhere.report.style import add_heading

    panel.draw(ax)
    if ax.get_legend() is None:
        add_legend(ax)
    add_heading(ax, labels)


def draw_alone(panel: Panel, labels: Labels, figure: "Figure") -> "Figure":
    """With fixed margins where they do, because a layout engine draws every plot twice."""
    figure.set_size_inches(_PANEL_INCHES)
    margins = _MARGINS | ({"right": _RIGHT_OF_PVALUE} if panel.name == "pvalue" else {})
    figure.subplots_adjust(**margins)
    _draw(panel, labels, figure.add_subplot())
    figure.align_ylabels()
    if panel.names_as_ticks:
        figure.tight_layout(pad=0.6)
    return figure


def plot(result: Result, name: str | None = None, *, ax: "Axes | None" = None) -> "Figure":
    """Draw all of a result's plots in one figure, or the one called `name` on `ax`."""
    panels = panels_of(result)
    if name is not None:
        check_choice("The plot's name", name, [panel.name for panel in panels])
    panels = [x for x in panels if x.name == name or (name is None and x.in_report)]
    if not panels:
        raise InputError("This result has nothing to plot.")
    if ax is not None:
        _draw(panels[0], result.labels, ax)
        return cast("Figure", ax.figure)

    from matplotlib import pyplot

    from lookeverywhere.report.style import PaperFigure, paper_style

    # Outside the style, since the end of that would undo a backend's first settings.
    figure = pyplot.figure(FigureClass=PaperFigure, layout="none")
    with paper_style():
        if len(panels) == 1:
            return draw_alone(panels[0], result.labels, figure)
        columns = min(len(panels), 3)
        rows = math.ceil(len(panels) / columns)
        width, height = _PANEL_INCHES
        figure.set_size_inches(width * columns, height * rows)
        figure.set_layout_engine("constrained", h_pad=0.06, w_pad=0.1)
        grid = figure.add_gridspec(rows, columns)
        for place, panel in enumerate(panels):
            _draw(panel, result.labels, figure.add_subplot(grid[place]))
    return figure
