"""Annotated classes as NumPy records: kernels get named fields, and type checkers get to see them."""

import math
import typing
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64  # bytes
MOST_RAY_LANES = 32  # float32 arrays are padded to this, so that a copy of them works on any machine
Array = NDArray[Any]
Int32 = Annotated[int, np.int32]
Float32 = Annotated[float, np.float32]


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, since vector loads that straddle two lines are much slower."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class Record:
    """Describes memory and is never instantiated. A 2-D vector is a complex number, x + yj.

    A subclass of another record has that record's fields first.
    """

    dtype: typing.ClassVar[np.dtype[np.void]]
    fields: typing.ClassVar[dict[str, Any]] = {}  # the NumPy type of each

    if typing.TYPE_CHECKING:  # Python holds a NumPy array of records where a kernel holds one

        def __getitem__(self, key: Any) -> Any: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...

    def __init_subclass__(cls) -> None:
        cls.fields = cls.fields | {name: _storage(hint) for name, hint in cls.__annotations__.items()}
        cls.dtype = np.dtype(list(cls.fields.items()), align=True)

    @classmethod
    def zeros(cls, *shape: int) -> Array:
        return aligned_zeros(shape, cls.dtype)

    @classmethod
    def one(cls, *sources: object, **values: Any) -> Array:
        """A 0-d record. Each field comes from `values`, or else from the first source with that attribute."""
        record = cls.zeros()
        for name in cls.fields:
            if name in values:
                record[name] = values.pop(name)
            else:
                record[name] = next(getattr(source, name) for source in sources if hasattr(source, name))
        assert not values, f"{cls.__name__} has no fields {list(values)}"
        return record


def _storage(hint: Any) -> Any:
    if typing.get_origin(hint) is Annotated:
        return hint.__metadata__[0]
    if issubclass(hint, Record):
        return hint.dtype
    return np.int64 if hint is int else hint
