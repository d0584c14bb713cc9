"""A prediction: several processes, read together with the samples that they are compared to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import refuse_options
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Adjust, Names, Source, Weights, split_names
from lookeverywhere.files.sources import Input, open_input
from lookeverywhere.files.table import folded
from lookeverywhere.samples.process import Process, nuisances_of
from lookeverywhere.samples.reading import Samples, load_samples
from lookeverywhere.samples.rounding import on_common_grids
from lookeverywhere.samples.simulation import Nuisances, Simulation


@dataclass(frozen=True, eq=False)
class Prediction:
    simulations: list[Simulation]
    names: tuple[str, ...]  # of the features, which each file may spell in its own case
    shown: tuple[str, ...] | None = None  # those that `at` gives, if not all
    copies: Ints | None = None  # by row, how often it gives each event, if not once

    @property
    def processes(self) -> list[Process]:
        return [one.process for one in self.simulations]

    @property
    def nuisances(self) -> tuple[str, ...]:
        return nuisances_of(self.processes)

    @property
    def changes_shape(self) -> bool:
        """Whether the nuisances do more than scale the whole."""
        first, *others = self.processes
        return bool(self.nuisances if others else first.variations)

    @property
    def moving_nuisances(self) -> list[str]:
        """Those that change features."""
        pairs = (pair for process in self.processes for pair in process.variations.items())
        return list(
            dict.fromkeys(
                name for name, sides in pairs if any(x and "features" in x for x in sides)
            )
        )

    @property
    def starts(self) -> Ints:
        """The first row of each process, and the end of the last."""
        return np.cumsum([0, *map(len, self.simulations)])

    @property
    def arrays(self) -> list[Array]:
        return [array for one in self.simulations for array in one.arrays]

    @property
    def settings(self) -> list[dict[str, Any]]:
        """What a result records, beside the hash of `arrays`."""
        keys = "name", "total", "uncertainty", "confined", "nuisances"
        return [{key: getattr(process, key) for key in keys} for process in self.processes]

    @cached_property
    def nominal(self) -> Events:
        return self.at({})

    def at(self, values: Nuisances | Floats) -> Events:
        """All processes as one weighted sample, in which only copies share a row."""
        if not isinstance(values, Mapping):
            values = dict(zip(self.nuisances, values.tolist(), strict=True))
        parts = [one.at(values) for one in self.simulations]
        joined = Events.joined(
            [
                replace(x, rows=x.input_rows + start)
                for x, start in zip(parts, self.starts, strict=False)
            ]
        )
        if self.copies is not None:
            joined = joined.take(np.repeat(np.arange(len(joined)), self.copies[joined.input_rows]))
        source = joined.source if len(parts) == 1 else "the prediction"
        columns = dict(zip(self.names, joined.columns.values(), strict=True))
        return replace(joined, columns=columns, source=source).only(self.shown or self.names)

    def random_nuisances(self, rng: np.random.Generator) -> Nuisances:
        """From their constraints."""
        values = dict(zip(self.nuisances, rng.normal(size=len(self.nuisances)), strict=True))
        for process in self.processes:
            for name, (up, down) in process.variations.items():
                # Beyond its samples, a mixture has negative weights and no events can be drawn.
                if up and "events" in up:
                    values[name] = np.clip(values[name], -1 if down else 0, 1)
        return values

    def only(self, names: Sequence[str]) -> Self:
        return replace(self, shown=tuple(names))

    def process_of(self, events: Events) -> Ints:
        return self.starts.searchsorted(events.input_rows, "right") - 1


def load_prediction(
    processes: Sequence[Process],
    others: Mapping[str, Source],
    weights: Mapping[str, Weights],
    features: Names,
    exclude: Names,
    where: str | None,
    group: str | None = None,
    also: Sequence[str] = (),
) -> tuple[list[Events], Prediction]:
    """The samples `others`, such as the data, and the prediction, with the same features."""
    sources = {**others, **{one.role: one.events for one in processes}}
    inputs = {role: open_input(source, role) for role, source in sources.items()}
    notes: list[str] = []
    if features is None:
        # Only their values show which columns count events. Those read for that are kept.
        for role, one in inputs.items():
            inputs[role] = Input(one.name, [table.remembering() for table in one.tables])
        every = {**weights, **{one.role: one.weight for one in processes}}
        unused = [*split_names(exclude), *filter(None, [group])]
        if "data" not in others:
            unused += [x for one in processes for x in _helper_columns(one, inputs[one.role])]
        opened = Samples(inputs, every, None, unused, where, also)
        opened.read(None)
        features, notes = opened.features, opened.notes
    else:
        refuse_options("a given list of features", exclude=exclude)
    compared = {role: inputs[role] for role in others}
    predictions: list[Prediction] = []

    def read(adjust: Adjust, extra: Sequence[str] = ()) -> list[Events]:
        names = [*split_names(features), *also, *extra]
        samples = []
        if compared:
            samples = load_samples(compared, weights, names, where=where, adjust=adjust)
            samples[0] = samples[0].noting(*notes)
        simulations = [
            Simulation(x, names, where, adjust, group, inputs[x.role]) for x in processes
        ]
        if not compared:
            simulations[0].notes += tuple(notes)
        predictions[:] = [Prediction(simulations, (samples or [simulations[0].at({})])[0].names)]
        return [*samples, predictions[0].nominal.checked()]

    *samples, _ = on_common_grids(read, alike="data" in others)
    return samples, predictions[0]


def _helper_columns(process: Process, opened: Input) -> list[str]:
    """Columns that hold a varied value, or a factor on the weights, and so are no features."""
    texts: list[str] = []
    for side in (x for pair in process.variations.values() for x in pair if x):
        texts += side.get("features", {}).values()
        texts += re.split(r"[*/]", side.get("weight", "")) if "events" not in side else []
    return [name for name in opened.numeric if folded(name) in map(folded, texts)]
