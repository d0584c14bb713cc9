"""A fitted network as plain arrays, so that opening one never runs code."""

import json
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lookeverywhere.arrays import Array

FORMAT_VERSION = 1
# The fitted attributes besides `layers_`, and how each is restored from its array.
FITTED: dict[str, Any] = {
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
    for name in FITTED:
        if hasattr(model, name):
            value = np.asarray(getattr(model, name))
            arrays[name] = np.array(value.tolist()) if value.dtype == object else value
    for index, (matrix, bias) in enumerate(model.layers_):
        arrays |= {f"matrix_{index}": matrix, f"bias_{index}": bias}
    return arrays
