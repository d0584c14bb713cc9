"""Run a method on a user's samples, and put what it found into a result."""

from dataclasses import replace

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.events import Events
from lookeverywhere.methods.conclusion import Conclusion, conclude
from lookeverywhere.methods.core import core_of
from lookeverywhere.methods.description import describe
from lookeverywhere.methods.finding import LOG_THREE_SIGMA, breakdown_tolerance
from lookeverywhere.methods.method import Method
from lookeverywhere.methods.prediction_record import fitted_prediction
from lookeverywhere.methods.trials import Searcher
from lookeverywhere.results.calibration import Calibration
from lookeverywhere.results.excess import Excess
from lookeverywhere.results.pvalue import format_pvalue
from lookeverywhere.results.reading import Reading
from lookeverywhere.results.region import Region
from lookeverywhere.results.search import SearchResult, TopEvent
from lookeverywhere.results.search_summary import NOTABLE
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.comparisons import lightest_of
from lookeverywhere.samples.labels import varying_features
from lookeverywhere.samples.pool import Pool
from lookeverywhere.samples.prediction import Prediction
from lookeverywhere.samples.weights import thinning_note, unweighted
from lookeverywhere.stats.tails import significance_of

_TOP_EVENTS = 10
_TOP_EVENT_COLUMNS = 8


def search_result(
    data: Events,
    background: Events | Prediction | None,
    method: Method,
    calibration: Calibration | None,
    rate: bool,
    generator_events: int | None,
    runner: Runner,
    provenance: Provenance,
) -> SearchResult:
    data = unweighted(data, runner.stream("unweighting", 1))
    prediction, notes = background if isinstance(background, Prediction) else None, [*data.notes]
    if background is None:
        background = data.take(np.arange(0))
    else:
        nominal = background.nominal if isinstance(background, Prediction) else background
        names, constants = varying_features(data, nominal)
        data, background = data.only(names), background.only(names)
        notes += [*nominal.notes, *constants]
    searcher = Searcher(data, method, runner, calibration, generator_events)
    conclusion = conclude(searcher, background, rate, guarded=method.needs_template)
    trial, pvalue, tolerance = conclusion.trial, conclusion.pvalue, method.settings["tolerance"]
    finding, pool = trial.finding, trial.best.pool
    log_raw_pvalue = min(finding.log_raw_pvalues)
    notes += _notes(conclusion)
    known_expectation = None if pool.template_events else finding.cuts[0].expected
    # A wrong total must not hide a peak, and a rate that says nothing is no finding.
    log_shapes = conclusion.shape_pvalue.times(2).log if rate else pvalue.log
    is_rate = conclusion.rate_leads and significance_of(pvalue.log) >= NOTABLE
    is_hidden = is_rate and log_shapes > LOG_THREE_SIGMA
    selection = None if is_hidden else finding.selection(pool.columns)
    excess, histograms = describe(pool, selection, known_expectation)
    scorer, region = finding.scorer(), finding.region() if excess else None
    is_thinned = len(trial.best.data) < len(data)
    scores = scorer(data.columns) if is_thinned else finding.scores(slice(len(data)))

    def log_pvalue_at(tolerance: float) -> float:
        return finding.log_pvalue_at(tolerance) + (pvalue.log - finding.pvalue.log)

    breakdown = (
        None if conclusion.rate_leads else breakdown_tolerance(pvalue.log, log_pvalue_at, tolerance)
    )
    difference = finding.difference() if excess else None
    is_smooth = difference is not None and difference.kind == "shape"
    if excess and region and is_thinned:
        excess = _counted_in_whole(excess, region, data, trial.template, pool)
    elif excess and selection and breakdown and not (is_thinned or is_smooth):
        excess = replace(excess, core=core_of(excess, finding, pool, selection, breakdown))
    fitted = None
    if prediction is not None or rate:
        edges = {one.name: one.everywhere.edges for one in histograms}
        fitted = fitted_prediction(conclusion, prediction, edges)
    return SearchResult(
        log_pvalue=pvalue.log,
        kind=pvalue.kind,
        log_pvalue_interval=pvalue.log_interval,
        toys=pvalue.toys,
        limited_by_toys=pvalue.limited_by_toys,
        log_raw_pvalue=log_raw_pvalue,
        log_extrapolated_pvalue=finding.log_extrapolated_pvalue,
        log_calibrated_pvalue=float(calibration.correct(log_raw_pvalue)) if calibration else None,
        breakdown_tolerance=breakdown,
        null=_null_in_words(tolerance, rate, conclusion.fit is not None),
        method=method.settings["method"],
        split=method.settings.get("split"),
        features=tuple(pool.columns),
        data_events=len(data),
        template_events=pool.template_events,
        excess=excess,
        region=region,
        difference=difference,
        cuts=finding.cuts,
        top_events=_top_events(data, scores, excess),
        scores=scores,
        rows=data.rows,
        histograms=histograms,
        null_curve=finding.null_curve(),
        prediction=fitted,
        rate_leads=conclusion.rate_leads,
        log_shapes_pvalue=log_shapes if conclusion.rate_leads else None,
        reading=Reading.of(data, pool.columns),
        scorer=scorer,
        notes=tuple(notes),
        provenance=provenance,
    )


def _counted_in_whole(
    excess: Excess, region: Region, data: Events, template: Events, pool: Pool
) -> Excess:
    """With the counts of all events, not only of those that a thinned `pool` kept."""
    in_data, in_template = (
        region.contains(
            {x: np.asarray(one.columns[x], kept.dtype) for x, kept in pool.columns.items()}
        )
        for one in (data, template)
    )
    share = np.average(in_template, weights=template.each_weight)
    return replace(excess, observed=int(in_data.sum()), expected=float(share * len(data)))


def _notes(conclusion: Conclusion) -> list[str]:
    searcher, trial, notes = conclusion.searcher, conclusion.trial, []
    first, best, template = trial.comparisons[0], trial.best, trial.template
    if template.has_uneven_weights:
        notes.append(thinning_note(template, len(first.template) + len(first.negative)))
    if len(best.negative):
        notes.append(f"{len(best.negative):,} events of negative weight were searched as if data.")
    if len(trial.comparisons) > 1:
        notes.append(
            f"The weights differ from place to place, so {len(trial.comparisons)} ever finer pools "
            "were searched, and the p-value is multiplied by that."
        )
    if len(best.data) < len(searcher.data):
        notes.append(
            f"Where the template is too thin, the data were thinned to match: {len(best.data):,} "
            "of them were compared."
        )
    if searcher.floor and searcher.floor > 4 * lightest_of(template.each_weight) > 0:
        notes.append(
            f"A process whose events weigh {searcher.floor:.3g} may reach any region, so lighter "
            "events do not help. Simulate more of it or, if it cannot, call it confined."
        )
    if searcher.generator_events is not None:
        notes.append(
            "Without the fluctuations of the generator's own events, the search would give "
            f"{format_pvalue(trial.finding.pvalue.log)}."
        )
    if searcher.calibration is not None and searcher.method.needs_toys:
        notes.append("The toys are the calibration's, so its background must resemble this one.")
    if conclusion.pvalue.limited_by_toys:
        notes.append("No toy was as extreme as the data. More toys can show a smaller p-value.")
    return notes


def _null_in_words(tolerance: float, rate: bool, has_nuisances: bool) -> str:
    within = ", within the nuisances" * has_nuisances
    if tolerance:
        what = (
            "the data nowhere exceed the template"
            if rate
            else "the data's shape nowhere exceeds the template's"
        )
        return f"{what} by more than {100 * tolerance:g} %{within}"
    if rate:
        return f"data and template have the same shape and rate{within}"
    return f"data and template have the same shape{within} (their rates are not compared)"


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
