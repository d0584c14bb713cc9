"""The data in one subset: each term's share of T is the posterior probability of its region."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.methods.kernel.alternatives import (
    LOG_STRENGTH_PRIORS,
    alternatives_for,
    event_cumulant,
    log_sum,
)
from lookeverywhere.methods.kernel.grid import weighted_sums
from lookeverywhere.methods.kernel.subsets import PowerSums, Subset, outer_product
from lookeverywhere.stats.roots import solve
from lookeverywhere.stats.tails import log_pvalue_of

_LOG_NEGLIGIBLE = -6.0  # a term that cannot matter at 2 sigma or more
_LARGEST_FITTED_STRENGTH = 50.0  # the fit diverges in a region that holds only data


@dataclass(frozen=True, eq=False)
class Posterior:
    """The regions of one subset that add to its T."""

    subset: Subset
    log_prior: float  # of a region of weight 1
    data: Ints  # per cell
    regions: Ints
    excess: Floats
    log_terms: Floats
    log_total: float  # ln of the subset's share times its T

    @classmethod
    def of(cls, subset: Subset, share: float, data: Ints) -> "Posterior":
        cell_excess = (data - subset.data_share * subset.events).astype(np.float32)
        excess = weighted_sums(cell_excess, [axis.profiles for axis in subset.axes])
        regions = np.flatnonzero(excess > subset.thresholds)
        log_prior = math.log(share / subset.total_weight)
        log_terms = _log_ratios(subset.terms[regions], excess[regions]) + log_prior
        log_total = float(log_sum(log_terms))
        return cls(subset, log_prior, data, regions, excess[regions], log_terms, log_total)

    @property
    def leading_region(self) -> int:
        return int(self.regions[self.log_terms.argmax()])

    def local_log_pvalue(self) -> float:
        """The leading region's uncorrected p-value, from its profile likelihood ratio."""
        share = self.subset.data_share
        weight = outer_product(self.subset.profiles_of(self.leading_region)).astype(float)
        used = (weight > 0) & (self.subset.events > 0)
        weight, events = weight[used], self.subset.events[used]
        excess = weight @ (self.data[used] - share * events)

        def surplus(strength: Floats) -> Floats:
            chances = special.expit(special.logit(share) + strength * weight)
            return (weight * events) @ (chances - share) - excess

        slope = share * (1 - share) * (weight**2 @ events)
        strength = solve(surplus, 0.0, slope=slope, low=0, high=_LARGEST_FITTED_STRENGTH)
        log_ratio = strength * excess - event_cumulant(strength * weight, share) @ events
        return float(log_pvalue_of(math.sqrt(2 * max(0.0, log_ratio))))

    def mean_weights(self, log_total: float) -> Floats:
        """By cell, this subset's part of the posterior mean of w, if all terms sum to the total."""
        probabilities = np.zeros(len(self.subset.weights), np.float32)
        shares = self.log_terms - log_total
        # Tiny shares would only slow the products down, as denormal numbers.
        probabilities[self.regions] = np.where(shares > -40, np.exp(shares), 0)
        return weighted_sums(probabilities, [axis.profiles.T for axis in self.subset.axes])

    def response(self) -> "Response":
        subset, strong = self.subset, self.log_terms > _LOG_NEGLIGIBLE
        regions, powers = self.regions[strong], alternatives_for(subset.data_share).powers
        sums = PowerSums(subset.events, subset.axes, powers).at(regions)
        log_priors = self.log_prior + np.log(subset.weights[regions])
        return Response(subset.data_share, log_priors, self.excess[strong], sums)


@dataclass(frozen=True, eq=False)
class Response:
    """`log_total` for a larger share of data, summed over the strongest regions only."""

    data_share: float
    log_priors: Floats
    excess: Floats
    power_sums: Floats

    def __call__(self, share: float) -> float:
        excess = self.excess - (share - self.data_share) * self.power_sums[0]
        # Regions under 3 local sigma add nothing, and leaving them out is a great saving.
        alive = excess > 3 * np.sqrt(share * (1 - share) * self.power_sums[1])
        if not alive.any():
            return -math.inf
        alternatives = alternatives_for(share, len(self.power_sums) - 1)
        terms = alternatives.of_regions(np.ascontiguousarray(self.power_sums[:, alive]))
        terms[:, 1] -= LOG_STRENGTH_PRIORS
        return float(log_sum(_log_ratios(terms, excess[alive]) + self.log_priors[alive]))


def _log_ratios(terms: Floats, excess: Floats) -> Floats:
    """Per region, ln of its terms summed over the strengths."""
    return log_sum(np.ascontiguousarray((terms[:, 0] * excess[:, None] - terms[:, 1]).T), axis=0)
