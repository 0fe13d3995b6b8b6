"""Arrays as kernels see them: bare pointers whose items all read as int64.

Numba tests each index of an array for being negative, and turns a mix of signed and unsigned
integers into floats. A pointer does neither.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.extending import models, register_model, type_callable

from audit.bpe.kernels.jit import compiled_as

T = TypeVar("T")


class Pointer(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Pointer({dtype})")


def _type_of_read(_context: Any) -> Callable[..., Any]:
    return lambda array, index: types.int64 if isinstance(array, Pointer) else None


def _type_of_write(_context: Any) -> Callable[..., Any]:
    return lambda array, index, value: types.none if isinstance(array, Pointer) else None


def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    item = builder.load(builder.gep(arguments[0], [arguments[1]]))
    return context.cast(builder, item, signature.args[0].dtype, types.int64)


def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    item = context.cast(builder, arguments[2], signature.args[2], signature.args[0].dtype)
    builder.store(item, builder.gep(arguments[0], [arguments[1]]))
    return context.get_dummy_value()


register_model(Pointer)(models.PointerModel)
type_callable(operator.getitem)(_type_of_read)
type_callable(operator.setitem)(_type_of_write)
lower_builtin(operator.getitem, Pointer, types.Integer)(_read)
lower_builtin(operator.setitem, Pointer, types.Integer, types.Integer)(_write)


def _raw_type(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return Pointer(kind.dtype)
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_raw_type(item) for item in kind], kind.instance_class)
    return kind


def _raw_value(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.BaseNamedTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        values = [_raw_value(context, builder, *item) for item in items]
        return context.make_tuple(builder, _raw_type(kind), values)
    return value


def _raw(_typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _raw_value(context, builder, value, arguments[0])

    return _raw_type(value)(value), generate


@compiled_as(_raw)
def raw(value: T) -> T:
    """An array, or a named tuple of them, as pointers. In Python, a memoryview stands in."""
    if isinstance(value, np.ndarray):
        return cast(T, value.data)
    if isinstance(value, tuple):
        return cast(T, cast(Any, value)._make(map(raw, value)))
    return value


def _tail(_typing: Any, array: Any, start: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return array(array, types.int64), generate


@compiled_as(_tail)
def tail(array: Any, start: int) -> Any:
    """The part of a raw array from `start` on."""
    return array[start:]
