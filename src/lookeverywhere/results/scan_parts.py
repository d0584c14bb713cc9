"""The parts of a scan's result: its windows, its peaks and its spectra."""

from dataclasses import dataclass
from typing import ClassVar

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.results.excess import Excess
from lookeverywhere.results.mass_region import MassRegion
from lookeverywhere.results.pvalue import exp_or_none, significance_or_none


@dataclass(frozen=True, kw_only=True)
class Window:
    """One mass window. Its p-value covers all that was tried in it, but not the other windows.

    Attributes
    ----------
    low, high : float
        It holds the masses from `low` up to, but not including, `high`.
    events : int or None
        None where the scan is blind.
    pvalue, log_pvalue, significance : float or None
        Of the features and the inclusive spectrum together, after closure and the checks. None
        where the window is blind or masked, or has too few events beside it.
    inclusive_significance : float or None
        Of the inclusive spectrum alone.
    closure_significance : float or None
        How badly the features in the sidebands miss a polynomial in mass.
    closed : bool
        Whether that is under 3 sigma. A window that is not closed still has a p-value, lowered.
    reason : str or None
        Why it is not closed.
    features_at_fault : tuple of str
        The features that miss closure.
    lowered_by : str or None
        Closure, or a better account of the excess than a peak, where that cost a window of 2 sigma
        or more some of its significance.
    unchecked_significance : float or None
        The significance before that.
    unvalidated_significance : float or None
        The same, if it fell from above 3 sigma to below.
    sidebands : (float, float) or None
        The masses between which events served in the search of the features.
    moved : tuple of str
        The features that were moved along their quantiles to the window's centre.
    under_peak : bool
        Whether a peak's mask covers it. Its numbers are then from before that mask.
    limited_by_toys : bool
        Whether more toys could lower the p-value.
    """

    derived: ClassVar[tuple[str, ...]] = (
        "pvalue",
        "significance",
        "inclusive_significance",
        "closure_significance",
        "unchecked_significance",
        "unvalidated_significance",
    )

    low: float
    high: float
    events: int | None
    closed: bool = False
    reason: str | None = None
    features_at_fault: tuple[str, ...] = ()
    log_pvalue: float | None = None
    limited_by_toys: bool = False
    log_closure_pvalue: float | None = None
    log_unvalidated_pvalue: float | None = None
    log_inclusive_pvalue: float | None = None
    log_unchecked_pvalue: float | None = None
    lowered_by: str | None = None
    sidebands: tuple[float, ...] | None = None
    moved: tuple[str, ...] = ()
    under_peak: bool = False

    @property
    def pvalue(self) -> float | None:
        return exp_or_none(self.log_pvalue)

    @property
    def significance(self) -> float | None:
        return significance_or_none(self.log_pvalue)

    @property
    def inclusive_significance(self) -> float | None:
        return significance_or_none(self.log_inclusive_pvalue)

    @property
    def closure_significance(self) -> float | None:
        return significance_or_none(self.log_closure_pvalue)

    @property
    def unchecked_significance(self) -> float | None:
        return significance_or_none(self.log_unchecked_pvalue)

    @property
    def unvalidated_significance(self) -> float | None:
        return significance_or_none(self.log_unvalidated_pvalue)

    def __str__(self) -> str:
        return f"{self.low:.5g} to {self.high:.5g}"

    def state(self) -> str:
        """Its closure and what lowered it, in words."""
        if self.under_peak:
            return "overlaps a peak"
        culprits = f" in {', '.join(self.features_at_fault)}" if self.features_at_fault else ""
        state = "closed" if self.closed else f"{self.reason}{culprits}"
        return f"{state}; {self.cost()}" if self.lowered_by else state

    def cost(self) -> str:
        """What lowered it, and from where."""
        return f"{self.unchecked_significance or 0:.1f} sigma before allowing for {self.lowered_by}"


@dataclass(frozen=True, eq=False)
class MassSpectrum:
    """The counts of all `events` between `edges`, and of those `selected` by the best region."""

    edges: Floats
    events: Ints
    selected: Ints | None


@dataclass(frozen=True, eq=False)
class PeakFit:
    """A region's `events` in bins from `lows` to `highs`, and the fit's `background` and `peak`."""

    lows: Floats
    highs: Floats
    events: Ints
    background: Floats
    peak: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Peak:
    """A resonance above 3 sigma globally.

    Attributes
    ----------
    mass, mass_error : float
        Its fitted position, with the statistical uncertainty.
    width : float
        Its full width at half maximum.
    pvalue, log_pvalue, significance : float
        Corrected for all windows of all widths.
    events, events_error : float
        The resonance's events in `region` at all masses, and the half length of a 68 % interval.
        That includes their Poisson fluctuation, and the choice of shapes in the fit. The count is
        lowered by the background that the cuts gain from being chosen on the same events.
    region : MassRegion
        The selection. It has no cut if the inclusive spectrum shows the peak best.
    excess : Excess
        The events ``observed`` in the region and the window, and the fit's ``expected`` background.
        Its ``ranges`` are the cuts at the window's centre, with the data's ends for open ones.
    window : Window
        The window that showed it best.
    fit : PeakFit
        The region's spectrum, with the best fit.
    """

    derived: ClassVar[tuple[str, ...]] = ("pvalue", "significance")

    mass: float
    mass_error: float
    width: float
    log_pvalue: float
    events: float
    events_error: float
    region: MassRegion
    excess: Excess
    window: Window
    fit: PeakFit

    @property
    def pvalue(self) -> float | None:
        return exp_or_none(self.log_pvalue)

    @property
    def significance(self) -> float | None:
        return significance_or_none(self.log_pvalue)
