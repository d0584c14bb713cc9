"""The operators and functions of expressions, on NumPy arrays of any numeric type.

Results have 64 bits. NaN stands for a missing value, and whatever depends on one is missing too:
a condition is a boolean array, or holds 0, 1 and NaN if some of it is unknown.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array


class Undefined(ValueError):
    """An operation has no meaning for these values. The message is the cause and the remedy."""


def _are_integers(*arrays: Array) -> bool:
    return all(array.dtype.kind in "biu" for array in arrays)


def largest(integers: Array) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def _has_nan(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values.min(initial=0)))


def _missing_where(result: Array, *inputs: Array) -> Array:
    for values in filter(_has_nan, inputs):
        result = np.where(np.isnan(values), np.nan, result)
    return result


def _in_floats(function: np.ufunc) -> Callable[..., Array]:
    return partial(function, dtype=np.float64)


def _exact(function: np.ufunc, bound: Callable[..., int], *arrays: Array) -> Array:
    """Integers stay integers, so event numbers keep every digit, unless they might overflow."""
    if _are_integers(*arrays):
        sizes = [largest(array) for array in arrays]
        if max(bound(*sizes), *sizes) < 2**63:
            return function(*arrays, dtype=np.int64, casting="unsafe")
    return function(*arrays, dtype=np.float64)


def _remainder(left: Array, right: Array) -> Array:
    if not (_are_integers(left, right) and right.all()):
        return np.mod(left, right, dtype=np.float64)
    if largest(left) >= 2**63 and left.min() >= 0 and right.min() > 0:
        return np.mod(left, right, dtype=np.uint64, casting="unsafe")
    return _exact(np.mod, max, left, right)


def _compare(function: np.ufunc, left: Array, right: Array) -> Array:
    return _missing_where(function(left, right), left, right)


def truth(values: Array) -> Array:
    """As in C++, a number is true unless it is 0."""
    return values if values.dtype == bool else _missing_where(values != 0, values)


def _not(values: Array) -> Array:
    return _missing_where(values == 0, values)


def _and(left: Array, right: Array) -> Array:
    """False if either side is, even where the other is missing (Kleene's logic, as in SQL)."""
    both = truth(left) * truth(right)
    return both if both.dtype == bool else np.where((left == 0) | (right == 0), 0, both)


def _or(left: Array, right: Array) -> Array:
    return _not(_and(_not(left), _not(right)))


def choose(condition: Array, if_true: Array, if_false: Array) -> Array:
    return _missing_where(np.where(condition, if_true, if_false), condition)


def _is_flag(values: Array) -> bool:
    return values.dtype == bool or not np.any((values != 0) & (values != 1) & (values == values))


def _between_conditions(logical: Callable[..., Array], left: Array, right: Array) -> Array:
    if not (_is_flag(left) and _is_flag(right)):
        raise Undefined(
            "& or | stands between a condition and a number. Test bits with brackets, as in "
            "(flags & 4) == 4, and join conditions with && or ||"
        )
    return logical(left, right)


def _integers(values: Array) -> Array:
    """Whole numbers as integers, with 0 for missing ones."""
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), 0, values).astype(float)
        if np.any((values != np.floor(values)) | (abs(values) >= 2.0**64)):
            raise Undefined("& | << >> take whole numbers. Join conditions with && or ||")
        return values.astype(np.int64 if largest(values) < 2**63 else np.uint64)
    return values


def _on_bits(function: np.ufunc, left: Array, right: Array) -> Array:
    integers = _integers(left), _integers(right)
    dtype = np.uint64 if any(one.dtype == np.uint64 for one in integers) else np.int64
    return _missing_where(function(*integers, dtype=dtype, casting="unsafe"), left, right)


def _bitwise(function: np.ufunc, logical: Callable[..., Array], left: Array, right: Array) -> Array:
    if _is_flag(right) and _is_flag(left):  # the same, but trigger flags may be missing
        return logical(left, right)
    return _on_bits(function, left, right)


def _shift_left(values: Array, places: Array) -> Array:
    """A product, so that no bit falls off the end."""
    factor = np.exp2(_integers(places), dtype=np.float64)
    if np.all((factor >= 1) & (factor < 2.0**63)):
        factor = factor.astype(np.int64)
    product = _exact(np.multiply, operator.mul, _integers(values), factor)
    return _missing_where(product, values, places)


def _rounded(function: np.ufunc, values: Array) -> Array:
    return values if _are_integers(values) else function(values, dtype=np.float64)


_TRIGONOMETRY = [a + f + h for a in ("", "arc") for f in ("sin", "cos", "tan") for h in ("", "h")]
_OF_FLOATS = ["sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", *_TRIGONOMETRY]
_COMPARISONS = {
    **{"<": np.less, "<=": np.less_equal, "==": np.equal},
    **{">": np.greater, ">=": np.greater_equal, "!=": np.not_equal},
}
OF_ONE: dict[str, Callable[..., Any]] = {
    **{name: _in_floats(getattr(np, name)) for name in _OF_FLOATS},
    "floor": partial(_rounded, np.floor),
    "ceil": partial(_rounded, np.ceil),
    "int": partial(_rounded, np.trunc),
    "abs": partial(_exact, np.abs, abs),
    "negative": partial(_exact, np.negative, abs),
    "sq": _in_floats(np.square),
    "phi_mpi_pi": lambda phi: np.add(phi, np.pi, dtype=np.float64) % (2 * np.pi) - np.pi,
    "isnan": np.isnan,
    "isfinite": np.isfinite,
    "!": _not,
}
OF_TWO: dict[str, Callable[..., Any]] = {
    **{symbol: partial(_compare, function) for symbol, function in _COMPARISONS.items()},
    "+": partial(_exact, np.add, operator.add),
    "-": partial(_exact, np.subtract, operator.add),
    "*": partial(_exact, np.multiply, operator.mul),
    "/": _in_floats(np.divide),
    "%": _remainder,
    "pow": lambda base, power: np.asarray(base, np.float64) ** power,
    "min": partial(_exact, np.minimum, max),
    "max": partial(_exact, np.maximum, max),
    "arctan2": _in_floats(np.arctan2),
    "hypot": _in_floats(np.hypot),
    "fmod": _in_floats(np.fmod),
    "&&": _and,
    "||": _or,
    "&": partial(_bitwise, np.bitwise_and, _and),
    "|": partial(_bitwise, np.bitwise_or, _or),
    "& condition": partial(_between_conditions, _and),
    "| condition": partial(_between_conditions, _or),
    "<<": _shift_left,
    ">>": partial(_on_bits, np.right_shift),
}
