"""Steps that many plots take on their axes."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.report.panel import without_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS: dict[str, Any] = {"fmt": "o", "color": "black", "ms": 3, "lw": 0.9, "zorder": 3}
_WIDE_RANGE = 10  # from this ratio of its ends, an axis is logarithmic
_ONE_SIGMA_TAIL = 0.158655
_LONGEST_LABEL, _LONGEST_ENTRY = 55, 26  # characters that fit under a plot, and in half its width
_ENTRY_HEIGHT = 1.35  # in font sizes
_MOST_EVEN_DECADES = 40  # of a p-value; an axis of more is compressed beyond the first ten


def poisson_errors(counts: Array) -> Floats:
    """Downward and upward, to the ends of Garwood's central 68 % interval."""
    low = np.where(counts > 0, special.gammaincinv(np.maximum(counts, 1), _ONE_SIGMA_TAIL), 0)
    high = special.gammainccinv(counts + 1, _ONE_SIGMA_TAIL)
    return np.array([counts - low, high - counts])


def lower_panel(ax: "Axes") -> "Axes":
    """Give the bottom of `ax`'s place to a panel with the same horizontal axis."""
    figure, place = ax.figure, ax.get_subplotspec()
    if place is None:
        left, bottom, right, top = ax.get_position().extents
        place = figure.add_gridspec(left=left, bottom=bottom, right=right, top=top)[0]
    grid = place.subgridspec(2, 1, height_ratios=(3, 1), hspace=0.07)
    ax.set_subplotspec(grid[0])
    ax.tick_params(labelbottom=False)
    lower = figure.add_subplot(grid[1], sharex=ax)
    lower.locator_params(axis="y", nbins=4, min_n_ticks=2, steps=[1, 2, 5, 10])
    figure.align_ylabels([ax, lower])
    return lower


def label_x(ax: "Axes", label: str) -> None:
    if len(label) <= _LONGEST_LABEL or "$" in label:
        ax.set_xlabel(label)
    else:
        most = round(1.3 * _LONGEST_LABEL)  # the caption has all of it
        ax.set_xlabel(label if len(label) <= most else f"{label[:most]}...", fontsize="small")


def is_wide(low: float, high: float) -> bool:
    return high >= _WIDE_RANGE * low > 0


def is_printable(size: float) -> bool:
    """Beyond these, Matplotlib puts a power of ten where our labels stand."""
    return 1e-3 <= size < 1e6


def span_x(ax: "Axes", low: float, high: float, logarithmic: bool) -> None:
    from matplotlib import ticker

    ax.set_xlim(low, high)
    if not logarithmic:
        is_usual = is_printable(max(high, -low))
        ax.locator_params(axis="x", nbins=7 if is_usual else 5, steps=[1, 2, 5, 10])
        if not is_usual:
            ax.xaxis.set_major_formatter("{x:g}")
        return
    ax.set_xscale("log")
    if high < 300 * low:  # powers of ten alone would be too few
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())


def are_uneven(edges: Floats) -> bool:
    return bool(np.diff(edges).max() > 5 * np.diff(edges).min())


def span_bins(ax: "Axes", edges: Floats) -> None:
    """On the scale on which the bins look most alike."""
    is_uneven = are_uneven(edges)
    span_x(ax, edges[0], edges[-1], is_uneven and is_wide(edges[0], edges[-1]))
    if np.allclose(np.diff(edges), 1):
        ax.locator_params(axis="x", integer=True)
    if is_uneven and edges[0] <= 0:
        linear = 10.0 ** round(math.log10(5 * np.diff(edges).min()))
        if max(edges[-1], -edges[0]) > _WIDE_RANGE * linear:
            ax.set_xscale("symlog", linthresh=linear, subs=range(2, 10))


def centres_on(ax: "Axes", lows: Floats, highs: Floats) -> Floats:
    """The middles of bins as the horizontal axis shows them."""
    scale = ax.xaxis.get_transform()
    return scale.inverted().transform((scale.transform(lows) + scale.transform(highs)) / 2)


def log_y(ax: "Axes", low: float, high: float) -> None:
    from matplotlib.ticker import NullFormatter

    # At least two powers of ten are in view, so that the minor ticks need no labels.
    top = max(high, 1.1 * 10.0 ** (math.ceil(math.log10(low)) + 1))
    ax.set(yscale="log", ylim=(low, top))
    ax.yaxis.set_minor_formatter(NullFormatter())


def per_bin(lows: Floats, highs: Floats, label: str) -> str:
    """The label of an axis of events."""
    widths, unit = highs - lows, without_unit(label)[1]
    if unit and np.allclose(widths, widths[0], rtol=1e-3, atol=0):
        return f"Events / {float(f'{widths[0]:.3g}'):g} {unit}"
    return "Events / bin"


def add_legend(
    ax: "Axes", *, below: bool = False, title: str | None = None, spare: int = 0
) -> None:
    """Above or below all that is drawn, for which the vertical axis is extended.

    `spare` rows allow for a plot that will yet lose height to its tick labels.
    """
    from matplotlib.patches import Rectangle

    handles, texts = ax.get_legend_handles_labels()
    if not texts:
        return
    if "Data" in texts:
        handles.insert(0, handles.pop(texts.index("Data")))
        texts.insert(0, texts.pop(texts.index("Data")))
    longest = max(len(text) - 3 * text.count("$") for text in texts)
    columns = 1 if longest > _LONGEST_ENTRY else 3 if longest < 14 and len(texts) > 4 else 2
    legend = ax.legend(
        handles,
        texts,
        loc="lower left" if below else "upper right",
        ncols=columns,
        title=title,
        alignment="left",
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        labelspacing=0.3,
        columnspacing=1.2,
        handlelength=1.6,
        handletextpad=0.5,
    )
    rows = math.ceil(len(texts) / columns) + bool(title) + spare
    points = (_ENTRY_HEIGHT * rows + 1.2) * float(legend.get_texts()[0].get_fontsize())
    share = min(0.6, points / (72 * ax.bbox.height / ax.figure.dpi))
    for patch in ax.patches:
        if isinstance(patch, Rectangle) and patch.get_data_transform() is ax.get_xaxis_transform():
            patch.set(y=share * below, height=1 - share)  # a shaded range ends at the legend
    scale = ax.yaxis.get_transform()
    ends = scale.transform(np.array(ax.get_ylim()))
    more = np.ptp(ends) * share / (1 - share)
    ax.set_ylim(*scale.inverted().transform(ends + np.array([-more, 0] if below else [0, more])))


def pvalue_axis(ax: "Axes", label: str, lowest: float | None = None) -> None:
    """For log10 of p-values, which may lie far below the smallest float."""
    from matplotlib import ticker

    lowest = min(ax.get_ylim()[0], -2) if lowest is None else lowest
    if lowest < -_MOST_EVEN_DECADES:
        ax.set_yscale("symlog", linthresh=10, linscale=2)
        ax.set_yticks([0, -3, -6, *-(10.0 ** np.arange(1, 10))])
        ax.set_ylim(1.3 * lowest, 0.3)
        ax.yaxis.set_minor_locator(ticker.NullLocator())
    else:
        ax.yaxis.set_major_locator(ticker.MaxNLocator(7, integer=True, steps=[1, 2, 3, 5, 10]))
        ax.set_ylim(lowest, -0.02 * lowest)
        minor = -np.arange(1, -2 * lowest)
        if lowest > -10:
            minor = (minor[:, None] + np.log10(np.arange(2, 10))).ravel()
        ax.yaxis.set_minor_locator(ticker.FixedLocator(minor.tolist()))
    ax.yaxis.set_major_formatter(power_of_ten)
    ax.set_ylabel(label)


def power_of_ten(exponent: float, _: object = None) -> str:
    return f"$10^{{{exponent:.0f}}}$" if exponent else "1"
