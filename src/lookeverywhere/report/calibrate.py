"""The plot of a calibration."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.report.axes import power_of_ten
from lookeverywhere.report.panel import GREY, PALETTE, Panel
from lookeverywhere.results.calibration import GLOBAL, Calibration
from lookeverywhere.stats.montecarlo import rate_interval, spread_ranks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LOG_10 = np.log(10)


def panels(result: Calibration) -> list[Panel]:
    caption = (
        "Calibration curves with 95 % bands, and dashed, the fitted corrections. "
        "A curve above the diagonal has too many false alarms."
    )
    return [Panel("calibration", caption, partial(plot_calibration, result))]


def plot_calibration(result: Calibration, ax: "Axes") -> None:
    from matplotlib.ticker import MaxNLocator, NullLocator

    for index, curve in enumerate(result.curves):
        colour = "black" if curve.name == GLOBAL else PALETTE[index % len(PALETTE)]
        calculated = plot_curve(result, index, ax=ax, color=colour, label=curve.name)
        if curve.name != GLOBAL:
            fitted = curve.correction(calculated * _LOG_10) / _LOG_10
            ax.plot(calculated, fitted, color=colour, ls="--", lw=0.8)
    ax.set(xlabel="Calculated $p$-value", ylabel="Share of toys at or under it")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
        axis.set_major_formatter(power_of_ten)
        axis.set_minor_locator(NullLocator())


def plot_curve(result: Calibration, index: int, *, ax: "Axes", **style: object) -> np.ndarray:
    """Draw `result.curves[index]` with its band, and return its log10 of calculated p-values."""
    ordered = np.sort(result.log_pvalues[:, index])
    calculated = np.unique(ordered[spread_ranks(result.toys)])
    hits = ordered.searchsorted(calculated, "right")
    if not ax.lines:
        ax.axline((0, 0), slope=1, color=GREY, lw=0.8, ls=":")
    (line,) = ax.plot(calculated / _LOG_10, np.log10(hits / result.toys), **style)  # type: ignore[arg-type]
    band = np.log10(rate_interval(hits, result.toys))
    ax.fill_between(calculated / _LOG_10, *band, color=line.get_color(), alpha=0.15, lw=0)
    ax.set(
        xlabel="log10 of the calculated p-value", ylabel="log10 of the share of toys at or under it"
    )
    ax.set_ylim(-np.log10(result.toys) - 0.3, 0.1)
    return calculated / _LOG_10
