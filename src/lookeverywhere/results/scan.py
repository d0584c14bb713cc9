"""The result of `scan`."""

from dataclasses import dataclass
from typing import ClassVar

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.results.base import Result, Summary, Table
from lookeverywhere.results.excess import Excess, FeatureHistograms
from lookeverywhere.results.pvalue import (
    HasPValue,
    exp_or_none,
    format_pvalue,
    format_sigma,
    headline,
    significance_or_none,
)


@dataclass(frozen=True, kw_only=True)
class Window:
    """One mass window. Its p-value covers the search in the features, but not the other windows."""

    derived: ClassVar[tuple[str, ...]] = (
        "pvalue",
        "significance",
        "closure_significance",
        "unvalidated_significance",
    )

    low: float
    high: float
    events: int | None  # None in a blind scan
    closed: bool = False
    reason: str | None = None  # why it is not closed
    features_at_fault: tuple[str, ...] = ()
    log_pvalue: float | None = None  # of closed windows only
    limited_by_toys: bool = False
    log_closure_pvalue: float | None = None
    log_unvalidated_pvalue: float | None = None  # of an unclosed window that shows 3 sigma

    @property
    def pvalue(self) -> float | None:
        return exp_or_none(self.log_pvalue)

    @property
    def significance(self) -> float | None:
        return significance_or_none(self.log_pvalue)

    @property
    def closure_significance(self) -> float | None:
        return significance_or_none(self.log_closure_pvalue)

    @property
    def unvalidated_significance(self) -> float | None:
        return significance_or_none(self.log_unvalidated_pvalue)

    def __str__(self) -> str:
        return f"{self.low:.5g} to {self.high:.5g}"

    def state(self) -> str:
        if self.closed:
            return "closed"
        culprits = f" in {', '.join(self.features_at_fault)}" if self.features_at_fault else ""
        return f"not closed: {self.reason}{culprits}"


@dataclass(frozen=True, eq=False)
class MassSpectrum:
    edges: Floats
    events: Ints
    selected: Ints | None  # the events in the best window's region


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScanResult(HasPValue, Result):
    """One p-value for all windows, and each window's own. See docs/results.md."""

    verb: ClassVar[str] = "scan"

    null: str
    method: str
    mass: str
    features: tuple[str, ...]
    blind: bool
    windows: tuple[Window, ...]
    best_window: Window | None
    breakdown_tolerance: float | None
    excess: Excess | None
    histograms: tuple[FeatureHistograms, ...]
    spectrum: MassSpectrum | None

    def summary(self) -> Summary:
        closed = f"{sum(window.closed for window in self.windows)} of {len(self.windows)}"
        facts = {}
        unvalidated = [window for window in self.windows if window.unvalidated_significance]
        if unvalidated:
            places = "; ".join(
                f"{one} ({format_sigma(one.unvalidated_significance or 0)})" for one in unvalidated
            )
            facts["Excess, not validated"] = (
                f"at {self.mass} {places}. Closure fails there, as it does for a wrong template "
                "and for a signal that leaks into its sidebands. Try wider windows."
            )
        if self.blind:
            verdict = f"Blind check: {closed} windows close. No window was searched."
        elif self.best_window is None or self.log_pvalue is None:
            verdict = (
                "No result: no window closes, so the sidebands are no template for these features."
            )
            if all(window.log_closure_pvalue is None for window in self.windows):
                verdict = "No result: no window has enough events around it for the closure check."
        else:
            best = self.best_window
            verdict = headline(self.log_pvalue, f" at {self.mass} {best}", best.limited_by_toys)
            facts["Global"] = f"{format_pvalue(self.log_pvalue)}, a bound over all windows"
            facts["Best window"] = (
                f"{self.mass} {best}, alone {format_pvalue(best.log_pvalue or 0)}"
            )
        if unvalidated:
            verdict += " An unclosed window shows an excess, not validated."
        if self.excess is not None:
            facts |= self.excess.facts(self.breakdown_tolerance)
        facts |= {
            "Windows": f"{closed} closed",
            "Features": ", ".join(self.features),
            "Method": self.method,
            "Null": self.null,
        }
        header = (self.mass, "events", "local Z", "closure Z", "state")
        rows = [
            (
                str(window),
                "-" if window.events is None else f"{window.events:,}",
                _cell(window.significance),
                _cell(window.closure_significance),
                window.state(),
            )
            for window in self.windows
        ]
        return Summary(verdict, facts, [Table("Windows", header, rows)])


def _cell(significance: float | None) -> str:
    if significance is None:
        return "-"
    return f"{significance:.1f}" if significance >= 0 else "< 0"
