"""Columns that tell samples apart without any physics: labels, event numbers and constants."""

import re

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.samples.weights import is_weight, letters

_BOOKKEEPING = re.compile(
    r".*(label|truth).*|target|class|signal|is(sig|signal|bkg|background|data|mc)|id|dsid|uid"
    r"|(row|i?entry|i?event|i?evt|iev|evnt|i?run|file|sample|process|dataset|mcchannel|lumi)"
    r"(id|no|nr|num|number|idx|index)?|index|idx|.*(event|run|channel)(number|num)"
    r"|lumi(nosity)?(block|section)|lbn?|ls|bcid|bunchcrossing|orbitnumber|timestamp|seed"
)
_FEWEST_FOR_DISTANCE = 100
_FEWEST_FOR_COUNTER = 20
# The Kolmogorov distance between two samples from which a column is refused.
ALIKE, SEPARABLE, ANY = 0.5, 1.0, np.inf


def is_bookkeeping(name: str) -> bool:
    return is_weight(name) or bool(_BOOKKEEPING.fullmatch(letters(name)))


def is_counter(values: Array) -> bool:
    """Whole numbers that rise from row to row, though they may start again in each file."""
    first = values[:1000].astype(float)
    return (
        len(first) >= _FEWEST_FOR_COUNTER
        and bool((first == np.round(first)).all())
        and bool(np.mean(np.diff(first) > 0) > 0.9)
    )


def varying_features(*samples: Events) -> tuple[list[str], list[str]]:
    """The features that are not one constant in all `samples`, and a note on any others."""

    def varies(name: str) -> bool:
        columns = (sample.columns[name] for sample in samples)
        ends = [end for x in columns for end in (x.min(), x.max())]
        return len(set(np.array(ends, np.float32))) > 1

    names = list(filter(varies, samples[0].columns))
    constant = ", ".join(f"'{name}'" for name in samples[0].columns if name not in names)
    if not names:
        raise InputError(f"Every feature is constant ({constant}), so there is nothing to search.")
    return names, [f"Ignored, since constant: {constant}."] if constant else []


def refuse_label(
    name: str, ordered: list[Floats], sample: Events, background: Events, distance: float
) -> None:
    """`ordered` holds the column `name` of `sample` and of `background`, each sorted."""
    own, other = ordered
    constant, varied = background, sample
    # A sample may lack a rare value of the background by chance.
    if distance == ALIKE and own[0] == own[-1] and np.mean(other != own[0]) * len(own) > 15:
        constant, varied = sample, background
    if constant is sample or (other[0] == other[-1] and (own[[0, -1]] != other[0]).any()):
        raise InputError(
            f"Column '{name}' is constant in {constant.source} but differs in {varied.source}, "
            "like a truth label. Leave it out with exclude."
        )
    if distance == ALIKE and min(map(len, ordered)) < _FEWEST_FOR_DISTANCE:
        return
    points = np.concatenate([np.append(x[:: max(1, len(x) // 1000)], x[-1]) for x in ordered])
    below, other_below = (x.searchsorted(points, "right") / len(x) for x in ordered)
    if np.abs(below - other_below).max() >= distance:
        raise InputError(
            f"Column '{name}' barely overlaps between the samples (median {own[len(own) // 2]:.4g} "
            f"in {sample.source}, {other[len(other) // 2]:.4g} in {background.source}). Check its "
            "units; if it is a label or an event number, leave it out with exclude."
        )
