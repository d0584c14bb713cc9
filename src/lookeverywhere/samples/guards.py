"""The checks that samples pass before they are compared."""

from dataclasses import replace

import numpy as np

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.copies import one_sided_ties, refuse_copies, refuse_copies_within
from lookeverywhere.samples.labels import ALIKE, refuse_label, varying_features
from lookeverywhere.samples.weights import unweighted


def prepared(samples: list[Events], runner: Runner, distance: float = ALIKE) -> list[Events]:
    """One sample, or a sample and its background, fit for a search: unweighted and guarded."""
    # Counted from the background, whose random numbers then do not depend on the other sample.
    samples = [
        unweighted(sample, runner.stream("unweighting", len(samples) - 1 - place))
        for place, sample in enumerate(samples)
    ]
    names, notes = varying_features(*samples)
    samples = [replace(one, columns={x: one.columns[x] for x in names}) for one in samples]
    guard(samples, runner, distance)
    return [*samples[:-1], samples[-1].noting(*notes)]


def guard(samples: list[Events], runner: Runner, distance: float | None) -> None:
    """Refuse labels, copies and ties. With no `distance`, any column may tell the samples apart."""

    def check(name: str) -> str | None:
        ordered = [np.sort(sample.columns[name].astype(np.float32)) for sample in samples]
        refuse_label(name, ordered, samples[0], samples[1], distance or ALIKE)
        return one_sided_ties(name, ordered, samples) if distance == ALIKE else None

    ties = runner.map(check, samples[0].columns) if samples[1:] and distance else []
    if samples[1:] and distance == ALIKE:
        refuse_copies(samples)
    else:
        for sample in samples:
            refuse_copies_within(sample)
    if found := next(filter(None, ties), None):  # last, since copied rows are ties too
        raise InputError(found)
