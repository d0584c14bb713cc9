"""Upper limits on a signal, from injecting it into a search or a scan."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.results.base import Table

CLS_AT_LIMIT = 0.05
BANDS = (-2, -1, 0, 1, 2)  # of an expected limit, in sigma
MEDIAN = BANDS.index(0)


@dataclass(frozen=True, kw_only=True)
class Limit:
    """CLs upper limits; infinite where nothing is excluded.

    Attributes
    ----------
    observed : float or None
        The limit from the observed events.
    expected : tuple of float
        The limits without a signal, at -2, -1, 0, 1 and 2 sigma.
    """

    observed: float | None
    expected: tuple[float, ...]

    def divided(self, unit: float) -> "Limit":
        return Limit(
            observed=self.observed and self.observed / unit,
            expected=tuple(one / unit for one in self.expected),
        )


@dataclass(frozen=True, eq=False)
class CLsCurve:
    """CLs at rising numbers of signal `events`: `observed`, and `expected` as (band, events)."""

    events: Floats
    observed: Floats
    expected: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class SignalLimit(Limit):
    """The 95 % CLs limit on the expected number of events of one signal.

    The events are those of the signal's sample as it was given, before `where` and at any mass.

    Attributes
    ----------
    observed : float
        Infinite if there is no limit.
    expected : tuple of float
        The limits without a signal, at -2, -1, 0, 1 and 2 sigma.
    cross_section : Limit or None
        The same in fb, given a `luminosity` in 1/fb.
    strength : Limit or None
        The same as a multiple of `predicted`.
    name : str
        The signal's.
    mass : float or None
        As it was given or, in a scan, where the signal's events peak.
    window : (float, float) or None
        In a scan, the window that sets the limit.
    efficiency : float
        The share of the signal that passes `where`.
    predicted : float or None
        The signal's events, if it was a `Process` with a ``total``.
    relative_error : float or None
        Of the observed limit, from the finite number of `toys`. The limits allow for it.
    reason : str or None
        Why there is no limit, or what else to know of it, as a sentence.
    curve : CLsCurve or None
        CLs against the number of events.
    """

    derived: ClassVar[tuple[str, ...]] = ("cross_section", "strength")

    observed: float
    name: str
    efficiency: float
    mass: float | None = None
    window: tuple[float, ...] | None = None
    luminosity: float | None = None
    predicted: float | None = None
    toys: int = 0
    relative_error: float | None = None
    reason: str | None = None
    curve: CLsCurve | None = field(default=None, repr=False)

    @property
    def cross_section(self) -> Limit | None:
        return self.divided(self.luminosity) if self.luminosity else None

    @property
    def strength(self) -> Limit | None:
        return self.divided(self.predicted) if self.predicted else None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HasLimits:
    """The limits of a search or a scan, one for each signal and in the order of their masses."""

    limits: tuple[SignalLimit, ...] = ()

    @property
    def limit(self) -> SignalLimit | None:
        """The limit, if one signal was given."""
        if len(self.limits) > 1:
            raise InputError(f"There are limits on {len(self.limits)} signals: see result.limits.")
        return self.limits[0] if self.limits else None

    def limit_facts(self) -> dict[str, str]:
        if len(self.limits) != 1:
            return {}
        (limit,) = self.limits
        if math.isinf(limit.observed):
            return {"Limit": f"none on {limit.name}. {limit.reason}"}
        text = f"{limit.name} has under {_in_words(limit, 'events')} at 95 % CL"
        if limit.cross_section:
            text += f"; that is {_in_words(limit.cross_section, 'fb')}"
        if limit.strength:
            text += f"; or {_in_words(limit.strength, 'times its prediction')}"
        if limit.relative_error:
            text += f". Its {limit.toys:,} toys fix it to {100 * limit.relative_error:.0f} %"
        return {"Limit": f"{text}. {limit.reason or ''}".strip()}

    def limit_tables(self) -> list[Table]:
        if not self.limits:
            return []
        in_fb = self.limits[0].cross_section is not None
        rows = []
        for limit in self.limits:
            shown = limit.cross_section or limit
            cells = map(_number, (shown.observed or 0.0, *shown.expected))
            rows.append((limit.name, *cells, limit.reason or ""))
        header: tuple[str, ...] = (
            "signal",
            "observed",
            "-2 sigma",
            "-1",
            "expected",
            "+1",
            "+2",
            "",
        )
        if not any(row[-1] for row in rows):
            header, rows = header[:-1], [row[:-1] for row in rows]
        title = f"Upper limits at 95 % CL, in {'fb' if in_fb else 'signal events'}"
        if errors := [one.relative_error for one in self.limits if one.relative_error]:
            title += f", each good to {100 * max(errors):.0f} % or better"
        return [Table(title, header, rows, in_terminal=len(rows) > 1, before_plots=True)]


def _in_words(limit: Limit, unit: str) -> str:
    _, low, median, high, _ = map(_number, limit.expected)
    return f"{_number(limit.observed or 0.0)} {unit} (expected {median}, from {low} to {high})"


def _number(value: float) -> str:
    return (
        "none"
        if math.isinf(value)
        else f"{value:,.0f}"
        if value >= 100
        else f"{value:#.3g}".rstrip(".")
    )
