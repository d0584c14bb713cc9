"""From the model to a result."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.likelihood import expected
from lookeverywhere.likelihood.convolution import Counts, log_tail
from lookeverywhere.likelihood.limits import median_limit, upper_limits
from lookeverywhere.likelihood.llr import SimpleTest, baselines
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.observed import observed_pvalue
from lookeverywhere.likelihood.profile import Likelihood
from lookeverywhere.likelihood.pulls import pulls_and_stacks
from lookeverywhere.likelihood.shapes import likelihood_of
from lookeverywhere.likelihood.toys import run_toys
from lookeverywhere.results.significance import Cost, Fit, Llr, SignificanceResult
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner

TARGETS = (3, 5)
_NEGLIGIBLE_COST = 0.005  # as a share of the expected significance


def analyse(
    model: Model,
    runner: Runner,
    provenance: Provenance,
    luminosity: float | None,
    confidence_level: float | None,
    toys: int | None,
) -> SignificanceResult:
    has_signal, observed = bool(model.signal.any()), model.observed
    if not has_signal and (confidence_level or toys):
        raise InputError("There is no signal to set a limit on or to draw. Check its yield.")
    likelihood, blind = likelihood_of(model), model.before_data()
    test = SimpleTest(model.background, model.signal)
    llr, plain = _llr(test, model), baselines(model.background, model.signal)
    # The exact median of the simple test, reduced as the nuisances reduce the Asimov value.
    to_median = llr.expected / plain["binned_asimov"] if has_signal else 0.0
    share = expected.share_after_large_pulls(blind)
    with_nuisances = float(expected.asimov_significance(blind))
    may_miss = model.missed_variance.any()
    median = to_median * (expected.with_allowances(blind) if may_miss else with_nuisances)
    what_if = to_median * expected.known_significance(model, 1.0, expected.WHAT_IF_SHIFTS)
    factors = expected.luminosity_factors(blind, TARGETS) if has_signal else [math.inf] * 2
    if median < 0.98 * to_median * with_nuisances:
        factors = [*map(partial(expected.raised_for_missed_events, blind), TARGETS, factors)]
    log_pvalue, kind = (None, None) if observed is None else observed_pvalue(model, observed)
    pulls, stacks = pulls_and_stacks(model, likelihood)
    return SignificanceResult(
        expected_significance=share * median,
        log_pvalue=log_pvalue,
        kind=kind,
        asimov_significance=math.sqrt(max(float(likelihood.asimov_q0()), 0)),
        llr=llr,
        baselines=plain,
        what_if={
            f"{shift:+.0%}": float(value)
            for shift, value in zip(expected.WHAT_IF_SHIFTS, what_if, strict=True)
        },
        luminosity=luminosity,
        luminosity_factors=dict(zip(map(str, TARGETS), factors, strict=True)),
        simulation_factor=expected.simulation_factor(blind, with_nuisances),
        fit=_fit(likelihood, observed) if has_signal and observed is not None else None,
        limit=upper_limits(model, confidence_level) if confidence_level else None,
        toys=run_toys(runner, toys, test, likelihood, observed) if toys else None,
        templates=model.record(),
        costs=_costs(model, share * median, share * to_median, confidence_level)
        | _cost_of_large_pulls(model, median, share, log_pvalue),
        pulls=pulls,
        stacks=stacks,
        notes=_cautions(model),
        provenance=provenance,
    )


def _llr(test: SimpleTest, model: Model) -> Llr:
    (median, expected), (threshold, symmetric) = test.expected(), test.symmetric()
    observed = log_pvalue = None
    if model.observed is not None:
        weights = np.log1p(model.signal / model.background)
        observed = float(test.llr(weights @ model.observed))
        log_pvalue = log_tail(Counts.poisson(model.background), weights, model.observed)
    return Llr(
        expected=max(expected, 0.0),
        symmetric=max(symmetric, 0.0),
        median=float(test.llr(median)),
        symmetric_threshold=float(test.llr(threshold)),
        observed=observed,
        raw_log_pvalue=log_pvalue,
    )


def _fit(likelihood: Likelihood, observed: Floats) -> Fit:
    data = likelihood.data(observed)
    best = float(likelihood.best_strength(data))
    q0 = max(float(likelihood.deviance(data, 0.0) - likelihood.deviance(data, best)), 0.0)
    return Fit(strength=best, interval=likelihood.interval(data, best), q0=q0)


def _costs(model: Model, median: float, to_median: float, level: float | None) -> dict[str, Cost]:
    costs = {}
    if model.missed_variance.any():
        plain = model.without_missed_events()
        without = to_median * expected.with_allowances(plain.before_data())
        if without - median > _NEGLIGIBLE_COST * median:
            importance = (model.signal / model.background) ** 2
            heaviest = max(model.backgrounds, key=lambda one: importance @ one.missed_weights**2)
            seen = model.observed
            costs["missed_events"] = Cost(
                sample=heaviest.name,
                expected_significance=without,
                raw_log_pvalue=None if seen is None else observed_pvalue(plain, seen)[0],
            )
    if model.signal_statistics:
        plain = replace(model, signal_statistics=False)
        is_background = 2 * model.signal_variance.sum() < model.excess_variance.sum()
        costs["signal_statistics"] = Cost(
            sample="background" if is_background else model.signal_name,
            expected_significance=to_median * expected.with_allowances(plain),
            expected_limit=median_limit(plain, level) if level else None,
        )
    return costs


def _cost_of_large_pulls(
    model: Model, linear: float, share: float, log_pvalue: float | None
) -> dict[str, Cost]:
    if not model.has_variations:
        return {}
    seen = model.observed
    raw = None if seen is None else observed_pvalue(model, seen, large_pulls=False)[0]
    if share > 1 - _NEGLIGIBLE_COST and (raw or 0) > (log_pvalue or 0) - 0.05:
        return {}
    return {"large_pulls": Cost(sample="", expected_significance=linear, raw_log_pvalue=raw)}


def _cautions(model: Model) -> tuple[str, ...]:
    """Signs that a yield does not mean what the user meant."""
    cautions = []
    background, excess = model.background.sum(), model.signal.sum()
    if model.alternative == "replacement" and abs(excess) > 0.7 * background:
        cautions.append(
            "The two hypotheses differ greatly in rate. Under replacement, the signal's yield is "
            "the excess over the background, and its cross-section is that of the whole sample."
        )
    if model.observed is not None:
        seen, (least, most) = model.observed.sum(), sorted([background, background + excess])
        if not least / 2 - 5 * math.sqrt(least) <= seen <= 2 * most + 5 * math.sqrt(most) + 5:
            cautions.append(
                "The number of observed events is far from that of either hypothesis. Check that "
                "the yields are for the same luminosity and selection."
            )
    return tuple(cautions)
