"""Turn a result's panels into Matplotlib figures."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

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
# The lower left and upper right corners of a plot, as shares of its panel.
_FRAME = ((0.16, 0.13), (0.955, 0.925))
_PVALUE_FRAME = ((0.16, 0.13), (0.885, 0.925))  # with room for the global significances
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


def lay_out(panels: Sequence[Panel], labels: Labels, figure: "Figure") -> "Figure":
    """In a grid with fixed margins, because a layout engine would draw every plot twice."""
    columns = min(len(panels), 3)
    shape = np.array([columns, math.ceil(len(panels) / columns)])
    figure.set_size_inches(*(shape * _PANEL_INCHES))
    for place, panel in enumerate(panels):
        corner = np.array([place % columns, shape[1] - 1 - place // columns])
        frame = _PVALUE_FRAME if panel.name == "pvalue" else _FRAME
        (left, bottom), (right, top) = (corner + frame) / shape
        grid = figure.add_gridspec(left=left, bottom=bottom, right=right, top=top)
        _draw(panel, labels, ax := figure.add_subplot(grid[0]))
        if panel.names_as_ticks and (box := ax.get_tightbbox()) is not None:
            reached = figure.transFigure.inverted().transform(box.p0)
            excess = np.clip((corner + 0.025) / shape - reached, 0, 0.5 / shape)
            grid.update(left=left + excess[0], bottom=bottom + excess[1])
            ax.set_subplotspec(grid[0])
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
        return lay_out(panels, result.labels, figure)
