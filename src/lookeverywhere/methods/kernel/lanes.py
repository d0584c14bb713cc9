"""A Numba vector type that carries 32 sets of marks through the scan at once.

A mark says whether an event is data or template, and a set of marks is one pseudo-experiment. It
takes one bit of a 32-bit word per event, and one lane (element) of a SIMD vector per cell. Arrays
are C-contiguous with `LANES` columns.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from lookeverywhere.simd import splat, vector_at

LANES = 32
ALL_LANES = (1 << LANES) - 1

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_COUNTS = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)
_WORD = ir.IntType(LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type = signature.args[0]
    vector = _FLOATS if array_type.dtype == types.float32 else _COUNTS
    start = builder.mul(arguments[1], arguments[1].type(LANES))
    return vector_at(context, builder, array_type, arguments[0], start, vector)


@intrinsic
def load(_typing: Any, array: Any, row: Any) -> Any:
    """A row of a float32 or an int32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.load(_row_pointer(context, builder, signature, arguments), align=4)
        return vector if vector.type == _FLOATS else builder.sitofp(vector, _FLOATS)

    return _lanes(array, types.int64), generate


@intrinsic
def store(_typing: Any, array: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=4)

    return types.void(array, types.int64, _lanes), generate


@intrinsic
def count_marks(_typing: Any, counts: Any, row: Any, marks: Any) -> Any:
    """Add bit i of `marks` to `counts[row, i]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _row_pointer(context, builder, signature, arguments)
        ones = builder.zext(builder.bitcast(arguments[2], _FLAGS), _COUNTS)
        builder.store(builder.add(builder.load(pointer, align=4), ones), pointer, align=4)

    return types.void(counts, types.int64, types.uint32), generate


@intrinsic
def filled(_typing: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return splat(builder, arguments[0], LANES)

    return _lanes(types.float32), generate


@intrinsic
def multiply_add(_typing: Any, first: Any, second: Any, addend: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, arguments)

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def above(_typing: Any, vector: Any, limit: Any) -> Any:
    """A word with bit i set where lane i of `vector` is above that of `limit`."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_ordered(">", *arguments)
        return builder.zext(builder.bitcast(flags, _WORD), ir.IntType(64))

    return types.int64(_lanes, _lanes), generate
