"""Loading one table's columns, computing what derives from them, and dropping events."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Bools
from lookeverywhere.errors import InputError
from lookeverywhere.files.expressions import Column, Quantity, columns_of
from lookeverywhere.files.formats.ndarrays import plain
from lookeverywhere.files.table import Table


@dataclass(frozen=True)
class Selected:
    values: list[Array]  # of the events that were kept
    events: int  # before any were dropped
    kept: Bools | None  # None when all were
    dropped: Counter[str]  # by reason


def select(table: Table, quantities: list[Quantity], where: Quantity | None) -> Selected:
    cut_columns = _sorted_columns([] if where is None else [where])
    needed = list(dict.fromkeys([*cut_columns, *_sorted_columns(quantities)]))
    stored = _load(table, list(dict.fromkeys(one.name for one in needed)) or table.numeric[:1])
    events = len(next(iter(stored.values()), ()))
    known: dict[Quantity, Array] = {}
    present: dict[Column, Bools] = {}
    for column in needed:
        if column.indices:
            known[column], present[column] = _element(table, column, stored[column.name])
        elif column.equals is not None:
            known[column] = _equals(stored[column.name], column.equals)
        else:
            known[column] = plain(stored[column.name])
    del stored

    # An event counts under the first test that it fails; where comes before the features.
    tests = [(_lacking(one), present.pop(one)) for one in cut_columns if one in present]
    if where is not None:
        passes = _value(where, known, events)
        tests.append(("fail the selection", (passes != 0) & (passes == passes)))
    tests += [(_lacking(column), has_it) for column, has_it in present.items()]
    kept, dropped = _apply(tests, events)
    values = [_value(quantity, known, events) for quantity in quantities]
    if kept is not None:
        known.clear()
        values = [values.pop(0)[kept] for _ in quantities]
    return Selected(values, events, kept, dropped)


def _sorted_columns(quantities: Iterable[Quantity]) -> list[Column]:
    return [column for one in quantities for column in sorted(columns_of(one), key=repr)]


def _load(table: Table, names: list[str]) -> Mapping[str, Any]:
    stored = dict(zip(names, table.load(names), strict=True))
    for name in names[1:]:
        if len(stored[name]) != len(stored[names[0]]):
            raise InputError(
                f"{table.source}: column '{names[0]}' has {len(stored[names[0]]):,} rows but "
                f"'{name}' has {len(stored[name]):,}. Name columns that have one row per event."
            )
    return stored


def _value(quantity: Quantity, known: dict[Quantity, Array], events: int) -> Array:
    if quantity not in known and not isinstance(quantity, Column):
        inputs = [_value(one, known, events) for one in quantity.inputs]
        known[quantity] = quantity.compute(inputs, events)
    return known[quantity]


def _element(table: Table, column: Column, lists: Any) -> tuple[Array, Bools]:
    """Each event's indexed element (0 if its list is too short), and which events have one."""
    import awkward as ak

    if isinstance(lists, np.ndarray):
        lists = ak.from_iter(lists) if lists.dtype.hasobject else ak.from_numpy(plain(lists))
    if lists.ndim != len(column.indices) + 1:
        raise InputError(
            f"{table.source}: column '{column.name}' takes {lists.ndim - 1} index(es), as in "
            f"{column.name}{'[0]' * (lists.ndim - 1)}."
        )
    present = np.ones(len(lists), dtype=bool)
    for index in column.indices:
        lengths = ak.to_numpy(ak.fill_none(ak.num(lists, axis=1), 0))
        long_enough = lengths > (index if index >= 0 else -index - 1)
        present[present] = long_enough
        if not present.any():
            return np.zeros(len(present)), present
        lists = lists[long_enough][:, index]
    found = plain(ak.to_numpy(lists))
    values = np.zeros(len(present), found.dtype)
    values[present] = found
    return values, present


def _equals(texts: Array, text: str) -> Bools:
    return np.char.strip(texts) == (text.encode() if texts.dtype.kind == "S" else text)


def _lacking(column: Column) -> str:
    return f"lack {column.name}" + "".join(f"[{index}]" for index in column.indices)


def _apply(tests: list[tuple[str, Bools]], events: int) -> tuple[Bools | None, Counter[str]]:
    kept, left = None, events
    dropped: Counter[str] = Counter()
    for reason, passes in tests:
        kept = passes if kept is None else kept & passes
        dropped[reason] = left - int(np.count_nonzero(kept))
        left -= dropped[reason]
    return (None if left == events else kept), +dropped
