"""A fitted network as plain arrays, so that opening one never runs code."""

import json
import os
import zipfile
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lookeverywhere import models
from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError

FORMAT_VERSION = 1
_ESTIMATORS = ("MLPClassifier", "DNNClassifier", "CNNClassifier", "VAE")
# The fitted attributes besides `layers_`, and how each is restored from its array.
_FITTED: dict[str, Any] = {
    "classes_": np.asarray,
    "feature_names_in_": lambda names: names.astype(object),
    "n_features_in_": int,
    "image_shape_": lambda shape: tuple(shape.tolist()),
    "offset_": np.asarray,
    "scale_": np.asarray,
    "loss_curve_": np.ndarray.tolist,
}


def to_arrays(model: Any) -> dict[str, Array]:
    check_is_fitted(model, "layers_")
    parameters = model.get_params()
    if not isinstance(model.random_state, Integral):
        parameters["random_state"] = None
    header = {"format": FORMAT_VERSION, "class": type(model).__name__, "parameters": parameters}
    arrays = {"header": np.array(json.dumps(header, default=lambda value: value.tolist()))}
    for name in _FITTED:
        if hasattr(model, name):
            value = np.asarray(getattr(model, name))
            arrays[name] = np.array(value.tolist()) if value.dtype == object else value
    for index, (matrix, bias) in enumerate(model.layers_):
        arrays |= {f"matrix_{index}": matrix, f"bias_{index}": bias}
    return arrays


def from_arrays(arrays: Mapping[str, Array]) -> Any:
    header = json.loads(arrays["header"].item())
    if header["format"] > FORMAT_VERSION or header["class"] not in _ESTIMATORS:
        raise InputError("This version of lookeverywhere does not know that model. Upgrade it.")
    parameters = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in header["parameters"].items()
    }
    model = getattr(models, header["class"])(**parameters)
    for name, restore in _FITTED.items():
        if name in arrays:
            setattr(model, name, restore(arrays[name]))
    indices = range(len(model._network().layer_shapes))
    model.layers_ = [(arrays[f"matrix_{index}"], arrays[f"bias_{index}"]) for index in indices]
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Return the network that `model.save(path)` wrote, or the `model.npz` of `train`."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return from_arrays(arrays)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is not a lookeverywhere model.") from error
