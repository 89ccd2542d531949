"""Sets of named arrays that a kernel receives as a single pointer.

Numba takes a tuple of arrays apart on every call, which would cost more than a step of the simulation. An
`Arrays` instead keeps a table of where its arrays lie. In a kernel, indexing one indexes all its arrays:

    world = state[3]               # world.agents is state.agents[3]
    body = world.bodies[5]         # body.radius is state.bodies.radius[3, 5], and can be assigned

So each field can lie in an array of its own, as vector instructions want, and still read like a record's.
An array of records whose first axis has length 1 is shared by every index. Everything after the three classes
teaches this to Numba; nothing else in the package needs to know how.
"""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.np.arrayobj import populate_array

from steer_gym.sim.data.records import Array, Record, aligned_zeros

AXES = 3
ENTRY = 1 + 2 * AXES  # numbers for each array in the table: its address, its shape and its strides


class Arrays:
    """The arrays are C-contiguous and must not be replaced. A field may be another `Arrays`."""

    indexed: tuple[str, ...] | None = None  # the fields that an index applies to, if not all
    _depth = 0

    def __init__(self, **fields: "Array | Arrays") -> None:
        vars(self).update(fields)
        self._fields = fields
        self._entries = {name: _entries_of(field) for name, field in fields.items()}
        self._make_table()

    def _make_table(self) -> None:
        self._table = np.concatenate(list(self._entries.values()))
        self._address = self._table.ctypes.data

    def arrays(self) -> Iterator[Array]:
        for field in self._fields.values():
            yield from field.arrays() if isinstance(field, Arrays) else [field]

    def replaced(self, **fields: "Array | Arrays | Record") -> Self:
        """A set that shares all other arrays with this one."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **fields, _fields=self._fields | fields)
        other._entries = self._entries | {name: _entries_of(field) for name, field in fields.items()}
        other._make_table()
        return other

    def at_zero(self) -> Self:
        """The same arrays, which a kernel receives as `self[0]`."""
        other = self.replaced()
        other._depth = 1
        return other

    def __getstate__(self) -> dict[str, Any]:
        return self._fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        Arrays.__init__(self, **fields)  # the copies lie at other addresses

    def __getitem__(self, index: int) -> Any:
        raise TypeError("Only kernels can index a set of arrays.")


class Columns(Arrays):
    """Records that are stored as one array for each field."""

    def __init__(self, record: type[Record], *shape: int) -> None:
        columns = {}
        for name, kind in record.fields.items():
            dtype = np.dtype(kind)
            columns[name] = aligned_zeros(shape + dtype.shape, dtype.base)
        super().__init__(**columns)

    def __getattr__(self, name: str) -> Any:  # tells type checkers that the fields depend on the record
        raise AttributeError(name)


class ArraysList:
    """Several `Arrays` of one kind, whose sizes may differ. A kernel picks one by indexing."""

    def __init__(self, items: Sequence[Arrays]) -> None:
        self.items: list[Any] = list(items)
        self._table = np.array([item._address for item in items], np.int64)
        self._address = self._table.ctypes.data

    def __getitem__(self, index: int) -> Any:
        return self.items[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def __setitem__(self, index: int, item: Arrays) -> None:
        self.items[index] = item
        self._table[index] = item._address

    def __reduce__(self) -> tuple[Any, ...]:
        return ArraysList, (self.items,)


def _entries_of(field: Any) -> Array:
    if isinstance(field, Arrays):
        return field._table
    assert field.flags.c_contiguous and field.ndim <= AXES
    strides = [field.itemsize * math.prod(field.shape[axis + 1 :]) for axis in range(field.ndim)]
    if field.shape[:1] == (1,):
        strides[0] = 0
    unused = [0] * (AXES - field.ndim)
    return np.array([field.ctypes.data, *field.shape, *unused, *strides, *unused], np.int64)


class _ArraysType(types.Type):
    """`fields` holds (name, place in the table, type, is indexed); `depth` is how many indices have been applied."""

    def __init__(self, label: str, fields: tuple[tuple[str, int, Any, bool], ...], depth: int = 0) -> None:
        self.label, self.fields, self.depth = label, fields, depth
        super().__init__(f"{label}{depth}")

    @property
    def key(self) -> Any:
        return self.fields, self.depth

    def at_depth(self, depth: int) -> "_ArraysType":
        return _ArraysType(self.label, self.fields, depth)

    def field(self, name: str) -> tuple[int, Any, int]:
        """Its place, its type, and how many indices apply to it."""
        found = ((place, kind, self.depth * indexed) for each, place, kind, indexed in self.fields if each == name)
        return next(found, (0, None, 0))


class _ListType(types.Type):
    def __init__(self, item: _ArraysType) -> None:
        self.item = item
        super().__init__(f"ListOf{item.name}")

    @property
    def key(self) -> Any:
        return self.item


@extending.typeof_impl.register(Arrays)
def _type_of_arrays(arrays: Arrays, context: Any) -> _ArraysType:
    fields, place = [], 0
    for name, field in arrays._fields.items():
        is_indexed = arrays.indexed is None or name in arrays.indexed
        if isinstance(field, Arrays):
            fields.append((name, place, numba.typeof(field), is_indexed))
            place += field._table.size
        else:
            fields.append((name, place, types.Array(numba.from_dtype(field.dtype), field.ndim, "C"), is_indexed))
            place += ENTRY
    # Compiled functions are told apart by their arguments' names, so these must differ for each record.
    return _ArraysType(f"{type(arrays).__name__}_{'_'.join(list(arrays._fields)[:3])}", tuple(fields), arrays._depth)


@extending.typeof_impl.register(ArraysList)
def _type_of_list(items: ArraysList, context: Any) -> _ListType:
    return _ListType(numba.typeof(items[0]))


@extending.register_model(_ArraysType)
@extending.register_model(_ListType)
class _Pointer(extending.models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("table", types.CPointer(types.int64)), ("index0", types.intp), ("index1", types.intp)]
        super().__init__(manager, kind, members)


@extending.unbox(_ArraysType)
@extending.unbox(_ListType)
def _unbox(kind: Any, python_object: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(python_object, "_address")
    value = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    value.table = c.builder.bitcast(c.pyapi.long_as_voidptr(address), value.table.type)
    c.pyapi.decref(address)
    return extending.NativeValue(value._getvalue())


@extending.type_callable(operator.getitem)
def _type_of_item(context: Any) -> Any:
    def typer(kind: Any, index: Any) -> Any:
        if isinstance(kind, _ListType):
            return kind.item
        if isinstance(kind, _ArraysType) and isinstance(index, types.Integer) and kind.depth < 2:
            return kind.at_depth(kind.depth + 1)

    return typer


@extending.lower_builtin(operator.getitem, _ArraysType, types.Integer)
@extending.lower_builtin(operator.getitem, _ListType, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, value = signature.args[0], arguments[0]
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if isinstance(kind, _ArraysType):
        return builder.insert_value(value, index, 1 + kind.depth)
    table = builder.extract_value(value, 0)
    address = builder.load(builder.gep(table, [index]))
    return builder.insert_value(value, builder.inttoptr(address, table.type), 0)


@extending.infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _ArraysType

    def generic_resolve(self, kind: _ArraysType, name: str) -> Any:  # type: ignore[override]
        _, field, depth = kind.field(name)
        if isinstance(field, _ArraysType):
            return field.at_depth(depth)
        if field is not None:
            return field.dtype if field.ndim == depth else field.copy(ndim=field.ndim - depth)


@extending.lower_getattr_generic(_ArraysType)
def _get_field(context: Any, builder: Any, kind: _ArraysType, value: Any, name: str) -> Any:
    place, field, depth = kind.field(name)
    if isinstance(field, _ArraysType):
        return builder.insert_value(value, cgutils.gep(builder, builder.extract_value(value, 0), place), 0)
    pointer = _locate(context, builder, kind, value, name)
    if field.ndim == depth:
        return context.unpack_value(builder, field.dtype, pointer)
    itemsize = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(field.dtype)))
    shape = [_read_table(builder, value, place + 1 + axis, most=2**31) for axis in range(depth, field.ndim)]
    strides = [itemsize]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(length, strides[0]))
    array = context.make_array(field.copy(ndim=len(shape)))(context, builder)
    return populate_array(array, pointer, shape, strides, itemsize, meminfo=None)._getvalue()


@extending.lower_setattr_generic(_ArraysType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    dtype = kind.field(name)[1].dtype
    pointer = _locate(context, builder, kind, arguments[0], name)
    context.pack_value(builder, dtype, context.cast(builder, arguments[1], given, dtype), pointer)


def _locate(context: Any, builder: Any, kind: _ArraysType, value: Any, name: str) -> Any:
    """A pointer to the first number of a field, after the indices that have been applied."""
    place, field, depth = kind.field(name)
    element = context.get_data_type(field.dtype)
    pointer = builder.inttoptr(_read_table(builder, value, place), ir.IntType(8).as_pointer())
    for axis in range(depth):
        index = builder.extract_value(value, 1 + axis)
        stride = _read_table(builder, value, place + 1 + AXES + axis)
        if context.enable_boundscheck:
            checked = builder.select(cgutils.is_null(builder, stride), index.type(0), index)
            cgutils.do_boundscheck(context, builder, checked, _read_table(builder, value, place + 1 + axis))
        if axis == field.ndim - 1 and (axis > 0 or not isinstance(field.dtype, types.Record)):
            stride = index.type(context.get_abi_sizeof(element))  # a constant costs no multiplication
        pointer = builder.gep(pointer, [builder.mul(index, stride)])
    return builder.bitcast(pointer, element.as_pointer())


def _read_table(builder: Any, value: Any, place: int, most: int = 2**62) -> Any:
    number = builder.load(cgutils.gep(builder, builder.extract_value(value, 0), place))
    number.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that it is read only once
    number.set_metadata("range", builder.module.add_metadata([number.type(0), number.type(most)]))
    return number
