"""Test one window: choose its sidebands, search the features and the spectrum, and combine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lookeverywhere.methods.finding import LOG_THREE_SIGMA, breakdown_tolerance
from lookeverywhere.methods.method import Method
from lookeverywhere.resonance.candidates import (
    Candidate,
    Comparison,
    Tested,
    search_features,
    search_spectrum,
)
from lookeverywhere.resonance.closure import Sidebands, choose_sidebands
from lookeverywhere.resonance.inclusive import BumpHunt
from lookeverywhere.resonance.slices import PER_WIDTH, Slices, Spectrum
from lookeverywhere.resonance.windows import Interval, Plan
from lookeverywhere.results.scan_parts import Window
from lookeverywhere.runner.runner import Runner
from lookeverywhere.stats.counting import bonferroni
from lookeverywhere.stats.tails import significance_of

INCLUSIVE_SHARE = 0.2  # of a window's p-value, by the weighted Bonferroni rule
_FEWEST_WINDOW_SLICES = 6
_FEWEST_SLICES_A_SIDE, _FEWEST_SIDE_SLICES = 2, 6
_FEWEST_SIDE_EVENTS = 5
_NAMED_FROM, _NAMED_COST = 2.0, 0.1  # sigma: the windows, and the losses, whose cause is named


@dataclass(frozen=True, eq=False)
class Outcome:
    """A window's result, and what describing its leading candidate takes."""

    window: Window
    candidate: Candidate | None = None
    sidebands: Sidebands | None = None  # None where the features could not be compared
    is_inclusive: bool = False
    log_pvalue_before_closure: float = 0.0
    breakdown_tolerance: float | None = None
    # Relative, of the candidate that was strongest before the checks. A certain edge has none:
    # tried again without its plateau, it would pass for a peak.
    unchecked_excess: float = 0.0
    hunt: BumpHunt | None = None  # None where the window was not searched
    label: str = ""  # of its random numbers

    @property
    def log_pvalue(self) -> float:
        return self.window.log_pvalue or 0.0

    @property
    def interval(self) -> Interval:
        return self.window.low, self.window.high


@dataclass(frozen=True, eq=False)
class WindowTests:
    """Tests the windows of one sample. A window is tested again only if a new mask touches it."""

    spectrum: Spectrum
    plan: Plan
    method: Method
    runner: Runner
    _known: dict[str, Outcome] = field(default_factory=dict)

    def slices(self, window: Interval, masks: Sequence[Interval]) -> Slices:
        every = [self.plan.positions(mask) for mask in (*self.plan.masks, *masks)]
        return Slices.around(self.spectrum, self.plan.positions(window), every, self.plan.reach)

    def global_log_pvalue(self, log_pvalue: float) -> float:
        return float(bonferroni(log_pvalue, len(self.plan.windows)))

    def test(self, window: Interval, masks: Sequence[Interval] = ()) -> Outcome:
        slices = self.slices(window, masks)
        # It names the checkpoints and random numbers, so it tells apart the slices in use.
        steps = np.floor(slices.places * PER_WIDTH).astype(int)
        runs = np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1)
        spans = " ".join(f"{run[0]}..{run[-1]}" for run in runs if len(run))
        label = f" for {window[0]:.12g} to {window[1]:.12g} (slices {spans})"
        if label not in self._known:
            self._known[label] = self._test(window, slices, label)
        return self._known[label]

    def _test(self, interval: Interval, slices: Slices, label: str) -> Outcome:
        plan, names = self.plan, tuple(self.spectrum.columns)
        is_blind = plan.blind or (plan.blind_range and overlap(plan.blind_range, interval))
        events = None if is_blind else int(self.spectrum.is_between(*interval).sum())
        window = Window(low=interval[0], high=interval[1], events=events)
        is_whole = slices.in_window.sum() >= _FEWEST_WINDOW_SLICES
        if not is_whole and not is_blind:
            is_masked = any(overlap(mask, interval) for mask in plan.masks)
            return Outcome(replace(window, reason="masked" if is_masked else "beyond the data"))
        if lack := _lack_of_sidebands(slices):
            return Outcome(replace(window, reason=lack))
        # The features need events on both sides, where the spectrum's fit can do without.
        can_compare = names and min(map(np.count_nonzero, slices.sides())) >= _FEWEST_SLICES_A_SIDE
        sidebands = choose_sidebands(slices, names) if can_compare else None
        hunt = BumpHunt.choose(slices)
        window = _with_closure(window, sidebands, hunt, plan)
        if is_blind:
            return Outcome(window)
        inclusive = search_spectrum(hunt, self.method.settings["tolerance"])
        tests = [(INCLUSIVE_SHARE if names else 1.0, inclusive)]
        if sidebands is not None and slices.events[slices.in_window].any():
            tests += self._search_features(sidebands, label)
            sidebands.slices.forget_events()
        window = replace(window, log_inclusive_pvalue=inclusive[0].log_pvalue)
        return replace(self._combined(window, tests, sidebands), hunt=hunt, label=label)

    def _search_features(self, sidebands: Sidebands, label: str) -> list[tuple[float, Tested]]:
        """Where some features miss closure, their misfit could hide a peak in the others."""
        names = tuple(self.spectrum.columns)
        sound = tuple(name for name in names if name not in sidebands.at_fault())
        choices = {label: names}
        if sound and sound != names:
            choices[f"{label}, without the features at fault"] = sound
        tests = []
        for own_label, chosen in choices.items():
            comparison = Comparison.of(sidebands, chosen, self.runner.stream(f"deal{label}"))
            if tested := search_features(comparison, self.method, self.runner, own_label):
                tests.append(((1 - INCLUSIVE_SHARE) / len(choices), tested))
        return tests

    def _combined(
        self, window: Window, tests: list[tuple[float, Tested]], sidebands: Sidebands | None
    ) -> Outcome:
        def best(log_pvalues: list[float]) -> tuple[float, int]:
            weighted = np.subtract(log_pvalues, np.log([share for share, _ in tests]))
            return min(0.0, float(weighted.min())), int(weighted.argmin())

        candidates = [candidate for _, (candidate, _) in tests]
        log_pvalue, leading = best([one.log_pvalue for one in candidates])
        log_unchecked, strongest = best([one.log_raw_pvalue for one in candidates])
        candidate = candidates[leading]
        is_limit = candidate.limited_by_toys and candidate.checked(-math.inf) < candidate.log_pvalue
        window = replace(window, log_pvalue=log_pvalue, limited_by_toys=is_limit)
        before, after = significance_of([log_unchecked, log_pvalue])
        if before >= _NAMED_FROM and before - after >= _NAMED_COST:
            window = replace(
                window,
                log_unchecked_pvalue=log_unchecked,
                lowered_by=candidates[strongest].lowered_by(),
                log_unvalidated_pvalue=log_unchecked if before >= 3 > after else None,
            )

        def log_pvalue_at(tolerance: float) -> float:
            # A test that is under 3 sigma already has no say in when the window falls to that.
            raised = [
                one.checked(raw_at(tolerance)) if one.log_pvalue < LOG_THREE_SIGMA else 0.0
                for _, (one, raw_at) in tests
            ]
            return best(raised)[0] + math.log(len(self.plan.windows))

        before_closure = best([one.log_pvalue_before_closure for one in candidates])[0]
        breakdown = breakdown_tolerance(
            self.global_log_pvalue(log_pvalue), log_pvalue_at, self.method.settings["tolerance"]
        )
        is_edge = any(rival.is_certain for rival in candidates[strongest].rivals)
        excess = 0.0 if is_edge else candidates[strongest].relative_excess
        return Outcome(
            window, candidate, sidebands, leading == 0, before_closure, breakdown, excess
        )


def overlap(first: Interval, second: Interval) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _lack_of_sidebands(slices: Slices) -> str | None:
    lengths = [len(side) for side in slices.sides()]
    if min(lengths) < _FEWEST_SLICES_A_SIDE or sum(lengths) < _FEWEST_SIDE_SLICES:
        return "no room for a sideband"
    if slices.events[~slices.in_window].sum() < _FEWEST_SIDE_EVENTS:
        return f"the sidebands have under {_FEWEST_SIDE_EVENTS} events"
    return None


def _with_closure(
    window: Window, sidebands: Sidebands | None, hunt: BumpHunt, plan: Plan
) -> Window:
    """That of the features or, where they cannot be compared, of the inclusive spectrum."""
    log_pvalue = hunt.log_closure_pvalue if sidebands is None else sidebands.log_pvalue()
    slices, closed = (sidebands or hunt).slices, log_pvalue > LOG_THREE_SIGMA
    return replace(
        window,
        closed=closed,
        reason=None if closed else "the sidebands fail closure",
        log_closure_pvalue=log_pvalue,
        features_at_fault=() if sidebands is None or closed else sidebands.at_fault(),
        sidebands=tuple(float(plan.mass_at(end)) for end in slices.span()),
        moved=tuple(sidebands.motions) if sidebands else (),
    )
