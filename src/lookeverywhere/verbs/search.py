"""The `search` verb: do the data exceed the template anywhere, where, and how significantly?"""

from __future__ import annotations  # keeps help() readable

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Names, Source, column_names, read_samples
from lookeverywhere.methods.description import describe
from lookeverywhere.methods.finding import breakdown_tolerance
from lookeverywhere.methods.global_tests import CountingFinding, ToyTest
from lookeverywhere.methods.procedure import Procedure, make_procedure
from lookeverywhere.results.calibration import Calibration
from lookeverywhere.results.excess import Excess
from lookeverywhere.results.loading import load_calibration
from lookeverywhere.results.search import SearchResult, TopEvent
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Pool
from lookeverywhere.samples.preparation import prepare, without_zero_weights
from lookeverywhere.verbs.frame import Folder, Seed, run_verb

_TOP_EVENTS = 10
_TOP_EVENT_COLUMNS = 8


def search(
    data: Source,
    template: Source | None = None,
    *,
    features: Names = None,
    exclude: Names = None,
    where: str | None = None,
    template_weight: str | ArrayLike | None = None,
    method: Any = "kernel",
    split: str | None = None,
    folds: int | None = None,
    cuts: Sequence[float] | float | None = None,
    bins: Any = None,
    expected: ArrayLike | None = None,
    early_stopping: bool | None = None,
    toys: int | None = None,
    tolerance: float = 0.0,
    calibration: Calibration | str | os.PathLike[str] | None = None,
    rng: Seed = None,
    jobs: int | None = None,
    client: Any = None,
    out: Folder = None,
    overwrite: bool = False,
) -> SearchResult:
    """Search for a region in which the data exceed a background template.

    The p-value is global and one-sided: if both samples come from one distribution, then
    P(pvalue <= a) <= a, whatever the method tried. Only shapes are compared, not rates.

    Parameters
    ----------
    data, template : array, table or path
        Events, as `read` takes them. The template may have any size.
    features, exclude : list of str, optional
        The columns or ``name=expression`` to use, or the columns to leave out. By default, the
        numeric columns that both samples share.
    where : str, optional
        An expression that selects events in both samples.
    template_weight : str or array, optional
        The template's weights, or their column. By default a column ``weight`` that the data
        lack. The template is unweighted at random.
    method : {"kernel", "binned", "bdt", "mlp"} or scikit-learn classifier
    split : {"sequential", "holdout", "kfold", "all"}, optional
        Which events train and which are counted. The kernel scan takes none.
    folds : int, default 5
    cuts : list of float, default (0.1, 0.01, 0.001)
        The shares of the template that a classifier's cuts keep.
    bins : int, edges, or a list of edges per feature, default 5
        For the binned method. A number gives equally filled bins.
    expected : array, optional
        For the binned method: known bin probabilities, in place of a template.
    early_stopping : bool, optional
        By default on for the BDT and off for the MLP.
    toys : int, optional
        Draws of the kernel scan (500), or permutations for "kfold" and "all" (999).
    tolerance : float, default 0
        Widens the null: anywhere, the background may exceed the template by this fraction.
    calibration : Calibration or path, optional
        From `calibrate` with the same settings and sizes. It takes the place of permutations.
    rng : int or numpy.random.Generator, optional
        One seed gives one result, for any `jobs` or `client`.
    jobs : int, optional
        Threads; by default, one per core.
    client : distributed.Client, optional
        Runs the toys on Dask.
    out : path, optional
        A folder for checkpoints, the result and its report.
    overwrite : bool, default False
        Whether to replace another run in `out`.

    Returns
    -------
    SearchResult

    Raises
    ------
    InputError
        A `ValueError` that names the cause, also for differences that would fake an excess.
    """
    procedure = make_procedure(
        method=method,
        split=split,
        folds=folds,
        cuts=cuts,
        bins=bins,
        expected=expected,
        early_stopping=early_stopping,
        toys=toys,
        tolerance=tolerance,
    )
    if expected is not None:
        refuse_options(
            "known bin probabilities", template=template, template_weight=template_weight
        )
    elif template is None:
        raise InputError("A search needs a template: background events to compare the data with.")
    sources = {"data": data} if template is None else {"data": data, "template": template}
    if template is not None and template_weight is None:
        template_weight = _weight_column(data, template)
    weights = {} if template is None else {"template": template_weight}
    samples = read_samples(
        sources, features=features, exclude=exclude, where=where, weights=weights
    )
    samples = [without_zero_weights(sample) for sample in samples]
    inputs = {role: sample.arrays for role, sample in zip(sources, samples, strict=True)}
    saved = None
    if calibration is not None:
        refuse_options("a search with a calibration", toys=toys)
        saved = load_calibration(calibration)
        inputs["calibration"] = [saved.log_pvalues]

    def compute(runner: Runner, provenance: Provenance) -> SearchResult:
        return _search(samples, procedure, saved, runner, provenance)

    options = {"features": samples[0].names, "where": where, **procedure.options}
    return run_verb(
        "search",
        compute,
        options=options,
        inputs=inputs,
        rng=rng,
        jobs=jobs,
        client=client,
        out=out,
        overwrite=overwrite,
    )


def _weight_column(data: Source, template: Source) -> str | None:
    """Ignoring a template's weights would fake an excess, so they are used or asked about."""
    own = {name: name.casefold() for name in column_names(template) if "weight" in name.casefold()}
    in_data = {name.casefold() for name in column_names(data)} if own else set()
    own = {name: folded for name, folded in own.items() if folded not in in_data}
    if own and "weight" not in own.values():
        raise InputError(
            f"The template may be weighted: it has {', '.join(map(repr, own))}. Name its weights "
            "with --template-weight (template_weight=), or give '1' there for none."
        )
    return next((name for name, folded in own.items() if folded == "weight"), None)


def _search(
    samples: list[Events],
    procedure: Procedure,
    calibration: Calibration | None,
    runner: Runner,
    provenance: Provenance,
) -> SearchResult:
    data = samples[0]
    pool, notes = prepare(data, samples[1], runner) if samples[1:] else (Pool.of(data.columns), [])
    if calibration is not None:
        calibration.check_fits(
            procedure.options, tuple(pool.columns), len(data), pool.template_events
        )
    finding = procedure.search.run(pool, runner)
    log_raw_pvalue = min(finding.log_raw_pvalues)
    if calibration is not None and procedure.needs_toys and isinstance(finding, CountingFinding):
        finding.test = ToyTest(finding.log_raw_pvalues_at, calibration.statistics)
        notes.append("The toys are the calibration's, so its background must resemble this one.")
    pvalue, tolerance = finding.pvalue, procedure.search.tolerance
    if pvalue.limited_by_toys:
        notes.append("No toy was as extreme as the data. More toys can show a smaller p-value.")
    known_expectation = None if pool.template_events else finding.cuts[0].expected
    excess, histograms = describe(pool, finding.selection(pool.columns), known_expectation)
    scores = finding.scores()[: len(data)]
    return SearchResult(
        log_pvalue=pvalue.log,
        kind=pvalue.kind,
        log_pvalue_interval=pvalue.log_interval,
        toys=pvalue.toys,
        limited_by_toys=pvalue.limited_by_toys,
        log_raw_pvalue=log_raw_pvalue,
        log_extrapolated_pvalue=finding.log_extrapolated_pvalue,
        log_calibrated_pvalue=float(calibration.correct(log_raw_pvalue)) if calibration else None,
        breakdown_tolerance=breakdown_tolerance(pvalue.log, finding.log_pvalue_at, tolerance),
        null=_null_in_words(tolerance),
        method=procedure.options["method"],
        split=procedure.options.get("split"),
        features=tuple(pool.columns),
        data_events=len(data),
        template_events=pool.template_events,
        excess=excess,
        cuts=finding.cuts,
        top_events=_top_events(data, scores, excess),
        scores=scores,
        rows=data.rows,
        histograms=histograms,
        null_curve=finding.null_curve(),
        notes=(*(note for sample in samples for note in sample.notes), *notes),
        provenance=provenance,
    )


def _null_in_words(tolerance: float) -> str:
    if tolerance:
        return f"the data's shape nowhere exceeds the template's by more than {100 * tolerance:g} %"
    return "data and template have the same shape (their rates are not compared)"


def _top_events(data: Events, scores: Floats, excess: Excess | None) -> tuple[TopEvent, ...]:
    if excess is None:
        return ()
    count = min(_TOP_EVENTS, len(scores))
    top = np.sort(np.argpartition(scores, -count)[-count:])
    names = list(dict.fromkeys([*excess.ranges, *data.names]))[:_TOP_EVENT_COLUMNS]
    rows = data.input_rows
    return tuple(
        TopEvent(int(rows[i]), float(scores[i]), {x: float(data.columns[x][i]) for x in names})
        for i in top[np.argsort(-scores[top], kind="stable")]
    )
