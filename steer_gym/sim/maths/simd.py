"""Vector instructions for kernels: several neighbouring numbers of an array as one value.

`load` gives such a value. Arithmetic, comparisons, `&`, `|`, `abs`, `min`, `max`, `floor` and `sqrt` work on all its
lanes at once, and a plain number counts as the same in every lane. LLVM splits the lanes up to suit the processor, and
the results do not depend on how. Arrays that are read this way are padded to a whole number of lanes.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils

from steer_gym.sim.compiler import inline, intrinsic
from steer_gym.sim.data.records import MOST_RAY_LANES as MOST_RAY_LANES
from steer_gym.sim.data.records import Array

LANES = 8  # of float64, complex, integer and bool arrays
# Of float32 arrays: as many as leave the hits of a bundle of rays in registers.
RAY_LANES = 32 if "+avx512f" in (config.CPU_FEATURES or binding.get_host_cpu_features().flatten()) else 16  # type: ignore[attr-defined]
Lanes = Any  # in annotations

# For each pattern of 8 bits: the numbers of the bits that are set, and how many there are.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_BITS = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint32).ravel()
_BIT_COUNTS = _BITS.sum(axis=1).astype(np.uint8)


def padded(count: int, lanes: int = LANES) -> int:
    return -(-count // lanes) * lanes


class _LanesType(types.Type):
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or (RAY_LANES if dtype == types.float32 else LANES)
        super().__init__(f"{dtype}x{self.count}")


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any, element: Any, count: int) -> Any:
    """A pointer to `count` values of the LLVM type `element`, from `array[start]` on."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        lanes = LANES if kind.dtype == types.complex128 else count
        cgutils.do_boundscheck(context, builder, builder.add(start, start.type(lanes - 1)), array.nitems)
    return builder.bitcast(builder.gep(array.data, [start]), ir.VectorType(element, count).as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, places: Any) -> Any:
    places = list(places)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(places)), places))


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: _LanesType) -> Any:
    """`value` as lanes of `kind`, if it is a plain number."""
    if isinstance(given, _LanesType):
        return value
    blank = context.get_value_type(kind)(None)
    single = builder.insert_element(blank, context.cast(builder, value, given, kind.dtype), ir.IntType(32)(0))
    return _shuffle(builder, single, blank, [0] * kind.count)


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """The lanes from `array[start]` on. A complex array gives a pair: all x, and all y."""
    is_complex = array.dtype == types.complex128
    kind = _LanesType(types.float64 if is_complex else array.dtype)
    result = types.UniTuple(kind, 2) if is_complex else kind

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = kind.count * (2 if is_complex else 1)
        pointer = _pointer(
            context, builder, array, arguments[0], arguments[1], context.get_data_type(kind.dtype), count
        )
        values = builder.load(pointer, align=1)
        if is_complex:
            halves = [_shuffle(builder, values, values, range(first, count, 2)) for first in (0, 1)]
            return context.make_tuple(builder, result, halves)
        if array.dtype == types.boolean:
            return builder.icmp_unsigned("!=", values, values.type(None))
        return values

    return result(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load`. Lanes of float64 are rounded to fit a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if array.dtype == types.complex128:
            x, y = cgutils.unpack_tuple(builder, arguments[2])
            in_turn = (lane + half * LANES for lane in range(LANES) for half in (0, 1))
            values = _shuffle(builder, x, y, in_turn)
        else:
            values = _spread(context, builder, arguments[2], lanes, _LanesType(array.dtype))
            if isinstance(lanes, _LanesType) and (lanes.dtype, array.dtype) == (types.float64, types.float32):
                values = builder.fptrunc(values, ir.VectorType(ir.FloatType(), LANES))
        pointer = _pointer(context, builder, array, arguments[0], arguments[1], values.type.element, values.type.count)
        builder.store(values, pointer, align=1)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def store_first(typing_context: Any, array: Any, start: Any, lanes: Any, count: Any) -> Any:
    """Store at most `count` lanes, for the end of an array that has no padding."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, first, values, most = arguments
        with builder.if_else(builder.icmp_signed(">=", most, most.type(lanes.count)), likely=True) as (whole, some):
            with whole:
                pointer = _pointer(context, builder, array, target, first, values.type.element, lanes.count)
                builder.store(values, pointer, align=1)
            with some, cgutils.for_range(builder, most) as loop:
                pointer = _pointer(
                    context, builder, array, target, builder.add(first, loop.index), values.type.element, 1
                )
                builder.store(
                    builder.extract_element(values, loop.index),
                    builder.bitcast(pointer, values.type.element.as_pointer()),
                )

    return types.void(array, types.intp, lanes, types.intp), generate


@intrinsic
def where(typing_context: Any, mask: Any, chosen: Any, other: Any) -> Any:
    kind = chosen if isinstance(chosen, _LanesType) else other

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        options = (_spread(context, builder, arguments[i], signature.args[i], kind) for i in (1, 2))
        return builder.select(arguments[0], *options)

    return kind(mask, chosen, other), generate


@intrinsic
def bits(typing_context: Any, mask: Any) -> Any:
    """A whole number with one bit for each lane of a mask; it is 0 if no lane is true."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.uint64(mask), generate


@intrinsic
def least(typing_context: Any, lanes: Any) -> Any:
    """The smallest lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "vector.reduce.fmin", arguments[0], arguments[0].type.element)

    return lanes.dtype(lanes), generate


@intrinsic
def part(typing_context: Any, array: Any, start: Any, stop: Any) -> Any:
    """`array[start:stop]`, without the tests for negative and outlying ends that cost a slice a dozen instructions."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = context.make_array(array)(context, builder, arguments[0])
        result.data = builder.gep(result.data, [arguments[1]])
        result.nitems = builder.sub(arguments[2], arguments[1])
        result.shape = cgutils.pack_array(builder, [result.nitems])
        return result._getvalue()

    return array(array, types.intp, types.intp), generate


@inline
def append_true(indices: Array, count: int, first: int, mask: Lanes) -> int:
    """Append `first + lane` for each true lane to a uint32 list, and return the list's new length.

    The list needs `LANES` places to spare. There is no branch here for the processor to mispredict.
    """
    return append_bits(indices, count, first, bits(mask))


@inline
def append_bits(indices: Array, count: int, first: int, pattern: Any) -> int:
    """As `append_true`, for a mask of `LANES` bits."""
    store(indices, count, load(_SET_BITS, pattern * LANES) + first)
    return count + _BIT_COUNTS[pattern]


def _call(builder: Any, name: str, lanes: Any, result: Any) -> Any:
    suffix = f"v{lanes.type.count}{lanes.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(result, [lanes.type]), f"llvm.{name}.{suffix}"
    )
    return builder.call(function, [lanes])


def _define_binary(function: Any, generate: Any, gives_mask: bool = False) -> None:
    @extending.type_callable(function)
    def result_type(context: Any) -> Any:
        def typer(first: Any, second: Any) -> Any:
            kinds = {each for each in (first, second) if isinstance(each, _LanesType)}
            if len(kinds) == 1:
                kind = kinds.pop()
                return _LanesType(types.boolean, kind.count) if gives_mask else kind

        return typer

    @extending.lower_builtin(function, _LanesType, _LanesType)
    @extending.lower_builtin(function, _LanesType, types.Number)
    @extending.lower_builtin(function, types.Number, _LanesType)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = next(each for each in signature.args if isinstance(each, _LanesType))
        pairs = zip(arguments, signature.args, strict=True)
        return generate(builder, *(_spread(context, builder, value, given, kind) for value, given in pairs))


def _define_unary(function: Any, generate: Any) -> None:
    @extending.type_callable(function)
    def result_type(context: Any) -> Any:
        return lambda kind: kind if isinstance(kind, _LanesType) else None

    @extending.lower_builtin(function, _LanesType)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return generate(builder, arguments[0])


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b) if isinstance(a.type.element, ir.IntType) else builder.fadd(a, b)


_define_binary(operator.add, _add)
_define_binary(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define_binary(operator.mul, lambda builder, a, b: builder.fmul(a, b))
_define_binary(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define_binary(operator.and_, lambda builder, a, b: builder.and_(a, b))
_define_binary(operator.or_, lambda builder, a, b: builder.or_(a, b))
_define_binary(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), gives_mask=True)
_define_binary(operator.le, lambda builder, a, b: builder.fcmp_ordered("<=", a, b), gives_mask=True)
_define_binary(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), gives_mask=True)
_define_binary(operator.ge, lambda builder, a, b: builder.fcmp_ordered(">=", a, b), gives_mask=True)
_define_binary(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define_binary(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define_unary(operator.neg, lambda builder, a: builder.fneg(a))
_define_unary(abs, lambda builder, a: _call(builder, "fabs", a, a.type))
_define_unary(math.floor, lambda builder, a: _call(builder, "floor", a, a.type))
_define_unary(math.sqrt, lambda builder, a: _call(builder, "sqrt", a, a.type))
