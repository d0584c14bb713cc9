"""The binned model of `significance`: what follows from the templates' numbers."""

import math
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.binning import typical_weights
from lookeverywhere.likelihood.convolution import Counts
from lookeverywhere.results.templates import BackgroundTemplate, Templates, Variation

_MOST_SIMULATED = 1e10  # a bin with more effective events than this is as good as known
_NEGLIGIBLE_SHIFT = 0.04  # in sigma
_LARGE_PULLS = (1.5, 2, 3, 4, 6)
NORMALISATION = "normalisation"  # the nuisance of `background_uncertainty`
LUMINOSITY = "luminosity"


def rate_variation(name: str, events: Floats, uncertainty: float) -> tuple[Variation, ...]:
    """A log-normal uncertainty of the total, if there is one."""
    kappa = 1 + uncertainty
    return (Variation(name=name, up=events * kappa, down=events / kappa),) if uncertainty else ()


def mimicked(weights: Floats, variances: Floats, slopes: Floats) -> Floats:
    """The pulls that best imitate a signal of `weights` times `variances`, under their constraints.

    `slopes` times those is the part of the weights that must go, to make T blind to the nuisances.
    """
    information = slopes.T @ (variances[:, None] * slopes) + np.eye(slopes.shape[1])
    return np.linalg.solve(information, slopes.T @ (variances * weights))


class Model(Templates):
    """Under a signal strength mu, each bin expects background + mu * signal events."""

    @classmethod
    def of(cls, templates: Templates) -> Self:
        return cls(**vars(templates))

    def record(self) -> Templates:
        return Templates(**{field.name: getattr(self, field.name) for field in fields(self)})

    def without_missed_events(self) -> Self:
        if not self.missed_variance.any():
            return self
        processes = (replace(x, missed_weights=0 * x.missed_weights) for x in self.backgrounds)
        return replace(self, backgrounds=tuple(processes))

    def before_data(self) -> Self:
        """For expected results. An excess can make the signal's noise matter to the limit alone."""
        if self.observed is None or not self.signal_statistics:
            return self
        blind = replace(self, observed=None)
        return replace(blind, signal_statistics=blind.needs_signal_noise())

    def least_significance(self, significance_of: Callable[[Self], float]) -> float:
        """A pull of k multiplies the noise of a variation's own sample by k, at a cost of k^2."""
        least = significance_of(self)
        every = (x.variance for one in self.backgrounds for x in one.variations)
        noises = [variance for variance in every if variance is not None]
        for extra in np.square(_LARGE_PULLS) - 1:
            if not (noises and self.simulation_statistics and least > math.sqrt(extra)):
                break
            pulled = replace(
                self, background_variance=self.background_variance + extra * sum(noises)
            )
            least = min(least, math.sqrt(max(significance_of(pulled), 0) ** 2 + extra))
        return least

    def at_luminosity(self, factor: float) -> Self:
        """The same simulated events, each standing for `factor` times as many."""

        def scaled(variations: tuple[Variation, ...]) -> tuple[Variation, ...]:
            return tuple(
                Variation(
                    name=x.name,
                    up=factor * x.up,
                    down=factor * x.down,
                    variance=None if x.variance is None else factor**2 * x.variance,
                )
                for x in variations
            )

        processes = tuple(
            replace(
                one,
                events=factor * one.events,
                variance=factor**2 * one.variance,
                missed_weights=factor * one.missed_weights,
                variations=scaled(one.variations),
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
            signal_variations=scaled(self.signal_variations),
        )

    @property
    def parts(self) -> dict[str, slice]:
        """The bins of each channel."""
        sizes = {one.name: len(one.edges) - 1 for one in self.channels}
        ends = np.cumsum([0, *sizes.values()]).tolist()
        return dict(zip(sizes, map(slice, ends, ends[1:]), strict=True)) or {"score": slice(None)}

    @property
    def channel_edges(self) -> list[Floats]:
        return [one.edges for one in self.channels] or [self.edges]

    @cached_property
    def processes(self) -> tuple[BackgroundTemplate, ...]:
        """The backgrounds, each with `background_uncertainty` among its variations."""
        whole = BackgroundTemplate(
            name="background",
            events=self.background,
            variance=self.background_variance,
            missed_weights=0 * self.background,
        )
        uncertainty = self.background_uncertainty
        return tuple(
            replace(
                x, variations=x.variations + rate_variation(NORMALISATION, x.events, uncertainty)
            )
            for x in self.backgrounds or (whole,)
        )

    @property
    def nuisances(self) -> tuple[str, ...]:
        """The names of all but those of single bins."""
        own = (x.name for one in self.processes for x in one.variations)
        return tuple(dict.fromkeys([*own, *(x.name for x in self.signal_variations)]))

    @property
    def has_variations(self) -> bool:
        return bool(self.signal_variations) or any(one.variations for one in self.backgrounds)

    @property
    def has_nuisances(self) -> bool:
        return self.simulation_statistics or self.signal_statistics or bool(self.nuisances)

    @cached_property
    def effects(self) -> Floats:
        """The events that each nuisance (last axis) adds to the background, and to the signal."""
        if not self.has_variations:  # only a shortcut
            slopes = [math.log1p(self.background_uncertainty)] * bool(self.background_uncertainty)
            return np.multiply.outer([self.background, 0 * self.signal], slopes)
        places = {name: place for place, name in enumerate(self.nuisances)}
        effects = np.zeros((2, len(self.background), len(places)))
        samples = [(0, one.events, one.variations) for one in self.processes]
        for row, events, variations in [*samples, (1, self.signal_sample, self.signal_variations)]:
            for one in variations:
                # For a rate, half the difference is the sinh of the slope.
                ratio = (one.up - one.down).sum() / 2 / (events.sum() or math.inf)
                to_slope = math.asinh(ratio) / ratio if ratio else 1
                effects[row, :, places[one.name]] += to_slope * (one.up - one.down) / 2
        if self.alternative == "replacement":
            shared = [places[one.name] for one in self.signal_variations]
            effects[1][:, shared] -= effects[0][:, shared]
        return effects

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

    def needs_signal_noise(self) -> bool:
        """Whether the signal sample's statistics could move the test at its upper limit.

        If noise makes up a share f of the signal's chi-square, a test of a signal of z sigma is
        off by at most about f z^2 sigma.
        """
        # Beside an exact background even a little noise counts, or the limit would be called exact.
        if not self.simulation_statistics:
            return True
        observed = self.background if self.observed is None else self.observed
        precision = 1 / (np.maximum(self.background, observed) + self.background_variance)
        weights, slopes = precision * self.signal, precision[:, None] * self.effects[0]
        weights = weights - slopes @ mimicked(weights, 1 / precision, slopes)
        information = weights @ self.signal
        if not information > 0:
            return bool(self.signal.any())
        at_limit = (
            max(float(weights @ (observed - self.background)), 0) / math.sqrt(information) + 2
        )
        share = precision @ self.excess_variance / information
        return bool(share * at_limit**2 > _NEGLIGIBLE_SHIFT)
