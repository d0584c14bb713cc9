"""Inputs that are already in memory."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lookeverywhere.errors import InputError
from lookeverywhere.files.formats.ndarrays import Stored, array_table, kind_of
from lookeverywhere.files.table import Kind, Table, are_named, column_name, kinds_of


def memory_table(role: str, source: Any) -> Table:
    # Told apart by package and attributes, since importing pandas to ask would slow every start.
    package = _package(source)
    if isinstance(source, Mapping) or ("pandas" in package and source.ndim == 2):
        return columns_table(role, source.items())
    if "pandas" in package:
        return columns_table(role, [(source.name or 0, source)])
    if "pyarrow" in package and hasattr(source, "schema"):
        import pyarrow as pa

        from lookeverywhere.files.formats.arrow import arrow_table

        return arrow_table(role, source.schema, pa.table(source).select)
    if "awkward" in package and source.fields:
        return columns_table(role, awkward_columns(source).items())
    array = as_array(role, source)
    return array_table(role, Stored(array.shape, array.dtype, lambda _: [array]))


def _package(value: object) -> set[str]:
    return {base.__module__.partition(".")[0] for base in type(value).__mro__}


def as_array(role: str, source: Any) -> Any:
    """`source` as a NumPy array, which is masked where values are missing."""
    try:
        array = source.to_numpy() if "awkward" in _package(source) else np.asanyarray(source)
        len(array)  # a single value has none
        if isinstance(array, np.matrix):  # its columns would keep two dimensions
            return np.asarray(array)
        return array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        raise InputError(
            f"{role} ({type(source).__name__}) is not a path, a table or an array of numbers with "
            "rows of equal length. For lists of varying length, give a dict of columns."
        ) from None


def columns_table(source: str, labelled: Iterable[tuple[object, Any]]) -> Table:
    pairs = list(labelled)
    columns = {column_name(label): column for label, column in pairs}
    kinds = kinds_of((column_name(label), _kind(column)) for label, column in pairs)

    def load(names: Sequence[str]) -> list[Any]:
        return [_values(columns[name]) for name in names]

    return Table(source, kinds, load, are_named(label for label, _ in pairs))


def awkward_columns(records: Any, prefix: str = "") -> dict[str, Any]:
    """The fields of an Awkward array, with nested ones named as in Jet.pt."""
    if not records.fields:
        return {prefix[:-1]: records}
    nested = (awkward_columns(records[field], f"{prefix}{field}.") for field in records.fields)
    return {name: column for columns in nested for name, column in columns.items()}


def awkward_kind(column: Any) -> Kind:
    import awkward as ak

    content, depth = column.type.content, 1
    while hasattr(content, "content") and content.parameter("__array__") != "string":
        depth += not isinstance(content, ak.types.OptionType)
        content = content.content
    if isinstance(content, ak.types.NumpyType):
        return kind_of(np.dtype(content.primitive), depth)
    return Kind.TEXT if content.parameter("__array__") == "string" and depth == 1 else Kind.OTHER


def from_awkward(column: Any) -> Any:
    return column if awkward_kind(column) is Kind.LIST else column.to_numpy()


def _has_plain_dtype(column: Any) -> bool:
    dtype = getattr(column, "dtype", None)
    return isinstance(dtype, np.dtype) and not dtype.hasobject


def _kind(column: Any) -> Kind:
    if "awkward" in _package(column):
        return awkward_kind(column)
    if _has_plain_dtype(column):
        return kind_of(column.dtype, column.ndim)
    from lookeverywhere.files.formats.arrow import arrow_kind

    try:
        return arrow_kind(_as_arrow(column).type)
    except (TypeError, ValueError, NotImplementedError, OverflowError):
        return Kind.OTHER


def _values(column: Any) -> Any:
    if "awkward" in _package(column):
        return from_awkward(column)
    if _has_plain_dtype(column):
        return np.asanyarray(column)
    from lookeverywhere.files.formats.arrow import from_arrow

    return from_arrow(_as_arrow(column))


def _as_arrow(column: Any) -> Any:
    """Arrow knows Python lists, objects, categories and pandas' nullable types."""
    import pyarrow as pa

    if "torch" in _package(column):
        column = np.asarray(column)
    array = column if isinstance(column, pa.ChunkedArray) else pa.array(column, from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
