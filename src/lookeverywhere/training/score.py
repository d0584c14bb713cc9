"""Score new events with the model of a finished training."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import refuse_options
from lookeverywhere.files.reader import Source, column_names, read_samples
from lookeverywhere.files.table import positions
from lookeverywhere.training.fit import scores_of
from lookeverywhere.training.inputs import read_image_sample

_ROLE = "the events to score"


def score(
    model: Any,
    names: tuple[str, ...],
    options: Mapping[str, Any],
    source: Source,
    where: str | None,
) -> Floats:
    """`names` are the features of the training, and `options` those that it recorded."""
    if options["model"] == "cnn":
        refuse_options("images", where=where)
        events = read_image_sample(source, _ROLE, model.image_shape_).checked(0)
    else:
        features, unnamed = options["features"], positions(len(names))
        if features is None:
            features = unnamed if column_names(source) == unnamed else names
        where = options["where"] if where is None else where
        (events,) = read_samples({_ROLE: source}, features=features, where=where, fewest=0)
    # An observation may well hold no event.
    return scores_of(model, events.matrix()) if len(events) else np.empty(0)
