"""Let the nuisances explain as much of an excess as their constraints allow.

A coarse fit cannot see a variation that acts only in a sparse region. So the template is shifted
eta post-fit standard deviations toward more background in the best region, and searched again.
The result is the least sqrt(Z^2 + eta^2) of these trials.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # its slow submodules load when first used, which most searches never do

from lookeverywhere.arrays import Floats
from lookeverywhere.events import Events
from lookeverywhere.methods.nuisance_fit import LARGEST_PULL, NuisanceFit
from lookeverywhere.methods.trials import Searcher, Trial
from lookeverywhere.samples.prediction import Prediction
from lookeverywhere.stats.tails import significance_of

_MOST_SHIFTS = 4
_WORTH_A_TRIAL = 0.05  # in sigma, the least that a further shift must promise
_EXPLAINED = 1.0  # the significance under which no excess is left
_FREE_VARIANCE = 0.25  # a nuisance above this post-fit variance is one that the fit hardly saw
_NOISIER = 1.3
_PROBE = 2.0  # post-fit standard deviations, over which a region's slopes are taken


@dataclass(frozen=True, eq=False)
class _Response:
    """How a trial's significance falls as the nuisances raise its region's background."""

    squared: float  # its global significance, squared
    local: float
    ratio: float  # of expected to observed events
    slopes: Floats  # of the logarithm of the expected events, by nuisance
    at: Floats  # the shift from the pulls at which it was found
    ratio_for: Callable[[Events], float]  # the same ratio for another template

    def squared_at(self, shift: Floats) -> float:
        rise = math.exp(min(50.0, float(self.slopes @ (shift - self.at))))
        return self.squared_with(self.ratio * rise)

    def squared_with(self, ratio: float) -> float:
        """The local significance falls with the Poisson deviance, and the trials factor stays."""
        left, whole = (x - 1 - math.log(x) for x in (min(1.0, max(ratio, 1e-300)), self.ratio))
        return self.squared - self.local**2 * (1 - left / whole)


@dataclass(frozen=True, eq=False)
class Profile:
    significance: float
    costs: Floats  # by nuisance, the significance that fixing it at its pull would bring back


def profiled(search: Searcher, prediction: Prediction, fit: NuisanceFit, first: Trial) -> Profile:
    """`first` is the search against the fitted template."""
    data, trial = search.data, first
    best, shift, count = first.significance, np.zeros(len(fit.pulls)), len(fit.pulls)
    if best < _EXPLAINED:
        return Profile(best, shift)
    steps = _PROBE * np.sqrt(np.diag(fit.covariance))
    probes = [
        [prediction.at(fit.pulls + sign * step) for step in np.diag(steps)] for sign in (1, -1)
    ]
    root, responses = np.linalg.cholesky(fit.covariance), []
    free = max(1, np.count_nonzero(np.diag(fit.covariance) > _FREE_VARIANCE))
    for number in range(_MOST_SHIFTS):
        if response := _response(data, trial, fit.template, probes, steps, shift):
            responses.append(response)
        elif not responses:
            break
        whitened, promised = _best_shift(responses, root)
        moved = np.clip(fit.pulls + root @ whitened, -LARGEST_PULL, LARGEST_PULL) - fit.pulls
        if promised > best - _WORTH_A_TRIAL or np.allclose(moved, shift, atol=1e-3):
            break
        shift, eta = moved, float(np.linalg.norm(np.linalg.solve(root, moved)))
        trial = search(prediction.at(fit.pulls + shift), f" after shift {number + 1}")
        left = max(0.0, trial.significance)
        if _noise(trial) > _NOISIER * _noise(first):
            # Uneven weights have blinded this search, which explains nothing. So count instead.
            counted = (one.squared_with(one.ratio_for(trial.template)) for one in responses)
            left = math.sqrt(max(left**2, *counted))
        if left < _EXPLAINED:
            # No trials factor is left to pay for the choice among the nuisances, so eta pays it.
            eta = max(0.0, float(significance_of(scipy.stats.chi2.logsf(eta**2, free))))
        best = min(best, math.hypot(left, eta))
    costs = np.zeros(count)
    if responses and best < first.significance:
        least = _best_shift(responses, root)[1]
        for place in range(count):
            column = fit.covariance[:, place]
            values, vectors = np.linalg.eigh(
                fit.covariance - np.outer(column, column) / column[place]
            )
            costs[place] = _best_shift(responses, vectors * np.sqrt(values.clip(0)))[1] - least
    return Profile(best, costs.clip(0, first.significance - best))


def _noise(trial: Trial) -> float:
    """The variance of an excess in the bulk, relative to its region's share of the events."""
    kept = trial.comparisons[0]
    return (
        kept.pool.data_events
        / kept.pool.template_events
        * len(kept.pool)
        / max(1, len(kept.data)) ** 2
    )


def _response(
    data: Events,
    trial: Trial,
    fitted: Events,
    probes: list[list[Events]],
    steps: Floats,
    at: Floats,
) -> _Response | None:
    def share(events: Events) -> float:
        selection = trial.finding.selection(events.columns)
        if selection is None:
            return 0.0
        weights = events.each_weight
        return float(weights @ selection.passed / (weights @ selection.counted))

    # A tenth of a data event stands in for the background of a region that the template lacks.
    least = 0.1 / len(data)
    observed, expected = share(data), max(least, share(trial.template))
    if trial.significance < _EXPLAINED or observed <= expected:
        return None
    central = max(least, share(fitted))
    up, down = (
        np.log([max(least, share(one)) / central for one in side]) / steps for side in probes
    )
    slopes = np.where(up >= down, up.clip(0), -down.clip(0))
    local = max(trial.significance, float(significance_of(min(trial.finding.log_raw_pvalues))))
    return _Response(
        trial.significance**2,
        local,
        expected / observed,
        slopes,
        at,
        lambda template: max(least, share(template)) / observed,
    )


def _best_shift(responses: list[_Response], root: Floats) -> tuple[Floats, float]:
    """In units in which the post-fit errors are 1, and the significance that it should leave."""

    def combined(whitened: Floats) -> float:
        left = max(0.0, *(one.squared_at(root @ whitened) for one in responses))
        return left + float(whitened @ whitened)

    # Only the directions in which some region's background rises can help.
    directions = np.array([root.T @ one.slopes for one in responses])
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
    simplex = np.vstack([np.zeros(len(responses)), np.eye(len(responses))])
    found = scipy.optimize.minimize(
        lambda amounts: combined(amounts @ directions),
        simplex[0],
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "xatol": 0.02, "fatol": 0.02},
    )
    return found.x @ directions, math.sqrt(found.fun)
