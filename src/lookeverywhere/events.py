"""The one container of a sample: its named columns and its weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import InputError

if TYPE_CHECKING:
    from lookeverywhere.samples.rounding import Rounding

_LARGEST = 1e38  # so that sums and differences fit in single precision


@dataclass(frozen=True)
class Recipe:
    """What the reader was asked for. Each name of a column maps to the text that gave it."""

    features: dict[str, str]
    where: str | None = None
    also: dict[str, str] = field(default_factory=dict)
    stored: tuple[str, ...] = ()  # the input's numeric columns, in their order


@dataclass(frozen=True, eq=False)
class Events:
    """A column holds one number per event. A sample of images has one column, of images."""

    columns: dict[str, Array]
    source: str  # what messages call the sample: its file, or its role
    weights: Floats | None = None
    rows: Ints | None = None  # each event's row in the input, from 0; None when all were kept
    notes: tuple[str, ...] = ()  # what was done to the input that the user should know
    recipe: Recipe | None = None
    roundings: Mapping[str, "Rounding"] = field(default_factory=dict)  # by stored column

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Weighted samples, one after another, with the first one's names."""
        if len(parts) == 1:
            return parts[0]
        columns = map(np.concatenate, zip(*(part.columns.values() for part in parts), strict=True))
        return cls(
            dict(zip(parts[0].names, columns, strict=True)),
            parts[0].source,
            np.concatenate([part.each_weight for part in parts]),
            np.concatenate([part.input_rows for part in parts]),
            tuple(note for part in parts for note in part.notes),
        )

    def checked(self, fewest: int = 2) -> Self:
        """The same sample, if it has enough events and they hold only finite numbers."""
        if len(self) < fewest:
            held = {0: "no events", 1: "one event"}.get(len(self), f"{len(self)} events")
            raise InputError(
                f"{self.source} holds {held}, and at least {fewest} are needed. "
                "Check the input and the selection."
            )
        for name, column in self.columns.items():
            self._check_finite(f"column '{name}'", column)
        if self.weights is not None:
            self._check_finite("the weight column", self.weights)
        return self

    def _check_finite(self, what: str, column: Array) -> None:
        if not len(column) or (float(column.min()) > -_LARGEST and float(column.max()) < _LARGEST):
            return
        bad, fault = ~np.isfinite(column), "NaN, infinite or empty"
        if not bad.any():
            bad, fault = np.abs(column) >= _LARGEST, f"beyond {_LARGEST:g} in size"
        bad = np.asarray(bad.reshape(len(self), -1).any(axis=1))
        raise InputError(
            f"{self.source}: {what} is {fault} in {bad.sum():,} of {len(self):,} rows, first in "
            f"row {self.input_rows[bad.argmax()]} (counting from 0). Select those events away "
            "with where, or leave the column out."
        )

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @property
    def input_rows(self) -> Ints:
        return np.arange(len(self)) if self.rows is None else self.rows

    @property
    def each_weight(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def has_uneven_weights(self) -> bool:
        return self.weights is not None and bool(np.any(self.weights != self.weights[:1]))

    @property
    def arrays(self) -> list[Array]:
        """Every number that a result can depend on."""
        return [*self.columns.values(), *([] if self.weights is None else [self.weights])]

    def matrix(self) -> Floats:
        """A row of features in single precision, or an image, for each event."""
        first, *others = self.columns.values()
        return first if first.ndim > 1 else np.stack([first, *others], axis=1, dtype=np.float32)

    def take(self, selection: Array) -> Self:
        """The events that a mask or an array of indices picks."""
        return replace(
            self,
            columns={name: column[selection] for name, column in self.columns.items()},
            weights=None if self.weights is None else self.weights[selection],
            rows=self.input_rows[selection],
        )

    def only(self, names: Sequence[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names})

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))
