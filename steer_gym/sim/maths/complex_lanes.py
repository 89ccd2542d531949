"""A 2-D vector in each float32 lane, so that one formula serves a complex number and many of them at once.

`complex(x, y)` makes them from two sets of lanes. They have `real` and `imag`, and `+`, `-` and `*` work among them and
with a complex number. So do `geometry`'s `dot`, `cross`, `norm2` and `length`.
"""

import math
import operator
from typing import Any

from numba import extending, types
from numba.core import cgutils

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.geometry import length
from steer_gym.sim.maths.simd import Lanes, _LanesType, _spread, load, store, where

ComplexLanes = Any  # in annotations; a function that takes these also takes complex numbers
_PART = _LanesType(types.float32)


class _ComplexLanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"complex({_PART})")


@extending.register_model(_ComplexLanesType)
class _ComplexLanesModel(extending.models.StructModel):
    def __init__(self, manager: Any, kind: _ComplexLanesType) -> None:
        super().__init__(manager, kind, [("real", _PART), ("imag", _PART)])


_VECTORS = _ComplexLanesType()
extending.make_attribute_wrapper(_ComplexLanesType, "real", "real")
extending.make_attribute_wrapper(_ComplexLanesType, "imag", "imag")


@extending.type_callable(complex)
def _type_of_complex(context: Any) -> Any:
    return lambda x, y: _VECTORS if x == y == _PART else None


@extending.lower_builtin(complex, _LanesType, _LanesType)
def _join(context: Any, builder: Any, signature: Any, parts: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, parts, context.get_value_type(_VECTORS))


def _define(function: Any, generate: Any) -> None:
    @extending.type_callable(function)
    def result_type(context: Any) -> Any:
        def typer(first: Any, second: Any) -> Any:
            are_vectors = all(isinstance(each, _ComplexLanesType | types.Complex) for each in (first, second))
            return _VECTORS if are_vectors and _VECTORS in (first, second) else None

        return typer

    @extending.lower_builtin(function, _ComplexLanesType, _ComplexLanesType)
    @extending.lower_builtin(function, _ComplexLanesType, types.Complex)
    @extending.lower_builtin(function, types.Complex, _ComplexLanesType)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = [
            _spread(context, builder, builder.extract_value(value, i), getattr(kind, "underlying_float", _PART), _PART)
            for value, kind in zip(arguments, signature.args, strict=True)
            for i in range(2)
        ]
        return _join(context, builder, signature, generate(builder, *parts))


_define(operator.add, lambda do, x, y, u, v: (do.fadd(x, u), do.fadd(y, v)))
_define(operator.sub, lambda do, x, y, u, v: (do.fsub(x, u), do.fsub(y, v)))
_define(
    operator.mul,
    lambda do, x, y, u, v: (do.fsub(do.fmul(x, u), do.fmul(y, v)), do.fadd(do.fmul(x, v), do.fmul(y, u))),
)


@inline
def load_vectors(array: Array, start: int) -> ComplexLanes:
    """From a float32 array of two rows: all x, and all y."""
    return complex(load(array[0], start), load(array[1], start))


@inline
def store_vectors(array: Array, start: int, vectors: ComplexLanes) -> None:
    """The reverse of `load_vectors`. A complex number goes into every lane."""
    store(array[0], start, vectors.real)
    store(array[1], start, vectors.imag)


@inline
def scaled(vector: ComplexLanes, factor: Lanes) -> ComplexLanes:
    return complex(vector.real * factor, vector.imag * factor)


@inline
def chosen(mask: Lanes, first: ComplexLanes, second: ComplexLanes) -> ComplexLanes:
    """`simd.where` for vectors."""
    return complex(where(mask, first.real, second.real), where(mask, first.imag, second.imag))


@inline
def shortened(vector: ComplexLanes, most: float) -> ComplexLanes:
    """`geometry.limit` without a branch, for `most` above 0."""
    return scaled(vector, most / max(length(vector), most))


def rotation(angle: Lanes) -> ComplexLanes:
    """The unit vector at an angle. For lanes it does without trigonometry, and is right up to about a radian."""
    return complex(math.cos(angle), math.sin(angle))


_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "forceinline": True}


@extending.overload(rotation, jit_options=_OPTIONS, strict=False)
def _choose_rotation(angle: Any) -> Any:
    return _rotation_of_lanes if angle == _PART else rotation


def _rotation_of_lanes(angle: Lanes) -> ComplexLanes:
    tangent = angle * (0.5 + angle * angle * (1 / 24))  # of half the angle
    scale = 1 / (1 + tangent * tangent)
    return complex((1 - tangent * tangent) * scale, (tangent + tangent) * scale)
