"""The result of `scan`."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from lookeverywhere.arrays import Array, Bools
from lookeverywhere.errors import InputError
from lookeverywhere.events import Recipe
from lookeverywhere.results.base import Result, Summary, Table
from lookeverywhere.results.excess import Excess, FeatureHistograms
from lookeverywhere.results.limit import HasLimits
from lookeverywhere.results.mass_region import MassRegion, is_between
from lookeverywhere.results.pvalue import HasPValue, format_pvalue, format_sigma, headline
from lookeverywhere.results.reading import Reading
from lookeverywhere.results.scan_parts import MassSpectrum, Peak, PeakFit, Window
from lookeverywhere.stats.counting import bonferroni
from lookeverywhere.stats.tails import significance_of

if TYPE_CHECKING:
    from lookeverywhere.files.sources import Source

_MOST_WINDOWS_PRINTED = 30
_MOST_DOUBTS_PRINTED = 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScanResult(HasPValue, HasLimits, Result):
    """One p-value for all windows, the peaks that were found, and each window's own result.

    Attributes
    ----------
    pvalue, log_pvalue, significance : float or None
        The best window's p-value times the number of windows. None if no window was searched.
    kind : {"bound", "asymptotic"} or None
        "asymptotic" where the inclusive spectrum gives that p-value.
    peaks : tuple of Peak
        Those above 3 sigma globally, strongest first.
    at_ends : tuple of Window
        Windows astride an end of the range that hold an excess. No p-value counts them.
    windows : tuple of Window
        By width, and then by mass.
    best_window : Window or None
    region : MassRegion or None
        The best window's selection, which `excess`, `spectrum` and `select` all use.
    excess : Excess or None
        The events ``observed`` in that region and window, and the background ``expected`` there.
        The region was chosen for its excess, so their difference is biased upward.
    fit : PeakFit or None
        Where there is no peak: that region's spectrum, with a fit of the background alone.
    breakdown_tolerance : float or None
        The `tolerance` at which the best window falls to 3 sigma globally.
    histograms : tuple of FeatureHistograms
        The best window against its balanced sidebands, with the features as they were moved.
    spectrum : MassSpectrum or None
    limits : tuple of SignalLimit
        With ``limit=True``, one for each signal. `limit` is the only one.
    null, method, mass, features, blind
        What was tested.
    notes, provenance
        As for every `Result`.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> events = le.datasets.gaussian(20_000, rng=0)
    >>> events[:200] = (0.5, 2) + 0.05 * le.datasets.gaussian(200, rng=1)
    >>> result = le.scan(events, mass="x0", range=(0, 1), width=0.25, rng=0)
    >>> [round(peak.mass, 1) for peak in result.peaks]
    [0.5]
    >>> bool(result.select(events)[:200].mean() > 0.7)
    True
    """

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
    peaks: tuple[Peak, ...] = ()
    at_ends: tuple[Window, ...] = ()
    region: MassRegion | None = None
    fit: PeakFit | None = None

    def select(self, events: "Source", peak: Peak | None = None) -> Bools:
        """Which events lie in a region, at any mass.

        Parameters
        ----------
        events : path, array or table
            With the columns that the scan read. Its features and `where` are evaluated again.
        peak : Peak, optional
            One of `peaks`. By default the region is the best window's.

        Returns
        -------
        array of bool
            One per event of the input. False where `where` fails, and inside `blind_range`.
        """
        if (region := self.region if peak is None else peak.region) is None:
            raise InputError(
                "This result holds no region: no window was searched, or release 0.1.0 saved it. "
                "Run the scan again, without blind."
            )
        options = self.provenance.options
        features = dict(zip(self.features, options["definitions"] or self.features, strict=False))
        mass = {self.mass: options["mass"]}
        recipe = Recipe(features or mass, options["where"], mass if features else {})
        low, high = options["blind_range"] or (0, 0)

        def passes(columns: dict[str, Array]) -> Bools:
            masses = columns[self.mass]
            return region.contains(masses, columns) & ~is_between(masses, low, high)

        return Reading(recipe).apply(passes, events, False)

    def summary(self) -> Summary:
        facts = self._findings() | self._doubts() | self.limit_facts()
        searched = sum(window.log_pvalue is not None for window in self.windows)
        closed = sum(window.closed for window in self.windows)
        facts |= {
            "Windows": f"{len(self.windows)}, of which {searched} were searched and {closed} close",
            "Features": ", ".join(self.features) or "none",
            "Method": self.method,
            "Null": self.null,
        }
        header = (self.mass, "events", "local Z", "inclusive Z", "closure Z", "state")
        rows = [
            (
                str(one),
                "-" if one.events is None else f"{one.events:,}",
                *map(
                    _cell, (one.significance, one.inclusive_significance, one.closure_significance)
                ),
                one.state(),
            )
            for one in self.windows
        ]
        is_short = self.blind or len(rows) <= _MOST_WINDOWS_PRINTED
        verdict = self._verdict(closed)
        for one in self.at_ends[:1]:
            verdict += (
                f" An excess at the end of the range, {one}, is not counted. It has "
                f"{format_sigma(one.significance or 0)} locally: widen the range."
            )
        if "Not validated" in facts:
            verdict += " An excess that failed the checks is listed below, not validated."
        windows = Table(
            "Windows, each with its local significances", header, rows, in_terminal=is_short
        )
        return Summary(verdict, facts, [*self.limit_tables(), windows])

    def _verdict(self, closed: int) -> str:
        if self.blind:
            windows = f"{closed} of {len(self.windows)} windows"
            return f"Blind check: {windows} close. No window was searched."
        if (best := self.best_window) is None or self.log_pvalue is None:
            reasons = "; ".join(dict.fromkeys(one.reason or "blind" for one in self.windows))
            return f"No result: no window could be searched ({reasons})."
        verdict = headline(self.log_pvalue, f" at {self.mass} {best}", best.limited_by_toys)
        if len(self.peaks) > 1:
            masses = ", ".join(f"{mass:.4g}" for mass in sorted(peak.mass for peak in self.peaks))
            verdict += f" There are {len(self.peaks)} peaks, at {masses}."
        if unsearched := [one for one in self.windows if one.log_pvalue is None]:
            verdict += (
                f" Of the {len(self.windows)} windows, {len(unsearched)} could not be searched."
            )
            unmasked = (one for one in unsearched if one.events and one.reason != "masked")
            if fullest := max(unmasked, key=lambda one: one.events or 0, default=None):
                verdict += f" That at {fullest} holds {fullest.events:,} events ({fullest.reason})."
        return verdict

    def _findings(self) -> dict[str, str]:
        if (best := self.best_window) is None or self.log_pvalue is None:
            return {}
        windows = f"all {len(self.windows)} windows" if self.windows[1:] else "the one window"
        facts = {"Global": f"{format_pvalue(self.log_pvalue)}, which covers {windows}"}
        if self.windows[1:]:
            facts["Local"] = (
                f"{format_pvalue(best.log_pvalue or 0)} at {self.mass} {best}, the best window, "
                "before allowing for the others"
            )
        if significance_of(self.log_pvalue) < 3:
            return facts  # chance alone gives the best region an excess
        for number, peak in enumerate(self.peaks, start=1):
            window, excess = peak.window, peak.excess
            facts[f"Peak {number}"] = (
                f"{self.mass} = {_with_error(peak.mass, peak.mass_error)}, at a global "
                f"{format_sigma(peak.significance or 0)}, with "
                f"{_with_error(peak.events, peak.events_error)} events in its region"
            )
            facts[f"  region {number}"] = peak.region.in_words(self.mass, window.low, window.high)
            facts[f"  window {number}"] = (
                f"{window} holds {excess.observed:,} events of the region, over a fitted "
                f"background of {excess.expected:,.1f}"
                + (f"; locally {window.cost()}" if window.lowered_by else "")
            )
        if self.excess is not None:
            described = self.excess.facts(self.breakdown_tolerance)
            # A result of release 0.1.0 has an excess, but no region or peaks.
            facts |= {k: v for k, v in described.items() if k == "Breakdown" or self.region is None}
        return facts

    def _doubts(self) -> dict[str, str]:
        """Windows that would count globally but for the checks, the strongest of each stretch."""
        doubts: list[Window] = []
        for one in sorted(self.windows, key=lambda one: one.log_unvalidated_pvalue or 0):
            apart = all(one.high < other.low or one.low > other.high for other in doubts)
            log_pvalue = bonferroni(one.log_unvalidated_pvalue or 0, len(self.windows))
            if apart and significance_of(log_pvalue) >= 3:
                doubts.append(one)
        if not doubts:
            return {}
        places = "; ".join(
            f"{one} ({format_sigma(one.unvalidated_significance or 0)} locally before "
            f"allowing for {one.lowered_by or 'closure'})"
            for one in doubts[:_MOST_DOUBTS_PRINTED]
        )
        return {
            "Not validated": f"{self.mass} {places}. Look at the spectrum there. If it is a peak "
            "that spills into its sidebands, add a larger width; mask what you know."
        }


def _cell(significance: float | None) -> str:
    if significance is None:
        return "-"
    return f"{significance:.1f}" if significance >= 0 else "< 0"


def _with_error(value: float, error: float) -> str:
    decimals = max(0, 1 - math.floor(math.log10(error))) if 0 < error < math.inf else 0
    return f"{value:,.{decimals}f} +- {error:,.{decimals}f}"
