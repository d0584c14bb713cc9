"""CLs upper limits on the signal strength."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.likelihood.convolution import Statistic, log_tail
from lookeverywhere.likelihood.counting import CountingTest
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.profile import Data, Likelihood
from lookeverywhere.likelihood.shapes import likelihood_of
from lookeverywhere.results.limit import BANDS, MEDIAN, Limit
from lookeverywhere.results.significance import Limits
from lookeverywhere.stats.roots import solve

# Below this many effective events, the asymptotic limit is off by more than about 1 %.
_FEW_EVENTS = 400
_GRID_POINTS = 2048


def upper_limits(model: Model, level: float) -> Limits:
    quoted, kind, plain = quoted_limit(model, level)
    if model.signal_statistics or model.missed_variance.any():
        plain = asymptotic_limit(likelihood_of(model), model.observed, level)
    return Limits(**vars(quoted), kind=kind, confidence_level=level, asymptotic=plain)


def quoted_limit(
    model: Model, level: float, bands: slice = slice(None)
) -> tuple[Limit, Literal["exact", "asymptotic"], Limit]:
    """The limit with these of the BANDS, its kind, and the asymptotic limit for a known signal.

    Background that the simulation missed can only weaken a limit, so it needs no allowance here.
    """
    likelihood, observed = likelihood_of(model.without_missed_events()), model.observed
    known_signal = replace(likelihood, signal_errors=None)
    guess = asymptotic_limit(known_signal, observed, level)
    renormalised = known_signal if observed is None else known_signal.at_best_fit(observed)
    with_errors = replace(renormalised, signal_errors=likelihood.signal_errors)
    test = CountingTest(with_errors, guess.expected[MEDIAN])
    seen = math.inf if observed is None else observed.sum()
    events = test.effective_events * (test.smoothing if model.has_variations else 1)
    is_normal = min(events, 4 * seen) >= _FEW_EVENTS
    is_normal |= test.is_mostly_noise()
    limit = guess
    if is_normal and model.signal_statistics:
        # The formulae for q-tilde fail here, because the signal's nuisances vanish at mu = 0.
        limit = _normal_limit(test, renormalised, observed, level, guess)
    limit = replace(limit, expected=limit.expected[bands])
    if not is_normal:
        limit = _convolved_limit(test, renormalised, observed, level, limit, np.array(BANDS)[bands])
    return limit, "asymptotic" if is_normal or model.has_nuisances else "exact", guess


def median_limit(model: Model, level: float) -> float:
    limit, _, _ = quoted_limit(replace(model, observed=None), level, slice(MEDIAN, MEDIAN + 1))
    return limit.expected[0]


def asymptotic_limit(likelihood: Likelihood, observed: Floats | None, level: float) -> Limit:
    """From q-tilde and the Asimov data of the background-only fit (arXiv:1007.1727)."""
    data = likelihood.data(likelihood.background if observed is None else observed)
    asimov, bands = likelihood.fit(data, 0.0), np.array(BANDS)
    targets = bands - special.ndtri((1 - level) * special.ndtr(bands))

    def separation(strength: Floats) -> Floats:
        return np.sqrt(np.maximum(likelihood.deviance(asimov, strength), 0))

    start = likelihood.strength_unit * targets
    expected = _crossing(lambda mu: separation(mu) - targets, start, likelihood, 1e-6).tolist()
    if observed is None:
        return Limit(observed=None, expected=tuple(expected))
    best = likelihood.best_strength(data)
    log_cls = _asymptotic_log_cls(likelihood, data, best, separation)
    limit = _excluded(log_cls, best + expected[MEDIAN], likelihood, level, 1e-6)
    return Limit(observed=float(limit), expected=tuple(expected))


def _asymptotic_log_cls(
    likelihood: Likelihood, data: Data, best: Floats, separation: Callable[[Floats], Floats]
) -> Callable[[Floats], Floats]:
    least = likelihood.deviance(data, best)

    def log_cls(strength: Floats) -> Floats:
        q = np.where(strength > best, np.maximum(likelihood.deviance(data, strength) - least, 0), 0)
        apart = separation(strength)
        deficit = np.where(q <= apart**2, np.sqrt(q) - apart, (q - apart**2) / (2 * apart))
        return special.log_ndtr(-deficit - apart) - special.log_ndtr(-deficit)

    return log_cls


def _normal_limit(
    test: CountingTest, likelihood: Likelihood, observed: Floats | None, level: float, guess: Limit
) -> Limit:
    """CLs for a normally distributed T."""
    mean, spread = test.mean_and_spread(0.0)
    pulls, start = [*BANDS], [*guess.expected]
    if observed is not None:
        pulls.append((test.weights @ observed - mean) / spread)
        start.append(guess.observed or start[MEDIAN])
    thresholds = mean + spread * np.array(pulls)

    def log_cls(strength: Floats) -> Floats:
        means, spreads = test.mean_and_spread(strength)
        # CLb with the same spread, or else a deeper deficit could give a weaker limit.
        log_with, log_without = (
            special.log_ndtr((thresholds - one) / spreads) for one in (means, mean)
        )
        return log_with - log_without

    limits = _excluded(log_cls, np.array(start), likelihood, level, 1e-6).tolist()
    return Limit(
        observed=None if observed is None else limits[-1], expected=tuple(limits[: len(BANDS)])
    )


def _convolved_limit(
    test: CountingTest,
    likelihood: Likelihood,
    observed: Floats | None,
    level: float,
    guess: Limit,
    bands: Ints,
) -> Limit:
    """CLs from the whole distribution of T."""
    null = test.counts(0.0)
    statistic = Statistic.resolving(test.weights, null, points=_GRID_POINTS)
    thresholds = statistic.quantiles(null, special.ndtr(bands))
    # The bands share the null, and the root finder asks again for those that it has finished.
    distribution = cache(lambda strength: statistic.distribution(test.counts(strength)))

    def log_chance_up_to(strength: float, threshold: int) -> float:
        grid, log_chances = distribution(strength)
        return math.log(max(np.exp(log_chances[grid <= threshold]).sum(), 1e-300))

    def at_bands(strengths: Floats) -> Floats:
        return np.array([*map(log_chance_up_to, strengths, thresholds)])

    def crossing(log_chances: Callable[[Floats], Floats], start: Floats) -> Floats:
        log_null = log_chances(np.zeros_like(start))
        return _excluded(lambda mu: log_chances(mu) - log_null, start, likelihood, level, 3e-5)

    limits = crossing(at_bands, np.array(guess.expected))
    # What one value of T excludes, every lower value excludes too.
    expected = tuple(np.minimum.accumulate(limits[::-1])[::-1].tolist())
    if observed is None:
        return Limit(observed=None, expected=expected)

    def at_observed(strength: Floats) -> Floats:
        return np.array(log_tail(test.counts(strength), -test.weights, observed, _GRID_POINTS))

    return Limit(observed=float(crossing(at_observed, np.array(guess.observed))), expected=expected)


def _excluded(
    log_cls: Callable[[Floats], Floats],
    start: Floats,
    likelihood: Likelihood,
    level: float,
    tolerance: float,
) -> Floats:
    """The strengths at which CLs falls to 1 - `level`."""

    def beyond(strength: Floats) -> Floats:
        return np.sqrt(np.maximum(-log_cls(strength), 0)) - math.sqrt(-math.log1p(-level))

    return _crossing(beyond, start, likelihood, tolerance)


def _crossing(
    increasing: Callable[[Floats], Floats], start: Floats, likelihood: Likelihood, tolerance: float
) -> Floats:
    """The root in the signal strength; infinite if it lies past the largest allowed one."""
    most = likelihood.most_strength
    unit = np.minimum(start, 0.9 * most)
    first = np.ones_like(unit)
    if likelihood.signal_errors is not None:
        # A noisy signal often has no limit. One look at the end saves a long search towards it.
        first = np.where(increasing(most * first) < 0, most / unit, first)
    scaled = solve(
        lambda scaled: increasing(scaled * unit),
        first,
        slope=1.5,
        low=0,
        high=most / unit,
        tolerance=tolerance,
    )
    return np.where(scaled * unit < most * (1 - 10 * tolerance), scaled * unit, np.inf)
