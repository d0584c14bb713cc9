"""The checks that samples pass before they are compared."""

import numpy as np

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.comparisons import Comparison
from lookeverywhere.samples.copies import one_sided_ties, refuse_copies, refuse_copies_within
from lookeverywhere.samples.labels import ALIKE, ANY, refuse_label, varying_features
from lookeverywhere.samples.near_copies import refuse_near_copies
from lookeverywhere.samples.weights import thinning_note, unweighted


def prepared(pools: list[Events], runner: Runner) -> list[Events]:
    """A background, or a signal and a background, fit to draw pseudo-experiments from."""
    pools = [
        unweighted(pool, runner.stream("unweighting", len(pools) - 1 - place))
        for place, pool in enumerate(pools)
    ]
    names, notes = varying_features(*pools)
    pools = [pool.only(names) for pool in pools]
    guard(pools, runner, ANY)
    return [*pools[:-1], pools[-1].noting(*notes)]


def guard_comparison(kept: Comparison, whole: Events, runner: Runner, independent: bool) -> None:
    """`kept` is what unweighting left of the template `whole`."""
    if whole.has_uneven_weights:
        thinning_note(whole, len(kept.template) + len(kept.negative))
    data = Events.joined([kept.data, kept.negative]) if len(kept.negative) else kept.data
    guard([data.checked(), kept.template.checked()], runner, ALIKE)
    if independent:
        refuse_near_copies(kept.pool, whole.source)


def guard(samples: list[Events], runner: Runner, distance: float | None) -> None:
    """Refuse labels, copies and ties. With no `distance`, any column may tell the samples apart."""

    def check(name: str) -> str | None:
        ordered = [np.sort(np.asarray(sample.columns[name], np.float32)) for sample in samples]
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
