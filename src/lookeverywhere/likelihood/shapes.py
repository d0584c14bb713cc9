"""The likelihood with named nuisances, whose effect on each process comes from pyhf.

The nuisances of single bins are profiled by `Likelihood`, so only the named ones are searched for,
by Gauss-Newton steps. One batched call to pyhf gives the gradients of all fits that run at once.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.profile import Data, Likelihood
from lookeverywhere.likelihood.workspace import Response

_STEP = 1e-6  # of a nuisance, for its derivative
_LONGEST_STEP = 2.0
_MOST_STEPS = 200
_SETTLED = 1e-9  # the gain in -2 ln L that is left
_EMPTIEST = 1e-9  # a variation leaves at least this share of a bin's background


def likelihood_of(model: Model) -> Likelihood:
    plain = Likelihood.of(model)
    if not model.has_variations:
        return plain
    return ShapeLikelihood(**vars(plain), response=Response.of(model))


def interpolations(model: Model) -> list[Likelihood]:
    """pyhf's likelihood and, if variations change shapes, that in which they scale each bin.

    Three templates do not say whether a bin changes linearly or by a factor. After a large pull the
    difference can look like a signal, so a discovery has to contradict both.
    """
    linear = likelihood_of(model)
    if isinstance(linear, ShapeLikelihood) and linear.response.changes_shapes:
        return [linear, replace(linear, response=Response.of(model, geometric=True))]
    return [linear]


class Slope(NamedTuple):
    """-2 ln L, and the gradient and information of -ln L: in the nuisances, then the strength."""

    deviance: Floats
    gradient: Floats
    information: Floats


@dataclass(frozen=True, kw_only=True)
class ShapeLikelihood(Likelihood):
    """`theta` has a last axis of named nuisances. A point is those values and then the strength."""

    response: Response

    def fit(self, data: Data, strength: ArrayLike) -> Data:
        point = self.lowest(data, strength)[0]
        given = self._given(*self.yields(point[..., :-1]))
        return replace(given.fit(_of_bins(data), point[..., -1]), theta=point[..., :-1])

    def deviance(self, data: Data, strength: ArrayLike) -> Floats:
        return self.lowest(data, strength)[1].deviance

    def best_strength(self, data: Data) -> Floats:
        return self.lowest(data, None)[0][..., -1]

    def q0(self, data: Data) -> Floats:
        return np.maximum(self.deviance(data, 0.0) - self.lowest(data, None)[1].deviance, 0)

    def at_best_fit(self, observed: Floats) -> Likelihood:
        background, signal = self.yields(self.lowest(self.data(observed), None)[0][:-1])
        return self._rescaled(background, signal)

    def yields(self, theta: Floats) -> tuple[Floats, Floats]:
        """The background and the signal. `theta` may have more leading axes than they have."""
        rows = theta.reshape(-1, theta.shape[-1])
        processes, signal = self.response.at(np.vstack([rows, 0 * rows[0]]))
        background, change = (
            one.reshape(*theta.shape[:-1], -1)
            for one in (processes[:-1].sum(-2), signal[:-1] - signal[-1])
        )
        luminosity = self.background / self.response.background
        floor = _EMPTIEST * self.background
        return np.maximum(luminosity * background, floor), self.signal + luminosity * change

    def with_derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """The two `yields`, and their derivatives with the nuisances on the last axis."""
        count = theta.shape[-1]
        steps = _STEP * np.eye(count + 1, count, -1).reshape(-1, *[1] * (theta.ndim - 1), count)
        both = np.stack(self.yields(theta + steps))
        return both[:, 0], np.moveaxis(both[:, 1:] - both[:, :1], 1, -1) / _STEP

    def lowest(
        self, data: Data, strength: ArrayLike | None, pinned: Floats | None = None
    ) -> tuple[Floats, Slope]:
        """The best point, with a free strength for None. `pinned` is NaN for a free nuisance."""
        arrays = data.counts, data.simulated, self.background, pinned
        shape = np.broadcast_shapes(np.shape(strength), *(np.shape(x)[:-1] for x in arrays))  # type: ignore[arg-type]
        start = np.full((*shape, len(self.response.nuisances) + 1), np.nan)
        start[..., :-1] = np.nan if pinned is None else pinned
        start[..., -1] = np.nan if strength is None else strength
        is_free = np.isnan(start)
        point, slope = self._descend(data, np.where(is_free, 0, start), is_free)
        # A variation that raises a bin on both sides has a second minimum, or a saddle at 0.
        count = point.shape[-1]
        moved = np.eye(count, dtype=bool)[:-1].reshape(-1, *[1] * len(shape), count) & is_free
        far = np.maximum(np.abs(point), 1)
        trials = np.concatenate([np.where(moved, side * far, point) for side in (1, -1)])
        deviances = self._deviance_at(data, trials, *self.yields(trials[..., :-1]))
        if not (is_better := deviances.min(0) < slope.deviance - 1e-3).any():
            return point, slope
        best = np.take_along_axis(trials, deviances.argmin(0)[None, ..., None], 0)[0]
        return self._descend(data, np.where(is_better[..., None], best, point), is_free)

    def minima(self, data: Data, point: Floats, least: Floats) -> float:
        """How many minima like that at `point` there are, each counted by its likelihood."""
        moved = np.eye(len(point), dtype=bool)[:-1]
        trials = np.stack([np.where(moved, 0, point), np.where(moved, -point, point)])
        between, opposite = self._deviance_at(data, trials, *self.yields(trials[..., :-1])) - least
        is_second = between > opposite + 1e-3
        return float(np.prod(1 + np.exp(-np.maximum(opposite[is_second], 0) / 2)))

    def _descend(self, data: Data, point: Floats, is_free: Bools) -> tuple[Floats, Slope]:
        slope, reach = self._slope(data, point), np.ones(point.shape[:-1])
        curvature, identity = slope.information, np.eye(point.shape[-1])
        for _ in range(_MOST_STEPS):
            strength, push = point[..., -1], slope.gradient[..., -1]
            moves = is_free.copy()
            moves[..., -1] &= np.where(push > 0, strength > 0, strength < self.most_strength)
            matrix = np.where(moves[..., None] & moves[..., None, :], curvature, identity)
            gradient = moves * slope.gradient
            step = -np.linalg.solve(matrix, gradient[..., None])[..., 0]
            is_settled = -reach * (gradient * step).sum(-1) < _SETTLED + 1e-13 * slope.deviance
            if is_settled.all():
                break
            longest = np.maximum(np.abs(step[..., :-1]).max(-1) / _LONGEST_STEP, 1)
            trial = point + np.where(is_settled, 0, reach / longest)[..., None] * step
            trial[..., -1] = np.clip(trial[..., -1], 0, self.most_strength)
            found = self._slope(data, trial)
            is_lower = found.deviance < slope.deviance
            change = trial - point, found.gradient - slope.gradient
            point = _where(is_lower, trial, point)
            slope = Slope(*(_where(is_lower, *pair) for pair in zip(found, slope, strict=True)))
            curvature = _where(is_lower, _bfgs_update(slope.information, *change), curvature)
            reach = np.where(is_lower, np.minimum(2 * reach, 1), reach / 4)
        return point, slope

    def _slope(self, data: Data, point: Floats) -> Slope:
        (background, signal), (of_background, of_signal) = self.with_derivatives(point[..., :-1])
        given, mu = self._given(background, signal), point[..., -1:]
        fitted = given.fit(_of_bins(data), point[..., -1])
        signal = given._shifted_signal(fitted.alpha)
        gamma, variance = np.ones_like(background), fitted.counts
        if self.simulated is not None and fitted.simulated is not None:
            gamma = fitted.simulated / self.simulated
            variance = variance + gamma * background**2 / self.simulated
        if self.signal_errors is not None:
            variance = variance + (mu * self.signal_errors) ** 2
        # The nuisances of the bins are at their best, so their own change adds nothing.
        of_means = gamma[..., None] * of_background + mu[..., None] * of_signal
        of_means = np.concatenate([of_means, signal[..., None]], -1)
        gradient = (given._slopes(data, fitted, mu * signal)[..., None] * of_means).sum(-2)
        offsets = point[..., :-1] - data.theta
        gradient[..., :-1] += offsets
        variance = np.maximum(variance, 1e-3 * self.background)
        information = of_means.mT @ (of_means / variance[..., None])
        information += np.diag([*[1.0] * offsets.shape[-1], 1e-200])
        deviance = given.deviance_of(_of_bins(data), fitted) + (offsets**2).sum(-1)
        return Slope(deviance, gradient, information)

    def _deviance_at(self, data: Data, point: Floats, background: Floats, signal: Floats) -> Floats:
        of_bins = self._given(background, signal).deviance(_of_bins(data), point[..., -1])
        return of_bins + ((point[..., :-1] - data.theta) ** 2).sum(-1)

    def _given(self, background: Floats, signal: Floats) -> Likelihood:
        """What is left to fit once the named nuisances have their values."""
        return Likelihood(
            background, signal, self.simulated, 0.0, self.most_strength, self.signal_errors
        )


def _of_bins(data: Data) -> Data:
    return replace(data, theta=0.0)


def _where(fits: Bools, chosen: Floats, other: Floats) -> Floats:
    return np.where(np.reshape(fits, fits.shape + (1,) * (chosen.ndim - fits.ndim)), chosen, other)


def _bfgs_update(matrix: Floats, step: Floats, change: Floats) -> Floats:
    """The information, corrected to the curvature that the last step met."""
    assumed = (matrix @ step[..., None])[..., 0]
    old, new = ((step * one).sum(-1) for one in (assumed, change))
    is_convex = (old > 0) & (new > 0.01 * old)
    for vector, size in ((assumed, -old), (change, new)):
        size = np.where(is_convex, size, np.inf)[..., None, None]
        matrix = matrix + vector[..., None] * vector[..., None, :] / size
    return matrix
