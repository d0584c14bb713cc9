"""Make a pool from a user's samples, and refuse the differences that are no physics."""

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool
from lookeverywhere.samples.repeats import coarser_sample, refuse_copied_rows, rounded_like

_LARGEST_DISTANCE = 0.5  # Kolmogorov's, between the two samples of a column
_FEWEST_FOR_DISTANCE = 100
_FEWEST_UNWEIGHTED = 50
_OUTLIERS = 5  # the largest weights, which a message names


def prepare(data: Events, template: Events, runner: Runner) -> tuple[Pool, list[str]]:
    """The pool, and notes on what was done to the samples."""
    template, notes = unweighted(template, runner.stream("unweighting"))
    names, constant_notes = varying_features(data.columns, template.columns)
    samples = (data, template)

    def matched(name: str) -> tuple[list[Array], list[str]]:
        columns = [sample.columns[name] for sample in samples]
        ordered = [np.sort(column.astype(np.float32)) for column in columns]
        _refuse_constant(name, ordered, samples)
        _refuse_disjoint(name, ordered, samples)
        if (coarse := coarser_sample(ordered)) is None:
            return columns, []
        columns[coarse] = columns[coarse].astype(np.float32)
        columns[1 - coarse] = rounded_like(
            columns[1 - coarse], ordered[coarse], runner.stream("rounding")
        )
        return columns, [
            f"'{name}' lies on a coarser grid in {samples[coarse].source}, so it was rounded to "
            f"that grid in {samples[1 - coarse].source} too."
        ]

    pairs, rounding_notes = zip(*runner.map(matched, names), strict=True)
    by_sample = list(zip(*pairs, strict=True))
    refuse_copied_rows(by_sample, [sample.source for sample in samples])
    pool = Pool.of(*(dict(zip(names, columns, strict=True)) for columns in by_sample))
    return pool, [*notes, *constant_notes, *(note for some in rounding_notes for note in some)]


def varying_features(*samples: Columns) -> tuple[list[str], list[str]]:
    """The features that are not one constant in all `samples`, and a note on any others."""

    def varies(name: str) -> bool:
        ends = [end for sample in samples for end in (sample[name].min(), sample[name].max())]
        return len(set(np.array(ends, np.float32))) > 1

    names = list(filter(varies, samples[0]))
    constant = ", ".join(f"'{name}'" for name in samples[0] if name not in names)
    if not names:
        raise InputError(f"Every feature is constant ({constant}), so there is nothing to search.")
    return names, [f"Ignored, since constant: {constant}."] if constant else []


def _refuse_constant(name: str, ordered: list[Floats], samples: tuple[Events, Events]) -> None:
    data, template = ordered
    # The data may lack a rare value of the template by chance.
    others_expected = np.mean(template != data[0]) * len(data)
    is_constant = [data[0] == data[-1] and others_expected > 15, template[0] == template[-1]]
    if any(is_constant):
        raise InputError(
            f"Column '{name}' is constant in {samples[int(is_constant[1])].source} but differs in "
            f"{samples[not is_constant[1]].source}, like a truth label. Leave it out with exclude."
        )


def _refuse_disjoint(name: str, ordered: list[Floats], samples: tuple[Events, Events]) -> None:
    if min(map(len, ordered)) < _FEWEST_FOR_DISTANCE:
        return
    points = np.concatenate([column[:: max(1, len(column) // 1000)] for column in ordered])
    data, template = (column.searchsorted(points, "right") / len(column) for column in ordered)
    if np.abs(data - template).max() > _LARGEST_DISTANCE:
        medians = [
            f"{column[len(column) // 2]:.4g} in {sample.source}"
            for column, sample in zip(ordered, samples, strict=True)
        ]
        raise InputError(
            f"Column '{name}' barely overlaps between the samples (median {', '.join(medians)}). "
            "Check its units; if it is a label or an event number, leave it out with exclude."
        )


def without_zero_weights(template: Events) -> Events:
    if template.weights is None:
        return template
    if negative := np.count_nonzero(template.weights < 0):
        raise InputError(
            f"{template.source} has {negative:,} negative weights. A search keeps each template "
            "event with a chance in proportion to its weight, which must not be negative."
        )
    if not template.weights.any():
        raise InputError(f"{template.source}: all weights are 0.")
    return template if template.weights.all() else template.take(template.weights > 0)


def unweighted(template: Events, rng: np.random.Generator) -> tuple[Events, list[str]]:
    """Keep each event with the chance w / w_max, since marks cannot be shuffled among weights."""
    weights = template.weights
    if weights is None or weights.min() == weights.max():
        return template, []
    expected = weights.sum() / weights.max()
    largest = np.argsort(-weights, kind="stable")[:_OUTLIERS]
    culprits = ", ".join(f"{weights[i]:.4g} in row {template.input_rows[i]}" for i in largest)
    culprits = f"The largest weights are {culprits}; the median is {np.median(weights):.4g}."
    if expected < min(_FEWEST_UNWEIGHTED, len(template) / 10):
        raise InputError(
            f"{template.source}: unweighting would leave about {expected:.0f} of "
            f"{len(template):,} events. {culprits} Check those events, or select them away."
        )
    kept = template.take(rng.random(len(template)) * weights.max() < weights)
    note = f"{template.source}: unweighting kept {len(kept):,} of {len(template):,} events."
    return kept, [note if expected > len(template) / 10 else f"{note} {culprits}"]
