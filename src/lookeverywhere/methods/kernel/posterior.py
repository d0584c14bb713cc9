"""Where the excess lies: each term's share of T is the posterior probability of its region."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from lookeverywhere.arrays import Bools, Floats, Ints
from lookeverywhere.methods.kernel.alternatives import alternatives_for, event_cumulant
from lookeverywhere.methods.kernel.grid import Grid, weighted_sums
from lookeverywhere.methods.kernel.mixture import Mixture
from lookeverywhere.methods.kernel.regions import PowerSums, Region, Subset, count_cells
from lookeverywhere.runner.runner import Runner
from lookeverywhere.stats.counting import with_tolerance
from lookeverywhere.stats.roots import solve
from lookeverywhere.stats.tails import log_pvalue_of

_LOG_NEGLIGIBLE = -9.0  # a region's part of a sum over regions that can be left out
_LARGEST_FITTED_STRENGTH = 50.0  # the fit diverges in a region that holds only data


@dataclass(frozen=True, eq=False)
class _Part:
    """The regions of one subset that add to T."""

    subset: Subset
    log_prior: float
    data: Ints  # per cell
    regions: Ints
    excess: Floats
    log_terms: Floats


class Posterior:
    def __init__(self, mixture: Mixture, is_data: Bools, runner: Runner) -> None:
        self.mixture, self.runner = mixture, runner

        def part_of(entry: tuple[Subset, float]) -> _Part:
            subset, share = entry
            data = count_cells(mixture.grid, subset.axes, is_data)[1]
            cell_excess = (data - mixture.data_share * subset.events).astype(np.float32)
            excess = weighted_sums(cell_excess, [axis.profiles for axis in subset.axes])
            regions = np.flatnonzero(excess > subset.thresholds)
            log_prior = subset.log_prior(share)
            log_terms = _log_ratios(subset.terms[regions], excess[regions]) + log_prior
            return _Part(subset, log_prior, data, regions, excess[regions], log_terms)

        parts = runner.map(part_of, zip(mixture.subsets, mixture.shares, strict=True))
        self.parts = [part for part in parts if len(part.regions)]

    def leading_region(self) -> Region | None:
        if not self.parts:
            return None
        part = self._leading_part()
        return part.subset.region(part.regions[part.log_terms.argmax()])

    def local_log_pvalue(self) -> float:
        """The leading region's uncorrected p-value, from its profile likelihood ratio."""
        if (region := self.leading_region()) is None:
            return 0.0
        part, share = self._leading_part(), self.mixture.data_share
        weight = math.prod(np.ix_(*region.profiles), start=np.ones(())).ravel()
        used = (weight > 0) & (part.subset.events > 0)
        weight, events = weight[used], part.subset.events[used]
        excess = weight @ (part.data[used] - share * events)

        def surplus(strength: Floats) -> Floats:
            chances = special.expit(special.logit(share) + strength * weight)
            return (weight * events) @ (chances - share) - excess

        slope = share * (1 - share) * (weight**2 @ events)
        strength = solve(surplus, 0.0, slope=slope, low=0, high=_LARGEST_FITTED_STRENGTH)
        log_ratio = strength * excess - event_cumulant(strength * weight, share) @ events
        return float(log_pvalue_of(math.sqrt(2 * max(0.0, log_ratio))))

    def scores(self, grid: Grid) -> Floats:
        """The posterior mean of the regions' weight at the events of `grid`."""
        scores = np.zeros(grid.codes.shape[1], np.float32)
        log_total = special.logsumexp([special.logsumexp(part.log_terms) for part in self.parts])
        for part in self.parts:
            probabilities = np.zeros(len(part.subset.weights), np.float32)
            shares = part.log_terms - log_total
            # Tiny shares would only slow the products down, as denormal numbers.
            probabilities[part.regions] = np.where(shares > -40, np.exp(shares), 0)
            by_cell = weighted_sums(probabilities, [axis.profiles.T for axis in part.subset.axes])
            scores += by_cell[grid.cells(part.subset.axes)]
        return scores

    def tolerance_response(self, log_floor: float) -> "ToleranceResponse":
        """For values of ln T down to `log_floor`."""
        base = alternatives_for(self.mixture.data_share)

        def strong_regions(part: _Part) -> Floats:
            strong = part.log_terms > log_floor + _LOG_NEGLIGIBLE
            regions = part.regions[strong]
            log_priors = part.log_prior + np.log(part.subset.weights[regions])
            sums = PowerSums(part.subset.events, part.subset.axes, base.powers).at(regions)
            return np.vstack([log_priors, part.excess[strong], sums])

        table = np.hstack(self.runner.map(strong_regions, self.parts))
        return ToleranceResponse(base.data_share, table[0], table[1], table[2:])

    def _leading_part(self) -> _Part:
        def merit(part: _Part) -> float:
            """ln of the best term, less a penalty on diagonals: a box is easier to read."""
            best = float(part.log_terms.max())
            is_diagonal = self.mixture.grid.is_diagonal(part.subset.axes[0])
            return best - is_diagonal * (3 + 0.1 * abs(best))

        return max(self.parts, key=merit)


@dataclass(frozen=True, eq=False)
class ToleranceResponse:
    """ln T as a function of the tolerance, summed over the strongest regions only."""

    data_share: float
    log_priors: Floats
    excess: Floats
    power_sums: Floats

    def __call__(self, tolerance: float) -> float:
        share = with_tolerance(self.data_share, tolerance)
        excess = self.excess - (share - self.data_share) * self.power_sums[0]
        # Regions under 3 local sigma add nothing, and leaving them out is a great saving.
        alive = excess > 3 * np.sqrt(share * (1 - share) * self.power_sums[1])
        alternatives = alternatives_for(share, len(self.power_sums) - 1)
        terms = alternatives.of_regions(np.ascontiguousarray(self.power_sums[:, alive]))
        return float(special.logsumexp(_log_ratios(terms, excess[alive]) + self.log_priors[alive]))


def _log_ratios(terms: Floats, excess: Floats) -> Floats:
    """Per region, ln of its likelihood ratios summed over the strengths."""
    exponents = np.ascontiguousarray((terms[:, 0] * excess[:, None] - terms[:, 1]).T)
    largest = exponents.max(axis=0)
    return largest + np.log(np.exp(np.maximum(exponents - largest, -40)).sum(axis=0))
