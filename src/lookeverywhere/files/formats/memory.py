"""Inputs that are already in memory, or that another library holds open."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.formats.ndarrays import Stored, array_table, kind_of
from lookeverywhere.files.formats.records import awkward_columns, awkward_kind, from_awkward
from lookeverywhere.files.table import Kind, Table, are_named, column_name, kinds_of


def memory_table(role: str, source: Any) -> Table:
    """Columns keep their names wherever they have any. Only bare arrays go by position."""
    if table := _library_table(role, source) or _named_table(role, source):
        return table
    array = as_array(role, source)
    return array_table(role, Stored(array.shape, array.dtype, lambda _: [array]))


def _library_table(role: str, source: Any) -> Table | None:
    """Told apart by package and attributes, since importing each library to ask would be slow."""
    package = _package(source)
    if "uproot" in package:
        from lookeverywhere.files.formats.root import root_table

        return root_table(role, lambda: source, None)
    if "awkward" in package:
        return columns_table(role, awkward_columns(source).items()) if source.fields else None
    if "pandas" in package and hasattr(source, "columns"):
        return _pandas_table(role, source)
    if "dask" in package and hasattr(source, "select_dtypes"):  # a DataFrame, not a Series
        return _dask_table(role, source)
    if "polars" in package and hasattr(source, "collect"):
        empty = source.head(0).collect().to_arrow()
        return _arrow(role, empty.schema, lambda labels: source.select(labels).collect().to_arrow())
    if "pyarrow" in package and hasattr(source, "scanner"):  # a dataset
        return _arrow(role, source.schema, source.to_table)
    if "pyarrow" in package and hasattr(source, "read"):  # open Parquet files
        return _arrow(role, getattr(source, "schema_arrow", source.schema), source.read)
    if not package & {"pandas", "dask"} and _is_arrow_data(
        source
    ):  # also Polars, DuckDB and others
        import pyarrow as pa

        try:
            table = pa.table(source)
        except (pa.ArrowInvalid, TypeError):  # a single column
            return columns_table(role, [(getattr(source, "name", None) or 0, source)])
        return _arrow(role, table.schema, table.select)
    return None


def _named_table(role: str, source: Any) -> Table | None:
    """Anything else that has names: a dict, a list of named rows, a Series, an unknown table."""
    if isinstance(source, Mapping):
        return columns_table(role, source.items())
    if isinstance(source, list | tuple):
        first = source[0] if source else None
        if hasattr(first, "columns") or not (hasattr(first, "keys") or hasattr(first, "_asdict")):
            return None
        rows = [row if hasattr(row, "keys") else row._asdict() for row in source]
        names = dict.fromkeys(name for row in rows for name in row.keys())  # noqa: SIM118 (Series)
        return columns_table(role, ((name, [row.get(name) for row in rows]) for name in names))
    if hasattr(source, "to_frame") or "pandas" in _package(source):
        return columns_table(role, [(getattr(source, "name", None) or 0, source)])
    for attribute in ("columns", "column_names"):
        if np.iterable(labels := getattr(source, attribute, None)):
            return columns_table(role, ((label, source[label]) for label in labels))
    return None


def _is_arrow_data(source: Any) -> bool:
    return hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__")


def _arrow(role: str, schema: Any, read: Callable[[list[str]], Any]) -> Table:
    from lookeverywhere.files.formats.arrow import arrow_table

    return arrow_table(role, schema, read)


def _pandas_table(role: str, frame: Any) -> Table:
    levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    index = [(name, frame.index.get_level_values(name)) for name in levels]
    return columns_table(role, frame.items(), index)


def _dask_table(role: str, frame: Any) -> Table:
    """All wanted columns are computed in one go, so that their rows line up after a shuffle."""

    def load(names: Sequence[str]) -> Sequence[Any]:
        labels = [label for label in frame.columns if column_name(label) in names]
        return _pandas_table(role, frame[labels].compute()).load(names)

    return replace(_pandas_table(role, frame._meta), load=load)


def _package(value: object) -> set[str]:
    return {base.__module__.partition(".")[0] for base in type(value).__mro__}


def _numpy(values: Any) -> Array:
    if "h5py" in _package(values):
        from lookeverywhere.files.formats.hdf5 import refuse_unwritten

        refuse_unwritten(values)
    return values.to_numpy() if "awkward" in _package(values) else np.asanyarray(values)


def as_array(role: str, source: Any) -> Any:
    """`source` as a NumPy array, which is masked where values are missing."""
    try:
        array = _numpy(source)
        len(array)  # a single value has none
        if isinstance(array, np.matrix):  # its columns would keep two dimensions
            return np.asarray(array)
        return array.astype(float) if array.dtype == object else array
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(
            f"{role} ({type(source).__name__}) is not a path, a table or an array of numbers with "
            "rows of equal length. Give several paths as a list, and lists of varying length as "
            "a dict of columns."
        ) from None


def columns_table(
    source: str, labelled: Iterable[tuple[object, Any]], index: Sequence[tuple[str, Any]] = ()
) -> Table:
    pairs = list(labelled)
    columns = {column_name(label): column for label, column in [*index, *pairs]}
    kinds = kinds_of((column_name(label), _kind(column)) for label, column in pairs)
    kinds |= {column_name(name): Kind.INDEX for name, one in index if _kind(one) is Kind.NUMBER}

    def load(names: Sequence[str]) -> list[Any]:
        return [_values(columns[name]) for name in names]

    return Table(source, kinds, load, are_named(label for label, _ in pairs))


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
        return _numpy(column)
    from lookeverywhere.files.formats.arrow import from_arrow

    return from_arrow(_as_arrow(column))


def _as_arrow(column: Any) -> Any:
    """Arrow knows Python lists, objects, categories and pandas' nullable types."""
    import pyarrow as pa

    if hasattr(column, "__arrow_c_stream__") and "pandas" not in _package(column):
        return pa.chunked_array(column)
    array = pa.array(
        np.asarray(column) if "torch" in _package(column) else column, from_pandas=True
    )
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
