"""The model of a `significance` result, in the formats of other tools."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.likelihood.model import Model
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
    nuisances: list[dict[str, Any]] = []
    if model.background_uncertainty:
        kappa = 1 + model.background_uncertainty
        factors = {"hi": kappa, "lo": 1 / kappa}
        nuisances.append({"name": "normalisation", "type": "normsys", "data": factors})
    if model.simulation_statistics:
        errors = (model.background / np.sqrt(model.simulated)).tolist()
        nuisances.append({"name": "simulation", "type": "shapesys", "data": errors})
    strength = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": model.signal.tolist(), "modifiers": [strength]},
        {"name": "background", "data": model.background.tolist(), "modifiers": nuisances},
    ]
    bound = min(_room_for_limits(result), 0.999 * model.most_strength)
    start = {"name": "mu", "bounds": [[0, bound]], "inits": [min(1, bound / 2)]}
    data = model.background + model.signal if model.observed is None else model.observed
    return {
        "version": "1.0.0",
        "channels": [{"name": "score", "samples": samples}],
        "observations": [{"name": "score", "data": data.tolist()}],
        "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": [start]}}],
    }


def _room_for_limits(result: SignificanceResult) -> float:
    """A signal strength well above any upper limit. pyhf's default of 10 can lie below them."""
    one_sigma = 1 / result.asimov_significance if result.asimov_significance else 0
    three_events = 3 / (float(np.abs(result.templates.signal).sum()) or result.background_yield)
    return 2 * (result.fit.strength if result.fit else 1) + 10 * (one_sigma + three_events)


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
