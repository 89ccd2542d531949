"""Asking the processor for memory before a kernel needs it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from steer_gym.sim.compiler import intrinsic
from steer_gym.sim.data.records import CACHE_LINE


@intrinsic
def prefetch(typing_context: Any, array: Any) -> Any:
    """Start to load a contiguous array into the cache. A row of a large batch is rarely still there a step later."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given, whole = context.make_array(array)(context, builder, arguments[0]), ir.IntType(32)
        start, size = builder.bitcast(given.data, cgutils.voidptr_t), builder.mul(given.nitems, given.itemsize)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, whole, whole, whole])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(CACHE_LINE)) as (offset, _):
            builder.call(function, [builder.gep(start, [offset]), whole(0), whole(3), whole(1)])  # to read, as data

    return types.void(array), generate
