"""Open a saved result."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from lookeverywhere.errors import InputError
from lookeverywhere.results import storage
from lookeverywhere.results.calibration import Calibration

_TYPE_OF_VERB = {
    "search": ("search", "SearchResult"),
    "scan": ("scan", "ScanResult"),
    "calibrate": ("calibration", "Calibration"),
    "inject": ("injection", "InjectionResult"),
    "significance": ("significance", "SignificanceResult"),
    "train": ("training", "TrainingResult"),
}


def load(folder: str | os.PathLike[str]) -> Any:
    """Return the result that `result.save(folder)`, `out=` or `--out` wrote."""
    path = Path(folder)
    if path.name == storage.RESULT_FILE:
        path = path.parent
    document = storage.read_document(path)
    try:
        module, name = _TYPE_OF_VERB[document["verb"]]
        kind = getattr(import_module(f"lookeverywhere.results.{module}"), name)
        return storage.decode(kind, document, storage.read_arrays(path, document))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path / storage.RESULT_FILE} is damaged at {error}.") from error


def load_calibration(source: Calibration | str | os.PathLike[str]) -> Calibration:
    calibration = load(source) if isinstance(source, str | os.PathLike) else source
    if not isinstance(calibration, Calibration):
        raise InputError("calibration takes the result of calibrate, or the folder that holds it.")
    return calibration
