"""The model of a `significance` result, in the formats of other tools."""

import io
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.profile import Likelihood
from lookeverywhere.results.significance import SignificanceResult


def check_export(path: Path, overwrite: bool) -> None:
    if path.suffix not in (".json", ".root"):
        raise InputError(f"Cannot export to {path}: end it in .json (pyhf) or .root (histograms).")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} exists. Choose another name, or give --overwrite (overwrite=True)."
        )


def write_export(result: SignificanceResult, path: Path) -> None:
    if path.suffix == ".json":
        content = json.dumps(to_pyhf(result), indent=1).encode()
    else:
        import uproot

        buffer = io.BytesIO()
        uproot.recreate(buffer).update(to_histograms(result))
        content = buffer.getvalue()
    with atomic_write(path) as file:
        file.write(content)


def to_pyhf(result: SignificanceResult) -> dict[str, Any]:
    model = Model.of(result.templates)
    counts = model.background + model.signal if model.observed is None else model.observed
    bound = min(_room_for_limits(result), 0.999 * model.most_strength)
    start = min(result.fit.strength if result.fit else 1, bound / 2)
    parameters = [{"name": "mu", "bounds": [[0, bound]], "inits": [start]}]

    # pyhf's default bounds on nuisances would clip the fit without signal to a large excess.
    likelihood = Likelihood.of(model)
    null = likelihood.fit(likelihood.data(counts), 0.0)
    nuisances = []
    if model.background_uncertainty:
        kappa, reach = 1 + model.background_uncertainty, 10 + 2 * abs(float(null.theta))
        nuisances.append(_modifier("normalisation", "normsys", {"hi": kappa, "lo": 1 / kappa}))
        parameters.append({"name": "normalisation", "bounds": [[-reach, reach]]})
    if null.simulated is not None:
        errors = model.background / np.sqrt(model.constraints())
        most = 10 + 3 * null.simulated / model.constraints()
        nuisances.append(_modifier("simulation", "shapesys", errors.tolist()))
        parameters.append({"name": "simulation", "bounds": [[1e-10, one] for one in most.tolist()]})

    signal, background = _signal_samples(model), _sample("background", model.background, nuisances)
    if model.signal_statistics:
        # A bin without an error has a fixed factor, whose bounds only have to hold 1.
        relative = np.sqrt(model.excess_variance) / np.maximum(signal[0]["data"], 1e-300)
        bounds = [[1 - reach, 1 + reach] for reach in (1 + 30 * relative).tolist()]
        parameters.append({"name": "signal_simulation", "bounds": bounds})
    return {
        "version": "1.0.0",
        "channels": [{"name": "score", "samples": [*signal, background]}],
        "observations": [{"name": "score", "data": counts.tolist()}],
        "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": parameters}}],
    }


def _signal_samples(model: Model) -> list[dict[str, Any]]:
    strength = _modifier("mu", "normfactor", None)
    if not model.signal_statistics:
        return [_sample("signal", model.signal, [strength])]
    # pyhf's staterror needs positive bins, so the excess is written as a difference. Under
    # replacement that is the signal sample less the background which it replaces.
    errors = np.sqrt(model.excess_variance)
    positive = np.maximum(model.signal_sample, errors)
    statistics = _modifier("signal_simulation", "staterror", errors.tolist())
    samples = [_sample("signal", positive, [strength, statistics])]
    if not np.allclose(positive, model.signal, atol=0):
        samples.append(_sample("subtracted from signal", model.signal - positive, [strength]))
    return samples


def _sample(name: str, events: Floats, modifiers: list[dict[str, Any]]) -> dict[str, Any]:
    return {"name": name, "data": events.tolist(), "modifiers": modifiers}


def _modifier(name: str, kind: str, data: Any) -> dict[str, Any]:
    return {"name": name, "type": kind, "data": data}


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
    return {name: _histogram(name, model.edges, *content) for name, content in contents.items()}


def _histogram(name: str, edges: Floats, values: Floats, variances: Floats) -> Any:
    from uproot.writing.identify import to_TAxis, to_TH1x

    axis = to_TAxis("xaxis", "score", len(values), edges[0], edges[-1], edges)
    centres, total = (edges[1:] + edges[:-1]) / 2, values.sum()
    moments = total, variances.sum(), values @ centres, values @ centres**2
    return to_TH1x(name, name, np.pad(values, 1), total, *moments, np.pad(variances, 1), axis)
