"""The `calibrate` verb: are a procedure's p-values honest, and how are they corrected?"""

from __future__ import annotations  # keeps help() readable

import math
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Unpack

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import check_count, refuse_options
from lookeverywhere.files.reader import Names, Source, read_samples
from lookeverywhere.methods.binning import checked_bins, edges_for
from lookeverywhere.methods.known import KnownSearch
from lookeverywhere.methods.learned import LearnedSearch
from lookeverywhere.methods.procedure import (
    DEFAULT_BINS,
    MOST_TOYS,
    MethodOptions,
    Procedure,
    make_procedure,
)
from lookeverywhere.results.calibration import GLOBAL, Calibration, CalibrationCurve, Rate
from lookeverywhere.results.search import cut_label
from lookeverywhere.runner.provenance import Provenance, as_json
from lookeverywhere.runner.runner import Runner
from lookeverywhere.stats.correction import Correction
from lookeverywhere.stats.montecarlo import as_extreme, rate_interval
from lookeverywhere.stats.tails import binomial_log_tail
from lookeverywhere.studies.pseudo_data import Background
from lookeverywhere.verbs.frame import Folder, Seed, run_verb

_LEVELS = (0.05, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
_FEWEST_TOYS = 20
_FEWEST_EXPECTED = 2  # toys at or under a level, for it to be reported
_FALSE_VERDICTS = 0.005  # the chance that an exact p-value is called too small
_CLOSE_ENOUGH = 0.7  # a rate this near its level is calibrated, as discrete counts allow no better


def calibrate(
    background: Source,
    *,
    events: int,
    template_events: int | None = None,
    toys: int = 1000,
    features: Names = None,
    exclude: Names = None,
    where: str | None = None,
    rng: Seed = None,
    jobs: int | None = None,
    client: Any = None,
    out: Folder = None,
    overwrite: bool = False,
    **method_options: Unpack[MethodOptions],
) -> Calibration:
    """Run a search on background-only pseudo-experiments and count its false alarms.

    Parameters
    ----------
    background : array, table, path or "gaussian"
        A pool of at least `events` + `template_events` events, or the two-dimensional Gaussian
        toy. On that toy the binned method has its bins on [-2, 2] and, unless `template_events`
        is given, knows their probabilities.
    events, template_events : int
        The sizes of each pseudo-experiment's data and template; equal by default.
    toys : int, default 1000
    method, split, folds, cuts, bins, early_stopping, tolerance, and the rest
        As in `search`.

    Returns
    -------
    Calibration
        `search` and `inject` take it as `calibration`.
    """
    toys = check_count("toys", toys, _FEWEST_TOYS, MOST_TOYS)
    if isinstance(background, str) and background == "gaussian":
        refuse_options("the Gaussian toy", features=features, exclude=exclude, where=where)
        sample, procedure = None, _gaussian_procedure(method_options, template_events)
    else:
        procedure = make_procedure(**method_options)
        sources = {"background": background}
        (sample,) = read_samples(sources, features=features, exclude=exclude, where=where)
    source = Background.of(sample, events, template_events)
    if isinstance(procedure.search, KnownSearch):
        source = replace(source, template_events=0)
    names = _curve_names(procedure, source)

    def compute(runner: Runner, provenance: Provenance) -> Calibration:
        log_pvalues = null_log_pvalues(procedure, source, toys, runner)
        return Calibration(
            procedure=procedure.label,
            settings=as_json(procedure.options),
            features=tuple(source.columns) if source.columns else None,
            data_events=source.data_events,
            template_events=source.template_events,
            pool_ratio=source.available / source.events or None,
            toys=toys,
            curves=tuple(map(_curve, names, log_pvalues.T)),
            log_pvalues=log_pvalues,
            notes=source.notes,
            provenance=provenance,
        )

    sizes = {"events": source.data_events, "template_events": source.template_events}
    return run_verb(
        "calibrate",
        compute,
        options={
            **procedure.options,
            **sizes,
            "toys": toys,
            "features": sample and sample.names,
            "where": where,
        },
        inputs={"background": sample.arrays} if sample else {},
        rng=rng,
        jobs=jobs,
        client=client,
        out=out,
        overwrite=overwrite,
    )


def _gaussian_procedure(options: MethodOptions, template_events: int | None) -> Procedure:
    if options.get("method") != "binned":
        return make_procedure(**options)
    bins = checked_bins(DEFAULT_BINS if options.get("bins") is None else options["bins"])
    bins = np.linspace(-2, 2, bins + 1).tolist() if isinstance(bins, int) else bins
    chances = (np.diff(special.ndtr(edges)) for edges in edges_for(bins, [np.empty(0)] * 2))
    expected = reduce(np.outer, chances) if template_events is None else None
    with_edges: MethodOptions = {**options, "bins": bins}
    return make_procedure(**with_edges, expected=expected)


def _curve_names(procedure: Procedure, source: Background) -> list[str]:
    """What the columns of `null_log_pvalues` hold."""
    names = ["raw"]
    if isinstance(procedure.search, LearnedSearch):
        cuts = procedure.search.usable_cuts(source.data_events, source.template_events)
        if len(cuts) > 1:
            names = ["raw, best cut", *(f"raw, {cut_label(cut)}" for cut in cuts)]
    return names if procedure.needs_toys else [*names, GLOBAL]


def null_log_pvalues(
    procedure: Procedure, source: Background, toys: int, runner: Runner, label: str = ""
) -> Floats:
    """Per toy: the smallest raw p-value, each cut's if several, and the global one if free."""
    search = procedure.search
    if not isinstance(search, KnownSearch):
        return runner.run(f"pseudo-experiments{label}", partial(_one_toy, procedure, source), toys)
    toy = partial(_batch_of_counts, search, source.data_events)
    batches = runner.run("batches of pseudo-experiments", toy, math.ceil(toys / search.batch_size))
    return batches.reshape(-1, batches.shape[-1])[:toys]


def _one_toy(
    procedure: Procedure, source: Background, _index: int, rng: np.random.Generator
) -> list[float]:
    finding = procedure.search.run(source.draw(rng), Runner.within_toy(rng))
    raw = finding.log_raw_pvalues
    row = [min(raw), *raw] if len(raw) > 1 else raw
    return row if procedure.needs_toys else [*row, finding.pvalue.log]


def _batch_of_counts(
    search: KnownSearch, events: int, _index: int, rng: np.random.Generator
) -> Floats:
    best = search.draw(events, rng)
    columns = [best.log_raw_pvalues(search.tolerance)]
    if not search.split.needs_toys:
        columns.append(best.log_formula_pvalues(search.tolerance))
    return np.stack(columns, axis=1)


def _curve(name: str, log_pvalues: Floats) -> CalibrationCurve:
    toys = len(log_pvalues)
    levels = np.array([_LEVELS[0], *(a for a in _LEVELS[1:] if a * toys >= _FEWEST_EXPECTED)])
    hits = np.array([as_extreme(-log_pvalues, -math.log(level)).sum() for level in levels])
    rates = tuple(
        map(Rate, *(x.tolist() for x in (levels, hits / toys, *rate_interval(hits, toys))))
    )
    log_limit = math.log(_FALSE_VERDICTS / len(levels))
    too_many = binomial_log_tail(hits, toys, levels) < log_limit
    too_few = binomial_log_tail(toys - hits, toys, 1 - _CLOSE_ENOUGH * levels) < log_limit
    verdict, evidence = "calibrated", np.array([True])
    if too_many.any():
        verdict, evidence = "too small", too_many
    elif too_few.any():
        verdict, evidence = "conservative", too_few
    deepest = rates[np.flatnonzero(evidence)[-1]]
    return CalibrationCurve(name, verdict, deepest, rates, Correction.fit(log_pvalues))
