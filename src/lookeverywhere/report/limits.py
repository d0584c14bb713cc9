"""The plots of limits: the band against mass, and CLs against the amount of signal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.report import axes
from lookeverywhere.report.panel import RED, UNSEEN, Column, Panel, named, without_unit
from lookeverywhere.results.labels import LIMIT, SIGNAL_MASS, Labels
from lookeverywhere.results.limit import BANDS, CLS_AT_LIMIT, MEDIAN, CLsCurve, Limit, SignalLimit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BANDS = ((1, "#2DB84B", r"Expected $\pm1\sigma$"), (2, "#FFCC00", r"Expected $\pm2\sigma$"))
_QUANTILES = ["Observed", *(f"Expected {x:+d} s.d." if x else "Expected" for x in BANDS)]


def limit_panels(limits: Sequence[SignalLimit], labels: Labels, mass: str) -> list[Panel]:
    """`mass` names the signals' masses, unless those have a label of their own."""
    if not limits:
        return []
    band = _Band(
        limits, labels, named(labels, SIGNAL_MASS if SIGNAL_MASS in labels.names else mass)
    )
    measure = "cross-section, times its sample's acceptance" if band.in_fb else "events"
    caption = f"Upper limits at 95 % CL on the signal's {measure}."
    if not np.isfinite(band.values).all():
        caption += " Where nothing is excluded, the line or the band is missing."
    if doubted := [x.name for x in limits if x.reason and np.isfinite(x.observed)]:
        caption += f" The summary has a remark on {', '.join(doubted)}."
    # The curves of CLs say more of a single signal.
    in_report = len(limits) > 1 or limits[0].curve is None
    found = [Panel("limits", caption, band.draw, band.table, in_report, band.masses is None)]
    for number, limit in enumerate(limits, start=1):
        if limit.curve is not None:
            caption = f"CLs against the amount of signal ({limit.name}). Under 0.05 it is excluded."
            unit = limit.luminosity or 1
            curve = CLsCurve(limit.curve.events / unit, limit.curve.observed, limit.curve.expected)
            title = named(labels, limit.name) if len(limits) > 1 else None
            draw = partial(plot_cls, curve, band.quantity, 1 - CLS_AT_LIMIT, title=title)
            name = f"cls-{number}" if len(limits) > 1 else "cls"
            table = partial(_cls_table, curve, band.quantity)
            found.append(Panel(name, caption, draw, table, in_report=len(limits) == 1))
    return found


def limit_columns(limits: Sequence[Limit], quantity: str, level: float) -> list[Column]:
    """A column for each edge of the bands, since one edge may be infinite and the others not."""
    return [
        Column(quantity, values, qualifiers={"Limit": name, "CL": f"{100 * level:g}%"})
        for name, values in zip(_QUANTILES, limit_values(limits), strict=True)
        if name != "Observed" or limits[0].observed is not None
    ]


def limit_values(limits: Sequence[Limit]) -> Floats:
    """As (observed and bands, signal), with NaN where there is no limit."""
    values = np.array([[limit.observed, *limit.expected] for limit in limits], float).T
    return np.where(np.isfinite(values), values, np.nan)


@dataclass(frozen=True, eq=False)
class _Band:
    limits: Sequence[SignalLimit]
    labels: Labels
    mass_label: str

    @property
    def in_fb(self) -> bool:
        return self.limits[0].luminosity is not None

    @property
    def quantity(self) -> str:
        name = without_unit(named(self.labels, LIMIT, ""))[0]
        return f"{name or 'Cross-section'} [fb]" if self.in_fb else name or "Signal events"

    @property
    def shown(self) -> list[Limit]:
        return [limit.cross_section or limit for limit in self.limits]

    @property
    def values(self) -> Floats:
        return limit_values(self.shown)

    @property
    def predicted(self) -> Floats:
        return np.array([(x.predicted or np.nan) / (x.luminosity or 1) for x in self.limits])

    @property
    def masses(self) -> Floats | None:
        """If they can serve as an axis: each signal has one, and they rise."""
        masses = np.array([limit.mass for limit in self.limits], float)
        return masses if len(masses) > 1 and (np.diff(masses) > 0).all() else None

    @property
    def names(self) -> list[str]:
        return [named(self.labels, limit.name) for limit in self.limits]

    def draw(self, ax: "Axes") -> None:
        values, predicted, masses = self.values, self.predicted, self.masses
        if masses is None:
            centres, spread = np.arange(len(self.limits), dtype=float), _side_by_side
            is_tight = max(map(len, self.names)) * len(centres) > 45
            slant, anchor = (30, "right") if is_tight else (0, "center")
            ax.set_xticks(centres, self.names, rotation=slant, ha=anchor)
            ax.set_xticks([], minor=True)
            ax.set_xlim(-0.7, len(centres) - 0.3)
        else:
            centres, spread = masses, _joined
            axes.span_x(ax, masses[0], masses[-1], axes.is_wide(masses[0], masses[-1]))
            axes.label_x(ax, self.mass_label)
        _draw_lines(ax, partial(spread, centres), values[0], values[1:])
        ax.plot(centres, values[0], "o", color="black", ms=3.5, clip_on=False, zorder=4)
        if np.isfinite(predicted).any():
            ax.plot(*spread(centres, predicted), color=RED, lw=1.8, label="Predicted")
        reach = 0.35 if masses is None else 0.25 * np.diff(masses).min()
        for place, centre in enumerate(centres[np.isnan(values[0])]):
            label = None if place else "No limit"
            ax.axvspan(centre - reach, centre + reach, color=UNSEEN, lw=0, zorder=0, label=label)
        lines = np.vstack([values, predicted])
        if not len(drawn := lines[lines > 0]):
            ax.set_yticks([])
        elif drawn.max() > 8 * drawn.min() or not axes.is_printable(drawn.max()):
            axes.log_y(ax, drawn.min() / 1.6, 1.1 * drawn.max())
        else:
            ax.set_ylim(0, 1.05 * drawn.max())
        ax.set_ylabel(self.quantity)
        axes.add_legend(ax, title="95 % CL upper limits", spare=1 if masses is None else 0)

    def table(self) -> list[Column]:
        masses = self.masses
        first = Column("Signal", self.names) if masses is None else Column(self.mass_label, masses)
        columns = [first, *limit_columns(self.shown, self.quantity, 1 - CLS_AT_LIMIT)]
        if np.isfinite(self.predicted).any():
            columns.append(Column(self.quantity, self.predicted, qualifiers={"Limit": "Predicted"}))
        return [*columns, Column("Efficiency", [limit.efficiency for limit in self.limits])]


def _side_by_side(centres: Floats, *lines: Floats) -> list[Floats]:
    """The places and `lines` to draw, with a stretch for each signal and a gap before the next."""
    places = np.add.outer(centres, [-0.35, 0.35, 0.5]).ravel()
    return [places, *(np.kron(line, [1, 1, np.nan]) for line in lines)]


def _joined(centres: Floats, *lines: Floats) -> list[Floats]:
    """The same as curves. A point between two gaps is widened, or else it would not show."""
    missing = np.pad(np.isnan(lines).any(0), 1, constant_values=True)
    reach = 0.1 * np.diff(centres).min() * (missing[:-2] & missing[2:])
    places = np.stack([centres - reach, centres + reach], 1).ravel()
    return [places, *(np.repeat(line, 2) for line in lines)]


def _draw_lines(
    ax: "Axes", spread: Callable[..., list[Floats]], observed: Floats, expected: Floats
) -> None:
    if np.isfinite(observed).any():
        ax.plot(*spread(observed), color="black", label="Observed", zorder=3)
    ax.plot(*spread(expected[MEDIAN]), color="black", ls="--", lw=1.1, label="Expected")
    for sigma, colour, label in _BANDS:
        places, low, high = spread(expected[MEDIAN - sigma], expected[MEDIAN + sigma])
        ax.fill_between(places, low, high, color=colour, lw=0, label=label, zorder=1 / sigma)


def plot_cls(
    curve: CLsCurve, quantity: str, level: float, ax: "Axes", title: str | None = None
) -> None:
    _draw_lines(ax, lambda *lines: [curve.events, *lines], curve.observed, curve.expected)
    ax.axhline(1 - level, color=RED, lw=1, label=f"{100 * level:g} % CL")
    # Up to where the last line has fallen well under the level.
    highest = np.fmax(curve.observed, curve.expected.max(0))
    end = curve.events[highest < (1 - level) / 3].min(initial=curve.events[-1])
    axes.span_x(ax, 0, end, logarithmic=False)
    ax.set_ylabel(r"CL$_\mathrm{s}$")
    axes.log_y(ax, (1 - level) / 10, 1)
    axes.label_x(ax, quantity)
    axes.add_legend(ax, title=title)
    ax.set_yticks(10.0 ** np.arange(np.ceil(np.log10((1 - level) / 10)), 1))
    ax.set_yticks([x for x in ax.get_yticks(minor=True) if ax.get_ylim()[0] < x < 1], minor=True)


def _cls_table(curve: CLsCurve, quantity: str) -> list[Column]:
    lines = zip(_QUANTILES, [curve.observed, *curve.expected], strict=True)
    columns = [Column("CLs", values, qualifiers={"Limit": name}) for name, values in lines]
    return [Column(quantity, curve.events), *columns]
