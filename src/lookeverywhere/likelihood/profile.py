"""The likelihood with a free signal strength, profiled over its nuisances.

Bin i expects gamma_i kappa^theta b_i + mu (s_i + alpha_i e_i) events, where e_i is the statistical
error of the signal. theta and alpha_i have unit Gaussian constraints, and gamma_i has a Poisson
constraint on the bin's effective number of simulated events. Bins run along the last axis; any axes
before it hold separate fits, which are all done at once.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.model import Model
from lookeverywhere.stats.roots import solve

_TINY = 1e-200
_LARGEST_LOG_SCALE = 40.0


@dataclass(frozen=True)
class Data:
    """Event counts, and the auxiliary measurements that constrain the nuisances."""

    counts: Floats
    simulated: Floats | None
    theta: Floats | float = 0.0
    alpha: Floats | float = 0.0


@dataclass(frozen=True)
class Likelihood:
    background: Floats
    signal: Floats
    simulated: Floats | None  # None: no nuisance for simulation statistics
    log_kappa: float  # 0: no nuisance for the normalisation
    most_strength: float = math.inf
    signal_errors: Floats | None = None  # None: no nuisance for the signal's statistics
    effects: Floats | None = None  # as the model's, for tests that take the nuisances as linear

    @classmethod
    def of(cls, model: Model) -> "Likelihood":
        return cls(
            model.background,
            model.signal,
            model.constraints() if model.simulation_statistics else None,
            math.log1p(model.background_uncertainty),
            model.most_strength,
            np.sqrt(model.excess_variance) if model.signal_statistics else None,
            model.effects,
        )

    @property
    def bin_variance(self) -> Floats:
        """Of a count about the background template: Poisson noise and the template's own."""
        noise = 0 if self.simulated is None else self.background**2 / self.simulated
        return self.background + noise

    @property
    def strength_unit(self) -> float:
        """Roughly the smallest signal strength that makes a difference."""
        information = float((self.signal**2 / self.bin_variance).sum())
        return information**-0.5 + 1 / float(np.abs(self.signal).sum())

    def data(self, counts: Floats) -> Data:
        return Data(counts, self.simulated)

    def fit(self, data: Data, strength: ArrayLike) -> Data:
        """The Asimov data of the best fit to `data` at a fixed signal strength."""
        mu = np.expand_dims(strength, -1)
        theta: Floats = np.zeros(np.broadcast_shapes(mu.shape, data.counts.shape)[:-1])
        if self.log_kappa:
            information = (self.background**2 / self.bin_variance).sum(-1)
            unit = np.sqrt(1 + self.log_kappa**2 * information)

            def gradient(theta: Floats) -> Floats:
                fitted = self._fit_alphas(data, mu, theta)
                signal = mu * self._shifted_signal(fitted.alpha)
                excess = ((fitted.counts - signal) * self._slopes(data, fitted, signal)).sum(-1)
                return (self.log_kappa * excess + theta - data.theta) / unit

            most = _LARGEST_LOG_SCALE / self.log_kappa
            theta = solve(gradient, theta, slope=unit, low=-most, high=most, tolerance=1e-7)
        return self._fit_alphas(data, mu, theta)

    def deviance(self, data: Data, strength: ArrayLike) -> Floats:
        """-2 ln L at a fixed signal strength, from 0 for a perfect fit."""
        return self.deviance_of(data, self.fit(data, strength))

    def deviance_of(self, data: Data, fitted: Data) -> Floats:
        total = _poisson_deviance(data.counts, fitted.counts) + (fitted.theta - data.theta) ** 2
        if self.signal_errors is not None:
            total = total + np.sum((fitted.alpha - data.alpha) ** 2, -1)
        if data.simulated is None or fitted.simulated is None:
            return total
        return total + _poisson_deviance(data.simulated, fitted.simulated)

    def best_strength(self, data: Data) -> Floats:
        """The fitted signal strength, which may not be negative."""
        unit = self.strength_unit

        def gradient(scaled: Floats) -> Floats:
            strength = np.asarray(scaled * unit)
            fitted = self.fit(data, strength)
            signal = self._shifted_signal(fitted.alpha)
            slopes = self._slopes(data, fitted, strength[..., None] * signal)
            return np.arcsinh(unit * (signal * slopes).sum(-1))

        start = np.zeros(data.counts.shape[:-1])
        return unit * solve(gradient, start, low=0, high=self.most_strength / unit, tolerance=1e-7)

    def q0(self, data: Data) -> Floats:
        at_best = self.deviance(data, self.best_strength(data))
        return np.maximum(self.deviance(data, 0.0) - at_best, 0)

    def asimov_q0(self) -> Floats:
        """q0 if exactly the events of H1 were seen, which mu = 1 fits perfectly."""
        no_alphas = replace(self, signal_errors=None)  # they have no effect at mu = 0
        return no_alphas.deviance(self.data(self.background + self.signal), 0.0)

    def interval(self, data: Data, best: float) -> tuple[float, float]:
        """The signal strengths at which -2 ln L has risen by 1, within the allowed range."""
        unit, least = self.strength_unit, self.deviance(data, best)
        sides, room = np.array([-1, 1]), np.array([best, self.most_strength - best]) / unit

        def rise(distance: Floats) -> Floats:
            deviance = self.deviance(data, best + sides * unit * distance)
            return np.sqrt(np.maximum(deviance - least, 0)) - 1

        distance = solve(rise, np.minimum(room, 1), low=0, high=room, tolerance=1e-5)
        low, high = np.maximum(best + sides * unit * distance, 0)
        return float(low), float(high)

    def at_best_fit(self, observed: Floats) -> "Likelihood":
        """With the yields as the best fit has them, which set the size of fluctuations."""
        if not self.log_kappa:
            return self
        data = self.data(observed)
        scale = math.exp(self.log_kappa * self.fit(data, self.best_strength(data)).theta)
        return self._rescaled(scale * self.background, self.signal)

    def _rescaled(self, background: Floats, signal: Floats) -> "Likelihood":
        scales, effects = background / self.background, self.effects
        if effects is not None:
            effects = np.stack([scales[:, None] * effects[0], effects[1]])
        most = float(scales.min(initial=1)) * self.most_strength
        return Likelihood(
            background, signal, self.simulated, self.log_kappa, most, self.signal_errors, effects
        )

    def _shifted_signal(self, alpha: Floats | float) -> Floats:
        return (
            self.signal if self.signal_errors is None else self.signal + alpha * self.signal_errors
        )

    def _fit_alphas(self, data: Data, mu: Floats, theta: Floats) -> Data:
        """At fixed mu and theta, the best alpha and gamma of each bin."""
        if self.signal_errors is None:
            return self._fit_bins(data, mu * self.signal, theta)
        errors = mu * self.signal_errors
        background = self.background * np.exp(self.log_kappa * theta)[..., None]
        nominal = background + mu * self.signal
        variance = np.maximum(self.bin_variance, data.counts)
        unit = np.sqrt(1 + errors**2 / variance)

        def gradient(alpha: Floats) -> Floats:
            signal = mu * self._shifted_signal(alpha)
            slopes = self._slopes(data, self._fit_bins(data, signal, theta), signal)
            return np.arcsinh((errors * slopes + alpha - data.alpha) / unit)

        # Start from the solution for Gaussian counts. Without gamma, keep the mean above zero.
        start = (data.alpha + errors * (data.counts - nominal) / variance) / unit**2
        low = -nominal / (errors + _TINY) if self.simulated is None else -np.inf
        alpha = solve(gradient, np.maximum(start, low), slope=unit, low=low, tolerance=1e-9)
        return replace(self._fit_bins(data, mu * self._shifted_signal(alpha), theta), alpha=alpha)

    def _fit_bins(self, data: Data, signal: Floats, theta: Floats) -> Data:
        """At fixed theta, the best gamma of each bin solves a quadratic."""
        background = self.background * np.exp(self.log_kappa * theta)[..., None]
        if self.simulated is None or data.simulated is None:
            return Data(np.maximum(background + signal, _TINY), None, theta)
        both = background + self.simulated
        linear = both * signal - background * (data.counts + data.simulated)
        constant = data.simulated * signal
        root = np.sqrt(np.maximum(linear**2 + 4 * both * background * constant, 0))
        # The larger root, in whichever of its two forms does not lose digits by cancellation.
        stable = np.abs(linear) + root + _TINY
        gamma = np.where(linear > 0, 2 * constant / stable, stable / (2 * both * background))
        return Data(np.maximum(gamma * background + signal, _TINY), gamma * self.simulated, theta)

    def _slopes(self, data: Data, fitted: Data, signal: Floats) -> Floats:
        """How fast -ln L grows with the events that each bin expects."""
        slopes = 1 - data.counts / fitted.counts
        if self.most_strength == math.inf or data.simulated is None or fitted.simulated is None:
            return slopes
        # Where a deficit leaves an empty bin with no events to expect, gamma has to make up for it.
        is_pinned = (data.counts == 0) & (fitted.counts < -1e-9 * signal)
        return np.where(
            is_pinned, (data.simulated - fitted.simulated) / (fitted.counts - signal), slopes
        )


def _poisson_deviance(counts: Floats, means: Floats) -> Floats:
    excess = counts - means
    return 2 * (special.xlog1py(counts, excess / np.maximum(means, _TINY)) - excess).sum(-1)
