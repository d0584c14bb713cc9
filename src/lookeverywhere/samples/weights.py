"""The one rule for weights: a varying column that is named like one is used or refused."""

import re
from collections.abc import Sequence
from numbers import Real

import numpy as np

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Weights, read_samples
from lookeverywhere.files.sources import Input
from lookeverywhere.files.table import Kind, folded, listing

_WEIGHT = re.compile(r".*(weight(?!ed)|wgt|wght).*|(event|evt|ev|mc|gen|total|tot)?wt?s?")
_FEWEST_UNWEIGHTED = 50
_OUTLIERS = 5  # the largest weights, which a message names


def letters(name: str) -> str:
    """`name` in lower case, without underscores, dots or spaces."""
    return re.sub(r"[\W_]", "", folded(name))


def is_weight(name: str) -> bool:
    return bool(_WEIGHT.fullmatch(letters(name)))


def mentions(expression: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", expression, re.IGNORECASE))


def weight_candidates(opened: Input) -> list[str]:
    """The numeric columns of any of a sample's files, and `weight` whatever it holds.

    Weights that cannot be used as they are then give an error, and are not overlooked.
    """
    kinds = {name.strip(): kind for one in opened.tables for name, kind in one.kinds.items()}
    return [name for name, kind in kinds.items() if kind is Kind.NUMBER or folded(name) == "weight"]


def weights_of(opened: Input, role: str, given: Weights, asked_for: Sequence[str] = ()) -> Weights:
    """The weights that were `given`, or else the column that holds them, if any.

    `asked_for` holds the expressions of the features. A column in them, such as w, is a feature.
    """
    if given is not None:
        return None if isinstance(given, str | Real) and given in (1, "1") else given

    def varies(name: str) -> bool:
        values = read_samples({role: opened}, features=[name], fewest=None)[0].columns[name]
        return len(values) > 0 and bool(np.fmax.reduce(values) > np.fmin.reduce(values))

    columns = weight_candidates(opened)
    plain = next((name for name in columns if folded(name) == "weight"), None)
    others = [
        name
        for name in filter(is_weight, columns)
        if name != plain and not mentions(" ".join(asked_for), name)
    ]
    if others and not (plain and varies(plain)) and any(map(varies, others)):
        option = role.split()[0]
        raise InputError(
            f"{opened.name} may be weighted: it has {listing(others, 4)}. Name its "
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
    if sample.weights is None or not sample.has_uneven_weights:
        return sample
    if negative := np.count_nonzero(sample.weights < 0):
        raise InputError(
            f"{sample.source} has {negative:,} negative weights. Its events are drawn with a "
            "chance in proportion to their weight, so only a template may have such weights."
        )
    passed = rng.random(len(sample)) * sample.weights.max() < sample.weights
    note = thinning_note(sample, int(passed.sum()))
    return sample.take(passed).checked().noting(note)


def thinning_note(sample: Events, kept: int) -> str:
    """What unweighting cost. Refuses if a few heavy events would leave next to nothing."""
    weights = np.abs(sample.each_weight)
    note = f"{sample.source}: unweighting kept {kept:,} of {len(sample):,} events."
    if kept > len(sample) / 10:
        return note
    largest = np.argsort(-weights, kind="stable")[:_OUTLIERS]
    culprits = ", ".join(f"{weights[i]:.4g} in row {sample.input_rows[i]}" for i in largest)
    culprits = f"The largest weights are {culprits}; the median is {np.median(weights):.4g}."
    if kept < _FEWEST_UNWEIGHTED:
        raise InputError(f"{note} {culprits} Check those events, or select them away.")
    return f"{note} {culprits}"
