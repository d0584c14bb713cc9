"""Find the peaks one after another, each masked before the next is sought."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Floats
from lookeverywhere.methods.finding import LOG_THREE_SIGMA
from lookeverywhere.resonance.boxes import mass_region
from lookeverywhere.resonance.fits import Counts
from lookeverywhere.resonance.inclusive import BumpHunt
from lookeverywhere.resonance.rivals import SMALL_EXCESS
from lookeverywhere.resonance.slices import PER_WIDTH
from lookeverywhere.resonance.window_tests import Outcome, WindowTests, overlap
from lookeverywhere.resonance.windows import Interval, Plan
from lookeverywhere.resonance.yields import SpectrumFit
from lookeverywhere.results.excess import Excess
from lookeverywhere.results.mass_region import MassRegion
from lookeverywhere.results.region import Region
from lookeverywhere.results.scan_parts import Peak, PeakFit, Window
from lookeverywhere.stats.tails import log_pvalue_of

_FLANKS = ((0.375, 0.375), (0.75, 0.75), (0.25, 1.25), (1.25, 0.25))  # widths below and above
_MOST_RETRIED = 2
_WORTH_A_RETRY = 1.5  # times the best window's ln p
_LOG_FIVE_SIGMA, _LOG_GOOD_CLOSURE = log_pvalue_of([5.0, 2.0])


@dataclass(frozen=True, eq=False)
class Found:
    """The latest outcome of every window, and those that hold a peak, each with its mask."""

    outcomes: dict[Interval, Outcome]
    peaks: dict[Interval, Interval]

    def ranked(self) -> list[Outcome]:
        """The peaks, strongest first, or else the best window if one was searched."""
        searched = [one for one in self.outcomes.values() if one.candidate is not None]
        ranked = sorted(searched, key=lambda one: one.log_pvalue)
        return [one for one in ranked if one.interval in self.peaks] or ranked[:1]

    def masks_but(self, outcome: Outcome) -> list[Interval]:
        return [mask for window, mask in self.peaks.items() if window != outcome.interval]


def find_peaks(tests: WindowTests) -> Found:
    found = Found({window: tests.test(window) for window in tests.plan.windows}, {})
    while True:
        masks = list(found.peaks.values())
        searched = []
        for window, earlier in found.outcomes.items():
            if earlier.candidate is None or earlier.window.under_peak or window in found.peaks:
                continue
            if (outcome := tests.test(window, masks)).candidate is None:
                covered = replace(earlier.window, under_peak=True, log_unvalidated_pvalue=None)
                outcome = replace(earlier, window=covered)
            else:
                searched.append(outcome)
            found.outcomes[window] = outcome
        if (best := best_outcome(tests, searched, masks)) is None:
            return found
        found.outcomes[best.interval] = best
        if tests.global_log_pvalue(best.log_pvalue) > LOG_THREE_SIGMA:
            return found
        found.peaks[best.interval] = measure(tests, best, masks)[1]


def excesses_at_ends(tests: WindowTests, found: Found) -> tuple[Window, ...]:
    """A peak at an end of the range lies half in a sideband, where it cancels. So look there too.

    These windows are beyond what was asked, and so are in no p-value.
    """
    plan, masks, windows = tests.plan, list(found.peaks.values()), []
    ends = plan.extent(0)
    for interval, outcome in found.outcomes.items():
        sides = [side for side in (0, 1) if math.isclose(interval[side], ends[side])]
        # A window that is the whole range was asked for as it is.
        if len(sides) == 1 and outcome.candidate is not None:
            places = np.array(plan.positions(interval))
            low, high = plan.mass_at(places + (sides[0] - 0.5) * np.ptp(places)).tolist()
            windows.append(tests.test((low, high), masks).window)
    strong = (x for x in windows if tests.global_log_pvalue(x.log_pvalue or 0) < LOG_THREE_SIGMA)
    return tuple(sorted(strong, key=lambda one: one.log_pvalue or 0))


def best_outcome(
    tests: WindowTests, searched: Sequence[Outcome], masks: Sequence[Interval] = ()
) -> Outcome | None:
    """Two peaks spoil each other's closure, so the stronger is also tried with the other masked."""
    if not searched:
        return None
    first, *others = sorted(searched, key=lambda one: one.log_pvalue_before_closure)
    reach = tests.slices(first.interval, masks).span()
    for other in others:
        if tests.global_log_pvalue(other.log_pvalue_before_closure) > LOG_THREE_SIGMA:
            break
        mask = tests.plan.widened(other.interval, 0.25)
        if overlap(tests.plan.positions(mask), reach) and not overlap(mask, first.interval):
            searched = [*searched, tests.test(first.interval, [*masks, mask])]
            break
    best = min(searched, key=lambda one: one.log_pvalue)
    return _without_flanks(tests, searched, masks, best) or best


def _without_flanks(
    tests: WindowTests, searched: Sequence[Outcome], masks: Sequence[Interval], best: Outcome
) -> Outcome | None:
    """A strong peak spills into its own sidebands, or has a twin there. Try without that stretch.

    Each try is one more chance for a misfit, so only a discovery with good closure is taken.
    """
    lowered = [one for one in searched if one.unchecked_excess >= SMALL_EXCESS]
    lowered.sort(key=lambda one: one.window.log_unchecked_pvalue or 0)
    for outcome in lowered[:_MOST_RETRIED]:
        unchecked = outcome.window.log_unchecked_pvalue or 0
        if unchecked > min(_LOG_FIVE_SIGMA, _WORTH_A_RETRY * best.log_pvalue):
            break
        low, high = outcome.interval
        for below, above in _FLANKS:
            lowest = tests.plan.widened(outcome.interval, below)[0]
            highest = tests.plan.widened(outcome.interval, above)[1]
            retried = tests.test(outcome.interval, [*masks, (lowest, low), (high, highest)])
            closes = retried.candidate and retried.candidate.log_closure_pvalue > _LOG_GOOD_CLOSURE
            is_discovery = tests.global_log_pvalue(retried.log_pvalue) < _LOG_FIVE_SIGMA
            if closes and is_discovery and retried.log_pvalue < best.log_pvalue:
                return retried
    return None


def region_of(outcome: Outcome, plan: Plan) -> MassRegion:
    if outcome.candidate is not None and outcome.sidebands is not None:
        return mass_region(outcome.candidate.region, outcome.sidebands, plan)
    centre = plan.mass_at(np.mean(plan.positions(outcome.interval)))
    return MassRegion(Region(), float(centre), np.array(outcome.interval))


def measure(
    tests: WindowTests, outcome: Outcome, masks: Sequence[Interval]
) -> tuple[Peak, Interval]:
    """The leading candidate as a peak, and the mask that would hide it."""
    spectrum, region = tests.spectrum, region_of(outcome, tests.plan)
    slices = tests.slices(outcome.interval, masks)
    if region.cuts.features and outcome.sidebands is not None:
        first, last = outcome.sidebands.slices.places[[0, -1]]
        slices = slices.only((slices.places >= first) & (slices.places <= last))
    else:
        slices = BumpHunt.choose(slices).slices
    fit = SpectrumFit.of(slices, region.contains(spectrum.mass, spectrum.columns)[slices.rows])
    place, (events_error, place_error) = fit.values[1], fit.errors
    cuts = np.isfinite([*region.cuts.ranges.values()]).sum() + len(region.cuts.cuts)

    def mass_at(places: ArrayLike) -> Floats:
        return tests.plan.mass_at(slices.centre + slices.width * np.asarray(places))

    def length(widths: float) -> float:
        return float(np.ptp(mass_at([place - widths / 2, place + widths / 2])))

    lows, highs = map(mass_at, fit.edges())
    peak = Peak(
        mass=float(mass_at(place)),
        mass_error=length(place_error),
        width=length(fit.best.full_width),
        log_pvalue=tests.global_log_pvalue(outcome.log_pvalue),
        events=fit.events(int(cuts)),
        events_error=float(events_error),
        region=region,
        excess=excess_of(tests, outcome, fit.window_background),
        window=outcome.window,
        fit=PeakFit(lows, highs, fit.counts, fit.best.background, fit.best.peak),
    )
    low, high = mass_at(fit.mask()).tolist()
    return peak, (low, high)


def background_fit(tests: WindowTests, outcome: Outcome) -> PeakFit:
    """The leading region's spectrum without a peak: a smooth curve through the window too."""
    spectrum, region = tests.spectrum, region_of(outcome, tests.plan)
    hunt = BumpHunt.choose(tests.slices(outcome.interval, ()))
    slices = hunt.slices
    events = slices.count(region.contains(spectrum.mass, spectrum.columns)[slices.rows])
    counts = Counts(slices.places, events)
    background = counts.fit(counts.polynomial(hunt.degree)).rates[0]
    lows, highs = (
        tests.plan.mass_at(slices.centre + slices.width * (slices.places + half / PER_WIDTH))
        for half in (-0.5, 0.5)
    )
    return PeakFit(lows, highs, events, background, np.zeros(len(events)))


def excess_of(tests: WindowTests, outcome: Outcome, background: float | None = None) -> Excess:
    """The region's count in its window. By default the background is a curve through the sides."""
    spectrum, region = tests.spectrum, region_of(outcome, tests.plan)
    selected = region.contains(spectrum.mass, spectrum.columns)
    if background is None:
        hunt = BumpHunt.choose(tests.slices(outcome.interval, ()))
        counts = Counts(hunt.slices.places, hunt.slices.count(selected[hunt.slices.rows]))
        background = counts.background(hunt.degree)
    in_window = spectrum.is_between(*outcome.interval)
    selected &= in_window
    ranges = {}
    for name in region.cuts.features if selected.any() else ():
        values = spectrum.columns[name]
        ends = region.cuts.ranges.get(name) or np.quantile(values[selected], [0.1, 0.9])
        limits = values[in_window].min(), values[in_window].max()
        low, high = np.where(np.isinf(ends), limits, ends).tolist()
        ranges[name] = low, high
    return Excess(ranges, int(selected.sum()), background, is_box=not region.cuts.cuts)
