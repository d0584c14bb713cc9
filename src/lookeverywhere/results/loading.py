"""Open a saved result."""

import os
from pathlib import Path
from typing import Any

from lookeverywhere.errors import InputError
from lookeverywhere.results import storage
from lookeverywhere.results.calibration import Calibration
from lookeverywhere.results.injection import InjectionResult
from lookeverywhere.results.scan import ScanResult
from lookeverywhere.results.search import SearchResult
from lookeverywhere.results.significance import SignificanceResult
from lookeverywhere.results.training import TrainingResult

_TYPES = SearchResult, ScanResult, Calibration, InjectionResult, SignificanceResult, TrainingResult
_TYPE_OF_VERB = {kind.verb: kind for kind in _TYPES}


def load(folder: str | os.PathLike[str]) -> Any:
    """Open a result that `result.save(folder)`, `out=` or `--out` wrote.

    Results of every earlier release open. The files hold no pickles, so opening runs no code.

    Parameters
    ----------
    folder : str or path
        The result's folder, or the ``result.json`` in it.

    Returns
    -------
    Result
        Of the class that the verb returned, and equal to the result that was saved.

    Raises
    ------
    InputError
        If the files are missing, damaged, or from a newer release.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> data, template = le.datasets.gaussian(500, rng=1), le.datasets.gaussian(500, rng=2)
    >>> result = le.search(data, template, rng=0, out="my-search")
    >>> le.load("my-search") == result
    True
    """
    path = folder_of(folder)
    document = storage.read_document(path)
    try:
        kind = _TYPE_OF_VERB[document["verb"]]
        return storage.decode(kind, document, storage.read_arrays(path, document))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path / storage.RESULT_FILE} is damaged at {error}.") from error


def folder_of(saved: str | os.PathLike[str]) -> Path:
    path = Path(saved)
    return path.parent if path.name == storage.RESULT_FILE else path


def load_calibration(source: Calibration | str | os.PathLike[str]) -> Calibration:
    calibration = load(source) if isinstance(source, str | os.PathLike) else source
    if not isinstance(calibration, Calibration):
        raise InputError("calibration takes the result of calibrate, or the folder that holds it.")
    return calibration
