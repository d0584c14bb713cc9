"""The plots of a scan."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.report.panel import BLUE, GREY, ORANGE, RED, Panel, literal
from lookeverywhere.report.search import excess_panels
from lookeverywhere.results.scan import ScanResult
from lookeverywhere.results.scan_parts import MassSpectrum, Peak

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINEAR_UP_TO = 10  # sigma


def panels(result: ScanResult) -> list[Panel]:
    caption = "Each window's significance, before the correction for the number of windows."
    if result.blind:
        caption = "Each window's closure check. It fails at 3 sigma."
    found = [Panel("windows", caption, partial(plot_windows, result))]
    if result.spectrum is not None:
        caption = "The mass spectrum, before and after selecting the best window's region."
        found.append(Panel("spectrum", caption, partial(plot_spectrum, result, result.spectrum)))
    for number, peak in enumerate(result.peaks, start=1):
        caption = f"Peak {number}: the spectrum of its region, and the fit that gives its yield."
        found.append(Panel(f"peak-{number}", caption, partial(plot_peak, result, peak)))
    has_cuts = result.excess is not None and bool(result.excess.ranges)
    return found + excess_panels(result.excess if has_cuts else None, result.histograms)


def plot_windows(result: ScanResult, ax: "Axes") -> None:
    windows = result.windows
    centres = np.array([(window.low + window.high) / 2 for window in windows])
    reach = np.array([(window.high - window.low) / 2 for window in windows])
    size = 5 if len(windows) < 50 else 2.5

    def draw(values: list[float | None], label: str, bars: bool = True, **style: str) -> None:
        shown = np.array([value is not None for value in values])
        if shown.any():
            heights = np.maximum(0, [value for value in values if value is not None])
            spans = reach[shown] if bars else None
            ax.errorbar(centres[shown], heights, xerr=spans, label=label, ms=size, lw=0.8, **style)  # type: ignore[arg-type]

    draw([one.closure_significance for one in windows], "closure check", False, fmt="+", color=GREY)
    draw([one.unvalidated_significance for one in windows], "not validated", fmt="D", color=ORANGE)
    draw([one.significance for one in windows], "window", fmt="o", color=BLUE)
    unsearched = [one for one in windows if one.log_pvalue is None and not result.blind]
    for one in unsearched:
        label = "not searched" if one is unsearched[0] else None
        ax.axvspan(one.low, one.high, ymax=0.02, color=RED, lw=0, label=label)
    ax.axhline(3, color=GREY, lw=0.6, ls=":")
    if ax.get_ylim()[1] > 2 * _LINEAR_UP_TO:
        ax.set_yscale("symlog", linthresh=_LINEAR_UP_TO, linscale=2)
        ticks = [tick for tick in (0, 3, 5, 10, 30, 100, 300) if tick < ax.get_ylim()[1]]
        ax.set_yticks(ticks, map(str, ticks))
        ax.set_ylim(bottom=-0.5)
    ax.set(ylabel="local significance in sigma (0 if below)")
    _mass_axis(result, ax)


def plot_spectrum(result: ScanResult, spectrum: MassSpectrum, ax: "Axes") -> None:
    ax.stairs(spectrum.events, spectrum.edges, color=GREY, label="all events")
    if spectrum.selected is not None and (spectrum.selected != spectrum.events).any():
        ax.stairs(spectrum.selected, spectrum.edges, color=BLUE, label="in the best region")
    marked = [peak.window for peak in result.peaks] or list(filter(None, [result.best_window]))
    for window in marked:
        label = ("peak" if result.peaks else "best window") if window is marked[0] else None
        ax.axvspan(window.low, window.high, color=ORANGE, alpha=0.25, lw=0, label=label)
    ax.set(ylabel="events per bin", yscale="log")
    _mass_axis(result, ax)


def plot_peak(result: ScanResult, peak: Peak, ax: "Axes") -> None:
    fit = peak.fit
    centres = (fit.lows + fit.highs) / 2
    ax.errorbar(centres, fit.events, np.sqrt(fit.events), fmt="o", color="black", ms=2.5, lw=0.8)
    ax.plot(centres, fit.background + fit.peak, color=RED, lw=1.2, label="peak and background")
    ax.plot(centres, fit.background, color=BLUE, lw=1.2, ls="--", label="background")
    ax.set(xlabel=literal(result.mass), ylabel="events in the region per bin", ylim=(0, None))


def _mass_axis(result: ScanResult, ax: "Axes") -> None:
    ax.set_xlabel(literal(result.mass))
    lowest, highest = result.windows[0].low, max(window.high for window in result.windows)
    if result.provenance.options["relative"] and highest > 5 * lowest:
        ax.set_xscale("log")
