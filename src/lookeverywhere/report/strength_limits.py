"""CLs against the signal strength, for the limit of `significance`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from lookeverywhere.likelihood.limits import quoted_limit
from lookeverywhere.likelihood.model import Model
from lookeverywhere.report.limits import limit_columns, limit_values, plot_cls
from lookeverywhere.report.panel import Column, Panel, named
from lookeverywhere.results.limit import CLsCurve
from lookeverywhere.results.significance import Limits, SignificanceResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUANTITY = r"Signal strength $\mu$"
_POINTS = 200


def strength_panels(result: SignificanceResult) -> list[Panel]:
    if (limit := result.limit) is None:
        return []
    caption = (
        f"Upper limits at {100 * limit.confidence_level:g} % CL on the signal strength, "
        "which is 1 for the signal as it was given. "
        "In the figure, CLs is interpolated between the limits at three levels."
    )
    draw, table = partial(_draw, result, limit), partial(_table, result, limit)
    return [Panel("cls", caption, draw, table, in_report=bool(np.isfinite(limit.expected).all()))]


def cls_curve(result: SignificanceResult, limit: Limits) -> CLsCurve:
    """Through the limits at three levels, so that it crosses the quoted one where that lies."""
    from scipy.interpolate import PchipInterpolator

    model, at_limit = Model.of(result.templates), 1 - limit.confidence_level
    higher, lower = at_limit**0.35, at_limit / 10
    limits = [quoted_limit(model, 1 - higher)[0], limit, quoted_limit(model, 1 - lower)[0]]
    crossings = np.pad(limit_values(limits), ((0, 0), (1, 0)))
    # On this scale the median is a straight line for many events, and the others nearly so.
    depths = -special.ndtri(np.array([1, higher, at_limit, lower]) / 2)
    known = crossings[np.isfinite(crossings)]
    strengths = np.union1d(np.linspace(0, known.max() or 1, _POINTS), known)
    lines = np.full((len(crossings), len(strengths)), np.nan)
    for line, places in zip(lines, crossings, strict=True):
        rising = np.flatnonzero(places > np.fmax.accumulate(np.append(-1, places[:-1])))
        if len(rising) > 1:
            spline = PchipInterpolator(places[rising], depths[rising], extrapolate=False)
            # Past its last crossing a line has left the plot, unless that crossing is missing.
            beyond = depths[-1] + 1 if rising[-1] == len(depths) - 1 else np.nan
            line[:] = 2 * special.ndtr(-np.nan_to_num(spline(strengths), nan=beyond))
    return CLsCurve(strengths, lines[0], lines[1:])


def _draw(result: SignificanceResult, limit: Limits, ax: "Axes") -> None:
    plot_cls(cls_curve(result, limit), _QUANTITY, limit.confidence_level, ax)


def _table(result: SignificanceResult, limit: Limits) -> list[Column]:
    signal = Column("Signal", [named(result.labels, result.templates.signal_name)])
    return [signal, *limit_columns([limit], _QUANTITY, limit.confidence_level)]
