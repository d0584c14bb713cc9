"""Search each mass window, and put the findings into one result."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.methods.finding import breakdown_tolerance
from lookeverywhere.methods.method import Method
from lookeverywhere.resonance.band_search import BandSearch, Spectrum
from lookeverywhere.resonance.window_checks import check_window
from lookeverywhere.resonance.windows import Bands
from lookeverywhere.results.scan import MassSpectrum, ScanResult, Window
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.copies import refuse_copies_within
from lookeverywhere.samples.labels import varying_features
from lookeverywhere.samples.pool import Pool, rows_of
from lookeverywhere.samples.weights import unweighted
from lookeverywhere.stats.counting import bonferroni

_SPECTRUM_BINS = 60
_BLIND_NOTE = (
    "The scan is blind window by window: each window's events serve in its neighbours' sidebands."
)


def scan_result(
    sample: Events,
    planned: list[Bands],
    method: Method,
    blind: bool,
    runner: Runner,
    provenance: Provenance,
) -> ScanResult:
    sample = unweighted(sample, runner.stream("unweighting"))
    spectrum, notes = _spectrum(sample, planned)
    windows: list[Window] = []
    best_window, best_test = None, None
    for bands in planned:
        window, test = check_window(spectrum, bands, method, blind, runner)
        windows.append(window)
        # Only the best test is kept, so memory does not grow with the number of windows.
        if test and (
            best_window is None or (window.log_pvalue or 0) < (best_window.log_pvalue or 0)
        ):
            best_window, best_test = window, test

    log_pvalue = breakdown = excess = None
    histograms: tuple[Any, ...] = ()
    if best_window and best_test:
        log_pvalue = float(bonferroni(best_window.log_pvalue, len(planned)))
        excess, histograms = best_test.describe()

        def log_pvalue_at(tolerance: float) -> float:
            in_window = best_test.checked(best_test.finding.log_pvalue_at(tolerance), tolerance)
            return in_window + math.log(len(planned))

        breakdown = breakdown_tolerance(log_pvalue, log_pvalue_at, method.settings["tolerance"])
    tolerance = method.settings["tolerance"]
    return ScanResult(
        log_pvalue=log_pvalue,
        kind=None if log_pvalue is None else "bound",
        null=f"the features' shape varies smoothly with {sample.names[-1]}"
        + (f", to within {100 * tolerance:g} %" if tolerance else "")
        + " (rates are not compared)",
        method=method.label,
        mass=sample.names[-1],
        features=tuple(name for name in sample.names if name in spectrum.columns),
        blind=blind,
        windows=tuple(windows),
        best_window=best_window,
        breakdown_tolerance=breakdown,
        excess=excess,
        histograms=histograms,
        spectrum=None if blind else _mass_spectrum(spectrum, planned, best_test),
        notes=(*sample.notes, *notes, *[_BLIND_NOTE] * blind),
        provenance=provenance,
    )


def _spectrum(sample: Events, planned: list[Bands]) -> tuple[Spectrum, list[str]]:
    """The events that any band uses, in the order of their mass."""
    *names, mass_name = sample.names
    if not names:
        raise InputError(f"{sample.source} has no feature besides the mass, '{mass_name}'.")
    columns = Pool.of(sample.columns).columns
    mass = columns.pop(mass_name)
    rows = np.flatnonzero((mass >= planned[0].edges[0]) & (mass <= planned[-1].edges[-1]))
    if len(rows) < 2:
        raise InputError(
            f"{sample.source}: '{mass_name}' runs from {mass.min():.4g} to {mass.max():.4g}, which "
            "misses the range to scan. Check its units."
        )
    rows = rows[np.argsort(mass[rows], kind="stable")]
    columns, mass = rows_of(columns, rows), mass[rows]
    used = Events(columns, sample.source)
    names, notes = varying_features(used)
    refuse_copies_within(replace(used, columns={mass_name: mass, **columns}))
    return Spectrum(mass, {name: columns[name] for name in names}), notes


def _mass_spectrum(
    spectrum: Spectrum, planned: list[Bands], best: BandSearch | None
) -> MassSpectrum:
    edges = np.linspace(planned[0].edges[0], planned[-1].edges[-1], _SPECTRUM_BINS + 1)
    rows = None if best is None else best.selected_rows()
    selected = None if rows is None else np.histogram(spectrum.mass[rows], edges)[0]
    return MassSpectrum(edges, np.histogram(spectrum.mass, edges)[0], selected)
