"""The observed p-value, which has to be valid at any count and for any size of simulation.

The simulated background is a second measurement of each bin's unknown rate. Given the number of
observed and simulated events together, the observed number is binomial under H0, whatever that
rate is. The weights of T depend on those totals alone. Weights taken from the simulation itself
would favour the very bins in which it happens to be low.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.convolution import Counts, log_tail
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.profile import Likelihood
from lookeverywhere.results.pvalue import Kind
from lookeverywhere.stats.roots import solve

_THETA_NODES = 0.7 * np.arange(-8, 9)
_GAUSSIAN_COUNT = 1e10  # a Poisson count with this mean stands in for a Gaussian measurement
_DEEPEST_DEFICIT = -0.999


def observed_pvalue(model: Model, observed: Floats) -> tuple[float, Kind]:
    """ln p of the observed counts under H0, with all of the templates' nuisances."""
    if not model.signal.any():
        return 0.0, "exact"
    spread = math.hypot(math.log1p(model.background_uncertainty), _scaling_noise(model))
    test = _Test(model, observed, spread, _null_counts(model, observed))
    log_pvalue = min(0.0, test.log_pvalue())
    if model.simulation_statistics and model.alternative == "replacement":
        return _with_omnibus_bound(model, observed, log_pvalue), "bound"
    weights = model.event_weights
    is_binomial = not model.simulation_statistics or np.allclose(weights, weights[0], atol=0)
    is_exact = is_binomial and not spread and not model.missed_variance.any()
    return log_pvalue, "exact" if is_exact else "asymptotic"


@dataclass(frozen=True)
class _Test:
    model: Model
    observed: Floats
    spread: float  # of the logarithm of the background's normalisation
    null: Callable[[float], Counts]  # the counts under H0, given that logarithm

    def log_pvalue(self) -> float:
        nominal = self.null(0.0)
        if not self.spread:
            return log_tail(*self._terms(nominal, self._weights(0.0)[0]))
        information = self.spread**2 * nominal.variance.sum()
        missed = np.sqrt(self.model.missed_variance)

        def gradient(theta: Floats) -> Floats:
            null = self.null(self.spread * float(theta))
            # Beyond this excess in a bin, a missed event explains the rest, and not the yield.
            most = null.variance / np.maximum(missed * _beyond_total(null), 1e-100)
            excess = -np.minimum(self.observed - null.mean, most).sum()
            return np.arcsinh((self.spread * excess + theta) / math.sqrt(1 + information))

        theta = float(solve(gradient, 0.0, slope=math.sqrt(1 + information), tolerance=1e-6))
        return self._at_fitted(theta) if information > 1 else self._averaged(theta)

    def _averaged(self, theta: float) -> float:
        """Too few events to measure the normalisation: average over its uncertainty."""
        weights, nodes = self._weights(0.0)[0], max(theta, 0) + _THETA_NODES
        tails = [log_tail(*self._terms(self.null(self.spread * node), weights)) for node in nodes]
        log_masses = -(nodes**2) / 2 - special.logsumexp(-(_THETA_NODES**2) / 2)
        return float(special.logsumexp(tails + log_masses))

    def _at_fitted(self, theta: float) -> float:
        """Enough events to measure the normalisation: its constraint becomes a term of T."""
        counts = self.null(self.spread * theta)
        weights, common = self._weights(theta)
        counts, weights, observed = self._terms(counts, weights)
        unit = math.sqrt(_GAUSSIAN_COUNT)
        return log_tail(
            counts.and_one(_GAUSSIAN_COUNT, 0),
            np.append(weights, -common / (self.spread * unit)),
            np.append(observed, _GAUSSIAN_COUNT - theta * unit),
        )

    def _terms(self, counts: Counts, weights: Floats) -> tuple[Counts, Floats, Floats]:
        counts, all_weights = self.model.with_missed_event(counts, weights, _beyond_total(counts))
        return counts, all_weights, np.pad(self.observed, (0, len(all_weights) - len(weights)))

    def _weights(self, theta: float) -> tuple[Floats, float]:
        """ln(H1 / H0) of each bin, less the offset that a change of yield mimics; that offset."""
        counts, signal = self.null(self.spread * theta), self.model.signal
        if self.model.alternative == "replacement":
            signal = signal + self.model.background - counts.mean / math.exp(self.spread * theta)
        ratio = np.divide(signal, counts.mean, np.zeros_like(signal), where=counts.mean > 0)
        weights = np.log1p(np.maximum(ratio, _DEEPEST_DEFICIT))
        information = self.spread**2 * counts.variance
        common = float(information @ weights / (1 + information.sum()))
        return weights - common, common


def _beyond_total(counts: Counts) -> Floats:
    """An extra event raises a bin's total too, and so adds only 1 - p to its binomial excess."""
    return 1 + counts.dispersion * counts.mean


def _null_counts(model: Model, observed: Floats) -> Callable[[float], Counts]:
    if not model.simulation_statistics:
        return lambda log_scale: Counts.poisson(model.background * math.exp(log_scale))
    # Weighted events count as fewer events of one weight. Following Fay and Feuer, allow for one
    # more event, as heavy as the bin's own. Heavier ones are a term of their own.
    missed = model.event_weights
    upper = model.background + missed
    variance = model.background**2 / model.simulated + missed**2
    simulated = np.maximum(np.floor(upper**2 / variance + 1e-6) - 1, 0)
    weight, trials = upper / (simulated + 1), observed + simulated

    def binomial(log_scale: float) -> Counts:
        odds = weight * math.exp(log_scale)
        return Counts(trials * odds / (1 + odds), -1 / np.maximum(trials, 1))

    return binomial


def _scaling_noise(model: Model) -> float:
    """The relative uncertainty that scaling a weighted sample to its yield adds to all bins.

    A chance surplus of heavy events in one bin lowers the scale factor, and so every other bin.
    """
    if not model.simulation_statistics:
        return 0.0
    total = model.background.sum()
    excess = model.background_variance.sum() / total - 2 * model.event_weights.min()
    return math.sqrt(max(excess, 0) / total)


def _with_omnibus_bound(model: Model, observed: Floats, log_pvalue: float) -> float:
    """Weighted Bonferroni combination with the chi-square bound on q0.

    Where data outnumber the simulation, the bins' totals say little about how H1 differs from H0,
    and the binomial test loses its power. q0 keeps it, and cannot exceed the deviance of all bins,
    which follows a chi-square (Scheffe's bound).
    """
    likelihood = Likelihood.of(replace(model, signal_statistics=False))
    williams = 1 + float(np.mean(1 / (6 * model.simulated)))
    half_q0 = float(likelihood.q0(likelihood.data(observed))) / (2 * williams)
    terms = np.arange(math.ceil(len(observed) / 2))
    log_bound = special.logsumexp(special.xlogy(terms, half_q0) - special.gammaln(terms + 1))
    data, simulated = model.background.sum(), model.simulated.sum()
    return min(
        0.0,
        log_pvalue + math.log1p(data / simulated),
        float(log_bound) - half_q0 + math.log1p(simulated / data),
    )
