"""Count a method's false alarms on background alone."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.methods.binning import checked_bins, edges_for
from lookeverywhere.options import BINS, MethodOptions
from lookeverywhere.results.calibration import GLOBAL, Calibration, CalibrationCurve, Rate
from lookeverywhere.runner.provenance import Provenance, as_json
from lookeverywhere.runner.runner import Runner
from lookeverywhere.stats.correction import Correction
from lookeverywhere.stats.montecarlo import as_extreme, rate_interval
from lookeverywhere.stats.tails import binomial_log_tail
from lookeverywhere.studies.design import Design
from lookeverywhere.studies.experiments import Experiment

_LEVELS = (0.05, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
_FEWEST_EXPECTED = 2  # toys at or under a level, for it to be reported
_FALSE_VERDICTS = 0.005  # the chance that an exact p-value is called too small
_CLOSE_ENOUGH = 0.7  # a rate this near its level is calibrated, as discrete counts allow no better


def for_gaussian_toy(options: MethodOptions, template_events: int | None) -> MethodOptions:
    """The paper's bins on [-2, 2] and, without a template, their known probabilities."""
    if options.method != "binned":
        return options
    bins = checked_bins(BINS if options.bins is None else options.bins)
    bins = np.linspace(-2, 2, bins + 1).tolist() if isinstance(bins, int) else bins
    chances = (np.diff(special.ndtr(edges)) for edges in edges_for(bins, [np.empty(0)] * 2))
    expected = reduce(np.outer, chances) if template_events is None else None
    return replace(options, bins=bins, expected=expected)


def calibration_result(
    design: Design, toys: int, runner: Runner, provenance: Provenance
) -> Calibration:
    (method,) = design.procedures
    names = method.raw_names(design.data_events, design.template_events)
    names = ["raw, best cut"] * (len(names) > 1) + names + [GLOBAL] * (not method.needs_toys)
    experiment = Experiment.prepare(design, runner)
    log_pvalues = experiment.null_log_pvalues(method, toys, runner)
    return Calibration(
        procedure=method.label,
        settings=as_json(method.settings),
        features=tuple(experiment.background) or None,
        data_events=design.data_events,
        template_events=design.template_events,
        pool_ratio=(1.0 if experiment.prediction else experiment.available / design.events) or None,
        toys=toys,
        curves=tuple(map(_curve, names, log_pvalues.T)),
        log_pvalues=log_pvalues,
        notes=experiment.notes,
        provenance=provenance,
    )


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
