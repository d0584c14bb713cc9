"""The samples that a network trains on: tables of features, or images."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Names, Source, read_array, read_samples
from lookeverywhere.files.sources import Input, open_input, source_name
from lookeverywhere.models.nn.cnn import check_images
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.guards import guard
from lookeverywhere.samples.labels import SEPARABLE
from lookeverywhere.samples.reading import load_samples
from lookeverywhere.samples.weights import weight_candidates, weights_of, without_zero_weights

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
        shape = samples["background"].matrix().shape[1:] if samples else None
        images, opened = read_image_sample(source, role, shape), _tables_beside_images(source, role)
        weight: Any = weights_of(opened, role, weights[role])
        if isinstance(weight, str) and weight in weight_candidates(opened):
            weight = read_samples({role: opened}, features=[weight])[0].columns[weight]
        if weight is not None:
            weight = read_array(weight, f"{role}_weight").astype(float)
            if weight.shape != (len(images),):
                raise InputError(
                    f"{images.source} has {len(images):,} images. Give one weight for each."
                )
        sample = replace(images, weights=weight).checked(FEWEST_EVENTS)
        samples[role] = without_zero_weights(sample, FEWEST_EVENTS)
    guard(list(samples.values()), Runner(0), None)
    return samples


def read_image_sample(source: Source, role: str, shape: tuple[int, ...] | None) -> Events:
    name = source_name(source, role)
    return Events({"image": check_images(read_array(source, role), name, shape)}, name)


def _tables_beside_images(source: Source, role: str) -> Input:
    try:
        return open_input(source, role)
    except InputError:  # images alone are no table
        return Input(role, [])
