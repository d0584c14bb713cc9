"""CLs as a smooth function of the signal, fitted to a few hundred injections.

An anomaly search's statistic is the larger of two parts: what it finds elsewhere, which the signal
does not change, and what it finds at the signal, whose significance is about Gaussian. The first
part cancels in the ratio

    CLs = P(statistic <= t | s) / P(statistic <= t | 0) = Phi(cut(t) - shift(s)) / Phi(cut(t)).

For a single Gaussian count, that is the usual asymptotic formula (Cowan et al., arXiv:1007.1727).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy  # its slow submodules load when first used, which a search without limits never does
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.stats.tails import significance_of

# The fit asks whether each injection lies under each of these quantiles of them all. Only the low
# side matters to a limit, and such answers need no assumption on ties.
_LEVELS = np.linspace(0.04, 0.64, 11)
# The cut at the lowest threshold, and the logarithms of its rise, of the largest shift, of the log
# trials factor and of the background. Wide priors settle what the injections leave open.
_PRIOR_MEANS = np.array([1.5, 0.7, 1.5, -2.0, 0.0])
_PRIOR_WIDTHS = np.array([6.0, 2.0, 2.0, 2.5, 1.5])
_BOUNDS = [(-4.0, 30.0), (-6.0, 4.0), (-6.0, 4.5), (-7.0, 5.0), (-5.0, 5.0)]
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class CLsFit:
    """The statistic is on the scale of -ln p."""

    parameters: Floats
    thresholds: Floats  # rising
    largest_strength: float
    null: Floats  # rising

    @classmethod
    def of(cls, null: Floats, strengths: Floats, values: Floats, targets: Floats) -> Self:
        """`targets` are the values of the statistic at which CLs will be asked for."""
        thresholds = np.sort([*targets, *np.quantile(values, _LEVELS, method="lower")])
        start = cls(_PRIOR_MEANS, thresholds, strengths.max(), np.sort(null))
        return start.refitted(null, strengths, values)

    def refitted(self, null: Floats, strengths: Floats, values: Floats) -> Self:
        is_under = values <= self.thresholds[:, None]
        null_under = np.sum(null <= self.thresholds[:, None], axis=1, keepdims=True)
        log_null = np.log((null_under + 0.5) / (len(null) + 1))
        steps = np.vstack([np.zeros(len(_BOUNDS)), _STEP * np.eye(len(_BOUNDS))])

        def cost(parameters: Floats) -> tuple[float, Floats]:
            cuts = self._cuts(parameters + steps, self.thresholds)
            shifts = self._shifts(parameters + steps, strengths)
            cut, left = cuts[0, :, None], cuts[0, :, None] - shifts[0]
            log_under = log_null + special.log_ndtr(left) - special.log_ndtr(cut)
            over = -np.expm1(log_under)
            log_likelihood = np.where(is_under, log_under, np.log(over)).sum()
            slopes = np.where(is_under, 1.0, 1 - 1 / over)
            at_left = slopes * _log_ndtr_slope(left)
            by_cut = at_left.sum(axis=1) - slopes.sum(axis=1) * _log_ndtr_slope(cuts[0])
            gradient = (cuts[1:] - cuts[0]) @ by_cut - (shifts[1:] - shifts[0]) @ at_left.sum(
                axis=0
            )
            pulls = (parameters - _PRIOR_MEANS) / _PRIOR_WIDTHS
            return pulls @ pulls - log_likelihood, 2 * pulls / _PRIOR_WIDTHS - gradient / _STEP

        fit = scipy.optimize.minimize(cost, self.parameters, jac=True, bounds=_BOUNDS, tol=1e-6)
        return replace(self, parameters=fit.x)

    def __call__(self, targets: Floats, strengths: Floats) -> Floats:
        """CLs, as (target, strength)."""
        cut = self._cuts(self.parameters[None], targets).T
        shift = self._shifts(self.parameters[None], strengths)
        return np.exp(special.log_ndtr(cut - shift) - special.log_ndtr(cut))

    def _cuts(self, parameters: Floats, values: Floats) -> Floats:
        """Straight in the local significance, which is the global one without its trials."""
        lowest, rise, _, trials, _ = parameters.T[:, :, None]
        ends = self.thresholds[0], max(self.thresholds[-1], self.thresholds[0] + 1e-3)
        local = significance_of(self._log_pvalues(np.append(values, ends)) - np.exp(trials))
        low, high = local[:, -2:-1], local[:, -1:]
        return lowest + np.exp(rise) * (local[:, :-2] - low) / (high - low + 1e-9)

    def _log_pvalues(self, values: Floats) -> Floats:
        """Under the null's median, the statistic's own scale says little, so its rank is used."""
        median = self.null[len(self.null) // 2]
        under = self.null.searchsorted(np.minimum(values, median), "right")
        return np.log1p(-(under + 0.5) / (len(self.null) + 1)) - np.maximum(0, values - median)

    def _shifts(self, parameters: Floats, strengths: Floats) -> Floats:
        """The root of a Poisson count has a constant spread, whatever its background."""
        _, _, largest, _, background = np.exp(parameters.T[:, :, None])
        start = np.sqrt(background)
        roots = np.sqrt(strengths / self.largest_strength + background)
        return largest * (roots - start) / (np.sqrt(1 + background) - start)


def _log_ndtr_slope(z: Floats) -> Floats:
    return np.sqrt(2 / np.pi) / special.erfcx(-np.minimum(z, 30) / np.sqrt(2))
