"""The columns of Awkward arrays, in memory or as uproot gives them."""

from typing import Any

import numpy as np

from lookeverywhere.files.formats.ndarrays import kind_of
from lookeverywhere.files.table import Kind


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


def form_kinds(form: Any, prefix: str = "") -> dict[str, Kind]:
    """The kinds of the columns that an array of this form will have."""
    import awkward as ak

    columns = awkward_columns(ak.Array(form.length_zero_array()), prefix)
    return {name: awkward_kind(column) for name, column in columns.items()}
