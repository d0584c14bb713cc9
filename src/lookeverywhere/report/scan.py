"""The plots of a scan, and among them those of its windows."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.report import axes
from lookeverywhere.report.limits import limit_panels
from lookeverywhere.report.panel import (
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    RED,
    UNSEEN,
    Column,
    Panel,
    named,
    without_unit,
)
from lookeverywhere.report.search import excess_panels
from lookeverywhere.report.spectra import spectrum_panels
from lookeverywhere.results.scan import ScanResult
from lookeverywhere.results.scan_parts import Window
from lookeverywhere.stats.counting import bonferroni
from lookeverywhere.stats.tails import log_pvalue_of, significance_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINEAR_UP_TO = 10  # sigma
_LOG_10 = math.log(10)
_GLOBAL_LINES = (1, 2, 3, 4, 5, 7, 10, 30, 100, 300)  # sigma


def panels(result: ScanResult) -> list[Panel]:
    labels, found = result.labels, []
    if result.log_pvalue is not None:
        caption = (
            "Each window's p-value, at its centre. It allows for all that was tried in the window. "
            f"The dashed lines of global significance allow for all {len(result.windows)} windows."
        )
        draw, table = partial(plot_pvalue, result), partial(_table, result)
        found.append(Panel("pvalue", caption, draw, table))
    found += limit_panels(result.limits, labels, result.mass)
    found += spectrum_panels(result)
    caption = "Each window's closure check in its sidebands, which fails at 3 sigma."
    if not result.blind:
        caption = f"{caption[:-1]}, and its local significance."
    closure = None if found and found[0].name == "pvalue" else partial(_table, result)
    found.append(Panel("windows", caption, partial(plot_windows, result), closure))
    excess = result.excess if result.excess is not None and result.excess.ranges else None
    where = "for all events in the best window"
    return found + excess_panels(result, excess, "Sidebands", where)


def plot_pvalue(result: ScanResult, ax: "Axes") -> None:
    _mass_axis(result, ax)
    series = _by_width(result)
    for (label, windows), colour in zip(series.items(), cycle(("black", *PALETTE))):
        # A window without a result is NaN, which leaves a gap in the line.
        heights, size = _field(windows, "log_pvalue") / _LOG_10, 3.5 if len(windows) < 50 else 2
        ax.plot(_centres(windows, ax), heights, "o-", color=colour, ms=size, lw=1.1, label=label)
    bounded = [one for one in result.windows if one.limited_by_toys]
    if bounded:
        heights = _field(bounded, "log_pvalue") / _LOG_10
        ax.plot(_centres(bounded, ax), heights, "v", color="black", ms=7, label="Upper bound")
    _shade_unsearched(result, ax)
    logs = _field(result.windows, "log_pvalue")
    lines = (log_pvalue_of(_GLOBAL_LINES) - math.log(len(result.windows))) / _LOG_10
    lowest = min(logs[np.isfinite(logs)].min(initial=0) / _LOG_10, lines[2])
    axes.pvalue_axis(ax, "Local $p$-value", 1.06 * lowest)
    end = ax.get_ylim()[0]
    axes.add_legend(ax, below=True)
    scale, last = ax.yaxis.get_transform(), math.inf
    nearest = 0.045 * np.ptp(scale.transform(np.array(ax.get_ylim())))
    for sigma, height in zip(_GLOBAL_LINES, lines, strict=True):
        place = scale.transform(np.array([height]))[0]
        if height > end and last - place > nearest and (sigma in (3, 5) or sigma > 5 or end > -15):
            ax.axhline(height, color=RED, lw=0.7, ls="--", zorder=1)
            side = ("axes fraction", "data")
            text = f"{sigma}\N{GREEK SMALL LETTER SIGMA}"
            ax.annotate(text, (1, height), (3, 0), side, "offset points", color=RED, va="center")
            last = place
    ax.annotate(
        "Global significance",
        (1, 1),
        (30, 0),
        "axes fraction",
        "offset points",
        color=RED,
        rotation=90,
        va="top",
    )


def plot_windows(result: ScanResult, ax: "Axes") -> None:
    _mass_axis(result, ax)
    windows = result.windows
    centres, size = _centres(windows, ax), 4.5 if len(windows) < 50 else 2.5
    reach = np.abs([_field(windows, end) - centres for end in ("low", "high")])
    highest = 3.3
    for name, label, marker, colour in (
        ("significance", "Window", "o", BLUE),
        ("unvalidated_significance", "Before the checks", "D", ORANGE),
        ("closure_significance", "Closure check", "+", "black"),
    ):
        heights = np.maximum(_field(windows, name), 0)  # which keeps NaN
        if (shown := np.isfinite(heights)).any():
            spans = reach[:, shown] if name == "significance" or result.blind else None
            style = {"fmt": marker, "color": colour, "ms": size, "lw": 0.7, "label": label}
            ax.errorbar(centres[shown], heights[shown], xerr=spans, **style)  # type: ignore[arg-type]
            highest = max(highest, *heights[shown])
    if not result.blind:
        _shade_unsearched(result, ax)
    ax.axhline(3, color=GREY, lw=0.7, ls=":")
    if highest > 2 * _LINEAR_UP_TO:
        ax.set_yscale("symlog", linthresh=_LINEAR_UP_TO, linscale=2)
        ticks = [tick for tick in (0, 3, 5, 10, 30, 100, 300) if tick < 1.2 * highest]
        ax.set_yticks(ticks)
    ax.yaxis.set_major_formatter(lambda sigma, _: f"{sigma:g}" if sigma else "≤ 0")
    kind = "Closure" if result.blind else "Local"
    ax.set(ylabel=rf"{kind} significance [$\sigma$]", ylim=(-0.3, 1.1 * highest))
    axes.add_legend(ax)


def _by_width(result: ScanResult) -> dict[str, list[Window]]:
    """The windows of each width, under their entry in a legend."""
    series: list[list[Window]] = []
    for window in result.windows:
        if not series or window.low <= series[-1][-1].low:
            series.append([])
        series[-1].append(window)
    unit = without_unit(named(result.labels, result.mass))[1]

    def width(one: Window) -> str:
        if result.provenance.options["relative"]:
            return f"Width {100 * (one.high / one.low - 1):.4g} %"
        return f"Width {one.high - one.low:.5g} {unit}".strip()

    return {width(windows[0]): windows for windows in series}


def _field(windows: Sequence[Window], name: str) -> Floats:
    """With NaN for None."""
    return np.array([getattr(window, name) for window in windows], float)


def _centres(windows: Sequence[Window], ax: "Axes") -> Floats:
    return axes.centres_on(ax, _field(windows, "low"), _field(windows, "high"))


def _shade_unsearched(result: ScanResult, ax: "Axes") -> None:
    """The masses that are masked, or that no window with a result covers."""
    masks = result.provenance.options.get("mask") or []
    edges = np.unique([*masks, *((one.low, one.high) for one in result.windows)])
    searched = [(one.low, one.high) for one in result.windows if one.log_pvalue is not None]

    def in_any(ranges: Sequence[Sequence[float]]) -> Bools:
        return np.array([any(low <= edge < high for low, high in ranges) for edge in edges[:-1]])

    covered = in_any(searched) & ~in_any(masks)
    changes = np.flatnonzero(np.diff(np.concatenate([[True], covered, [True]])))
    for place, (low, high) in enumerate(edges[changes].reshape(-1, 2)):
        label = None if place else "Not searched"
        ax.axvspan(low, high, color=UNSEEN, lw=0, zorder=0, label=label)


def _mass_axis(result: ScanResult, ax: "Axes") -> None:
    axes.label_x(ax, named(result.labels, result.mass))
    low, high = result.windows[0].low, max(window.high for window in result.windows)
    axes.span_x(ax, low, high, result.provenance.options["relative"] and axes.is_wide(low, high))


def _table(result: ScanResult) -> list[Column]:
    windows = result.windows
    first = Column(named(result.labels, result.mass), [(one.low, one.high) for one in windows])
    closure = Column("Closure significance", _field(windows, "closure_significance"))
    if result.log_pvalue is None:
        return [first, closure]
    logs = _field(windows, "log_pvalue")
    overall = [math.nan if math.isnan(x) else bonferroni(x, len(windows)) for x in logs]
    return [
        first,
        Column("Events", [window.events for window in windows]),
        # A p-value that underflows is not 0.
        Column("Local p-value", np.where(logs > -700, np.exp(logs), np.nan)),
        Column("log10 of the local p-value", logs / _LOG_10),
        Column("Local significance", significance_of(logs)),
        Column("Global significance", significance_of(overall)),
        closure,
    ]
