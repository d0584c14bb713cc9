"""The `scan` verb: a search for a resonance of unknown mass, with sidebands as the template."""

from __future__ import annotations  # keeps help() readable

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Names, Source, read_samples
from lookeverywhere.methods.finding import breakdown_tolerance
from lookeverywhere.methods.procedure import MethodOptions, Procedure, make_procedure
from lookeverywhere.resonance.band_search import BandSearch, Spectrum
from lookeverywhere.resonance.window_checks import check_window
from lookeverywhere.resonance.windows import Bands, plan_windows
from lookeverywhere.results.scan import MassSpectrum, ScanResult, Window
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Pool, rows_of
from lookeverywhere.samples.preparation import varying_features
from lookeverywhere.samples.repeats import refuse_copied_rows
from lookeverywhere.stats.counting import bonferroni
from lookeverywhere.verbs.frame import Folder, Seed, run_verb

_SPECTRUM_BINS = 60
_BLIND_NOTE = (
    "The scan is blind window by window: each window's events serve in its neighbours' sidebands."
)


def scan(
    data: Source,
    *,
    mass: str,
    range: Sequence[float],
    width: float,
    step: float | None = None,
    sideband: float | None = None,
    relative: bool = False,
    blind: bool = False,
    features: Names = None,
    exclude: Names = None,
    where: str | None = None,
    toys: int | None = None,
    rng: Seed = None,
    jobs: int | None = None,
    client: Any = None,
    out: Folder = None,
    overwrite: bool = False,
    **method_options: Unpack[MethodOptions],
) -> ScanResult:
    """Search each mass window against its sidebands, with one p-value for all windows.

    The p-value is valid where the background varies smoothly with mass. A window counts only if
    its sidebands pass a closure check that does not look at it.

    Parameters
    ----------
    data : array, table or path
    mass : str
        The resonant column, or ``name=expression``. It is not a feature.
    range : (float, float)
        The lowest and highest mass in a window. The data must reach two sidebands beyond.
    width : float
    step, sideband : float, optional
        The distance between windows and each sideband's width; by default half of `width`.
    relative : bool, default False
        Take these three as fractions of the mass: 0.1 for 10 %.
    blind : bool, default False
        Run the closure checks alone.
    method, split, folds, cuts, bins, early_stopping, toys, tolerance, and the rest
        As in `search`.

    Returns
    -------
    ScanResult
        Its `pvalue` is None if the scan is blind or no window closes.
    """
    procedure = make_procedure(toys=toys, **method_options)
    if not isinstance(procedure.options.get("bins", 0), int):
        raise InputError("A scan moves the features, so bins takes a number and not edges.")
    planned = plan_windows(range, width, step, sideband, relative)
    (sample,) = read_samples(
        {"data": data}, features=features, exclude=exclude, where=where, also=[mass]
    )

    def compute(runner: Runner, provenance: Provenance) -> ScanResult:
        return _scan(sample, planned, procedure, blind, runner, provenance)

    lengths = {"width": width, "step": step, "sideband": sideband, "relative": relative}
    options = {"mass": mass, "range": list(map(float, range)), **lengths, "blind": blind}
    return run_verb(
        "scan",
        compute,
        options=options | {"features": sample.names[:-1], "where": where, **procedure.options},
        inputs={"data": sample.arrays},
        rng=rng,
        jobs=jobs,
        client=client,
        out=out,
        overwrite=overwrite,
    )


def _scan(
    sample: Events,
    planned: list[Bands],
    procedure: Procedure,
    blind: bool,
    runner: Runner,
    provenance: Provenance,
) -> ScanResult:
    spectrum, notes = _spectrum(sample, planned)
    windows: list[Window] = []
    best_window, best_test = None, None
    for bands in planned:
        window, test = check_window(spectrum, bands, procedure, blind, runner)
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

        breakdown = breakdown_tolerance(log_pvalue, log_pvalue_at, procedure.search.tolerance)
    tolerance = procedure.search.tolerance
    return ScanResult(
        log_pvalue=log_pvalue,
        kind=None if log_pvalue is None else "bound",
        null=f"the features' shape varies smoothly with {sample.names[-1]}"
        + (f", to within {100 * tolerance:g} %" if tolerance else "")
        + " (rates are not compared)",
        method=procedure.label,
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
    names, notes = varying_features(columns)
    # Copies share their mass, so every other mass value makes two halves that keep them together.
    is_odd = np.cumsum(np.diff(mass, prepend=mass[0]) > 0) % 2 == 1
    if is_odd.any():
        halves = [[columns[name][half] for name in names] for half in (is_odd, ~is_odd)]
        refuse_copied_rows(halves, [f"Half of {sample.source}"] * 2)
    return Spectrum(mass, {name: columns[name] for name in names}), notes


def _mass_spectrum(
    spectrum: Spectrum, planned: list[Bands], best: BandSearch | None
) -> MassSpectrum:
    edges = np.linspace(planned[0].edges[0], planned[-1].edges[-1], _SPECTRUM_BINS + 1)
    rows = None if best is None else best.selected_rows()
    selected = None if rows is None else np.histogram(spectrum.mass[rows], edges)[0]
    return MassSpectrum(edges, np.histogram(spectrum.mass, edges)[0], selected)
