"""The look of our own figures. It holds while they are made and drawn, and at no other time."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
import mplhep
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT, TICKRIGHT, TICKUP

from lookeverywhere.report.text import printable
from lookeverywhere.results.labels import Labels

_MINOR_TICK = 3.0  # points
_STYLE: dict[Any, Any] = mplhep.style.ATLAS | {
    # Journals refuse Type 3 fonts. Matplotlib can only embed TrueType in their place, and the
    # experiments' TeX Gyre fonts are not that.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "mathtext.default": matplotlib.rcParamsDefault["mathtext.default"],
    "font.size": 12,
    "text.hinting": "no_hinting",  # so that a text is as wide at any resolution
    "axes.labelsize": 13,
    "axes.labelpad": 4,
    "axes.titley": 1.0,  # which saves measuring for a title that is not there
    "axes.autolimit_mode": "data",
    "axes.xmargin": 0.03,
    "axes.unicode_minus": True,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "hatch.linewidth": 0.6,
    "legend.borderpad": 0.4,
    **{f"{axis}tick.labelsize": 12 for axis in "xy"},
    **{f"{axis}tick.major.size": 2 * _MINOR_TICK for axis in "xy"},
    **{f"{axis}tick.minor.size": _MINOR_TICK for axis in "xy"},
    "xtick.major.pad": 5,
}


def paper_style() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", _STYLE])


class PaperFigure(Figure):
    """Matplotlib makes ticks and chooses the type of font late, when the user shows or saves."""

    def draw(self, renderer: Any) -> None:
        with matplotlib.rc_context(_LATE):
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(_LATE):
            super().savefig(*args, **kwargs)


# The user's own settings for saving, such as the resolution, still hold.
_LATE = {key: x for key, x in _STYLE.items() if not key.startswith(("figure.", "savefig."))}


def add_heading(ax: Axes, labels: Labels) -> None:
    """The experiment above the left corner, and the luminosity and energy above the right."""
    above: dict[str, Any] = {"textcoords": "offset points", "va": "baseline"}
    if experiment := printable(labels.experiment or "").strip():
        first, _, rest = experiment.partition(" ")
        if "$" in first:
            first, rest = experiment, ""
        name = ax.annotate(
            first, (0, 1), (0, 5), "axes fraction", size="large", weight="bold", **above
        )
        ax.annotate(rest, (1, 1), (4, 5), (name, "axes fraction"), style="italic", **above)
    parts = []
    if labels.luminosity:
        amount, unit = labels.luminosity, "fb"
        if amount < 1:
            amount, unit = 1000 * amount, "pb"
        parts.append(f"{amount:.4g} {unit}$^{{-1}}$")
    if labels.energy:
        parts.append(f"({labels.energy:g} TeV)" if parts else f"{labels.energy:g} TeV")
    if parts:
        ax.annotate(" ".join(parts), (1, 1), (0, 5), "axes fraction", ha="right", **above)


def freeze_ticks(figure: Figure) -> None:
    """Of a finished figure: one line holds the marks of a side, which is far quicker to draw."""
    for ax in figure.axes:
        for axis, markers in ((ax.xaxis, (TICKUP, TICKDOWN)), (ax.yaxis, (TICKRIGHT, TICKLEFT))):
            low, high = sorted(axis.get_view_interval())
            for size, places in enumerate((axis.get_minorticklocs(), axis.get_majorticklocs()), 1):
                along = [place for place in places if low <= place <= high]
                for side, marker in enumerate(markers):
                    across = [side] * len(along)
                    if axis is ax.xaxis:
                        marks = Line2D(along, across, transform=ax.get_xaxis_transform())
                    else:
                        marks = Line2D(across, along, transform=ax.get_yaxis_transform())
                    marks.set(ls="", marker=marker, ms=size * _MINOR_TICK, mew=0.7, color="black")
                    ax.add_artist(marks).set_clip_on(False)
    for ax in figure.axes:  # only now, since two panels share their ticks
        ax.minorticks_off()
        ax.tick_params(left=False, right=False, top=False, bottom=False)
