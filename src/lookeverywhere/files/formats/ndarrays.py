"""Tables made of arrays with a shape and a dtype, in memory or still on disk."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.table import Kind, Table, kinds_of, positions

SLAB_BYTES = 2**21


@dataclass(frozen=True, eq=False)
class Stored:
    """An array that has not been read yet."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    # Reads the array in slabs of about the given number of rows, or whole if the format must.
    slabs: Callable[[int], Iterable[Array]]
    # Gives just the named fields of a structured array, where the format can skip the others.
    fields: Callable[[Sequence[str]], Array] | None = None

    def whole(self) -> Array:
        rows = self.shape[0]
        return next(iter(self.slabs(rows))) if rows else np.empty(self.shape, self.dtype)


def kind_of(dtype: np.dtype[Any], ndim: int = 1) -> Kind:
    if dtype.metadata and isinstance(element := dtype.metadata.get("vlen"), np.dtype):  # from h5py
        return kind_of(element, ndim + 1)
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
        return Table(source, kinds, partial(_read_fields, array))
    if kind_of(array.dtype) is not Kind.NUMBER:
        raise InputError(f"{source} holds values of type {array.dtype}. Convert them to numbers.")
    if len(array.shape) == 1:
        return Table(source, {"x0": Kind.NUMBER}, lambda _: [array.whole()], named=False)
    events, width = array.shape
    if width > max(events, 10_000):
        raise InputError(
            f"{source} has {events:,} rows and {width:,} columns. Events go in rows: transpose it."
        )
    parts = {name: (position,) for position, name in enumerate(positions(width))}
    return Table(
        source,
        dict.fromkeys(parts, Kind.NUMBER),
        lambda names: read_parts(array, [parts[name] for name in names]),
        named=False,
    )


def _read_fields(array: Stored, names: Sequence[str]) -> list[Array]:
    if array.fields is None:
        return read_parts(array, [(name,) for name in names])
    rows = array.fields(names)
    return [rows[name] for name in names]


def table_keys(arrays: Mapping[str, Stored], asked: str | None) -> list[str]:
    """The groups of columns and the single arrays in a file that could be meant as its table."""
    keys = []
    for group, members in _groups(arrays).items():
        tables = {name: array for name, array in members.items() if is_table(array)}
        columns = sum(len(members[name].shape) == 1 for name in members.keys() - tables)
        if group == asked or columns > 1 or not tables:
            # Beside columns, an array of two dimensions is a column of lists.
            keys += [group]
            members = {name: array for name, array in tables.items() if array.dtype.names}
        keys += [f"{group}/{name}".lstrip("/") for name in members]
    return keys


def _groups(arrays: Mapping[str, Stored]) -> dict[str, dict[str, Stored]]:
    groups: dict[str, dict[str, Stored]] = {}
    for path, array in arrays.items():
        if array.shape:
            group, _, name = path.rpartition("/")
            groups.setdefault(group or "/", {})[name] = array
    return groups


def part_table(source: str, arrays: Mapping[str, Stored], key: str) -> Table:
    """The table that `key` stands for among a file's arrays: one of them, or a group."""
    if key in arrays and (is_table(arrays[key]) or len(arrays[key].shape) != 1):
        return array_table(source, arrays[key])
    columns = {key.rpartition("/")[2]: arrays[key]} if key in arrays else _groups(arrays)[key]
    # numpy.savez calls the arrays that it is given without names arr_0, arr_1, ...
    named = not all(re.fullmatch(r"arr_\d+", name) for name in columns)
    if not named:
        columns = dict(zip(positions(len(columns)), columns.values(), strict=True))
    kinds = kinds_of((name, kind_of(one.dtype, len(one.shape))) for name, one in columns.items())
    return Table(source, kinds, lambda names: [columns[name].whole() for name in names], named)


def read_parts(array: Stored, parts: Sequence[Sequence[str | int]]) -> list[Array]:
    """Columns of an array that is stored row by row. A part is a field, a position, or both."""
    events = array.shape[0]
    one_row = np.empty((1, *array.shape[1:]), array.dtype)
    examples = [_part(one_row, part) for part in parts]
    columns = [np.empty((events, *one.shape[1:]), one.dtype) for one in examples]
    # When most of each row is unwanted, only a slab of rows is in memory at a time.
    read_whole = events == 0 or 2 * sum(one.nbytes for one in examples) >= one_row.nbytes
    start = 0
    for slab in [array.whole()] if read_whole else array.slabs(SLAB_BYTES // one_row.nbytes + 1):
        if len(slab) == events:
            return [_part(slab, part) for part in parts]
        for column, part in zip(columns, parts, strict=True):
            column[start : start + len(slab)] = _part(slab, part)
        start += len(slab)
    return columns


def _part(rows: Array, part: Sequence[str | int]) -> Array:
    for step in part:
        rows = rows[step] if isinstance(step, str) else rows[:, step]
    return rows


def plain(values: Array) -> Array:
    """The same numbers in native byte order, with NaN for masked ones; a copy only if need be."""
    if hasattr(values, "mask") and np.ma.is_masked(values):
        values = np.ma.filled(values.astype(np.result_type(values, np.float32)), np.nan)
    return np.asarray(values, dtype=values.dtype.newbyteorder("="))
