"""CLs upper limits on the signal strength."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.convolution import Counts, Statistic, log_tail
from lookeverywhere.likelihood.profile import Data, Likelihood
from lookeverywhere.results.significance import BANDS, Limit, Limits
from lookeverywhere.stats.roots import solve

# Below this many effective events, the asymptotic limit is off by more than about 1 %.
_FEW_EVENTS = 400
_GRID_POINTS = 2048


def upper_limits(likelihood: Likelihood, observed: Floats | None, level: float) -> Limits:
    asymptotic = asymptotic_limit(likelihood, observed, level)
    test = _CountingTest(
        _renormalised(likelihood, observed), asymptotic.expected[BANDS.index(0)], level
    )
    seen = math.inf if observed is None else observed.sum()
    is_exact = min(test.effective_events, 4 * seen) < _FEW_EVENTS
    best = test.limit(observed, asymptotic) if is_exact else asymptotic
    return Limits(
        observed=best.observed,
        expected=best.expected,
        kind="exact" if is_exact else "asymptotic",
        confidence_level=level,
        asymptotic=asymptotic,
    )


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
    limit = _excluded(log_cls, best + expected[BANDS.index(0)], likelihood, level, 1e-6)
    return Limit(observed=float(limit), expected=tuple(expected))


def _renormalised(likelihood: Likelihood, observed: Floats | None) -> Likelihood:
    """With the background's yield as the best fit has it, which sets the size of fluctuations."""
    if observed is None or not likelihood.log_kappa:
        return likelihood
    data = likelihood.data(observed)
    scale = math.exp(
        likelihood.log_kappa * likelihood.fit(data, likelihood.best_strength(data)).theta
    )
    return replace(
        likelihood,
        background=scale * likelihood.background,
        most_strength=min(scale, 1) * likelihood.most_strength,
    )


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


class _CountingTest:
    """CLs from the exact distribution of T, with the nuisances averaged over.

    The weights are the best ones near the expected limit. The nuisances enter as overdispersion
    of the counts, matched to the variance that they give T.
    """

    def __init__(self, likelihood: Likelihood, strength: float, level: float) -> None:
        self.likelihood, self.level = likelihood, level
        background, variance = likelihood.background, likelihood.bin_variance
        signal = min(strength, 0.9 * likelihood.most_strength) * likelihood.signal
        weights = np.log1p(signal / variance)
        mimicked = likelihood.log_kappa**2 * background / variance
        self.weights = weights - mimicked * (background @ weights) / (1 + mimicked @ background)
        from_normalisation = (likelihood.log_kappa * background @ self.weights) ** 2
        share = background / (background @ self.weights**2)
        self.overdispersion = variance - background + from_normalisation * share
        second, third = ((background + signal) @ np.abs(self.weights) ** k for k in (2, 3))
        self.effective_events = float(second**3 / third**2)

    def limit(self, observed: Floats | None, guess: Limit) -> Limit:
        null = self._counts(0.0)
        statistic = Statistic.resolving(self.weights, null, points=_GRID_POINTS)
        thresholds = statistic.quantiles(null, special.ndtr(BANDS))

        def log_chances(strengths: Floats) -> Floats:
            pairs = zip(strengths, thresholds, strict=True)
            return np.log([self._chance_up_to(statistic, *pair) for pair in pairs])

        log_null = log_chances(np.zeros(len(BANDS)))
        expected = self._solve(lambda mu: log_chances(mu) - log_null, np.array(guess.expected))
        limit = None if observed is None else self._observed_limit(observed, guess)
        return Limit(observed=limit, expected=tuple(expected.tolist()))

    def _observed_limit(self, observed: Floats, guess: Limit) -> float:
        def log_chance(strength: Floats | float) -> float:
            return log_tail(self._counts(float(strength)), -self.weights, observed, _GRID_POINTS)

        log_null = log_chance(0.0)
        start = np.array(guess.observed)
        return float(self._solve(lambda mu: np.array(log_chance(mu) - log_null), start))

    def _solve(self, log_cls: Callable[[Floats], Floats], start: Floats) -> Floats:
        return _excluded(log_cls, start, self.likelihood, self.level, tolerance=3e-5)

    def _chance_up_to(self, statistic: Statistic, strength: float, threshold: int) -> float:
        grid, log_chances = statistic.distribution(self._counts(strength))
        return float(np.exp(log_chances[grid <= threshold]).sum())

    def _counts(self, strength: float) -> Counts:
        background = self.likelihood.background
        means = np.maximum(background + strength * self.likelihood.signal, 1e-9 * background)
        # Where a deficit lowers the mean, keep the relative uncertainty, not the absolute one.
        return Counts(means, self.overdispersion / np.maximum(means, background) ** 2)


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
    scaled = solve(
        lambda scaled: increasing(scaled * unit),
        np.ones_like(unit),
        slope=1.5,
        low=0,
        high=most / unit,
        tolerance=tolerance,
    )
    return np.where(scaled * unit < most * (1 - 10 * tolerance), scaled * unit, np.inf)
