"""The plots of an injection study."""

from functools import partial
from typing import TYPE_CHECKING

from lookeverywhere.report.panel import GREY, PALETTE, Panel, literal
from lookeverywhere.results.injection import Band, InjectionResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def panels(result: InjectionResult) -> list[Panel]:
    caption = "The median global significance with its 68 % band, and dashed, the uncorrected one."
    found = [Panel("significance", caption, partial(plot_significance, result))]
    if any(curve.max_sic for curve in result.curves):
        caption = "The largest signal efficiency over the root of the background's, on new events."
        found.append(Panel("sic", caption, partial(plot_sic, result)))
    return found


def plot_significance(result: InjectionResult, ax: "Axes") -> None:
    for index, curve in enumerate(result.curves):
        limit = curve.significance_limit
        label = curve.procedure + ("" if limit is None else f" (toys reach {limit:.1f})")
        colour = _plot_band(result, index, curve.significance, label, ax)
        ax.plot(result.signal_events, curve.raw_significance.median, color=colour, ls="--", lw=0.8)
    ax.plot([], [], color=GREY, ls="--", lw=0.8, label="uncorrected")
    for sigma in (3, 5):
        ax.axhline(sigma, color=GREY, lw=0.6, ls=":")
    highest = max(max(curve.significance.high) for curve in result.curves)
    ax.set(ylabel=r"Global significance [$\sigma$]", ylim=(0, max(7.0, 1.2 * highest)))


def plot_sic(result: InjectionResult, ax: "Axes") -> None:
    for index, curve in enumerate(result.curves):
        if curve.max_sic is not None:
            _plot_band(result, index, curve.max_sic, curve.procedure, ax)
    ax.set_ylabel("Maximum SIC")


def _plot_band(result: InjectionResult, index: int, band: Band, label: str, ax: "Axes") -> str:
    colour = PALETTE[index % len(PALETTE)]
    ax.plot(result.signal_events, band.median, "o-", ms=3, color=colour, label=literal(label))
    ax.fill_between(result.signal_events, band.low, band.high, color=colour, alpha=0.15, lw=0)
    ax.set_xlabel("Signal events in the data")
    return colour
