"""The plots of a prediction: stacked processes with their uncertainty, and pulls."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.report.panel import GREY, PALETTE, Panel, literal
from lookeverywhere.results.prediction import Pull, Stack

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def prediction_panels(stacks: Sequence[Stack], pulls: Sequence[Pull]) -> list[Panel]:
    found = [
        Panel(f"stack-{number}", f"{stack.feature}, by process.", partial(plot_stack, stack))
        for number, stack in enumerate(stacks, start=1)
    ]
    if pulls:
        found.append(Panel("pulls", "The nuisances after the fit.", partial(plot_pulls, pulls)))
    return found


def plot_stack(stack: Stack, ax: "Axes") -> None:
    total = np.zeros(len(stack.errors))
    smallest_first = sorted(stack.processes, key=lambda name: stack.processes[name].sum())
    colours = dict(zip(stack.processes, cycle(PALETTE)))
    for name in smallest_first:
        below, total = total, total + stack.processes[name]
        style = {"color": colours[name], "label": " " + literal(name)}  # "_" would hide a label
        ax.stairs(total, stack.edges, baseline=below, fill=True, alpha=0.7, **style)  # type: ignore[arg-type]
    ax.stairs(
        total + stack.errors,
        stack.edges,
        baseline=total - stack.errors,
        hatch="/////",
        color=GREY,
        lw=0,
        label=" uncertainty",
    )
    centres = (stack.edges[1:] + stack.edges[:-1]) / 2
    if not np.isnan(stack.data).all():
        errors = np.sqrt(stack.data)
        ax.errorbar(centres, stack.data, errors, fmt="o", color="black", ms=3, lw=1, label=" data")
    ax.set(xlabel=literal(stack.feature), ylabel="events", xlim=stack.edges[[0, -1]])
    if total.max() > 100 * max(total.min(), 0.1):
        ax.set(yscale="log", ylim=(max(0.05, total.min() / 5), None))


def plot_pulls(pulls: Sequence[Pull], ax: "Axes") -> None:
    places = range(len(pulls))
    for reach, alpha in ((2, 0.1), (1, 0.2)):
        ax.axvspan(-reach, reach, color=GREY, alpha=alpha, lw=0)
    ax.errorbar(
        [x.value for x in pulls], places, xerr=[x.error for x in pulls], fmt="o", color="black"
    )
    ax.set_yticks(places, [literal(pull.name) for pull in pulls])
    ax.set(xlabel="pull, in standard deviations", ylim=(len(pulls) - 0.5, -0.5))
