"""The observed p-value, which has to be valid at any count and for any size of simulation.

The simulated background is a second measurement of each bin's unknown rate. Given the number of
observed and simulated events together, the observed number is binomial under H0, whatever that
rate is. The weights of T depend on those totals alone. Weights taken from the simulation itself
would favour the very bins in which it happens to be low.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.binning import typical_weights
from lookeverywhere.likelihood.convolution import Counts, log_tail
from lookeverywhere.likelihood.profile import Likelihood
from lookeverywhere.results.pvalue import Kind
from lookeverywhere.results.templates import Templates
from lookeverywhere.stats.roots import solve

_THETA_NODES = 0.7 * np.arange(-8, 9)
_GAUSSIAN_COUNT = 1e10  # a Poisson count with this mean stands in for a Gaussian measurement
_DEEPEST_DEFICIT = -0.999
_NEARBY_BINS = 3


def observed_pvalue(templates: Templates, observed: Floats) -> tuple[float, Kind]:
    """ln p of the observed counts under H0, with all of the templates' nuisances."""
    if not templates.signal.any():
        return 0.0, "exact"
    spread = math.hypot(math.log1p(templates.background_uncertainty), _scaling_noise(templates))
    test = _Test(templates, observed, spread, _null_counts(templates, observed))
    log_pvalue = min(0.0, test.log_pvalue())
    if templates.simulation_statistics and templates.alternative == "replacement":
        return _with_omnibus_bound(templates, observed, log_pvalue), "bound"
    weights = np.append(_event_weights(templates), templates.heavy_weights)
    is_binomial = not templates.simulation_statistics or np.allclose(weights, weights[0], atol=0)
    return log_pvalue, "exact" if is_binomial and not spread else "asymptotic"


@dataclass(frozen=True)
class _Test:
    templates: Templates
    observed: Floats
    spread: float  # of the logarithm of the background's normalisation
    null: Callable[[float], Counts]  # the counts under H0, given that logarithm

    def log_pvalue(self) -> float:
        nominal = self.null(0.0)
        if not self.spread:
            return log_tail(nominal, self._weights(0.0)[0], self.observed)
        information = self.spread**2 * nominal.variance.sum()

        def gradient(theta: Floats) -> Floats:
            excess = self.null(self.spread * float(theta)).mean.sum() - self.observed.sum()
            return np.arcsinh((self.spread * excess + theta) / math.sqrt(1 + information))

        theta = float(solve(gradient, 0.0, slope=math.sqrt(1 + information), tolerance=1e-6))
        return self._at_fitted(theta) if information > 1 else self._averaged(theta)

    def _averaged(self, theta: float) -> float:
        """Too few events to measure the normalisation: average over its uncertainty."""
        weights, nodes = self._weights(0.0)[0], max(theta, 0) + _THETA_NODES
        tails = [log_tail(self.null(self.spread * node), weights, self.observed) for node in nodes]
        log_masses = -(nodes**2) / 2 - special.logsumexp(-(_THETA_NODES**2) / 2)
        return float(special.logsumexp(tails + log_masses))

    def _at_fitted(self, theta: float) -> float:
        """The events measure the normalisation: make its constraint one more term of T."""
        counts = self.null(self.spread * theta)
        weights, common = self._weights(theta)
        unit = math.sqrt(_GAUSSIAN_COUNT)
        return log_tail(
            Counts(np.append(counts.mean, _GAUSSIAN_COUNT), np.append(counts.dispersion, 0)),
            np.append(weights, -common / (self.spread * unit)),
            np.append(self.observed, _GAUSSIAN_COUNT - theta * unit),
        )

    def _weights(self, theta: float) -> tuple[Floats, float]:
        """ln(H1 / H0) less the common part that a change of normalisation mimics, and that part."""
        counts, signal = self.null(self.spread * theta), self.templates.signal
        if self.templates.alternative == "replacement":
            signal = (
                signal + self.templates.background - counts.mean / math.exp(self.spread * theta)
            )
        ratio = np.divide(signal, counts.mean, np.zeros_like(signal), where=counts.mean > 0)
        weights = np.log1p(np.maximum(ratio, _DEEPEST_DEFICIT))
        information = self.spread**2 * counts.variance
        common = float(information @ weights / (1 + information.sum()))
        return weights - common, common


def _null_counts(templates: Templates, observed: Floats) -> Callable[[float], Counts]:
    if not templates.simulation_statistics:
        return lambda log_scale: Counts.poisson(templates.background * math.exp(log_scale))
    # Weighted events count as fewer events of one weight. Following Fay and Feuer, allow for one
    # event that the sample missed: here as heavy as the heavy ones of any bin nearby.
    heavy = np.pad(np.maximum(templates.heavy_weights, _event_weights(templates)), _NEARBY_BINS)
    missed = sliding_window_view(heavy, 2 * _NEARBY_BINS + 1).max(1)
    upper = templates.background + missed
    variance = templates.background**2 / templates.simulated + missed**2
    simulated = np.maximum(np.floor(upper**2 / variance + 1e-6) - 1, 0)
    weight, trials = upper / (simulated + 1), observed + simulated

    def binomial(log_scale: float) -> Counts:
        odds = weight * math.exp(log_scale)
        return Counts(trials * odds / (1 + odds), -1 / np.maximum(trials, 1))

    return binomial


def _event_weights(templates: Templates) -> Floats:
    return typical_weights(templates.background, templates.background_variance)


def _scaling_noise(templates: Templates) -> float:
    """The noise that scaling the sample to its yield passes from heavy events to light bins."""
    if not templates.simulation_statistics:
        return 0.0
    total = templates.background.sum()
    excess = templates.background_variance.sum() / total - 2 * _event_weights(templates).min()
    return math.sqrt(max(excess, 0) / total)


def _with_omnibus_bound(templates: Templates, observed: Floats, log_pvalue: float) -> float:
    """Share the p-value with a test that keeps its power where data outnumber the simulation.

    There the totals say little about how H1 differs from H0. q0 does use the simulation for that,
    but it cannot exceed the deviance of all bins, which is a chi-square (Scheffe's bound).
    """
    likelihood = Likelihood.of(templates)
    williams = 1 + float(np.mean(1 / (6 * templates.simulated)))
    half_q0 = float(likelihood.q0(likelihood.data(observed))) / (2 * williams)
    terms = np.arange(math.ceil(len(observed) / 2))
    log_bound = special.logsumexp(special.xlogy(terms, half_q0) - special.gammaln(terms + 1))
    data, simulated = templates.background.sum(), templates.simulated.sum()
    return min(
        0.0,
        log_pvalue + math.log1p(data / simulated),
        float(log_bound) - half_q0 + math.log1p(simulated / data),
    )
