"""Score new events with the model of a finished training."""

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import refuse_options
from lookeverywhere.files.reader import Source, column_names, read, read_array
from lookeverywhere.files.sources import source_name
from lookeverywhere.files.table import positions
from lookeverywhere.models.nn.cnn import check_image_shape, check_images
from lookeverywhere.results.training import TrainingResult
from lookeverywhere.training.fit import scores_of
from lookeverywhere.training.inputs import check_finite

_ROLE = "the events to score"


def score(training: TrainingResult, source: Source, where: str | None) -> Floats:
    model, name = training.model, source_name(source, _ROLE)
    if training.network == "cnn":
        refuse_options("images", where=where)
        inputs = check_images(read_array(source, _ROLE), name)
        check_image_shape(inputs, model.image_shape_, name)
        check_finite(name, inputs, np.arange(len(inputs)))
    else:
        inputs = _features(training, source, where)
    # An observation may well hold no event.
    return scores_of(model, inputs) if len(inputs) else np.empty(0)


def _features(training: TrainingResult, source: Source, where: str | None) -> Array:
    options = training.provenance.options
    features = options["features"]
    if features is None:
        unnamed = positions(len(training.features))
        features = unnamed if column_names(source) == unnamed else training.features
    table = read(source, features, where=options["where"] if where is None else where)
    inputs = table.to_numpy(np.float32)
    check_finite(source_name(source, _ROLE), inputs, table.index.to_numpy(), training.features)
    return inputs
