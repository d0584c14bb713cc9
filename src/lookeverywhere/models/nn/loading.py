"""Open a saved network."""

import json
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.models.nn.classifiers import DNNClassifier, MLPClassifier
from lookeverywhere.models.nn.cnn import CNNClassifier
from lookeverywhere.models.nn.saving import FITTED, FORMAT_VERSION
from lookeverywhere.models.nn.vae import VAE

_ESTIMATORS = {kind.__name__: kind for kind in (MLPClassifier, DNNClassifier, CNNClassifier, VAE)}


def from_arrays(arrays: Mapping[str, Array]) -> Any:
    header = json.loads(arrays["header"].item())
    if header["format"] > FORMAT_VERSION or header["class"] not in _ESTIMATORS:
        raise InputError("This version of lookeverywhere does not know that model. Upgrade it.")
    parameters: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in header["parameters"].items()
    }
    model = _ESTIMATORS[header["class"]](**parameters)
    for name, restore in FITTED.items():
        if name in arrays:
            setattr(model, name, restore(arrays[name]))
    indices = range(len(model._network().layer_shapes))
    model.layers_ = [(arrays[f"matrix_{index}"], arrays[f"bias_{index}"]) for index in indices]
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Return the network that `model.save(path)` wrote, or the `model.npz` of `train`.

    Parameters
    ----------
    path : str or path
        The ``.npz`` file. It holds plain arrays, so opening it runs no code.

    Returns
    -------
    MLPClassifier, DNNClassifier, CNNClassifier or VAE
        Fitted, and giving the scores that it gave when it was saved.

    Raises
    ------
    InputError
        If the file is missing, damaged, or from a newer release.
    """
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return from_arrays(arrays)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is not a lookeverywhere model.") from error
