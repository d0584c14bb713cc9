"""Every operation that an expression can name, and how it treats events that lack an element."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Bools
from lookeverywhere.files import lists
from lookeverywhere.files.arithmetic import OF_ONE, OF_TWO, choose


@dataclass(frozen=True)
class Value:
    """What an expression gives for some events."""

    array: Any  # a NumPy array, which is 0-D for a constant, or Lists
    # By element, such as Jet_pt[1], the events that lack it. Their numbers are placeholders.
    lacking: dict[str, Bools] = field(default_factory=dict)

    @property
    def lacks_any(self) -> Array:
        return np.asarray(np.any(list(self.lacking.values()), axis=0))

    def lacking_among(self, events: Array) -> dict[str, Bools]:
        return {element: lacks & events for element, lacks in self.lacking.items()}


def _joined(*lacking: dict[str, Bools]) -> dict[str, Bools]:
    joined: dict[str, Bools] = {}
    for one in lacking:
        joined |= {name: joined.get(name, False) | lacks for name, lacks in one.items()}
    return joined


def _elementwise(function: Callable[..., Array], *values: Value) -> Value:
    array = lists.each(function, *(value.array for value in values))
    return Value(array, _joined(*(value.lacking for value in values)))


def element(written: str, from_end: bool, values: Value, index: Value) -> Value:
    array, lacks = lists.element(values.array, index.array, from_end)
    own = {} if lacks is None else {written: lacks}
    return Value(array, _joined(values.lacking, index.lacking, own))


def _where(condition: Value, if_true: Value, if_false: Value) -> Value:
    """Only the side that an event takes must have its elements."""
    result = _elementwise(choose, condition, if_true, if_false)
    if isinstance(condition.array, lists.Lists):
        return result
    holds = condition.array != 0
    sides = if_true.lacking_among(holds), if_false.lacking_among(~holds)
    return Value(result.array, _joined(condition.lacking, *sides))


def _alternative(primary: Value, alternative: Value) -> Value:
    def is_missing(values: Array, lacks: Array) -> Array:
        return (values != values) | lacks

    missing = lists.each(is_missing, primary.array, primary.lacks_any)
    return _where(Value(missing), alternative, Value(primary.array))


def _over_lists(reduction: Callable[[Any], Array], value: Value) -> Value:
    """As in ROOT, an event that lacks an element inside Sum$(...) has nothing to sum."""
    result = reduction(value.array)
    return Value(np.where(value.lacks_any, 0, result) if value.lacking else result)


def _extreme_if(extreme: np.ufunc, worst: float, value: Value, condition: Value) -> Value:
    candidates = _elementwise(choose, condition, value, Value(np.array(worst)))
    best = _over_lists(partial(lists.extreme, extreme), candidates).array
    return Value(np.where(best == worst, 0, best))


_OF_VALUES: dict[str, tuple[int, Callable[..., Value]]] = {
    **{
        name: (count, partial(_elementwise, function))
        for count, functions in ((1, OF_ONE), (2, OF_TWO))
        for name, function in functions.items()
    },
    "where": (3, _where),
    "alt$": (2, _alternative),
    "length$": (1, partial(_over_lists, lists.length)),
    "sum$": (1, partial(_over_lists, lists.total)),
    "max$": (1, partial(_over_lists, partial(lists.extreme, np.maximum))),
    "min$": (1, partial(_over_lists, partial(lists.extreme, np.minimum))),
    "maxif$": (2, partial(_extreme_if, np.maximum, -np.inf)),
    "minif$": (2, partial(_extreme_if, np.minimum, np.inf)),
}
ARGUMENTS = {name: count for name, (count, _) in _OF_VALUES.items()}
OPERATIONS = {name: operation for name, (_, operation) in _OF_VALUES.items()}
