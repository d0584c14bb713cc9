"""The statistic T = sum of w_i n_i that limits use where the asymptotic formulae fail."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.convolution import Counts
from lookeverywhere.likelihood.model import mimicked
from lookeverywhere.likelihood.profile import Likelihood


class CountingTest:
    """The weights that are best near one signal strength, and the counts at any strength.

    The nuisances are averaged over (Cousins and Highland): they widen each count to a negative
    binomial, such that T gets the variance which they give it.
    """

    def __init__(self, likelihood: Likelihood, strength: float) -> None:
        background, errors = likelihood.background, likelihood.signal_errors
        strength = min(strength, 0.9 * likelihood.most_strength)
        signal = strength * likelihood.signal
        self.background = background
        self.signal_variance = np.zeros_like(signal) if errors is None else errors**2
        variance = likelihood.bin_variance + strength**2 * self.signal_variance
        weights = np.log1p(signal / variance)
        effects = likelihood.effects
        effects = np.zeros((2, len(signal), 0)) if effects is None else effects
        slopes = effects[0] / variance[:, None]
        self.weights = weights - slopes @ mimicked(weights, variance, slopes)
        self.shifts = self.weights @ effects  # of T: from the background, and from a unit signal
        self.own_variance = likelihood.bin_variance - background
        self.is_signal_known = errors is None and not self.shifts[1].any()
        second, third = ((background + signal) @ np.abs(self.weights) ** k for k in (2, 3))
        self.effective_events = float(second**3 / third**2)
        # Named nuisances smooth T, and the more so, the better the asymptotic formulae hold.
        self.smoothing = float(1 + self.shifts[0] @ self.shifts[0] / second) ** 3
        bias = strength * self.signal_variance / (variance + signal)
        self.signal = likelihood.signal * _real_share(self.weights @ likelihood.signal, bias)

    def is_mostly_noise(self) -> bool:
        """Whether the signal's noise is so large that a convolution would run to huge strengths.

        With positive weights that happens later, because the noise cannot turn T's sign.
        """
        noise = math.sqrt(self.weights**2 @ self.signal_variance)
        most = 0.5 if (self.weights >= 0).all() else 0.2
        return bool(noise and noise > most * (self.weights @ self.signal))

    def counts(self, strength: ArrayLike) -> Counts:
        mu, background = np.expand_dims(strength, -1), self.background
        means = np.maximum(background + mu * self.signal, 1e-9 * background)
        # Where a deficit lowers the mean, keep the relative uncertainty, not the absolute one.
        dispersion = self._overdispersion(mu)
        return Counts(means, dispersion / np.maximum(means, background) ** 2)

    def mean_and_spread(self, strength: ArrayLike) -> tuple[Floats, Floats]:
        mu = np.expand_dims(strength, -1)
        means = self.background + mu * self.signal
        variances = np.maximum(means, 0) + self._overdispersion(mu)
        return means @ self.weights, np.sqrt(variances @ self.weights**2)

    def _overdispersion(self, mu: Floats) -> Floats:
        """The variance of each count, beyond Poisson's, that gives T the right one."""
        return self._at_no_signal if self.is_signal_known else self._with_signal(mu)

    @cached_property
    def _at_no_signal(self) -> Floats:
        return self._with_signal(np.zeros(1))

    def _with_signal(self, mu: Floats) -> Floats:
        of_background, of_signal = self.shifts
        total = ((of_background + mu * of_signal) ** 2).sum(-1, keepdims=True)
        shares = self.background + mu * np.abs(self.signal) * of_signal.any()
        shares = shares / (shares @ self.weights**2)[..., None]
        return self.own_variance + total * shares + mu**2 * self.signal_variance


def _real_share(total: float, bias: Floats) -> float:
    """The part of the simulated signal's T that the true signal would give too.

    The weights follow the sample's fluctuations, which therefore add to its own T: in each bin,
    its variance times the slope of the weight. One bin's worth of that only rescales all weights.
    """
    if not bias.any():
        return 1.0
    fake = bias.sum() - bias @ bias / bias.sum()
    return float(1 - fake / total) if total > fake else 0.0
