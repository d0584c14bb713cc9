"""Data over stacked backgrounds, with their ratio below: the one plot of a distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats
from lookeverywhere.report import axes
from lookeverywhere.report.panel import (
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    Column,
    Panel,
    named,
    without_unit,
)
from lookeverywhere.results.excess import Histogram
from lookeverywhere.results.labels import Labels
from lookeverywhere.results.prediction import Stack

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FILLS = ("#9ccbea", ORANGE, GREEN, PURPLE, "#F0E442", "#a96b59", "#94a4a2", "#832db6")
_BAND: dict[str, Any] = {"hatch": "//////", "color": "#555555", "lw": 0, "zorder": 2}
_LARGEST_RATIO, _FEW_BINS = 6, 12
_FEWEST_SHOWN = 0.05  # events in a bin, on a logarithmic axis


def stack_of(name: str, histogram: Histogram, background: str = "Template") -> Stack:
    """Results of release 0.1.0 lack the template's variance, and so get no band."""
    variance = histogram.template_variance
    return Stack(
        name,
        histogram.edges,
        histogram.data,
        {} if histogram.template is None else {background: histogram.template},
        np.zeros(len(histogram.data)) if variance is None else np.sqrt(variance),
    )


@dataclass(frozen=True, eq=False)
class Distribution:
    stack: Stack
    labels: Labels
    label: str  # of the horizontal axis
    region: tuple[str, Sequence[float]] | None = None  # a range to shade, after its name
    signal: tuple[str, Floats] | None = None  # events on top of the background, after their name
    equal_bins: bool = False  # draw the bins equally wide, whatever their edges

    def panel(self, name: str, caption: str, in_report: bool = True) -> Panel:
        return Panel(name, caption, self.draw, self.table, in_report)

    @property
    def has_data(self) -> bool:
        return not np.isnan(self.stack.data).all()

    @property
    def total(self) -> Floats:
        return sum(self.stack.processes.values(), np.zeros(len(self.stack.data)))

    def draw(self, ax: "Axes") -> None:
        stack = self.stack
        bottom = axes.lower_panel(ax) if self.has_data and stack.processes else ax
        edges = np.arange(len(stack.edges), dtype=float) if self.equal_bins else stack.edges
        axes.span_bins(ax, edges)
        if self.equal_bins:
            label_edges(bottom, stack.edges)
        centres = axes.centres_on(ax, edges[:-1], edges[1:])
        # Counts in bins of unlike widths would show humps that are not there.
        is_density = axes.are_uneven(edges)
        widths = np.diff(edges) if is_density else np.ones(len(centres))
        self._draw_backgrounds(ax, edges, widths)
        if self.has_data:
            errors = axes.poisson_errors(stack.data) / widths
            data = np.where((stack.data > 0) | (self.total > 0), stack.data, np.nan)
            ax.errorbar(centres, data / widths, errors, label="Data", **axes.POINTS)
        if self.region is not None:
            name, span = self.region
            for one in {ax, bottom}:
                one.axvspan(*span, color=RED, alpha=0.13, lw=1.5, label=name, zorder=1.5)
        self._scale(ax, widths, is_density)
        if is_density:
            ax.set_ylabel(f"Events / {without_unit(self.label)[1] or 'unit'}")
        else:
            ax.set_ylabel(axes.per_bin(stack.edges[:-1], stack.edges[1:], self.label))
        axes.label_x(bottom, self.label)
        axes.add_legend(ax)
        if bottom is not ax:
            self._draw_ratio(bottom, edges, centres)

    def _draw_backgrounds(self, ax: "Axes", edges: Floats, widths: Floats) -> None:
        import mplhep

        processes = self.stack.processes
        errors, total = self.stack.errors / widths, self.total / widths
        if not processes:
            return
        colours = dict(zip(processes, cycle(_FILLS)))
        order = sorted(processes, key=lambda name: processes[name].sum())
        mplhep.histplot(
            [processes[name] / widths for name in order],
            edges,
            stack=len(order) > 1,
            histtype="fill",
            yerr=0,  # with any other, mplhep loads scipy.stats for errors that it does not draw
            color=[colours[name] for name in order],
            label=[self._entry(name) for name in order],
            flow="none",
            ax=ax,
        )
        if errors.any():
            ax.stairs(total + errors, edges, baseline=total - errors, label="Uncertainty", **_BAND)
        if self.signal is not None:
            name, events = self.signal
            label = f"With {named(self.labels, name)}"
            ax.stairs(total + events / widths, edges, baseline=None, color=RED, lw=1.4, label=label)

    def _entry(self, name: str) -> str:
        text = named(self.labels, name, "Background" if name == "background" else name)
        return f" {text}" if text.startswith("_") else text  # which a legend would leave out

    def _in_region(self) -> Bools:
        low, high = self.region[1] if self.region else (np.inf, np.inf)
        return (self.stack.edges[1:] > low) & (self.stack.edges[:-1] <= high)

    def _scale(self, ax: "Axes", widths: Floats, is_density: bool) -> None:
        """Logarithmic, if many bins or the region would else be lost at the foot."""
        data = np.nan_to_num(self.stack.data)
        total = self.total + (np.maximum(self.signal[1], 0) if self.signal else 0)
        tops = np.maximum(data + axes.poisson_errors(data)[1], total + self.stack.errors)
        top, heights = (tops / widths).max(), np.maximum(data, total) / widths
        typical = np.quantile(heights, 0.3)
        if (inside := self._in_region()).any():
            typical = min(typical, heights[inside].max() / 2)
        if not is_density and (top < 25 * typical or top <= 30):
            ax.set_ylim(0, 1.02 * top)
            return
        counts = np.array([data, self.total])
        lowest = (np.maximum(counts, _FEWEST_SHOWN) / widths)[counts > 0].min(initial=top)
        axes.log_y(ax, lowest / 3, 1.2 * top)

    def _draw_ratio(self, ax: "Axes", edges: Floats, centres: Floats) -> None:
        data = self.stack.data
        total = np.where(self.total > 0, self.total, np.nan)
        ratio, errors = data / total, axes.poisson_errors(data) / total
        band = np.nan_to_num(self.stack.errors / total)
        alternative = 1 + (self.signal[1] if self.signal else 0) / total
        # The better measured half of the bins sets the scale, and so do those that matter.
        noise = np.hypot(errors[0] / 2 + errors[1] / 2, band)
        known, apart = np.isfinite(ratio), np.abs(ratio - 1)
        usual = np.median(noise[known]) if known.any() else 0.3
        telling = (noise <= 1.5 * usual) | (apart > 2.5 * noise) | self._in_region()
        telling |= (np.abs(alternative - 1) > noise / 3) | (len(data) <= _FEW_BINS)
        reaches = np.maximum(apart + errors[1], np.abs(alternative - 1))
        reach = 1.15 * reaches[known & telling].max(initial=2 * usual)
        low, high = max(0, 1 - reach), min(1 + reach, _LARGEST_RATIO)
        ax.axhline(1, color=GREY, lw=0.8)
        ax.stairs(1 + band, edges, baseline=1 - band, **_BAND)
        if self.signal is not None:
            ax.stairs(alternative, edges, baseline=None, color=RED, lw=1.4)
        ax.errorbar(centres, ratio, errors, **axes.POINTS)
        above, inset = (ratio > high) | (~known & (data > 0)), 0.08 * (high - low)
        for beyond, place, arrow in ((above, high - inset, "^"), (ratio < low, low + inset, "v")):
            ax.plot(centres[beyond], np.full(beyond.sum(), place), arrow, color=RED, ms=4, zorder=4)
        ax.set_ylim(low, high)
        ax.set_ylabel("Data / bkg.", loc="center", fontsize="medium")

    def table(self) -> list[Column]:
        stack = self.stack
        columns = [Column(self.label, np.stack([stack.edges[:-1], stack.edges[1:]], 1))]
        if self.has_data:
            columns.append(counted("Data", stack.data))
        if stack.processes:
            errors = {"background": (stack.errors, stack.errors)}
            columns.append(Column("Events", self.total, errors, {"Sample": "Background"}))
        parts = dict(stack.processes) if len(stack.processes) > 1 else {}
        return columns + [
            Column("Events", events, qualifiers={"Sample": named(self.labels, name)})
            for name, events in [*parts.items(), *filter(None, [self.signal])]
        ]


def counted(sample: str, counts: Array) -> Column:
    down, up = axes.poisson_errors(counts)
    return Column("Events", counts, {"stat": (down, up)}, {"Sample": sample})


def label_edges(ax: "Axes", edges: Floats) -> None:
    """For bins that are drawn equally wide: some of their edges, in enough digits to differ."""
    ticks = np.arange(len(edges))[1 : -1 : 1 + len(edges) // 7]
    for digits in range(2, 17):
        texts = [f"{edge:.{digits}g}".replace("-", "\N{MINUS SIGN}") for edge in edges[1:-1]]
        if len(set(texts)) == len(texts):
            break
    ax.set_xticks(ticks, [texts[tick - 1] for tick in ticks])
    ax.set_xticks(range(len(edges)), minor=True)
