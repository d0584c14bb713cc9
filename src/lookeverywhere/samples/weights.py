"""The one rule for weights: a varying column that is named like one is used or refused."""

import re
from collections.abc import Collection, Sequence
from numbers import Real

import numpy as np

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Source, Weights, read_samples
from lookeverywhere.files.sources import source_name
from lookeverywhere.files.table import folded, listing

_WEIGHT = re.compile(r".*(weight(?!ed)|wgt|wght).*|(event|evt|ev|mc|gen|total|tot)?wt?s?")
_FEWEST_UNWEIGHTED = 50
_OUTLIERS = 5  # the largest weights, which a message names


def letters(name: str) -> str:
    """`name` in lower case, without underscores, dots or spaces."""
    return re.sub(r"[\W_]", "", folded(name))


def is_weight(name: str) -> bool:
    return bool(_WEIGHT.fullmatch(letters(name)))


def weights_of(
    source: Source,
    role: str,
    given: Weights,
    columns: Collection[str],
    asked_for: Sequence[str] = (),
) -> Weights:
    """The weights that were `given`, or else the column that holds them, if any.

    `asked_for` holds the expressions of the features. A column in them, such as w, is a feature.
    """
    if given is not None:
        return None if isinstance(given, str | Real) and given in (1, "1") else given

    def varies(name: str) -> bool:
        values = read_samples({role: source}, features=[name], fewest=None)[0].columns[name]
        return len(values) > 0 and bool(np.fmax.reduce(values) > np.fmin.reduce(values))

    plain = next((name for name in columns if folded(name) == "weight"), None)
    others = [
        name
        for name in filter(is_weight, columns)
        if name != plain
        and not re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", " ".join(asked_for), re.I)
    ]
    if others and not (plain and varies(plain)) and any(map(varies, others)):
        option = role.split()[0]
        raise InputError(
            f"{source_name(source, role)} may be weighted: it has {listing(others, 4)}. Name its "
            f"weights with --{option}-weight ({option}_weight=), or give 1 there for none. A "
            "feature of such a name must be listed in features."
        )
    return plain


def without_zero_weights(sample: Events, fewest: int) -> Events:
    """The sample without its events of weight 0, if the rest add up to more than nothing."""
    if sample.weights is None or not len(sample):
        return sample
    if not sample.weights.sum() > 0:
        raise InputError(
            f"{sample.source}: the weights sum to {sample.weights.sum():g}, and must add up to "
            "more than 0. Check their column."
        )
    return sample if sample.weights.all() else sample.take(sample.weights != 0).checked(fewest)


def unweighted(sample: Events, rng: np.random.Generator) -> Events:
    """Keep each event with the chance w / w_max, since a search counts all events alike."""
    weights = sample.weights
    if weights is None or not sample.has_uneven_weights:
        return sample
    if negative := np.count_nonzero(weights < 0):
        raise InputError(
            f"{sample.source} has {negative:,} negative weights. A search keeps each event with a "
            "chance in proportion to its weight, which must not be negative."
        )
    expected = weights.sum() / weights.max()
    largest = np.argsort(-weights, kind="stable")[:_OUTLIERS]
    culprits = ", ".join(f"{weights[i]:.4g} in row {sample.input_rows[i]}" for i in largest)
    culprits = f"The largest weights are {culprits}; the median is {np.median(weights):.4g}."
    if expected < min(_FEWEST_UNWEIGHTED, len(sample) / 10):
        raise InputError(
            f"{sample.source}: unweighting would leave about {expected:.0f} of "
            f"{len(sample):,} events. {culprits} Check those events, or select them away."
        )
    kept = sample.take(rng.random(len(sample)) * weights.max() < weights).checked()
    note = f"{sample.source}: unweighting kept {len(kept):,} of {len(sample):,} events."
    return kept.noting(note if expected > len(sample) / 10 else f"{note} {culprits}")
