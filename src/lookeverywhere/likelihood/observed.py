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
from lookeverywhere.likelihood.model import Model, mimicked
from lookeverywhere.likelihood.shapes import ShapeLikelihood, interpolations, likelihood_of
from lookeverywhere.results.pvalue import Kind
from lookeverywhere.stats.roots import solve
from lookeverywhere.stats.tails import significance_of

_THETA_NODES = 0.7 * np.arange(-8, 9)
_GAUSSIAN_COUNT = 1e10  # a Poisson count with this mean stands in for a Gaussian measurement
_DEEPEST_DEFICIT = -0.999
_Null = Callable[
    [Floats | float], Counts
]  # the counts under H0, given ln of the background's scale


def observed_pvalue(model: Model, observed: Floats, large_pulls: bool = True) -> tuple[float, Kind]:
    """ln p of the observed counts under H0, with all of the templates' nuisances."""
    if not model.signal.any():
        return 0.0, "exact"
    if model.has_variations:

        def significance(model: Model) -> float:
            ways = interpolations(replace(model, signal_statistics=False))[: 1 + large_pulls]
            shaped = (one for one in ways if isinstance(one, ShapeLikelihood))
            return float(significance_of(max(_with_variations(model, x, observed) for x in shaped)))

        least = model.least_significance(significance) if large_pulls else significance(model)
        log_pvalue, is_shared = float(special.log_ndtr(-least)), True
    else:
        null = _null_counts(model, observed)
        pulled = _fitted_normalisation(model, observed, null)
        log_pvalue = _Test(model, observed, null, pulled).log_pvalue()
        is_shared = bool(pulled.theta.size)
    log_pvalue = min(0.0, log_pvalue)
    if model.simulation_statistics and model.alternative == "replacement":
        return _with_omnibus_bound(model, observed, log_pvalue), "bound"
    weights = model.event_weights
    is_binomial = not model.simulation_statistics or np.allclose(weights, weights[0], atol=0)
    is_exact = is_binomial and not is_shared and not model.missed_variance.any()
    return log_pvalue, "exact" if is_exact else "asymptotic"


def _with_variations(model: Model, likelihood: ShapeLikelihood, observed: Floats) -> float:
    """The larger of two p-values, since each has its own way of being too small.

    T is blind to the nuisances only to first order. q0 follows them exactly, but needs many events.
    """
    data = likelihood.data(observed)
    (point, without), (_, best) = (likelihood.lowest(data, strength) for strength in (0.0, None))
    pulled = _fitted_variations(model, likelihood, point[:-1])
    test = _Test(model, observed, _null_counts(model, observed), pulled)
    q0 = max(float(without.deviance - best.deviance), 0)
    log_pvalue = max(test.log_pvalue(), float(special.log_ndtr(-math.sqrt(q0))))
    # A variation that explains the excess on both of its sides does so twice as often.
    return min(log_pvalue + math.log(likelihood.minima(data, point, without.deviance)), 0)


@dataclass(frozen=True)
class _Pulled:
    """The nuisances that bins share, as the background alone fits them."""

    theta: Floats
    log_scales: Callable[[Floats], Floats]  # of each bin's background, at any values
    slopes: Floats  # of those at `theta`, with a column for each nuisance


def _fitted_normalisation(model: Model, observed: Floats, null: _Null) -> _Pulled:
    spread = math.hypot(math.log1p(model.background_uncertainty), _scaling_noise(model))
    slopes = np.full((len(observed), int(spread > 0)), spread)

    def log_scales(values: Floats) -> Floats:
        return values @ slopes.T

    if not spread:
        return _Pulled(np.zeros(0), log_scales, slopes)
    unit = math.sqrt(1 + spread**2 * null(0.0).variance.sum())
    missed = np.sqrt(model.missed_variance)

    def gradient(theta: Floats) -> Floats:
        counts = null(spread * float(theta))
        # Beyond this excess in a bin, a missed event explains the rest, and not the yield.
        most = counts.variance / np.maximum(missed * _beyond_total(counts), 1e-100)
        excess = -np.minimum(observed - counts.mean, most).sum()
        return np.arcsinh((spread * excess + theta) / unit)

    return _Pulled(solve(gradient, 0.0, slope=unit, tolerance=1e-6)[None], log_scales, slopes)


def _fitted_variations(model: Model, likelihood: ShapeLikelihood, theta: Floats) -> _Pulled:
    """The noise of the scaling is one more nuisance, the last, which is too small to fit."""
    noise = _scaling_noise(model)
    (background, _), (slopes, _) = likelihood.with_derivatives(theta)

    def log_scales(values: Floats) -> Floats:
        varied = likelihood.yields(values[..., :-1])[0]
        return np.log(varied / model.background) + noise * values[..., -1:]

    slopes = np.pad(slopes / background[:, None], ((0, 0), (0, 1)), constant_values=noise)
    return _Pulled(np.append(theta, 0), log_scales, slopes)


@dataclass(frozen=True)
class _Test:
    model: Model
    observed: Floats
    null: _Null
    pulled: _Pulled

    def log_pvalue(self) -> float:
        theta, slopes = self.pulled.theta, self.pulled.slopes
        counts, weights, shifts = self._blinded(theta)
        size = float(np.linalg.norm(shifts))
        if size <= 1e-9 * np.abs(weights).max():
            return log_tail(*self._terms(counts, weights))
        # One combination of the nuisances moves T. Of the ways to change it, take the one that the
        # counts resist least.
        along = shifts / size
        information = slopes.T @ (self.null(0.0).variance[:, None] * slopes)
        way = np.linalg.solve(information + np.eye(len(theta)), along)
        way, pull = way / (way @ along), float(along @ theta)
        if way @ information @ way <= 1:
            return self._averaged(theta - pull * way, way, pull)
        # There are enough events to measure it: its constraint becomes a term of T.
        counts, weights, observed = self._terms(counts, weights)
        unit = math.sqrt(_GAUSSIAN_COUNT)
        return log_tail(
            counts.and_one(_GAUSSIAN_COUNT, 0),
            np.append(weights, -size / unit),
            np.append(observed, _GAUSSIAN_COUNT - pull * unit),
        )

    def _averaged(self, centre: Floats, way: Floats, pull: float) -> float:
        """Too few events to measure that combination: average over its uncertainty."""
        weights, nodes = self._blinded(centre)[1], max(pull, 0) + _THETA_NODES
        nulls = map(self.null, self.pulled.log_scales(centre + np.outer(nodes, way)))
        tails = [log_tail(*self._terms(counts, weights)) for counts in nulls]
        log_masses = -(nodes**2) / 2 - special.logsumexp(-(_THETA_NODES**2) / 2)
        return float(special.logsumexp(tails + log_masses))

    def _terms(self, counts: Counts, weights: Floats) -> tuple[Counts, Floats, Floats]:
        counts, all_weights = self.model.with_missed_event(counts, weights, _beyond_total(counts))
        return counts, all_weights, np.pad(self.observed, (0, len(all_weights) - len(weights)))

    def _blinded(self, theta: Floats) -> tuple[Counts, Floats, Floats]:
        """The counts; ln(H1 / H0) less what the nuisances mimic; and how far each then moves T."""
        log_scales, signal = self.pulled.log_scales(theta), self.model.signal
        counts = self.null(log_scales)
        if self.model.alternative == "replacement":
            signal = signal + self.model.background - counts.mean / np.exp(log_scales)
        ratio = np.divide(signal, counts.mean, np.zeros_like(signal), where=counts.mean > 0)
        weights = np.log1p(np.maximum(ratio, _DEEPEST_DEFICIT))
        shifts = mimicked(weights, counts.variance, self.pulled.slopes)
        return counts, weights - self.pulled.slopes @ shifts, shifts


def _beyond_total(counts: Counts) -> Floats:
    """An extra event raises a bin's total too, and so adds only 1 - p to its binomial excess."""
    return 1 + counts.dispersion * counts.mean


def _null_counts(model: Model, observed: Floats) -> _Null:
    if not model.simulation_statistics:
        return lambda log_scale: Counts.poisson(model.background * np.exp(log_scale))
    # Weighted events count as fewer events of one weight. Following Fay and Feuer, allow for one
    # more event, as heavy as the bin's own. Heavier ones are a term of their own.
    missed = model.event_weights
    upper = model.background + missed
    variance = model.background**2 / model.simulated + missed**2
    simulated = np.maximum(np.floor(upper**2 / variance + 1e-6) - 1, 0)
    weight, trials = upper / (simulated + 1), observed + simulated

    def binomial(log_scale: Floats | float) -> Counts:
        odds = weight * np.exp(log_scale)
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
    likelihood = likelihood_of(replace(model, signal_statistics=False))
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
