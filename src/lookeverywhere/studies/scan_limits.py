"""The pseudo-data on which a scan sets its limits, in the window that holds a signal best."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.methods.finding import LOG_THREE_SIGMA, TooFewEventsError
from lookeverywhere.methods.method import Method
from lookeverywhere.resonance.candidates import Comparison
from lookeverywhere.resonance.inclusive import BumpHunt
from lookeverywhere.resonance.peaks import Found
from lookeverywhere.resonance.scanning import Limits
from lookeverywhere.resonance.slices import Slices, Spectrum
from lookeverywhere.resonance.window_tests import INCLUSIVE_SHARE, Outcome, WindowTests
from lookeverywhere.resonance.windows import Interval, Plan, position_of
from lookeverywhere.results.limit import SignalLimit
from lookeverywhere.results.mass_region import is_between
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool, rows_of
from lookeverywhere.samples.signals import Signal
from lookeverywhere.studies.limits import Limiter

# Beside its features, each signal event carries these. No column's name can hold a line break.
_DATA, _TEMPLATE, _SLICE = "chance\nof data", "chance\nof template", "inclusive\nslice"


def limits_of(limiter: Limiter | None, plan: Plan) -> Limits | None:
    """What a scan calls once it has run. Refuses beforehand if no signal is in its range."""
    if limiter is None:
        return None
    low, high = plan.extent(0)
    usable = [one for one in limiter.signals if one.is_usable]
    peaks = [_peak_of(one.events.columns[one.events.names[-1]], plan) for one in usable]
    if not any(low <= peak <= high for peak in peaks):
        raise InputError(
            f"{usable[0].events.source} peaks at {peaks[0]:.4g}, outside the range to "
            f"scan, {low:g} to {high:g}. Widen the range, or check the units."
        )
    return partial(_scan_limits, limiter)


def _scan_limits(
    limiter: Limiter, data: Events, tests: WindowTests, found: Found
) -> tuple[SignalLimit, ...]:
    """The mass is the first column of `data`."""
    return limiter.each(partial(_scan_limit, limiter, tests, found), data.names, tests.runner)


def _scan_limit(limiter: Limiter, tests: WindowTests, found: Found, signal: Signal) -> SignalLimit:
    mass, *features = signal.events.names
    masses, columns = signal.events.columns[mass], signal.events.only(features).columns
    peak, data = _peak_of(masses, tests.plan), tests.spectrum
    stated, signal = signal.mass or peak, replace(signal, mass=signal.mass or peak)
    if (window := _window_for(masses, peak, tests.plan)) is None:
        return limiter.none(signal, f"It peaks at {peak:.4g}, in no window.")
    spectrum = Spectrum.of(masses, columns, tests.plan.relative, data.seed, like=data)
    limit = _window_limit(limiter, signal, spectrum, tests, found.outcomes[window])
    if abs(peak - stated) > window[1] - window[0]:
        limit = replace(
            limit, reason=f"Its events peak at {peak:.4g}. {limit.reason or ''}".strip()
        )
    return replace(limit, window=window)


def _peak_of(masses: Floats, plan: Plan) -> float:
    """The median of the shortest interval that holds half of the events."""
    ordered = np.sort(position_of(masses.astype(float), plan.relative))
    half = len(ordered) // 2
    start = int(np.argmin(ordered[half:] - ordered[: len(ordered) - half]))
    return float(f"{plan.mass_at(ordered[start + half // 2]):.4g}")


def _window_for(masses: Floats, peak: float, plan: Plan) -> Interval | None:
    """By the signal alone: a choice by the data would favour a deficit."""

    def merit(window: Interval) -> float:
        return is_between(masses, *window).sum() / np.ptp(plan.positions(window)) ** 0.5

    return max((one for one in plan.windows if one[0] <= peak <= one[1]), key=merit, default=None)


def _window_limit(
    limiter: Limiter, signal: Signal, spectrum: Spectrum, tests: WindowTests, outcome: Outcome
) -> SignalLimit:
    window, sidebands, hunt = outcome.window, outcome.sidebands, outcome.hunt
    if hunt is None:
        return limiter.none(signal, f"Its window was not searched ({window.reason or 'blind'}).")
    # Where the sidebands do not describe the background, a deficit could hide the signal.
    names = tuple(name for name in spectrum.columns if name not in window.features_at_fault)
    hunt = hunt if hunt.log_closure_pvalue > LOG_THREE_SIGMA else None
    columns: dict[str, Array] = {}
    pool = None
    if sidebands is not None and names and sidebands.log_pvalue(names) > LOG_THREE_SIGMA:
        pool = Comparison.of(sidebands, names, tests.runner.stream(f"deal{outcome.label}")).pool
        slices = sidebands.slices.of_other(spectrum)
        own = replace(sidebands, slices=slices).columns(names)
        own |= zip((_DATA, _TEMPLATE), (x[slices.slice_of] for x in sidebands.shares), strict=True)
        columns |= {name: _spread(values, slices, 0) for name, values in own.items()}
    if hunt is not None:
        slices = hunt.slices.of_other(spectrum)
        columns[_SLICE] = _spread(slices.slice_of, slices, len(slices.places))
    if not columns:
        return limiter.none(signal, "Its window's sidebands fail closure.")
    testbed = _Window(
        tests.method, pool, hunt and hunt.with_counts(hunt.slices.events), outcome.label
    )
    observed = testbed.statistic(pool, hunt, tests.runner)
    limit = limiter.limit(signal, columns, testbed, observed, tests.runner)
    if window.lowered_by and math.isfinite(limit.observed):
        doubt = f"It is weakened by an excess that the p-value puts down to {window.lowered_by}."
        return replace(limit, reason=doubt)
    return limit


def _spread(values: Array, slices: Slices, elsewhere: int) -> Array:
    """From the events of the slices to all events of their spectrum."""
    every = np.full(len(slices.spectrum.mass), elsewhere, values.dtype)
    every[slices.rows] = values
    return every


@dataclass(frozen=True, eq=False)
class _Window:
    """Its two tests before their checks, which only ever doubt an excess."""

    method: Method
    pool: Pool | None
    hunt: BumpHunt | None
    label: str

    def statistic(self, pool: Pool | None, hunt: BumpHunt | None, runner: Runner) -> float:
        found = [-math.inf if hunt is None else hunt.evidence() + math.log(INCLUSIVE_SHARE)]
        if pool is not None and pool.data_events and pool.template_events:
            try:
                evidence = self.method.run(pool, runner, self.label).evidence
                found.append(evidence + math.log1p(-INCLUSIVE_SHARE))
            except TooFewEventsError:
                pass
        return max(found)

    def evidence(self, signal: Columns, rng: np.random.Generator) -> float:
        pool, hunt = self.pool, self.hunt
        if pool is not None:
            # The signal's flanks join the template, with the chances of their slices.
            data, template = pool.shuffled(rng)
            draws = rng.random(len(signal[_DATA]))
            as_data, as_template = draws < signal[_DATA], draws >= 1 - signal[_TEMPLATE]
            data = Pool.of(data, rows_of(signal, as_data)).columns
            pool = Pool.of(data, template, rows_of(signal, as_template & ~as_data))
        if hunt is not None:
            added = np.bincount(signal[_SLICE], minlength=len(hunt.slices.places) + 1)[:-1]
            hunt = hunt.with_counts(hunt.background_counts(rng) + added)
        return self.statistic(pool, hunt, Runner.within_toy(rng))
