"""Prepare a sample for a scan, run it, and put the findings into one result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.methods.description import describe
from lookeverywhere.methods.finding import Selection
from lookeverywhere.methods.kernel.search import KernelSearch
from lookeverywhere.methods.method import Method
from lookeverywhere.resonance.candidates import Comparison
from lookeverywhere.resonance.peaks import (
    Found,
    background_fit,
    excess_of,
    excesses_at_ends,
    find_peaks,
    measure,
    region_of,
)
from lookeverywhere.resonance.slices import FARTHEST_REACH, Spectrum
from lookeverywhere.resonance.window_tests import Outcome, WindowTests, overlap
from lookeverywhere.resonance.windows import Plan, position_of
from lookeverywhere.results.excess import Excess, FeatureHistograms
from lookeverywhere.results.limit import SignalLimit
from lookeverywhere.results.mass_region import MassRegion, is_between
from lookeverywhere.results.region import within
from lookeverywhere.results.scan import ScanResult
from lookeverywhere.results.scan_parts import MassSpectrum
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.copies import refuse_copies_within
from lookeverywhere.samples.labels import varying_features
from lookeverywhere.samples.pool import Columns, Pool, rows_of
from lookeverywhere.samples.weights import unweighted

Limits = Callable[[Events, WindowTests, Found], tuple[SignalLimit, ...]]

_BINS_PER_WIDTH, _FEWEST_BINS, _MOST_BINS = 4, 60, 400
_GAPS_NOTE = "The step exceeds the width, so the masses between the windows were not searched."
_BLIND_NOTE = (
    "The scan is blind window by window: each window's events serve in its neighbours' sidebands, "
    "where a signal shows. To hide a range of masses from the whole scan, use blind_range."
)


@dataclass(frozen=True)
class MassScan:
    """A scan with all its settings. It must pickle, to travel to Dask's workers."""

    plan: Plan
    method: Method
    mass: str

    @classmethod
    def of(cls, plan: Plan, method: Method, mass: str) -> "MassScan":
        if not isinstance(method.settings.get("bins", 0), int):
            raise InputError("A scan moves the features, so bins takes a number and not edges.")
        if isinstance(method, KernelSearch):
            # A slight misfit of the sidebands is itself a broad difference.
            method = replace(method, compact_only=True)
        return cls(plan, method, mass)

    def refuse_other_range(self, sample: Events) -> None:
        mass = sample.columns[self.mass]
        if not overlap(self.plan.extent(1), (mass.min(), np.nextafter(mass.max(), np.inf))):
            raise InputError(
                f"{sample.source}: '{self.mass}' runs from {mass.min():.4g} to {mass.max():.4g}, "
                "which misses the range to scan. Check its units."
            )

    def in_reach(self, columns: Columns) -> dict[str, Floats]:
        used = is_between(columns[self.mass], *self.plan.extent(FARTHEST_REACH + 1))
        if self.plan.blind_range is not None:
            used &= ~is_between(columns[self.mass], *self.plan.blind_range)
        return Pool.of(rows_of(columns, used)).columns

    def tests(self, columns: Columns, runner: Runner) -> WindowTests:
        """`columns` are in reach."""
        features = {name: column for name, column in columns.items() if name != self.mass}
        seed = int(runner.stream("ties").integers(2**63))
        spectrum = Spectrum.of(columns[self.mass], features, self.plan.relative, seed)
        return WindowTests(spectrum, self.plan, self.method, runner)


def visible(plan: Plan, sample: Events) -> Events:
    """Without the events in the blind range, or any count or row number that includes them.

    The mass is the last column.
    """
    if plan.blind_range is None:
        return sample
    notes = tuple(note for note in sample.notes if not note.startswith(f"{sample.source}: kept"))
    kept = sample.take(~is_between(sample.columns[sample.names[-1]], *plan.blind_range))
    return replace(kept, source=f"{sample.source} without blind_range", notes=notes, rows=None)


def scan_result(
    scan: MassScan, sample: Events, limits: Limits | None, runner: Runner, provenance: Provenance
) -> ScanResult:
    sample = unweighted(sample, runner.stream("unweighting"))
    used = Events(scan.in_reach(sample.columns), sample.source).checked()
    names, notes = varying_features(used)
    if scan.mass not in names:
        raise InputError(f"{sample.source}: the mass '{scan.mass}' is constant.")
    features = tuple(name for name in names if name != scan.mass)
    used = replace(used, columns={name: used.columns[name] for name in (scan.mass, *features)})
    refuse_copies_within(used)
    tests = scan.tests(used.columns, runner)
    found = find_peaks(tests)
    ranked = found.ranked()
    peaks = tuple(measure(tests, x, found.masks_but(x))[0] for x in ranked if found.peaks)
    best = ranked[0] if ranked else None
    region = region_of(best, scan.plan) if best else None
    excess = peaks[0].excess if peaks else excess_of(tests, best) if best else None
    has_gaps = (scan.plan.settings["step"] or 0) > float(np.max(scan.plan.settings["width"]))
    tolerance = scan.method.settings["tolerance"]
    return ScanResult(
        log_pvalue=tests.global_log_pvalue(best.log_pvalue) if best else None,
        kind=None if best is None else "asymptotic" if best.is_inclusive else "bound",
        null=f"near each window, the spectrum of {scan.mass} and the features' shape vary smoothly "
        "with it" + (f", to within {100 * tolerance:g} %" if tolerance else ""),
        method=scan.method.label,
        mass=scan.mass,
        features=features,
        blind=scan.plan.blind,
        windows=tuple(outcome.window for outcome in found.outcomes.values()),
        best_window=best.window if best else None,
        peaks=peaks,
        at_ends=excesses_at_ends(tests, found),
        region=region,
        fit=background_fit(tests, best) if best and not peaks else None,
        breakdown_tolerance=best.breakdown_tolerance if best else None,
        excess=excess,
        histograms=_histograms(tests, best, excess) if best and excess else (),
        spectrum=None if scan.plan.blind else _mass_spectrum(tests, region),
        limits=limits(used, tests, found) if limits else (),
        notes=(*sample.notes, *notes, *[_BLIND_NOTE] * scan.plan.blind, *[_GAPS_NOTE] * has_gaps),
        provenance=provenance,
    )


def _histograms(tests: WindowTests, best: Outcome, excess: Excess) -> tuple[FeatureHistograms, ...]:
    if best.sidebands is None or best.candidate is None or not best.window.events:
        return ()
    names = tuple(tests.spectrum.columns)
    pool = Comparison.of(best.sidebands, names, tests.runner.stream("histograms")).pool
    if not pool.data_events or not pool.template_events:
        return ()
    region, selection = best.candidate.region, None
    if excess.ranges:
        box = {name: within(pool.columns[name], *ends) for name, ends in region.ranges.items()}
        selection = Selection(region.contains(pool.columns), np.ones(len(pool), bool), box)
    histograms = describe(pool, selection)[1]
    return tuple(one for one in histograms if one.name in excess.ranges or not excess.ranges)


def _mass_spectrum(tests: WindowTests, region: MassRegion | None) -> MassSpectrum:
    plan, spectrum = tests.plan, tests.spectrum
    ends = position_of(np.array(plan.extent(2)), plan.relative)
    low, high = np.clip(ends, spectrum.position[0], spectrum.position[-1])
    narrowest = np.ptp(plan.positions(plan.windows[0]))
    # Whole fractions of the first window, so that its edges are among the bins'.
    per_width = max(_BINS_PER_WIDTH, 2 * round(_FEWEST_BINS / 2 * narrowest / np.ptp(ends)))
    step = max(narrowest / per_width, np.ptp(ends) / _MOST_BINS)
    origin = plan.positions(plan.windows[0])[0]
    steps = np.arange(np.floor((low - origin) / step), np.floor((high - origin) / step) + 2)
    edges = np.array([float(f"{edge:.12g}") for edge in plan.mass_at(origin + step * steps)])

    def counts(mass: Floats) -> Any:
        return np.diff(np.sort(mass).searchsorted(edges.astype(mass.dtype)))

    if region is None:
        return MassSpectrum(edges, counts(spectrum.mass), None)
    selected = region.contains(spectrum.mass, spectrum.columns)
    return MassSpectrum(edges, counts(spectrum.mass), counts(spectrum.mass[selected]))
