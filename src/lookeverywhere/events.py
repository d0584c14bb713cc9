"""The one validated container for features, their names and weights."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import InputError

_LARGEST = 1e38  # so that sums and differences fit in single precision


@dataclass(frozen=True, eq=False)
class Events:
    """A sample of at least two events whose columns and weights are all finite numbers."""

    columns: dict[str, Array]
    source: str  # what messages call the sample: its file, or its role
    weights: Floats | None = None
    rows: Ints | None = None  # each event's row in the input, from 0; None when all were kept
    notes: tuple[str, ...] = ()  # what the reader did that the user should know

    def __post_init__(self) -> None:
        if len(self) < 2:
            held = "one event" if len(self) else "no events"
            raise InputError(f"{self.source} holds {held}. Check the input and the selection.")
        for name, column in self.columns.items():
            self._check_finite(f"column '{name}'", column)
        if self.weights is not None:
            self._check_finite("the weight column", self.weights)

    def _check_finite(self, what: str, column: Array) -> None:
        if float(column.min()) > -_LARGEST and float(column.max()) < _LARGEST:
            return
        bad, fault = ~np.isfinite(column), "NaN, infinite or empty"
        if not bad.any():
            bad, fault = np.abs(column) >= _LARGEST, f"beyond {_LARGEST:g} in size"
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
    def arrays(self) -> list[Array]:
        """Every number that a result can depend on."""
        return [*self.columns.values(), *([] if self.weights is None else [self.weights])]

    def matrix(self) -> Floats:
        """The events as float32 rows."""
        return np.stack(list(self.columns.values()), axis=1, dtype=np.float32)

    def take(self, selection: Array) -> Self:
        """The events that a mask or an array of indices picks."""
        return replace(
            self,
            columns={name: column[selection] for name, column in self.columns.items()},
            weights=None if self.weights is None else self.weights[selection],
            rows=self.input_rows[selection],
        )
