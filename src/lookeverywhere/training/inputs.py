"""The samples that a network trains on: tables of features, or images."""

from collections.abc import Mapping
from typing import Any

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Names, Source, column_names, read_array, read_samples
from lookeverywhere.files.sources import source_name
from lookeverywhere.models.nn.cnn import check_image_shape, check_images
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.guards import guard
from lookeverywhere.samples.labels import SEPARABLE
from lookeverywhere.samples.reading import load_samples
from lookeverywhere.samples.weights import weights_of, without_zero_weights

FEWEST_EVENTS = 20


def read_tables(
    sources: Mapping[str, Source],
    weights: Mapping[str, Any],
    features: Names,
    exclude: Names,
    where: str | None,
) -> dict[str, Events]:
    samples = load_samples(sources, weights, features, exclude, where, fewest=FEWEST_EVENTS)
    guard(samples[::-1], Runner(0), SEPARABLE if features is None else None)
    return dict(zip(sources, samples, strict=True))


def read_images(sources: Mapping[str, Source], weights: Mapping[str, Any]) -> dict[str, Events]:
    samples: dict[str, Events] = {}
    for role, source in sources.items():
        name, columns = source_name(source, role), _columns_beside_images(source)
        images = check_images(read_array(source, role), name)
        if samples:
            check_image_shape(images, samples["background"].matrix().shape[1:], name)
        weight: Any = weights_of(source, role, weights[role], columns)
        if isinstance(weight, str) and weight in columns:
            weight = read_samples({role: source}, features=[weight])[0].columns[weight]
        if weight is not None:
            weight = read_array(weight, f"{role}_weight").astype(float)
            if weight.shape != (len(images),):
                raise InputError(f"{name} has {len(images):,} images. Give one weight for each.")
        sample = Events({"image": images}, name, weight).checked(FEWEST_EVENTS)
        samples[role] = without_zero_weights(sample, FEWEST_EVENTS)
    guard(list(samples.values()), Runner(0), None)
    return samples


def _columns_beside_images(source: Source) -> list[str]:
    try:
        return column_names(source)
    except InputError:  # images alone are no table
        return []
