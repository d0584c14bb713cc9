"""Tables made of arrays with a shape and a dtype, in memory or still on disk."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.table import Kind, Table, kinds_of, positions

SLAB_BYTES = 2**22


class Stored(Protocol):
    """An array that is read by slicing its rows, as an HDF5 dataset is."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, rows: slice, /) -> Array: ...


def kind_of(dtype: np.dtype[Any], ndim: int = 1) -> Kind:
    ndim += dtype.ndim
    if dtype.base.kind in "biuf" and ndim >= 1:
        return Kind.NUMBER if ndim == 1 else Kind.LIST
    return Kind.TEXT if dtype.kind in "SUT" and ndim == 1 else Kind.OTHER


def is_table(array: Stored) -> bool:
    """Whether the array has columns of its own."""
    return len(array.shape) == (1 if array.dtype.names else 2)


def array_table(source: str, array: Stored) -> Table:
    """A structured array by its fields; a plain one by position."""
    if len(array.shape) != 1 and not is_table(array):
        raise InputError(
            f"{source} is an array of shape {array.shape}. Give one row per event and one "
            "column per feature."
        )
    if fields := array.dtype.names:
        kinds = kinds_of((field, kind_of(array.dtype[field])) for field in fields)
        return Table(source, kinds, lambda names: read_parts(array, [(name,) for name in names]))
    if kind_of(array.dtype) is not Kind.NUMBER:
        raise InputError(f"{source} holds values of type {array.dtype}. Convert them to numbers.")
    if len(array.shape) == 1:
        return Table(source, {"x0": Kind.NUMBER}, lambda _: [array[:]], named=False)
    events, width = array.shape
    if width > max(events, 10_000):
        raise InputError(
            f"{source} has {events:,} rows and {width:,} columns. Rows must be events: transpose it."
        )
    parts = {name: (position,) for position, name in enumerate(positions(width))}
    return Table(
        source,
        dict.fromkeys(parts, Kind.NUMBER),
        lambda names: read_parts(array, [parts[name] for name in names]),
        named=False,
    )


def arrays_table(source: str, arrays: Mapping[str, Stored]) -> Table:
    """An array for each column."""
    kinds = kinds_of((name, kind_of(one.dtype, len(one.shape))) for name, one in arrays.items())
    return Table(source, kinds, lambda names: [arrays[name][:] for name in names])


def read_parts(array: Stored, parts: Sequence[Sequence[str | int]]) -> list[Array]:
    """Columns of an array that is stored row by row. A part is a field, a position, or both."""
    events = array.shape[0]
    row_bytes = array.dtype.itemsize * math.prod(array.shape[1:])
    first_row = array[:1]
    samples = [_part(first_row, part) for part in parts]
    if isinstance(array, np.ndarray) or 2 * sum(one.nbytes for one in samples) >= row_bytes:
        whole = array[:]
        return [_part(whole, part) for part in parts]
    # Most of each row is unwanted, so only a slab of rows is in memory at a time.
    columns = [np.empty((events, *one.shape[1:]), one.dtype) for one in samples]
    step = max(1, SLAB_BYTES // row_bytes)
    if chunks := getattr(array, "chunks", None):  # whole HDF5 chunks, so each is unpacked once
        step = math.ceil(step / chunks[0]) * chunks[0]
    for start in range(0, events, step):
        slab = array[start : start + step]
        for column, part in zip(columns, parts, strict=True):
            column[start : start + step] = _part(slab, part)
    return columns


def _part(rows: Array, part: Sequence[str | int]) -> Array:
    for step in part:
        rows = rows[step] if isinstance(step, str) else rows[:, step]
    return rows


def plain(values: Array) -> Array:
    """The same numbers in native byte order, with NaN for masked ones; a copy only if need be."""
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        values = np.ma.filled(values.astype(np.result_type(values, np.float32)), np.nan)
    return np.asarray(values, dtype=values.dtype.newbyteorder("="))
