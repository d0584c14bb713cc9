"""Columns with a list for each event, such as the jets' pT."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from lookeverywhere.arrays import Array, Bools, Ints
from lookeverywhere.files.arithmetic import Undefined, largest
from lookeverywhere.files.formats.ndarrays import plain


@dataclass(frozen=True, eq=False)
class Lists:
    """The buffers of an Awkward array. Awkward's own operators cost a millisecond a call."""

    offsets: Ints  # list i is elements[offsets[i]:offsets[i + 1]]
    elements: "Nested"
    missing: Bools  # lists that are null, not empty

    def __len__(self) -> int:
        return len(self.missing)

    def __getitem__(self, rows: slice) -> "Lists":
        offsets = self.offsets[rows.start : rows.stop + 1]
        elements = self.elements[offsets[0] : offsets[-1]]
        return Lists(offsets - offsets[0], elements, self.missing[rows])

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def ndim(self) -> int:
        return self.elements.ndim + 1


Nested: TypeAlias = Array | Lists


def as_lists(stored: Any) -> Nested:
    """From Awkward or NumPy, with NaN for missing numbers."""
    import awkward as ak

    if isinstance(stored, np.ndarray):
        stored = ak.from_iter(stored) if stored.dtype.hasobject else ak.from_numpy(plain(stored))
    if stored.ndim == 1:
        return plain(ak.to_numpy(stored))
    if isinstance(layout := stored.layout, ak.contents.ListOffsetArray):  # the usual case
        elements = as_lists(ak.Array(layout.content))
        return Lists(np.asarray(layout.offsets, np.int64), elements, np.zeros(len(stored), bool))
    lengths = ak.to_numpy(ak.num(stored, axis=1))
    offsets = _offsets(np.ma.filled(lengths, 0))
    return Lists(offsets, as_lists(ak.flatten(stored, axis=1)), np.ma.getmaskarray(lengths))


def _offsets(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)])


def each(function: Callable[..., Array], *arguments: Nested) -> Nested:
    """`function` of every element. A number for the event goes with each element of its lists."""
    lists = [one for one in arguments if isinstance(one, Lists)]
    if not lists:
        return np.asarray(function(*arguments))
    first, missing = lists[0], lists[0].missing
    for other in lists[1:]:
        missing = missing | other.missing
        if not np.array_equal(first.offsets, other.offsets):
            raise Undefined(
                "it combines lists of different lengths. Pick elements, or reduce each list on "
                "its own, as in Sum$(Jet_pt > 30) > 0 && Sum$(Muon_pt > 20) > 0"
            )
    inner = (
        one.elements if isinstance(one, Lists) else one.repeat(first.lengths) if one.ndim else one
        for one in arguments
    )
    return Lists(first.offsets, each(function, *inner), missing)


def _merged(lists: Lists) -> tuple[Lists, Array]:
    """One list for each event, out of lists of lists, and its numbers."""
    while isinstance(inner := lists.elements, Lists):
        holes = np.diff(_offsets(inner.missing.astype(int))[lists.offsets]) > 0
        lists = Lists(inner.offsets[lists.offsets], inner.elements, lists.missing | holes)
    return lists, inner


def _unless_missing(lists: Lists, result: Array) -> Array:
    return np.where(lists.missing, np.nan, result) if lists.missing.any() else result


def length(values: Nested) -> Array:
    if not isinstance(values, Lists):
        return np.ones_like(values, dtype=int)
    lists, _ = _merged(values)
    return _unless_missing(lists, lists.lengths)


def total(values: Nested) -> Array:
    import awkward as ak

    if not isinstance(values, Lists):
        return values
    lists, numbers = _merged(values)
    if numbers.dtype.kind == "f" or largest(numbers) * len(numbers) >= 2**63:
        numbers = numbers.astype(np.float64, copy=False)
    layout = ak.contents.ListOffsetArray(
        ak.index.Index64(lists.offsets), ak.contents.NumpyArray(numbers)
    )
    return _unless_missing(lists, ak.sum(layout, axis=1, highlevel=False).data)


def extreme(function: np.ufunc, values: Nested) -> Array:
    """The maximum or minimum of each event's numbers. As in ROOT, it is 0 for none."""
    if not isinstance(values, Lists):
        return values
    lists, numbers = _merged(values)
    result, filled = np.zeros(len(lists), numbers.dtype), lists.lengths > 0
    result[filled] = function.reduceat(numbers, lists.offsets[:-1][filled])
    return _unless_missing(lists, result)


def _take(values: Nested, positions: Ints) -> Nested:
    """Position -1 gives a placeholder: 0, or an empty list."""
    if not isinstance(values, Lists):
        return np.append(values, np.zeros(1, values.dtype))[positions]
    lengths = np.append(values.lengths, 0)[positions]
    offsets = _offsets(lengths)
    inner = np.arange(offsets[-1]) + (values.offsets[positions] - offsets[:-1]).repeat(lengths)
    return Lists(
        offsets, _take(values.elements, inner), np.append(values.missing, False)[positions]
    )


def element(lists: Nested, index: Nested, from_end: bool) -> tuple[Nested, Bools | None]:
    """Each event's element, and which events lack it. In a list of indices, a bad one gives NaN."""

    def position(index: Array, start: Ints, length: Ints) -> Ints:
        index = index + length if from_end else index
        is_there = (index >= 0) & (index < length) & (index % 1 == 0)
        return np.where(is_there, start + index, -1).astype(np.int64, copy=False)

    if not isinstance(lists, Lists):
        raise Undefined("it has more indices than the column has levels of lists. Remove one")
    positions = each(position, index, lists.offsets[:-1], lists.lengths)
    if not isinstance(positions, Lists):
        return _take(lists.elements, positions), positions < 0
    if isinstance(lists.elements, Lists):
        raise Undefined("a list of indices picks numbers, not lists. Give a single index")
    return each(np.append(lists.elements, np.nan).take, positions), None
