"""The one reader that every verb takes its input through."""

from __future__ import annotations  # keeps help() readable

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError, refuse_options
from lookeverywhere.events import Events, Recipe
from lookeverywhere.files.expressions import Quantity, columns_of, parse
from lookeverywhere.files.matching import left_out, name_by_position, shared_columns
from lookeverywhere.files.selection import Selected, select
from lookeverywhere.files.sources import Input, Source, open_input, paths_of, read_array
from lookeverywhere.files.table import Table, folded

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Names", "Source", "column_names", "read", "read_array", "read_samples"]

Names: TypeAlias = str | Sequence[str] | None
Weights: TypeAlias = str | ArrayLike | None
# Takes a role, and a stored column's name and values, before any expression sees them.
Adjust: TypeAlias = Callable[[str, str, Any], Any]

_DEFINITION = re.compile(r"\s*([^\W\d]\w*)\s*=(?!=)(.*)", re.DOTALL)


def read(source: Source, columns: Names = None, *, where: str | None = None) -> pd.DataFrame:
    """Read events from any supported input, as every verb does.

    Parameters
    ----------
    source : path, list of paths, or table in memory
        ROOT, HDF5, Parquet, CSV, text, ``.npy`` or ``.npz``. A path may be a glob or a folder, and
        may name a tree, group or array after a colon, as in ``"run*.root:Events"``.
    columns : list of str, or str with commas, optional
        Columns, elements such as ``Jet_pt[0]``, or ``name=expression``, as in
        ``ht=Sum$(Jet_pt)``. By default, all numeric columns with one value per event.
    where : str, optional
        Keep only the events that pass, as in ``"nJet >= 2 && abs(Jet_eta[0]) < 2.5"``.

    Returns
    -------
    pandas.DataFrame
        Indexed by each event's row in the input. Missing values are NaN. ``attrs["notes"]`` says
        which columns were left out and how many events were dropped.

    Examples
    --------
    >>> read({"px": [3.0, 6.0], "py": [4.0, 8.0]}, "pt=sqrt(px^2 + py^2)", where="px > 5")
         pt
    1  10.0
    """
    import pandas as pd

    (sample,) = read_samples({"the input": source}, features=columns, where=where, fewest=None)
    writable = {name: np.require(one, requirements="W") for name, one in sample.columns.items()}
    frame = pd.DataFrame(writable, index=sample.rows, copy=not paths_of(source))
    frame.attrs["notes"] = sample.notes
    return frame


def read_samples(
    sources: Mapping[str, Source | Input],
    *,
    features: Names = None,
    exclude: Names = None,
    where: str | None = None,
    weights: Mapping[str, Weights] | None = None,
    also: Sequence[str] = (),
    fewest: int | None = 2,
    adjust: Adjust | None = None,
) -> list[Events]:
    """Read a sample for each role, all with the same columns in the same order.

    Without `features`, these are the numeric columns that all samples share, less `exclude` and
    those that `weights` and `also` name. The columns of `also` come last, and features can use
    their names. Unless `fewest` is None, the samples are checked.
    """
    if not isinstance(where, str | None):
        raise InputError("where takes an expression as text, such as 'pt > 20'.")
    weights = weights or {}
    inputs = {role: open_input(one, role) for role, one in sources.items()}
    unused: dict[str, list[str]] = {}
    if features is None:
        features, unused = shared_features(inputs, weights, exclude, also)
    else:
        refuse_options("a given list of features", exclude=exclude)
    tables = _aligned(inputs, weights)
    first = next(iter(tables.values()))[0]
    wanted, extra = (_definitions(split_names(names), first) for names in (features, also))
    if not wanted:
        raise InputError("The list of columns is empty. Name at least one.")
    definitions = _unique([*wanted, *extra])
    recipe = Recipe(_texts(wanted, features), where, _texts(extra, also))

    samples = []
    for role, group in tables.items():
        notes = [note for table in group for note in table.notes] + unused.get(role, [])
        if adjust is not None:
            group = [_adjusted(table, role, weights.get(role), adjust) for table in group]
        parts = [
            _select(one, definitions, where, weights.get(role), [x for x, _ in extra])
            for one in group
        ]
        sample = _sample(inputs[role].name, parts, definitions, weights.get(role), notes)
        sample = replace(sample, recipe=replace(recipe, stored=tuple(group[0].numeric)))
        samples.append(sample if fewest is None else sample.checked(fewest))
    return samples


def shared_features(
    inputs: Mapping[str, Input], weights: Mapping[str, Weights], exclude: Names, also: Sequence[str]
) -> tuple[list[str], dict[str, list[str]]]:
    """What `read_samples` takes by default, and each role's notes on its other columns."""
    tables = _aligned(inputs, weights)
    every = [table for group in tables.values() for table in group]
    extra = _definitions(also, every[0])
    reserved = [*_excluded(exclude, every), *(name for name, _ in extra)]
    for role, group in tables.items():
        reserved += _weight_columns(group[0], weights.get(role))
    shared = shared_columns(every, reserved)
    used = [*shared, *reserved, *(expression for _, expression in extra)]
    return shared, {
        role: [f"{inputs[role].name}: {note}" for note in left_out(group, used)]
        for role, group in tables.items()
    }


def column_names(source: Source, role: str = "the input") -> list[str]:
    """The numeric columns that have one value per event."""
    return open_input(source, role).numeric


def _adjusted(table: Table, role: str, weights: Weights, adjust: Adjust) -> Table:
    untouched = _weight_columns(table, weights)

    def load(names: Sequence[str]) -> list[Any]:
        return [
            values if name in untouched else adjust(role, name.strip(), values)
            for name, values in zip(names, table.load(names), strict=True)
        ]

    return replace(table, load=load)


def split_names(names: Names) -> list[str]:
    if names is None:
        return []
    if not isinstance(names, str):
        items = list(names) if np.iterable(names) else [names]
        if not all(isinstance(item, str) for item in items):
            raise InputError("Columns go by name. Those of a plain array are x0, x1, ...")
        return items
    items, depth = [""], 0
    for token in re.findall(r"`[^`]*`|.", names, re.DOTALL):
        depth += (token in "([") - (token in ")]")
        if token == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += token
    return [item for item in items if item.strip()]


def _definitions(items: Sequence[str], first: Table) -> list[tuple[str, str]]:
    """The name and the expression of each item. A column is named as the first table spells it."""
    definitions = []
    for item in items:
        column = first.find(item) or first.find(item.strip(" `"))
        if column is None and (match := _DEFINITION.fullmatch(item)):
            definitions.append((match[1], match[2].strip()))
        else:
            definitions.append(((column or item).strip(), column or item.strip()))
    return definitions


def _texts(definitions: Sequence[tuple[str, str]], items: Names) -> dict[str, str]:
    return dict(zip(dict(definitions), split_names(items), strict=True))


def _unique(definitions: Sequence[tuple[str, str]]) -> dict[str, str]:
    for name, count in Counter(name for name, _ in definitions).items():
        if count > 1:
            raise InputError(f"Column '{name}' is asked for twice. Give it one use only.")
    return dict(definitions)


def _excluded(exclude: Names, tables: Sequence[Table]) -> list[str]:
    names = split_names(exclude)
    for name in names:
        if not any(table.find(name) for table in tables):
            raise tables[0].no_column(name.strip())
    return names


def _weight_columns(table: Table, weights: Weights) -> list[str]:
    if not isinstance(weights, str):
        return []
    return [column.name for column in columns_of(parse(weights, table, {}))]


def _aligned(inputs: Mapping[str, Input], weights: Mapping[str, Weights]) -> dict[str, list[Table]]:
    """Give tables without column names those of the first table that has some."""
    every = [(role, table) for role, one in inputs.items() for table in one.tables]
    model_role, model = max(every, key=lambda pair: pair[1].named)

    def unweighted(role: str, table: Table) -> list[str]:
        weight_columns = _weight_columns(table, weights.get(role))
        return [name for name in table.numeric if name not in weight_columns]

    def align(role: str, table: Table) -> Table:
        if table.named:
            return table
        if len(table.numeric) == len(model.numeric):
            return name_by_position(table, table.numeric, model, model.numeric)
        return name_by_position(
            table, unweighted(role, table), model, unweighted(model_role, model)
        )

    return {role: [align(role, table) for table in one.tables] for role, one in inputs.items()}


def _select(
    table: Table,
    definitions: Mapping[str, str],
    where: str | None,
    weights: Weights,
    early: Sequence[str] = (),
) -> Selected:
    defined: dict[str, Quantity] = {}
    quantities = []
    for name in early:
        with suppress(InputError):  # it uses a feature's name, so it follows the features
            defined[folded(name)] = parse(definitions[name], table, defined)
    for name, expression in definitions.items():
        quantities.append(parse(expression, table, defined))
        defined[folded(name)] = quantities[-1]
    if isinstance(weights, str):
        quantities.append(parse(weights, table, {}))
    return select(table, quantities, None if where is None else parse(where, table, defined))


def _sample(
    name: str, parts: Sequence[Selected], names: Iterable[str], weights: Weights, notes: list[str]
) -> Events:
    events = sum(part.events for part in parts)
    values = [_joined([part.values.pop(0) for part in parts]) for _ in range(len(parts[0].values))]
    rows = None
    if dropped := sum((part.dropped for part in parts), Counter[str]()):
        masks = [np.ones(one.events, bool) if one.kept is None else one.kept for one in parts]
        rows = np.flatnonzero(_joined(masks))
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        notes = [*notes, f"{name}: kept {len(rows):,} of {events:,} events; {reasons}."]
    if isinstance(weights, str):
        weights = values.pop()
    elif weights is not None:
        weights = _weight_array(name, weights, events)[slice(None) if rows is None else rows]
    columns = dict(zip(names, values, strict=True))
    floats = None if weights is None else np.asarray(weights, dtype=float)
    return Events(columns, name, floats, rows, tuple(notes))


def _joined(pieces: Sequence[Array]) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _weight_array(name: str, weights: ArrayLike, events: int) -> Array:
    (table,) = open_input(weights, f"the weights of {name}").tables
    values = _select(table, {column: column for column in table.numeric}, None, None).values
    if [len(column) for column in values] != [events]:
        raise InputError(f"{name} has {events:,} events. Give one number for each as its weight.")
    return values[0]
