"""The `significance` verb."""

from __future__ import annotations  # keeps help() readable

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.errors import (
    InputError,
    check_choice,
    check_count,
    check_positive,
    refuse_options,
)
from lookeverywhere.files.reader import Source
from lookeverywhere.likelihood.analysis import analyse
from lookeverywhere.likelihood.coupling import CouplingCurve
from lookeverywhere.likelihood.inputs import read_inputs, replacement_yield, yields_of
from lookeverywhere.likelihood.templates import build_model
from lookeverywhere.report.exports import check_export, write_export
from lookeverywhere.results.significance import Alternative, SignificanceResult
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.verbs.frame import Folder, Seed, run_verb

MOST_TOYS = 10_000_000


def significance(
    background: Source | Sequence[Source],
    signal: Source,
    *,
    observed: Source | None = None,
    background_yield: float | Sequence[float] | None = None,
    signal_yield: float | None = None,
    background_cross_section: float | Sequence[float] | None = None,
    signal_cross_section: float | None = None,
    luminosity: float | None = None,
    alternative: Alternative = "additive",
    score: str | None = None,
    background_weight: str | ArrayLike | None = None,
    signal_weight: str | ArrayLike | None = None,
    where: str | None = None,
    histograms: bool = False,
    bins: int | ArrayLike | None = None,
    cut: float | None = None,
    background_uncertainty: float = 0.0,
    simulation_statistics: bool = True,
    limit: bool = False,
    confidence_level: float | None = None,
    coupling: float | None = None,
    coupling_terms: Sequence[float] | None = None,
    toys: int | None = None,
    export: str | os.PathLike[str] | None = None,
    rng: Seed = None,
    jobs: int | None = None,
    client: Any = None,
    out: Folder = None,
    overwrite: bool = False,
) -> SignificanceResult:
    """Significances and limits from the scores that a frozen model gives to events.

    Parameters
    ----------
    background, signal : path, array, table or UHI histogram
        Scores of simulated events that the model was not trained on. `background` may be a list
        of samples, each with its own yield.
    observed : path, array, table or UHI histogram, optional
        Scores of the observed events; there may be none.
    background_yield, signal_yield : float
        The expected background and the excess over it, after `where` and before `cut`.
        Histograms are used as they are unless a yield is given.
    background_cross_section, signal_cross_section, luminosity : float, optional
        In place of yields: in fb and 1/fb.
    alternative : {"additive", "replacement"}
        Whether the signal sample adds to the background, or takes its place as an EFT sample
        does. Either way the alternative expects `background_yield` + `signal_yield` events, so
        that may be 0 or negative under replacement. A cross-section is that of the whole sample.
    score : str, optional
        The column or expression to use. By default ``score``, or else the only column.
    background_weight, signal_weight : str or array, optional
        A column, an expression or one weight per event. By default ``weight``, if there is one.
    where : str, optional
        Keep only the events that pass.
    histograms : bool
        Take plain arrays and files as events per bin, with an optional column ``variance``.
    bins : int or sequence, optional
        A number of equal bins, or edges. By default, edges follow the outermost 25, 50, 100, ...
        background events.
    cut : float, optional
        Keep only the scores on the signal's side of this value.
    background_uncertainty : float
        The relative uncertainty of the background's yield: 0.1 for 10 %.
    simulation_statistics : bool
        Count the finite size of the simulated background. Turn it off only if the template is
        known by other means, or the p-value will be too small.
    limit : bool
        Also set CLs upper limits on the signal strength, at `confidence_level` (0.95).
    coupling, coupling_terms : float, and a pair of floats, optional
        The coupling c of the signal sample, and a and b in cross-section = background's + a c +
        b c^2. The fit and the limits are then also quoted in c.
    toys : int, optional
        Also draw this many pseudo-experiments, as a cross-check and for the tail of q0.
    export : path, optional
        Write the model as a pyhf workspace (``.json``) or as histograms (``.root``).
    rng, jobs, client : optional
        The seed, the number of threads and a Dask client, all for `toys`.
    out : path, optional
        A folder for the result and the report. `overwrite` replaces another run or `export`.

    Returns
    -------
    SignificanceResult
        ``expected_significance`` is the median under the alternative. ``pvalue`` is the chance,
        under the background alone, of data at least as signal-like as `observed`, ties included.
        Both include all nuisances.

    Examples
    --------
    >>> result = significance([3.0], [8.0], observed=[9], histograms=True)
    >>> round(result.expected_significance, 2), round(result.significance, 2)
    (3.44, 2.67)
    """
    check_choice("alternative", alternative, ("additive", "replacement"))
    luminosity = None if luminosity is None else check_positive("luminosity", luminosity)
    level = _confidence_level(limit, confidence_level)
    curve = None
    if coupling is not None or coupling_terms is not None:
        if observed is None and not limit:
            raise InputError("A coupling is quoted for a fit or a limit. Add observed or limit.")
        curve = CouplingCurve(coupling, coupling_terms)
    if toys is None:
        refuse_options("a run without toys", client=client)
    else:
        toys = check_count("toys", toys, most=MOST_TOYS)
    if export is not None:
        check_export(Path(export), overwrite)
    backgrounds = yields_of("background", background_yield, background_cross_section, luminosity)
    if alternative == "replacement" and signal_yield is not None:
        signal_yield = replacement_yield(backgrounds, signal_yield)
    yields = backgrounds, yields_of("signal", signal_yield, signal_cross_section, luminosity)
    if luminosity is not None and not any(yields):
        raise InputError("A luminosity scales nothing by itself. Give the cross-sections too.")
    cut, uncertainty = _checked_cut(cut), _checked_uncertainty(background_uncertainty)
    notes: list[str] = []
    inputs = read_inputs(
        background,
        signal,
        observed,
        yields,
        (background_weight, signal_weight),
        histograms=histograms,
        score=score,
        where=where,
        notes=notes,
    )
    model = build_model(
        inputs,
        bins=bins,
        cut=cut,
        alternative=alternative,
        background_uncertainty=uncertainty,
        simulation_statistics=bool(simulation_statistics),
        notes=notes,
    )
    options = {
        "background_yield": yields[0],
        "signal_yield": inputs.signal_yield,
        "luminosity": luminosity,
        "alternative": alternative,
        # As text, because an edge may be infinite and JSON has no such number.
        "bins": None if bins is None else ",".join(map(str, np.atleast_1d(bins))),
        "cut": cut,
        "background_uncertainty": uncertainty,
        "simulation_statistics": model.simulation_statistics,
        "confidence_level": level,
        "coupling": curve and [curve.simulated, curve.linear, curve.quadratic],
        "toys": toys,
    }

    def compute(runner: Runner, provenance: Provenance) -> SignificanceResult:
        result = analyse(model, runner, provenance, luminosity, level, toys)
        quoted = curve.quote(result.fit, result.limit) if curve else None
        return replace(result, coupling=quoted, cut=cut, notes=(*notes, *result.notes))

    result = run_verb(
        "significance",
        compute,
        options=options,
        inputs=inputs.arrays(),
        rng=rng,
        jobs=jobs,
        client=client,
        out=out,
        overwrite=overwrite,
    )
    if export is not None:
        write_export(result, Path(export))
    return result


def _confidence_level(limit: bool, level: float | None) -> float | None:
    if not limit:
        refuse_options("a run without a limit", confidence_level=level)
        return None
    if level is not None and not 0.6 <= check_positive("confidence_level", level) <= 0.9999:
        raise InputError(f"confidence_level must be from 0.6 to 0.9999, not {level!r}.")
    return 0.95 if level is None else float(level)


def _checked_cut(cut: object) -> float | None:
    if cut is not None and not (isinstance(cut, Real) and math.isfinite(cut)):
        raise InputError(f"cut must be a finite number, not {cut!r}.")
    return None if cut is None else float(cut)


def _checked_uncertainty(uncertainty: float) -> float:
    if check_positive("background_uncertainty", uncertainty, or_zero=True) > 2:
        raise InputError(
            f"background_uncertainty is a fraction of at most 2: for {uncertainty:g} %, give "
            f"{uncertainty / 100:g}."
        )
    return float(uncertainty)
