"""The model of a `significance` result, in the formats of other tools."""

import math
from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.shapes import likelihood_of
from lookeverywhere.likelihood.workspace import Json, background_samples, modifier, signal_samples
from lookeverywhere.results.significance import SignificanceResult


def to_pyhf(result: SignificanceResult) -> dict[str, Any]:
    model = Model.of(result.templates)
    counts = model.background + model.signal if model.observed is None else model.observed
    bound = min(_room_for_limits(result), 0.999 * model.most_strength)
    start = min(result.fit.strength if result.fit else 1, bound / 2)
    parameters = [{"name": "mu", "bounds": [[0, bound]], "inits": [start]}]

    # pyhf's default bounds on nuisances would clip the fit without signal to a large excess.
    likelihood = likelihood_of(model)
    null = likelihood.fit(likelihood.data(counts), 0.0)
    most_gamma = (
        10 + 3 * (0 * counts if null.simulated is None else null.simulated) / model.constraints()
    )
    channels = []
    for name, part in model.parts.items():
        signals, backgrounds = signal_samples(model, part), background_samples(model, part)
        for one in signals:
            one["modifiers"].insert(0, modifier("mu", "normfactor", None))
        suffix = f"_{name}" if model.channels else ""
        if model.signal_statistics:
            errors = np.sqrt(model.excess_variance[part])
            # A bin without an error has a fixed factor, whose bounds only have to hold 1.
            reach = 1 + 30 * errors / np.maximum(signals[0]["data"], 1e-300)
            own = f"signal_simulation{suffix}"
            signals[0]["modifiers"].append(modifier(own, "staterror", errors.tolist()))
            parameters.append(_bounded(own, 1 - reach, 1 + reach))
        if model.simulation_statistics:
            for one, errors in zip(backgrounds, _shared_errors(model)[:, part], strict=True):
                if errors.any():
                    own = f"simulation{suffix}" + f"_{one['name']}" * (len(backgrounds) > 1)
                    one["modifiers"].append(modifier(own, "shapesys", errors.tolist()))
                    parameters.append(_bounded(own, 1e-10, most_gamma[part]))
        channels.append({"name": name, "samples": [*signals, *backgrounds]})
    for name, pull in zip(model.nuisances, np.atleast_1d(null.theta), strict=False):
        parameters.append(_bounded(name, -(reach := 10 + 2 * np.abs([pull])), reach))
    # Workspaces combine only if their measurements have different names.
    measurement = "+".join(model.parts) if model.channels else "fit"
    return {
        "version": "1.0.0",
        "channels": channels,
        "observations": [
            {"name": x, "data": counts[bins].tolist()} for x, bins in model.parts.items()
        ],
        "measurements": [{"name": measurement, "config": {"poi": "mu", "parameters": parameters}}],
    }


def _shared_errors(model: Model) -> Floats:
    """Each bin's variance, shared out by yield: pyhf has no Poisson factor for a sum of samples.

    The factors of a bin's processes then fit to one value, that of our single factor.
    """
    events = np.maximum([one.events for one in model.processes], 0)
    return model.background * np.sqrt(events / events.sum(0) / model.constraints())


def _bounded(name: str, low: Floats | float, high: Floats) -> Json:
    return {"name": name, "bounds": np.stack(np.broadcast_arrays(low, high), 1).tolist()}


def _room_for_limits(result: SignificanceResult) -> float:
    """A signal strength well above any upper limit. pyhf's default of 10 can lie below them."""
    one_sigma = 1 / result.asimov_significance if result.asimov_significance else 0
    three_events = 3 / (float(np.abs(result.templates.signal).sum()) or result.background_yield)
    room = 2 * (result.fit.strength if result.fit else 1) + 10 * (one_sigma + three_events)
    if result.limit is None:
        return room
    limits = *result.limit.asymptotic.expected, result.limit.asymptotic.observed or 0
    return max([room, *(2 * one for one in limits if math.isfinite(one))])


def to_histograms(result: SignificanceResult) -> dict[str, Any]:
    model = Model.of(result.templates)
    contents = {
        "background": (model.background, model.background_variance),
        "signal": (model.signal_sample, model.signal_variance),
    }
    if model.observed is not None:
        contents["observed"] = (model.observed, model.observed)
    if len(model.processes) > 1:
        contents |= {f"processes/{one.name}": (one.events, one.variance) for one in model.processes}
    return {
        (f"{channel}/{name}" if model.channels else name): _histogram(
            name, edges, values[part], variances[part]
        )
        for (channel, part), edges in zip(model.parts.items(), model.channel_edges, strict=True)
        for name, (values, variances) in contents.items()
    }


def _histogram(name: str, edges: Floats, values: Floats, variances: Floats) -> Any:
    from uproot.writing.identify import to_TAxis, to_TH1x

    axis = to_TAxis("xaxis", "score", len(values), edges[0], edges[-1], edges)
    centres, total = (edges[1:] + edges[:-1]) / 2, values.sum()
    moments = total, variances.sum(), values @ centres, values @ centres**2
    return to_TH1x(name, name, np.pad(values, 1), total, *moments, np.pad(variances, 1), axis)
