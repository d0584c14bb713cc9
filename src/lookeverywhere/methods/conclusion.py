"""From data and a template or prediction to one p-value: pools, nuisances and the rate."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.events import Events
from lookeverywhere.methods.nuisance_fit import NuisanceFit, fit_nuisances
from lookeverywhere.methods.profiling import Profile, profiled
from lookeverywhere.methods.trials import Searcher, Trial
from lookeverywhere.results.prediction import RateTest
from lookeverywhere.samples.comparisons import lightest_of
from lookeverywhere.samples.edges import refuse_moved_cuts
from lookeverywhere.samples.guards import guard_comparison
from lookeverywhere.samples.prediction import Prediction
from lookeverywhere.stats.montecarlo import PValue
from lookeverywhere.stats.tails import log_pvalue_of, poisson_log_tail

_RATE_GRID = np.linspace(-8, 38, 2301)  # standard deviations of the total


@dataclass(frozen=True, eq=False)
class Conclusion:
    searcher: Searcher
    trial: Trial  # against the fitted prediction
    fit: NuisanceFit | None = None
    profile: Profile | None = None
    rate: RateTest | None = None

    @property
    def shape_pvalue(self) -> PValue:
        pvalue = self.trial.pvalue
        if self.profile is None:
            return pvalue
        log = max(pvalue.log, float(log_pvalue_of(self.profile.significance)))
        is_limit = pvalue.limited_by_toys and math.isclose(log, pvalue.log)
        return PValue(log, "asymptotic", toys=pvalue.toys, limited_by_toys=is_limit)

    @property
    def rate_leads(self) -> bool:
        return self.rate is not None and self.rate.log_pvalue < self.shape_pvalue.log

    @cached_property
    def pvalue(self) -> PValue:
        """With a rate, it and the shapes each get half of the p-value (Bonferroni)."""
        if self.rate is None:
            return self.shape_pvalue
        best = PValue(self.rate.log_pvalue, "asymptotic") if self.rate_leads else self.shape_pvalue
        return best.times(2)


def conclude(
    searcher: Searcher, background: Events | Prediction, rate: bool = False, guarded: bool = True
) -> Conclusion:
    """`guarded` may be turned off for samples that have passed the guards before."""
    searcher, nominal, varying = _at_nominal(searcher, background)
    searcher = replace(searcher, morphs=varying is not None)
    if guarded and varying is not None:
        refuse_moved_cuts(searcher.data, varying, nominal)
    template, fit, rate_test = _fitted(searcher, nominal, varying, rate)
    pools = searcher.pools(template)
    if guarded:
        # The sample as it was given, since a morph breaks ties that it shares with the data.
        given = pools if template is nominal else searcher.pools(nominal)
        guard_comparison(given[0], nominal, searcher.runner, searcher.generator_events is None)
    trial, profile = searcher(template, pools=pools), None
    if fit is not None and varying is not None and varying.changes_shape:
        profile = profiled(searcher, varying, fit, trial)
    return Conclusion(searcher, trial, fit, profile, rate_test)


def evidence_of(searcher: Searcher, background: Events | Prediction, rate: bool) -> float:
    """The statistic of the same search against the fitted template, on the scale of -ln p."""
    searcher, nominal, varying = _at_nominal(searcher, background)
    template, _, rate_test = _fitted(searcher, nominal, varying, rate)
    return max(searcher.evidence(template), -rate_test.log_pvalue if rate_test else -math.inf)


def _at_nominal(
    searcher: Searcher, background: Events | Prediction
) -> tuple[Searcher, Events, Prediction | None]:
    """With the nominal template, and the prediction if it has nuisances."""
    if isinstance(background, Events):
        return searcher, background, None
    nominal = background.nominal
    searcher = replace(searcher, floor=_unseen_weight(background, nominal))
    return searcher, nominal, background if background.nuisances else None


def _fitted(
    searcher: Searcher, nominal: Events, varying: Prediction | None, rate: bool
) -> tuple[Events, NuisanceFit | None, RateTest | None]:
    if varying is None:
        return nominal, None, _rate_test(searcher, nominal, None) if rate else None
    fit = fit_nuisances(searcher.data, varying, nominal)
    if not rate:
        return fit.template, fit, None
    # Before the fit has seen the total, which would otherwise agree with it by construction.
    rate_test = _rate_test(searcher, fit.template, fit)
    fit = fit.given_total(varying, len(searcher.data))
    return fit.template, fit, rate_test


def _unseen_weight(prediction: Prediction, nominal: Events) -> float:
    """No sample shows what it is too small to hold: a process may reach where it has no event."""
    process, weights = prediction.process_of(nominal), nominal.each_weight
    return max(
        (
            lightest_of(weights[process == place])
            for place, one in enumerate(prediction.processes)
            if not one.confined and (process == place).any()
        ),
        default=0.0,
    )


def _rate_test(searcher: Searcher, template: Events, fit: NuisanceFit | None) -> RateTest:
    """The Poisson tail, averaged over a log-normal total."""
    weights, observed = template.each_weight, len(searcher.data)
    expected = float(weights.sum())
    variance = float(weights @ weights) / expected**2 + 1 / (searcher.generator_events or math.inf)
    if fit is not None:
        variance += float(fit.rate_slopes @ fit.covariance @ fit.rate_slopes)
    means: Floats = (
        expected
        * (1 + searcher.method.settings["tolerance"])
        * np.exp(np.minimum(50, math.sqrt(variance) * _RATE_GRID))
    )
    log_tails = poisson_log_tail(observed, means) - _RATE_GRID**2 / 2
    log = special.logsumexp(log_tails) - special.logsumexp(-(_RATE_GRID**2) / 2)
    return RateTest(observed, expected, math.sqrt(variance), min(0.0, float(log)))
