"""Run a method on a user's samples, and put what it found into a result."""

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.events import Events
from lookeverywhere.methods.description import describe
from lookeverywhere.methods.finding import breakdown_tolerance
from lookeverywhere.methods.method import Method
from lookeverywhere.results.calibration import Calibration
from lookeverywhere.results.excess import Excess
from lookeverywhere.results.search import SearchResult, TopEvent
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.guards import prepared
from lookeverywhere.samples.pool import Pool
from lookeverywhere.samples.weights import unweighted

_TOP_EVENTS = 10
_TOP_EVENT_COLUMNS = 8


def search_result(
    samples: list[Events],
    method: Method,
    calibration: Calibration | None,
    runner: Runner,
    provenance: Provenance,
) -> SearchResult:
    samples = (
        prepared(samples, runner)
        if samples[1:]
        else [unweighted(samples[0], runner.stream("unweighting"))]
    )
    data, pool = samples[0], Pool.of(*(sample.columns for sample in samples))
    notes = [note for sample in samples for note in sample.notes]
    if calibration is not None:
        calibration.check_fits(
            method.settings, tuple(pool.columns), len(data), pool.template_events
        )
    finding = method.run(pool, runner)
    log_raw_pvalue = min(finding.log_raw_pvalues)
    if calibration is not None and method.needs_toys:
        finding.use_toys(calibration.statistics)
        notes.append("The toys are the calibration's, so its background must resemble this one.")
    pvalue, tolerance = finding.pvalue, method.settings["tolerance"]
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
        method=method.settings["method"],
        split=method.settings.get("split"),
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
        notes=tuple(notes),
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
