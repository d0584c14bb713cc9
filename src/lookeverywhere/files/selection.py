"""Loading one table's columns, computing what derives from them, and dropping events."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from lookeverywhere.arrays import Array, Bools
from lookeverywhere.errors import InputError
from lookeverywhere.files import lists
from lookeverywhere.files.arithmetic import Undefined, truth
from lookeverywhere.files.expressions import Column, Element, Quantity, columns_of
from lookeverywhere.files.formats.ndarrays import plain
from lookeverywhere.files.operations import ARGUMENTS, OPERATIONS, Value, element
from lookeverywhere.files.table import Kind, Table

BATCH = 2**16  # events computed at a time, so that intermediate arrays stay in the cache


@dataclass(frozen=True)
class Selected:
    values: list[Array]  # of the events that were kept
    events: int  # before any were dropped
    kept: Bools | None  # None when all were
    dropped: Counter[str]  # by reason


def select(table: Table, quantities: list[Quantity], where: Quantity | None) -> Selected:
    asked = quantities if where is None else [where, *quantities]
    names = [column.name for one in asked for column in sorted(columns_of(one), key=repr)]
    stored = _load(table, list(dict.fromkeys(names)) or table.numeric[:1])
    events = len(next(iter(stored.values()), ()))

    pieces: dict[Quantity, list[Array]] = {q: [] for q in quantities if not _is_stored(q, table)}
    masks = []
    dropped: Counter[str] = Counter()
    for start in range(0, max(events, 1), BATCH) if pieces or where is not None else ():
        batch = _Batch(table, stored, start, min(BATCH, events - start))
        # An event counts under the first test that it fails; the selection comes first.
        tests = [] if where is None else batch.tests(where)
        for quantity, earlier in pieces.items():
            earlier.append(batch.one_per_event(quantity))
            tests += _lacking(batch.value(quantity))
        masks.append(_passing(tests, batch.events, dropped))
        del batch  # it holds on to every column

    kept = np.concatenate(masks) if dropped.total() else None
    whole = {one: stored[one.name] for one in quantities if _is_stored(one, table)}
    del stored
    values = {}
    for quantity in dict.fromkeys(quantities):  # one at a time, which frees memory on the way
        column = whole.pop(quantity) if quantity in whole else np.concatenate(pieces.pop(quantity))
        values[quantity] = plain(column) if kept is None else plain(column)[kept]
    return Selected([values[one] for one in quantities], events, kept, +dropped)


def _is_stored(quantity: Quantity, table: Table) -> TypeGuard[Column]:
    """Such a column needs no copy, unless events are dropped."""
    return isinstance(quantity, Column) and table.kinds[quantity.name] in (Kind.NUMBER, Kind.INDEX)


def _load(table: Table, names: list[str]) -> Mapping[str, Any]:
    stored = dict(zip(names, table.load(names), strict=True))
    for name in names[1:]:
        if len(stored[name]) != len(stored[names[0]]):
            raise InputError(
                f"{table.source}: column '{names[0]}' has {len(stored[names[0]]):,} rows but "
                f"'{name}' has {len(stored[name]):,}. Name columns that have one row per event."
            )
    return {
        name: lists.as_lists(column) if table.kinds[name] is Kind.LIST else column
        for name, column in stored.items()
    }


def _lacking(value: Value) -> list[tuple[str, Bools]]:
    return [(f"lack {name}", ~lacks) for name, lacks in value.lacking.items()]


def _passing(tests: list[tuple[str, Bools]], events: int, dropped: Counter[str]) -> Bools:
    kept, left = np.ones(events, bool), events
    for reason, passes in tests:
        kept &= passes
        before, left = left, int(np.count_nonzero(kept))
        dropped[reason] += before - left
    return kept


class _Batch:
    """Some consecutive events, and what has been computed for them."""

    def __init__(self, table: Table, stored: Mapping[str, Any], start: int, events: int) -> None:
        self.table, self.stored, self.events = table, stored, events
        self.rows = slice(start, start + events)
        self.known: dict[Quantity, Value] = {}

    def value(self, quantity: Quantity) -> Value:
        if quantity not in self.known:
            is_column = isinstance(quantity, Column)
            self.known[quantity] = (self._column if is_column else self._computed)(quantity)
        return self.known[quantity]

    def one_per_event(self, quantity: Quantity) -> Array:
        array = self.value(quantity).array
        if isinstance(array, lists.Lists):
            written = quantity.name if isinstance(quantity, Column) else quantity.written
            can_index = isinstance(quantity, Column) or isinstance(quantity.steps[-1], Element)
            pick = f", or pick an element, as in {written}{'[0]' * (array.ndim - 1)}"
            raise InputError(
                f"{self.table.source}: '{written}' holds a list for each event. Reduce it, as in "
                f"Sum$({written}) or Max$({written}){pick if can_index else ''}."
            )
        return np.broadcast_to(array, self.events)

    def tests(self, where: Quantity) -> list[tuple[str, Bools]]:
        """A cut on a list keeps the events in which any element passes, as TTree::CopyTree does."""
        value = self.value(where)
        outcomes = lists.each(truth, value.array)
        passes = lists.extreme(np.fmax, outcomes) == 1
        is_known = ~np.isnan(lists.extreme(np.maximum, outcomes))
        return [
            *_lacking(value),
            ("have a missing value in the selection", passes | is_known),
            ("fail the selection", passes),
        ]

    def _column(self, column: Any) -> Value:
        stored = self.stored[column.name][self.rows]
        if column.equals is not None:
            return Value(_equals(stored, column.equals))
        return Value(stored if isinstance(stored, lists.Lists) else plain(stored))

    def _computed(self, formula: Any) -> Value:
        stack: list[Value] = []
        try:
            with np.errstate(all="ignore"):
                for step in formula.steps:
                    if isinstance(step, str):
                        count = ARGUMENTS[step]
                        stack[-count:] = [OPERATIONS[step](*stack[-count:])]
                    elif isinstance(step, Element):
                        stack[-2:] = [element(step.written, step.from_end, *stack[-2:])]
                    else:
                        stack.append(
                            self.value(step) if isinstance(step, Quantity) else Value(step)
                        )
        except Undefined as error:
            raise InputError(
                f"{self.table.source}: cannot compute '{formula.written[:200]}': {error}."
            ) from None
        return stack[0]


def _equals(texts: Array, text: str) -> Array:
    """Empty text is a missing value, unless it is what is asked for."""
    texts = np.char.strip(np.ma.filled(texts, ""))
    equal = texts == (text.encode() if texts.dtype.kind == "S" else text)
    is_missing = np.char.str_len(texts) == 0
    return np.where(is_missing, np.nan, equal) if text and is_missing.any() else equal
