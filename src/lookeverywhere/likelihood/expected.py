"""What the nuisances, more luminosity and more simulation do to the expected significance."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.convolution import Counts, saddlepoint
from lookeverywhere.likelihood.counting import CountingTest
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.profile import Likelihood
from lookeverywhere.likelihood.shapes import ShapeLikelihood, interpolations
from lookeverywhere.likelihood.workspace import Response
from lookeverywhere.results.significance import CLOSED_GAP
from lookeverywhere.stats.roots import solve

WHAT_IF_SHIFTS = (-0.3, -0.2, -0.1, 0.1, 0.2, 0.3)
_MOST_EVENTS = 1e14  # a significance that needs more counts as out of reach


def asimov_significance(
    model: Model, luminosity: ArrayLike = 1.0, simulation: ArrayLike = 1.0
) -> Floats:
    """With all nuisances, at these multiples of the luminosity and of the simulated samples."""
    more_data, more_simulated = np.expand_dims(luminosity, -1), np.expand_dims(simulation, -1)
    background, signal = model.background * more_data, model.signal * more_data
    simulated = model.constraints(more_simulated) if model.simulation_statistics else None
    scaled = Likelihood(background, signal, simulated, math.log1p(model.background_uncertainty))
    if model.has_variations:
        scaled = ShapeLikelihood(**vars(scaled), response=Response.of(model))
    q0 = scaled.asimov_q0()
    if model.signal_statistics or (model.alternative == "replacement" and simulated is not None):
        # Subtract the q0 that the noise of the simulated signal would give by itself.
        variance = background + np.maximum(signal, 0)
        variance += 0 if simulated is None else background**2 / simulated
        q0 = q0 - (model.excess_variance * more_data**2 / more_simulated / variance).sum(-1)
    return np.sqrt(np.maximum(q0, 0))


def with_allowances(model: Model) -> float:
    """The Asimov value, with missed events treated as the observed p-value treats them."""
    plain = float(asimov_significance(model.without_missed_events()))
    if not (plain and model.missed_variance.any()):
        return plain
    known = replace(model.without_missed_events(), signal_statistics=False)
    test = CountingTest(Likelihood.of(known), 1.0)
    null = test.counts(0.0)
    total = float(test.weights @ (model.background + model.signal))

    def chernoff_significance(counts: Counts, weights: Floats) -> float:
        tilt = max(saddlepoint(counts, weights, total), 0)
        return math.sqrt(max(2 * (tilt * total - counts.cumulant(tilt * weights).sum()), 0))

    without = chernoff_significance(null, test.weights)
    allowed = chernoff_significance(*model.with_missed_event(null, test.weights))
    # Chernoff's value is not quite the Asimov value. Keep the two from differing without a cause.
    return min(plain, allowed * max(plain / without, 1)) if without else plain


def share_after_large_pulls(model: Model) -> float:
    """What is left of the Asimov value with the allowances that the observed p-value makes."""

    def significance(model: Model, ways: int = 2) -> float:
        return math.sqrt(max(min(float(x.asimov_q0()) for x in interpolations(model)[:ways]), 0))

    linear = significance(model, 1) if model.has_variations else 0
    return model.least_significance(significance) / linear if linear else 1.0


def known_significance(model: Model, luminosity: ArrayLike, shift: ArrayLike) -> Floats:
    """The Asimov value without nuisances, for a background that is larger by `shift`."""
    more_data = np.expand_dims(luminosity, -1)
    background = model.background * more_data * (1 + np.expand_dims(shift, -1))
    signal = np.maximum(model.signal * more_data, -background)
    return np.sqrt(np.maximum(Likelihood(background, signal, None, 0.0).asimov_q0(), 0))


def luminosity_factors(model: Model, targets: tuple[int, ...]) -> list[float]:
    """The multiple of the luminosity that gives each significance; infinite where none does."""
    most = _MOST_EVENTS / float(model.background.sum() + np.abs(model.signal).sum())
    now, ceiling = asimov_significance(model, [1.0, most])
    reachable = np.array([target for target in targets if target < ceiling])
    if not reachable.size:
        return [math.inf] * len(targets)

    def shortfall(log_factor: Floats) -> Floats:
        return np.log(asimov_significance(model, np.exp(log_factor)) / reachable)

    start = np.minimum(2 * np.log(reachable / max(now, 1e-9)), math.log(most))
    factors = np.exp(solve(shortfall, start, slope=0.5, high=math.log(most), tolerance=1e-5))
    return [*factors.tolist(), *[math.inf] * (len(targets) - len(reachable))]


def raised_for_missed_events(model: Model, target: int, factor: float) -> float:
    """The luminosity factor, from `factor` up, at which `with_allowances` reaches `target`."""

    def shortfall(log_factor: Floats | float) -> Floats:
        return np.array(with_allowances(model.at_luminosity(math.exp(log_factor))) / target - 1)

    low = math.log(factor)
    if math.isinf(factor) or shortfall(high := low + math.log(1e4)) < 0:
        return math.inf
    return math.exp(solve(shortfall, low, slope=0.2, low=low, high=high, tolerance=1e-3))


def simulation_factor(model: Model, now: float) -> float | None:
    """How many times the simulation would all but close the gap; None if it is closed already."""
    if not (model.simulation_statistics or model.signal_statistics):
        return None
    ideal = float(
        asimov_significance(replace(model, simulation_statistics=False, signal_statistics=False))
    )
    if now >= CLOSED_GAP * ideal:
        return None

    def log_gap(significance: Floats | float) -> Floats:
        """Nearly linear in the logarithm of the sample's size."""
        return np.log((ideal / np.maximum(significance, 1e-3 * ideal)) ** 2 - 1)

    def shortfall(log_factor: Floats) -> Floats:
        reached = asimov_significance(model, simulation=np.exp(log_factor))
        return log_gap(CLOSED_GAP * ideal) - log_gap(reached)

    start = log_gap(now) - log_gap(CLOSED_GAP * ideal)
    return math.exp(solve(shortfall, start, low=0, tolerance=1e-3))
