"""Inject signal and search again: medians, bands and the signal that a discovery takes."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.methods.method import Procedure, Verdict
from lookeverywhere.results.calibration import Calibration
from lookeverywhere.results.injection import Band, InjectionCurve, InjectionResult
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Pool
from lookeverywhere.stats.improvement import max_sic
from lookeverywhere.stats.montecarlo import counted_pvalue
from lookeverywhere.stats.tails import log_pvalue_of, significance_of
from lookeverywhere.studies.design import Design
from lookeverywhere.studies.experiments import Experiment

_LOWEST_SIGNIFICANCE = -3.0  # stands in for the minus infinity of p = 1
_FEWEST_FOR_SIC = 25  # background events past a cut


def injection_result(
    design: Design,
    levels: tuple[int, ...],
    repeats: int,
    null: Calibration | int,
    runner: Runner,
    provenance: Provenance,
) -> InjectionResult:
    """`null` is the saved null of the methods that need toys, or the number of toys to draw."""
    experiment, methods = Experiment.prepare(design, runner), design.procedures
    features, sizes = tuple(experiment.background), (design.data_events, design.template_events)
    for method in methods:
        if method.needs_toys and not isinstance(null, int):
            null.check_fits(method.settings, features, *sizes)

    def shared_null(method: Procedure) -> Floats | None:
        if not method.needs_toys:
            return None
        if not isinstance(null, int):
            return null.statistics
        label = f" without signal for {method.label}"
        return -experiment.null_log_pvalues(method, null, runner, label)[:, 0]

    toy = partial(_one_injection, experiment, methods, levels)
    outcomes = runner.run("injections", toy, repeats * len(levels))
    by_method = outcomes.reshape(repeats, len(levels), len(methods), -1).transpose(2, 3, 1, 0)
    return InjectionResult(
        signal_events=levels,
        repeats=repeats,
        features=features,
        data_events=design.data_events,
        template_events=design.template_events,
        curves=tuple(
            injection_curve(method.label, levels, *numbers, null=shared_null(method))
            for method, numbers in zip(methods, by_method, strict=True)
        ),
        notes=experiment.notes,
        provenance=provenance,
    )


def _one_injection(
    experiment: Experiment,
    methods: Sequence[Procedure],
    levels: tuple[int, ...],
    index: int,
    rng: np.random.Generator,
) -> list[list[float]]:
    """Per method: the raw and the global ln p (0 if that needs a shared null), and the SIC."""
    findings, unseen = experiment.search(methods, levels[index % len(levels)], rng)
    return [
        [min(one.log_raw_pvalues), 0.0 if method.needs_toys else one.pvalue.log, _sic(one, unseen)]
        for method, one in zip(methods, findings, strict=True)
    ]


def _sic(finding: Verdict, unseen: Pool | None) -> float:
    """`unseen` has signal in the place of data. Several models' scores are pooled."""
    if unseen is None or not unseen.data_events or unseen.template_events < _FEWEST_FOR_SIC:
        return 0.0
    scores = np.array(finding.scores_of(unseen.columns))
    signal, background = np.hsplit(scores, [unseen.data_events])
    return max_sic(signal.ravel(), background.ravel(), _FEWEST_FOR_SIC * len(scores))


def injection_curve(
    procedure: str,
    levels: Sequence[int],
    log_raw_pvalues: Floats,
    log_pvalues: Floats,
    sics: Floats,
    *,
    null: Floats | None,
) -> InjectionCurve:
    """The arrays are (injection, repeat). With a shared `null`, that gives the global p-values."""
    if null is not None:
        pvalues = (
            counted_pvalue(null, -float(raw), stop_early=False) for raw in log_raw_pvalues.flat
        )
        log_pvalues = np.reshape([pvalue.log for pvalue in pvalues], log_raw_pvalues.shape)
    raw, corrected = _band(_significances(log_raw_pvalues)), _band(_significances(log_pvalues))

    def signal_for(sigma: float) -> float | None:
        if null is None:
            return _first_crossing(levels, corrected.median, sigma)
        # The global figure saturates at the number of toys, so interpolate the raw one.
        hits_allowed = math.floor(math.exp(log_pvalue_of(sigma)) * (len(null) + 1)) - 1
        if hits_allowed < 0:
            return None
        return _first_crossing(levels, raw.median, significance_of(np.sort(-null)[hits_allowed]))

    return InjectionCurve(
        procedure=procedure,
        significance=corrected,
        raw_significance=raw,
        max_sic=_band(sics) if sics.all() else None,
        significance_limit=None if null is None else float(significance_of(-np.log1p(len(null)))),
        signal_for_3_sigma=signal_for(3),
        signal_for_5_sigma=signal_for(5),
        log_pvalues=log_pvalues,
        log_raw_pvalues=log_raw_pvalues,
    )


def _significances(log_pvalues: Floats) -> Floats:
    return np.maximum(significance_of(log_pvalues), _LOWEST_SIGNIFICANCE)


def _band(values: Floats) -> Band:
    return Band(*map(tuple, np.quantile(values, [0.5, 0.16, 0.84], axis=1).tolist()))


def _first_crossing(levels: Sequence[int], values: Sequence[float], goal: float) -> float | None:
    for index, value in enumerate(values):
        if value >= goal:
            pair = slice(max(0, index - 1), index + 1)
            return float(np.interp(goal, values[pair], levels[pair]))
    return None
