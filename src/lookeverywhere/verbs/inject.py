"""The `inject` verb: how much signal would a procedure find?"""

from __future__ import annotations  # keeps help() readable

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError, check_count, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Names, Source, read_samples
from lookeverywhere.methods.finding import Finding
from lookeverywhere.methods.procedure import (
    DEFAULT_PERMUTATIONS,
    MOST_TOYS,
    MethodOptions,
    Procedure,
    make_procedures,
)
from lookeverywhere.results.calibration import Calibration
from lookeverywhere.results.injection import InjectionResult
from lookeverywhere.results.loading import load_calibration
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool, rows_of
from lookeverywhere.stats.improvement import max_sic
from lookeverywhere.studies.injection_curves import injection_curve
from lookeverywhere.studies.pseudo_data import Background
from lookeverywhere.verbs.calibrate import null_log_pvalues
from lookeverywhere.verbs.frame import Folder, Seed, run_verb

# The SIC is measured on at most so many left-over events, and where so many background ones pass.
_SIC_BACKGROUND, _SIC_SIGNAL, _SIC_FEWEST = 340_000, 20_000, 25


def inject(
    background: Source,
    signal: Source,
    *,
    events: int,
    signal_events: Sequence[int] | int,
    template_events: int | None = None,
    repeats: int = 10,
    toys: int | None = None,
    calibration: Calibration | str | os.PathLike[str] | None = None,
    features: Names = None,
    exclude: Names = None,
    where: str | None = None,
    rng: Seed = None,
    jobs: int | None = None,
    client: Any = None,
    out: Folder = None,
    overwrite: bool = False,
    **method_options: Unpack[MethodOptions],
) -> InjectionResult:
    """Replace some data events by signal, search, and repeat with new draws.

    Parameters
    ----------
    background, signal : array, table or path
        The pools to draw from. Events that a pseudo-experiment leaves over measure its SIC.
    events, template_events : int
        The sizes of each pseudo-experiment's data and template; equal by default.
    signal_events : list of int
        How many of the data events are signal.
    repeats : int, default 10
    toys : int, default 999
        The size of the null distribution that the repeats share, for "kfold" and "all".
    calibration : Calibration or path, optional
        A saved null distribution, in place of `toys`.
    method, split : one, or a list
        Every method is run with every split, all on the same draws.
    folds, cuts, bins, early_stopping, tolerance, and the rest
        As in `search`.

    Returns
    -------
    InjectionResult
    """
    procedures = make_procedures(**method_options)
    repeats = check_count("repeats", repeats, most=MOST_TOYS)
    sources = {"background": background, "signal": signal}
    samples = read_samples(sources, features=features, exclude=exclude, where=where)
    source = Background.of(samples[0], events, template_events)
    signal_columns = _signal_columns(samples[0], samples[1], source)
    levels = _levels(signal_events, source, samples[1])
    inputs = {role: sample.arrays for role, sample in zip(sources, samples, strict=True)}
    with_null = [procedure for procedure in procedures if procedure.needs_toys]
    if not with_null:
        refuse_options("methods that need no shared null", toys=toys, calibration=calibration)
    saved = None
    if calibration is not None:
        refuse_options("a study with a calibration", toys=toys)
        saved = load_calibration(calibration)
        inputs["calibration"] = [saved.log_pvalues]
        for procedure in with_null:
            saved.check_fits(
                procedure.options, tuple(signal_columns), events, source.template_events
            )
    elif with_null:
        toys = DEFAULT_PERMUTATIONS if toys is None else check_count("toys", toys, most=MOST_TOYS)

    def shared_null(procedure: Procedure, runner: Runner) -> Floats | None:
        if not procedure.needs_toys:
            return None
        if saved is not None:
            return saved.statistics
        label = f" without signal for {procedure.label}"
        return -null_log_pvalues(procedure, source, toys or 0, runner, label)[:, 0]

    def compute(runner: Runner, provenance: Provenance) -> InjectionResult:
        toy = partial(_one_injection, procedures, source, signal_columns, levels)
        outcomes = runner.run("injections", toy, repeats * len(levels))
        by_procedure = outcomes.reshape(repeats, len(levels), len(procedures), -1).transpose(
            2, 3, 1, 0
        )
        curves = tuple(
            injection_curve(procedure.label, levels, *numbers, null=shared_null(procedure, runner))
            for procedure, numbers in zip(procedures, by_procedure, strict=True)
        )
        return InjectionResult(
            signal_events=levels,
            repeats=repeats,
            features=tuple(signal_columns),
            data_events=source.data_events,
            template_events=source.template_events,
            curves=curves,
            notes=(*source.notes, *samples[1].notes),
            provenance=provenance,
        )

    options = {
        "procedures": [procedure.options for procedure in procedures],
        "events": source.data_events,
        "template_events": source.template_events,
        "signal_events": levels,
        "repeats": repeats,
        "toys": toys,
        "features": samples[0].names,
        "where": where,
    }
    return run_verb(
        "inject",
        compute,
        options=options,
        inputs=inputs,
        rng=rng,
        jobs=jobs,
        client=client,
        out=out,
        overwrite=overwrite,
    )


def _signal_columns(background: Events, signal: Events, source: Background) -> dict[str, Array]:
    """Those that vary in the background. Any other must be the same constant in the signal."""
    kept = source.columns or {}
    for name in signal.columns:
        if name not in kept and (signal.columns[name] != background.columns[name][0]).any():
            raise InputError(
                f"Column '{name}' is constant in {background.source} but differs in "
                f"{signal.source}, like a truth label. Leave it out with exclude."
            )
    return {name: signal.columns[name] for name in kept}


def _levels(signal_events: Any, source: Background, signal: Events) -> tuple[int, ...]:
    asked = list(signal_events) if np.iterable(signal_events) else [signal_events]
    levels = sorted({check_count("signal_events", n, 0, source.data_events) for n in asked})
    if not levels:
        raise InputError("signal_events is empty. Give at least one number.")
    if levels[-1] > len(signal):
        raise InputError(f"{signal.source} holds {len(signal):,} events, not {levels[-1]:,}.")
    return tuple(levels)


def _one_injection(
    procedures: list[Procedure],
    source: Background,
    signal: Columns,
    levels: tuple[int, ...],
    index: int,
    rng: np.random.Generator,
) -> list[list[float]]:
    """Per procedure: the raw and the global ln p (0 if that needs a shared null), and the SIC."""
    injected, background = levels[index % len(levels)], source.columns or {}
    signal_rows = rng.permutation(len(next(iter(signal.values()))))[: injected + _SIC_SIGNAL]
    rows = source.draw_rows(source.events + _SIC_BACKGROUND, rng)
    used = (
        rows_of(signal, signal_rows[:injected]),
        rows_of(background, rows[injected : source.events]),
    )
    pool = Pool(Pool.of(*used).columns, source.data_events)
    unseen = Pool.of(
        rows_of(signal, signal_rows[injected:]), rows_of(background, rows[source.events :])
    )
    runner, outcomes = Runner.within_toy(rng), []
    for procedure in procedures:
        finding = procedure.search.run(pool, runner)
        log_pvalue = 0.0 if procedure.needs_toys else finding.pvalue.log
        outcomes.append([min(finding.log_raw_pvalues), log_pvalue, _sic(finding, unseen)])
    return outcomes


def _sic(finding: Finding, unseen: Pool) -> float:
    """`unseen` has signal in the place of data. Several models' scores are pooled."""
    if not unseen.data_events or unseen.template_events < _SIC_FEWEST:
        return 0.0
    scores = np.array(finding.scores_of(unseen.columns))
    signal, background = np.hsplit(scores, [unseen.data_events])
    return max_sic(signal.ravel(), background.ravel(), _SIC_FEWEST * len(scores))
