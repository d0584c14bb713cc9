"""Data and template as one sample, in which each event is marked as one or the other."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats

Columns = Mapping[str, Array]
Rows = Array | slice
ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Pool:
    """The data events come first."""

    columns: dict[str, Floats]
    data_events: int
    negative_events: int = 0  # the last of those, which are template events of negative weight

    @classmethod
    def of(cls, data: Columns, *others: Columns) -> "Pool":
        def joined(name: str) -> Floats:
            parts = [sample[name] for sample in (data, *others)]
            return np.concatenate(parts, dtype=np.result_type(np.float32, *parts))

        return cls({name: joined(name) for name in data}, len(next(iter(data.values()))))

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def template_events(self) -> int:
        return len(self) - self.data_events

    @property
    def data_share(self) -> float:
        return self.data_events / len(self)

    @cached_property
    def is_data(self) -> Bools:
        return np.repeat([True, False], [self.data_events, self.template_events])

    @cached_property
    def roles(self) -> Array:
        """For showing the events: 1 for data, 0 for the template and -1 for its negative part."""
        counts = self.data_events - self.negative_events, self.negative_events, self.template_events
        return np.repeat(np.array([1, -1, 0], np.int8), counts)

    def shuffled(self, rng: np.random.Generator) -> tuple[Columns, Columns]:
        """As many data and template events, with the marks dealt anew."""
        is_data = rng.permutation(self.is_data)
        data, template = (rows_of(self.columns, np.flatnonzero(x)) for x in (is_data, ~is_data))
        return data, template

    def canonical_names(self) -> list[str]:
        """An order of the features that their order, names and units in the input do not change.

        It decides which random numbers a feature meets, and nothing else.
        """

        def ups_and_downs(name: str) -> list[int]:
            spread_out = self.columns[name][:: max(1, len(self) // 128)]
            return np.sign(np.diff(spread_out)).tolist()

        return sorted(self.columns, key=lambda name: (ups_and_downs(name), name.casefold()))


def rows_of(columns: Columns, rows: Rows) -> dict[str, Array]:
    return {name: column[rows] for name, column in columns.items()}
