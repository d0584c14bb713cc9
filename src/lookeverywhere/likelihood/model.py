"""The binned model of `significance`: what follows from the templates' numbers."""

import math
from dataclasses import fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.binning import typical_weights
from lookeverywhere.likelihood.convolution import Counts
from lookeverywhere.results.significance import Templates

_MOST_SIMULATED = 1e10  # a bin with more effective events than this is as good as known
_NEGLIGIBLE_SHIFT = 0.04  # in sigma


class Model(Templates):
    """Under a signal strength mu, each bin expects background + mu * signal events."""

    @classmethod
    def of(cls, templates: Templates) -> Self:
        return cls(**vars(templates))

    def record(self) -> Templates:
        return Templates(**{field.name: getattr(self, field.name) for field in fields(self)})

    def without_missed_events(self) -> Self:
        return replace(self, backgrounds=())

    def at_luminosity(self, factor: float) -> Self:
        """The same simulated events, each standing for `factor` times as many."""
        processes = tuple(
            replace(
                one,
                events=factor * one.events,
                variance=factor**2 * one.variance,
                missed_weights=factor * one.missed_weights,
            )
            for one in self.backgrounds
        )
        return replace(
            self,
            background=factor * self.background,
            background_variance=factor**2 * self.background_variance,
            heavy_weights=factor * self.heavy_weights,
            signal=factor * self.signal,
            signal_variance=factor**2 * self.signal_variance,
            backgrounds=processes,
        )

    @property
    def has_nuisances(self) -> bool:
        return (
            self.simulation_statistics or self.signal_statistics or self.background_uncertainty > 0
        )

    @property
    def simulated(self) -> Floats:
        """The background's effective number of simulated events in each bin."""
        squares = self.background**2
        return squares / np.maximum(self.background_variance, squares / _MOST_SIMULATED)

    @property
    def event_weights(self) -> Floats:
        return typical_weights(self.background, self.background_variance)

    @cached_property
    def missed_variance(self) -> Floats:
        """What the heaviest event that a bin may have missed adds, beyond one of its own."""
        own = self.event_weights**2
        excess = np.max([own, *(one.missed_weights**2 for one in self.backgrounds)], axis=0) - own
        return np.where(self.simulation_statistics & (excess > 1e-9 * own), excess, 0)

    def with_missed_event(
        self, counts: Counts, weights: Floats, shares: Floats | float = 1.0
    ) -> tuple[Counts, Floats]:
        """Add a term to T for background of which the simulation, by chance, holds no event.

        If each simulated event stands for W real ones, the real events that go with no simulated
        one are geometric with mean W, whatever their rate. Put where they count most, they cover
        every bin and every lighter process.
        """
        means, effects = np.sqrt(self.missed_variance), weights * shares
        worst = np.argmax(means * effects)
        if not means[worst] * effects[worst] > 0:
            return counts, weights
        return counts.and_one(means[worst], 1), np.append(weights, effects[worst])

    def constraints(self, simulation: Floats | float = 1.0) -> Floats:
        """The Poisson count that constrains each bin, with this multiple of the simulation."""
        missed = self.missed_variance / (self.background * simulation) ** 2
        return 1 / (1 / (self.simulated * simulation) + missed)

    @property
    def signal_sample(self) -> Floats:
        """The signal as it was simulated: under replacement, the whole of H1."""
        return self.signal + (self.background if self.alternative == "replacement" else 0)

    @property
    def excess_variance(self) -> Floats:
        """Of `signal`, which under replacement is the difference of two samples."""
        is_difference = self.alternative == "replacement"
        return self.signal_variance + is_difference * self.background_variance

    @property
    def most_strength(self) -> float:
        """The largest mu at which no bin expects fewer than zero events."""
        deficit, most = self.signal < 0, math.inf
        if self.signal_statistics:
            # The nuisances can cancel the signal at any strength, so a search must stop somewhere.
            events = self.background.sum() + (0 if self.observed is None else self.observed.sum())
            most = 1e3 * (events + 1) / np.abs(self.signal).sum()
        return float(np.min(-self.background[deficit] / self.signal[deficit], initial=most))

    def signal_noise_matters(self) -> bool:
        """Whether the signal sample's statistics could move the test at its upper limit.

        If noise makes up a share f of the signal's chi-square, a test of a signal of z sigma is
        off by at most about f z^2 sigma.
        """
        observed = self.background if self.observed is None else self.observed
        precision = 1 / (np.maximum(self.background, observed) + self.background_variance)
        mimicked = math.log1p(self.background_uncertainty) ** 2 * precision * self.background
        offset = (mimicked @ self.signal) / (1 + mimicked @ self.background)
        weights = precision * (self.signal - offset * self.background)
        information = weights @ self.signal
        if not information > 0:
            return bool(self.signal.any())
        at_limit = (
            max(float(weights @ (observed - self.background)), 0) / math.sqrt(information) + 2
        )
        share = precision @ self.excess_variance / information
        return bool(share * at_limit**2 > _NEGLIGIBLE_SHIFT)
