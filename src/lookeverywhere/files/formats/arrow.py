"""Parquet files and Arrow tables."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import types

from lookeverywhere.arrays import Array
from lookeverywhere.files.formats.records import from_awkward
from lookeverywhere.files.table import Kind, Table, are_named, column_name, kinds_of


def parquet_table(source: str, path: Path, folders: Sequence[str]) -> Table:
    """Each of `folders` that is named like year=2016 stands for a column left out of the file."""
    import pyarrow.parquet as pq

    with pa.OSFile(str(path)) as file:  # given a name, Arrow would also accept a URL
        schema = pq.ParquetFile(file).schema_arrow
    pairs = (unquote(folder).partition("=") for folder in folders if "=" in folder)
    constants = {label: _constant(text) for label, _, text in pairs if label not in schema.names}
    for label, value in constants.items():
        schema = schema.append(pa.field(label, value.type))

    def read(labels: list[str]) -> dict[str, Any]:
        with pa.OSFile(str(path)) as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            table = parquet.read([label for label in labels if label not in constants])
        return {
            label: pa.chunked_array([pa.repeat(constants[label], parquet.metadata.num_rows)])
            if label in constants
            else table[label]
            for label in labels
        }

    return arrow_table(source, schema, read)


def _constant(text: str) -> Any:
    if text == "__HIVE_DEFAULT_PARTITION__":
        return pa.scalar(None, pa.float64())
    for datatype in (pa.int64(), pa.float64(), pa.bool_()):
        with suppress(pa.ArrowInvalid):
            return pa.scalar(text).cast(datatype)
    return pa.scalar(text)


def arrow_table(source: str, schema: Any, read: Callable[[list[str]], Any]) -> Table:
    """`read` gives the named columns, as an Arrow table or a dict."""
    # Awkward Array gives no name to an array without fields.
    labels = {"": "0"} if schema.names == [""] else {label: label for label in schema.names}
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    places = [
        (".".join([column_name(labels[field.name]), *members]), field.name, members, kind)
        for field in schema
        for members, kind in _leaves(field.type)
    ]
    kinds = kinds_of(
        (name, Kind.INDEX if label in index and kind is Kind.NUMBER else kind)
        for name, label, _, kind in places
    )
    place_of = {name: (label, members) for name, label, members, _ in places}

    def load(names: Sequence[str]) -> list[Any]:
        wanted = [place_of[name] for name in names]
        table = read(list(dict.fromkeys(label for label, _ in wanted)))
        columns = [table[label] for label, _ in wanted]
        del table  # with pop() below, this frees each column's chunks as soon as they are joined
        return [from_arrow(columns.pop(0), members) for _, members in wanted]

    named = are_named(labels[label] for label in schema.names if label not in index)
    return Table(source, kinds, load, named)


def _leaves(datatype: Any) -> list[tuple[tuple[str, ...], Kind]]:
    """The path of members to each plain column inside a type, as in Jet.pt, and its kind."""
    if types.is_dictionary(datatype):
        return _leaves(datatype.value_type)
    if isinstance(datatype, pa.BaseExtensionType):  # as Awkward Array writes
        return _leaves(datatype.storage_type)
    if types.is_struct(datatype):
        return [((one.name, *path), kind) for one in datatype for path, kind in _leaves(one.type)]
    if isinstance(datatype, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return [
            (path, Kind.LIST if kind in (Kind.NUMBER, Kind.LIST) else Kind.OTHER)
            for path, kind in _leaves(datatype.value_type)
        ]
    numeric = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)
    if any(test(datatype) for test in numeric):
        return [((), Kind.NUMBER)]
    is_text = datatype in (pa.string(), pa.large_string(), pa.string_view())
    return [((), Kind.TEXT if is_text else Kind.OTHER)]


def arrow_kind(datatype: Any) -> Kind:
    return dict(_leaves(datatype)).get((), Kind.OTHER)


def from_arrow(column: Any, members: tuple[str, ...] = ()) -> Any:
    """A chunked Arrow array as NumPy, with NaN for nulls; lists as an Awkward array."""
    kind = dict(_leaves(column.type))[members]
    if members or kind is Kind.LIST:
        import awkward as ak

        values = ak.from_arrow(column)[members]
        return from_awkward(values)
    if kind is Kind.TEXT:
        return np.array([text or "" for text in column.to_pylist()], dtype=str)
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([one.storage for one in column.chunks], column.type.storage_type)
    if types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if types.is_decimal(column.type) or (column.null_count and not types.is_floating(column.type)):
        column = column.cast(pa.float64(), safe=False)
    chunks = [_numbers(chunk) for chunk in column.chunks if len(chunk)]
    return chunks[0] if len(chunks) == 1 else np.concatenate(chunks or [column.to_numpy()])


def _numbers(chunk: Any) -> Array:
    if chunk.null_count or types.is_boolean(chunk.type):
        return chunk.to_numpy(zero_copy_only=False)
    # Arrow's to_numpy gives a read-only array and imports pandas, which takes longer than a read.
    dtype = np.from_dlpack(chunk).dtype
    return np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
