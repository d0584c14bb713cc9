"""The plots of a scan."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.report.panel import BLUE, GREY, ORANGE, RED, Panel, literal
from lookeverywhere.report.search import excess_panels
from lookeverywhere.results.scan import MassSpectrum, ScanResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def panels(result: ScanResult) -> list[Panel]:
    caption = "Each window's significance, before the correction for the number of windows."
    if result.blind:
        caption = "Each window's closure check. It fails at 3 sigma."
    found = [Panel("windows", caption, partial(plot_windows, result))]
    if result.spectrum is not None:
        caption = "The mass spectrum, before and after selecting the best window's region."
        found.append(Panel("spectrum", caption, partial(plot_spectrum, result, result.spectrum)))
    return found + excess_panels(result.excess, result.histograms)


def plot_windows(result: ScanResult, ax: "Axes") -> None:
    windows = result.windows
    centres = np.array([(window.low + window.high) / 2 for window in windows])
    reach = np.array([(window.high - window.low) / 2 for window in windows])

    def draw(values: list[float | None], label: str, bars: bool = True, **style: str) -> None:
        shown = np.array([value is not None for value in values])
        if shown.any():
            heights = np.maximum(0, [value for value in values if value is not None])
            spans = reach[shown] if bars else None
            ax.errorbar(centres[shown], heights, xerr=spans, label=label, ms=5, lw=0.8, **style)  # type: ignore[arg-type]

    draw([one.significance for one in windows], "closed window", fmt="o", color=BLUE)
    draw(
        [one.unvalidated_significance for one in windows],
        "excess, not validated",
        fmt="D",
        color=ORANGE,
    )
    draw([one.closure_significance for one in windows], "closure check", False, fmt="+", color=GREY)
    draw([None if one.closed else 0 for one in windows], "not closed", False, fmt="x", color=RED)
    ax.axhline(3, color=GREY, lw=0.6, ls=":")
    ax.set(xlabel=literal(result.mass), ylabel="local significance in sigma (0 if below)")


def plot_spectrum(result: ScanResult, spectrum: MassSpectrum, ax: "Axes") -> None:
    ax.stairs(spectrum.events, spectrum.edges, color=GREY, label="all events")
    if spectrum.selected is not None:
        ax.stairs(spectrum.selected, spectrum.edges, color=BLUE, lw=1.5, label="selected")
    if (best := result.best_window) is not None:
        ax.axvspan(best.low, best.high, color=ORANGE, alpha=0.2, lw=0, label="best window")
    ax.set(xlabel=literal(result.mass), ylabel="events", yscale="log")
