"""Parquet files and Arrow tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from lookeverywhere.arrays import Array
from lookeverywhere.files.table import Kind, Table, are_named, column_name, kinds_of


def parquet_table(source: str, path: Path) -> Table:
    import pyarrow.parquet as pq

    def read(labels: list[str]) -> Any:
        with pa.OSFile(str(path)) as file:
            return pq.ParquetFile(file).read(labels)

    with pa.OSFile(str(path)) as file:  # given a name, Arrow would also accept a URL
        return arrow_table(source, pq.ParquetFile(file).schema_arrow, read)


def arrow_table(source: str, schema: Any, read: Callable[[list[str]], Any]) -> Table:
    """`read` gives an Arrow table of the named columns."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    labels = {column_name(label): label for label in schema.names}
    kinds = kinds_of((column_name(field.name), arrow_kind(field.type)) for field in schema)
    kinds |= {
        name: Kind.INDEX
        for name, kind in kinds.items()
        if labels[name] in index and kind is Kind.NUMBER
    }

    def load(names: Sequence[str]) -> list[Any]:
        wanted = [labels[name] for name in names]
        columns = read(wanted).select(wanted).columns
        # Popped one by one, so that each column's chunks are freed once they are joined.
        return [from_arrow(columns.pop(0)) for _ in wanted]

    named = are_named(label for label in schema.names if label not in index)
    return Table(source, kinds, load, named)


def arrow_kind(datatype: Any) -> Kind:
    if types.is_dictionary(datatype):
        return arrow_kind(datatype.value_type)
    if isinstance(datatype, pa.BaseExtensionType):  # as Awkward Array writes
        return arrow_kind(datatype.storage_type)
    if isinstance(datatype, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        of_numbers = arrow_kind(datatype.value_type) in (Kind.NUMBER, Kind.LIST)
        return Kind.LIST if of_numbers else Kind.OTHER
    numeric = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)
    if any(test(datatype) for test in numeric):
        return Kind.NUMBER
    is_text = datatype in (pa.string(), pa.large_string(), pa.string_view())
    return Kind.TEXT if is_text else Kind.OTHER


def from_arrow(column: Any) -> Any:
    """A chunked Arrow array as NumPy, with NaN for nulls; lists as an Awkward array."""
    kind = arrow_kind(column.type)
    if kind is Kind.LIST:
        import awkward as ak

        return ak.from_arrow(column)
    if kind is Kind.TEXT:
        return np.array([text or "" for text in column.to_pylist()], dtype=str)
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([one.storage for one in column.chunks], column.type.storage_type)
    if types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if types.is_decimal(column.type) or (column.null_count and not types.is_floating(column.type)):
        column = column.cast(pa.float64(), safe=False)
    chunks = [_numbers(chunk) for chunk in column.chunks if len(chunk)]
    return chunks[0] if len(chunks) == 1 else np.concatenate(chunks or [np.empty(0)])


def _numbers(chunk: Any) -> Array:
    if chunk.null_count or types.is_boolean(chunk.type):
        return chunk.to_numpy(zero_copy_only=False)
    return np.from_dlpack(chunk)  # to_numpy would import pandas, which takes longer than the read
