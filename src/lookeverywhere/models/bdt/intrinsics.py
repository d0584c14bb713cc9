"""The decorator of the BDT's inner loops, and their vector operations (see `simd`)."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from lookeverywhere.jit import compiled
from lookeverywhere.simd import splat, vector_at

# `_nrt=False` forbids allocation, and so spares each slice an atomic reference count.
kernel = compiled(error_model="numpy", _nrt=False)

WORD = 64  # events that `move_events` handles at once, one for each bit of its result


_PAIR = ir.VectorType(ir.IntType(64), 2)
_BYTES = ir.VectorType(ir.IntType(8), WORD)


@intrinsic
def add_pair(typing: Any, sums: Any, index: Any, first: Any, second: Any) -> Any:
    """Add to both fields of `sums[index]`, a record of two int64, in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = vector_at(context, builder, sums, values[0], values[1], _PAIR)
        pair = _PAIR(ir.Undefined)
        for lane, value in enumerate(values[2:]):
            pair = builder.insert_element(pair, value, ir.IntType(32)(lane))
        builder.store(builder.add(builder.load(target, align=8), pair), target, align=8)

    return types.void(sums, types.intp, types.int64, types.int64), generate


@intrinsic
def move_events(
    typing: Any, leaves: Any, codes: Any, start: Any, old: Any, new: Any, low: Any, high: Any
) -> Any:
    """Of `WORD` events from `start`, move to leaf `new` those in `old` with low <= code <= high.

    Bit i of the result says whether event `start + i` moved.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        leaves_at = vector_at(context, builder, leaves, values[0], values[2], _BYTES)
        codes_at = vector_at(context, builder, codes, values[1], values[2], _BYTES)
        leaf, code = builder.load(leaves_at, align=1), builder.load(codes_at, align=1)
        old, new, low, high = (splat(builder, value, WORD) for value in values[3:])
        # A code under `low` wraps around, so one comparison tests both ends.
        in_range = builder.icmp_unsigned("<=", builder.sub(code, low), builder.sub(high, low))
        moves = builder.and_(builder.icmp_unsigned("==", leaf, old), in_range)
        builder.store(builder.select(moves, new, leaf), leaves_at, align=1)
        return builder.bitcast(moves, ir.IntType(WORD))

    return types.uint64(leaves, codes, types.intp, *[types.uint8] * 4), generate
