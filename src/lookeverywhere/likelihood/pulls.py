"""The nuisances and the processes after the fit."""

import math

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.profile import Likelihood
from lookeverywhere.likelihood.shapes import ShapeLikelihood
from lookeverywhere.results.prediction import Pull, Stack


def pulls_and_stacks(
    model: Model, likelihood: Likelihood
) -> tuple[tuple[Pull, ...], tuple[Stack, ...]]:
    """With a free signal strength. Without observed events, from the Asimov data of H1."""
    if not isinstance(likelihood, ShapeLikelihood):
        if len(model.processes) < 2 and not model.channels:
            return (), ()
        events = np.array([one.events for one in model.processes])
        return (), _stacks(model, events, (model.background_uncertainty * model.background) ** 2)
    counts = model.background + model.signal if model.observed is None else model.observed
    data = likelihood.data(counts)
    point, best = likelihood.lowest(data, None)
    theta = point[:-1]
    covariance = np.linalg.inv(best.information)[:-1, :-1]
    # Pinning a nuisance at its pull leaves the best fit as it is, and worsens that without signal.
    pinned = np.where(np.eye(len(theta) + 1, len(theta), -1), theta, np.nan)
    q0 = likelihood.lowest(data, 0.0, pinned)[1].deviance - best.deviance
    free, *each = np.sqrt(np.maximum(q0, 0)).tolist()
    pulls = tuple(
        Pull(name, float(value), math.sqrt(variance), max(fixed - free, 0.0))
        for name, value, variance, fixed in zip(
            model.nuisances, theta, covariance.diagonal(), each, strict=True
        )
    )
    slopes = likelihood.with_derivatives(theta)[1][0]
    variance = ((slopes @ covariance) * slopes).sum(-1)
    return pulls, _stacks(model, likelihood.response.at(theta)[0], variance)


def _stacks(model: Model, events: Floats, variance: Floats) -> tuple[Stack, ...]:
    if model.simulation_statistics:
        variance = variance + events.sum(0) ** 2 / model.constraints()
    data = np.full_like(variance, np.nan) if model.observed is None else model.observed
    names = [one.name for one in model.processes]
    return tuple(
        Stack(
            f"Score in {channel}" if model.channels else "Score",
            edges,
            data[part],
            dict(zip(names, events[:, part], strict=True)),
            np.sqrt(variance[part]),
        )
        for (channel, part), edges in zip(model.parts.items(), model.channel_edges, strict=True)
    )
