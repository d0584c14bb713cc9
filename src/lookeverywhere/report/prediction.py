"""The plot of a prediction's nuisances."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.report.panel import Column, Panel, named
from lookeverywhere.results.labels import Labels
from lookeverywhere.results.prediction import Pull

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 18  # that fit at the usual size of font


def pull_panels(pulls: Sequence[Pull], labels: Labels) -> list[Panel]:
    caption = "The nuisances after the fit, in standard deviations of their constraints."
    draw, table = partial(_draw, pulls, labels), partial(_table, pulls, labels)
    return [Panel("pulls", caption, draw, table, names_as_ticks=True)] if pulls else []


def _draw(pulls: Sequence[Pull], labels: Labels, ax: "Axes") -> None:
    places = range(len(pulls))
    for reach, colour in ((2, "#eeeeee"), (1, "#d5d5d5")):
        ax.axvspan(-reach, reach, color=colour, lw=0, zorder=0)
    ax.errorbar(
        [x.value for x in pulls], places, xerr=[x.error for x in pulls], fmt="o", color="black"
    )
    size = "medium" if len(pulls) <= _MOST_ROWS else 12 * _MOST_ROWS / len(pulls)
    ax.set_yticks(places, [named(labels, pull.name) for pull in pulls], fontsize=size)
    ax.set_yticks([], minor=True)
    end = max(3, *(1.1 * (abs(pull.value) + pull.error) for pull in pulls))
    ax.set(xlabel="Pull in standard deviations", xlim=(-end, end))
    ax.set_ylim(len(pulls) - 0.5, -0.5)


def _table(pulls: Sequence[Pull], labels: Labels) -> list[Column]:
    errors = np.array([pull.error for pull in pulls])
    return [
        Column("Nuisance", [named(labels, pull.name) for pull in pulls]),
        Column("Pull", [pull.value for pull in pulls], {"fit": (errors, errors)}),
    ]
