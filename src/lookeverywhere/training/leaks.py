"""Guards against input that would let a network cheat, and so spoil its held-out scores."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.table import folded

_BOOKKEEPING = re.compile(
    r".*(weight(?!ed)|wgt|label|truth).*|target|class|signal|is(sig|signal|bkg|background)"
    r"|id|dsid|index|entry|(event|evt|run|mcchannel)(id|no|num|number)?|lumi(nosity)?block"
)


def bookkeeping(names: Iterable[str]) -> list[str]:
    """Those of `names` that say weight, label or identifier."""
    letters = {name: re.sub(r"[\W_]", "", folded(name)) for name in names}
    return [name for name in letters if _BOOKKEEPING.fullmatch(letters[name])]


def refuse_weights(features: Iterable[str], weight_names: Collection[str]) -> None:
    for name in features:
        if folded(name) in weight_names:
            raise InputError(
                f"Column '{name}' holds the weights, which observed events lack. "
                "Leave it out of the features."
            )


def refuse_labels(background: Events, signal: Events) -> None:
    for name, values in background.columns.items():
        others = signal.columns[name]
        low, high = values.min(), values.max()
        if others.min() > high or others.max() < low or (low == high and (others != low).any()):
            raise InputError(
                f"Column '{name}' alone tells {signal.source} from {background.source}, as a label "
                "or a change of units would. Leave it out with exclude or, if it is measured, "
                "list it in features."
            )


def refuse_repeats(source: str, inputs: Array) -> None:
    """Refuse copies of events: one that was trained on would count as held out through its twin.

    Events that agree by chance, in discrete or rounded features, far more often agree in only half
    of their columns. Copies agree in all.
    """
    values = inputs.reshape(len(inputs), -1)
    if values.shape[1] < 2:
        return
    halves = [_fingerprints(values[:, start::2]) for start in (0, 1)]
    counts = np.unique(3 * halves[0] + halves[1], return_counts=True)[1]
    repeated = np.count_nonzero(counts > 1)
    if repeated > max(10, 0.02 * len(counts)):
        lost_in_halves = len(counts) - min(len(np.unique(half)) for half in halves)
        if lost_in_halves < repeated / 2:
            raise InputError(
                f"{source}: {repeated:,} events appear more than once, so held-out events would "
                "also be trained on. Give each once, with a weight if it counts for more."
            )


def _fingerprints(values: Array) -> Array:
    """A hash of each row: a random combination of its bits, modulo 2^64."""
    factors = np.random.default_rng(0).integers(2**64, size=values.shape[1], dtype=np.uint64)
    return np.einsum("ij,j->i", values.astype(np.float32).view(np.uint32), factors)
