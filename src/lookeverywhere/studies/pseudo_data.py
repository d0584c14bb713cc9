"""Where pseudo-experiments get their events."""

from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Array, Ints
from lookeverywhere.datasets import gaussian
from lookeverywhere.errors import InputError, check_count
from lookeverywhere.events import Events
from lookeverywhere.samples.pool import Pool, rows_of
from lookeverywhere.samples.preparation import varying_features

_MOST_EVENTS = 10**8


@dataclass(frozen=True, eq=False)
class Background:
    """Draws data and template without replacement from `columns`, or from the Gaussian toy."""

    columns: dict[str, Array] | None
    data_events: int
    template_events: int
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, sample: Events | None, events: int, template_events: int | None) -> "Background":
        data = check_count("events", events, 2, _MOST_EVENTS)
        template = data if template_events is None else template_events
        check_count("template_events", template, 2, _MOST_EVENTS)
        if sample is None:
            return cls(None, data, template)
        if len(sample) < data + template:
            raise InputError(
                f"{sample.source} is too small a pool: it holds {len(sample):,} events, and one "
                f"pseudo-experiment takes {data:,} data and {template:,} template events. "
                "Lower events, since drawing an event twice would fake an excess."
            )
        names, notes = varying_features(sample.columns)
        columns = Pool.of({name: sample.columns[name] for name in names}).columns
        return cls(columns, data, template, (*sample.notes, *notes))

    @property
    def events(self) -> int:
        return self.data_events + self.template_events

    @property
    def available(self) -> int:
        return len(next(iter(self.columns.values()))) if self.columns else 0

    def draw_rows(self, count: int, rng: np.random.Generator) -> Ints:
        return rng.choice(self.available, min(count, self.available), replace=False)

    def draw(self, rng: np.random.Generator) -> Pool:
        if self.columns is None:
            first, second = gaussian(self.events, rng=rng).T
            return Pool({"x0": first, "x1": second}, self.data_events)
        data, template = np.split(self.draw_rows(self.events, rng), [self.data_events])
        rows = np.concatenate([np.sort(data), np.sort(template)])  # to read the pool in order
        return Pool(rows_of(self.columns, rows), self.data_events)
