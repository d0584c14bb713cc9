"""The samples that a network trains on: tables of features, or images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.files.reader import Names, Source, column_names, read_array, read_samples
from lookeverywhere.files.sources import source_name
from lookeverywhere.files.table import folded, listing
from lookeverywhere.models.nn.cnn import check_image_shape, check_images
from lookeverywhere.training import leaks

FEWEST_EVENTS = 20


@dataclass(frozen=True)
class Sample:
    source: str
    inputs: Array  # a row of features, or an image, for each event
    weights: Floats | None
    rows: Ints  # each event's row in the input

    def __post_init__(self) -> None:
        if len(self.rows) < FEWEST_EVENTS:
            raise InputError(
                f"{self.source} holds {len(self.rows)} events, and training needs at least "
                f"{FEWEST_EVENTS}. Check the input and the selection."
            )
        check_finite(self.source, self.inputs, self.rows)
        if self.weights is not None:
            check_finite(f"The weights of {self.source}", self.weights, self.rows)
            if self.weights.sum() <= 0:
                raise InputError(f"The weights of {self.source} must add up to more than 0.")
        leaks.refuse_repeats(self.source, self.inputs)

    @property
    def arrays(self) -> list[Array]:
        return [self.inputs] if self.weights is None else [self.inputs, self.weights]


@dataclass(frozen=True)
class Inputs:
    samples: dict[str, Sample]  # "background", then "signal" if there is one
    features: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


def check_finite(what: str, values: Array, rows: Ints, names: tuple[str, ...] = ()) -> None:
    if not (finite := np.isfinite(values)).all():
        event, *column = np.unravel_index(finite.argmin(), finite.shape)
        place = f", column '{names[column[0]]}'" if names else ""
        raise InputError(
            f"{what}: row {rows[event]} (counting from 0){place} holds NaN, infinity or a number "
            "too large for single precision. Leave such events out."
        )


def read_tables(
    sources: Mapping[str, Source],
    weights: Mapping[str, Any],
    features: Names,
    exclude: Names,
    where: str | None,
) -> Inputs:
    columns = {role: column_names(source) for role, source in sources.items()}
    weights, notes = _with_weight_columns(sources, weights, columns)
    weight_names = {folded(one) for one in weights.values() if isinstance(one, str)}
    if features is None:
        given = exclude.split(",") if isinstance(exclude, str) else list(exclude or ())
        known = weight_names | {folded(str(name)) for name in given}
        bookkeeping = leaks.bookkeeping(name for one in columns.values() for name in one)
        exclude = [*filter(None, given), *bookkeeping]
        if surprises := [name for name in bookkeeping if folded(name) not in known]:
            notes.append(
                f"Left out {listing(surprises)}, as weights, labels or identifiers by their names. "
                "A column that background_weight, signal_weight or features names is used."
            )
    tables = read_samples(sources, features=features, exclude=exclude, where=where, weights=weights)
    samples = {
        role: Sample(events.source, events.matrix(), events.weights, events.input_rows)
        for role, events in zip(sources, tables, strict=True)
    }
    leaks.refuse_weights(tables[0].names, weight_names)
    if features is None and len(tables) == 2:
        leaks.refuse_labels(*tables)
    return Inputs(samples, tables[0].names, [*(n for one in tables for n in one.notes), *notes])


def read_images(sources: Mapping[str, Source], weights: Mapping[str, Any]) -> Inputs:
    columns = {role: _columns_beside_images(source) for role, source in sources.items()}
    weights, notes = _with_weight_columns(sources, weights, columns)
    samples: dict[str, Sample] = {}
    for role, source in sources.items():
        name, weight = source_name(source, role), weights[role]
        images = check_images(read_array(source, role), name)
        if samples:
            check_image_shape(images, samples["background"].inputs.shape[1:], name)
        if isinstance(weight, str) and weight in columns[role]:
            weight = read_samples({role: source}, features=[weight])[0].columns[weight]
        if weight is not None:
            weight = read_array(weight, f"{role}_weight").astype(float)
            if weight.shape != (len(images),):
                raise InputError(f"{name} has {len(images):,} images. Give one weight for each.")
        samples[role] = Sample(name, images, weight, np.arange(len(images)))
    return Inputs(samples, notes=notes)


def _columns_beside_images(source: Source) -> list[str]:
    try:
        return column_names(source)
    except InputError:  # images alone are no table
        return []


def _with_weight_columns(
    sources: Mapping[str, Source], weights: Mapping[str, Any], columns: Mapping[str, list[str]]
) -> tuple[dict[str, Any], list[str]]:
    """A column called `weight` holds the weights unless others are given, as in `significance`."""
    found = {
        role: name
        for role, names in columns.items()
        for name in names
        if weights[role] is None and folded(name) == "weight"
    }
    notes = [
        f"{source_name(sources[role], role)}: its column '{name}' gives the weights."
        for role, name in found.items()
    ]
    return {role: found.get(role, weights[role]) for role in sources}, notes
