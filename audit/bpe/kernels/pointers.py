"""Arrays as kernels see them: bare pointers whose items all read as int64.

Numba counts the references to an array, tests each index for being negative, and turns a mix of
signed and unsigned integers into floats. With a pointer it does none of these. So every kernel
starts by taking the lengths that it needs, and then puts its arrays through `raw`.
"""

import logging
import operator
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from audit.core.progress import COMPILING

T = TypeVar("T")


class Pointer(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Pointer({dtype})")


def raw(value: T) -> T:
    """An array, or a named tuple of them, as pointers. In Python, a memoryview stands in."""
    if isinstance(value, np.ndarray):
        return cast(T, value.data)
    if isinstance(value, tuple):
        return cast(T, cast(Any, value)._make(map(raw, value)))
    return value


def tail(array: Any, start: int) -> Any:
    """The part of a raw array from `start` on."""
    return array[start:]


@cache
def _announce_compiling() -> None:
    if sys.stderr and sys.stderr.isatty():
        logging.getLogger("audit").warning("%s ...", COMPILING)


def _raw_type(value: Any) -> Any:
    _announce_compiling()  # Numba asks for this type only when a kernel is not in its cache
    if isinstance(value, types.Array):
        return Pointer(value.dtype) if value.layout == "C" else None
    if isinstance(value, types.BaseNamedTuple):
        return types.BaseTuple.from_types(list(map(_raw_type, value)), value.instance_class)
    return value


def _raw_value(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.BaseNamedTuple):
        fields = [
            _raw_value(context, builder, field, builder.extract_value(value, index))
            for index, field in enumerate(kind)
        ]
        return context.make_tuple(builder, _raw_type(kind), fields)
    return value


def _raw(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _raw_value(context, builder, signature.args[0], arguments[0])


def _tail(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [arguments[1]])


def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    item = builder.load(builder.gep(arguments[0], [arguments[1]]))
    return context.cast(builder, item, signature.args[0].dtype, types.int64)


def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    item = context.cast(builder, arguments[2], signature.args[2], signature.args[0].dtype)
    builder.store(item, builder.gep(arguments[0], [arguments[1]]))


def declare(function: Callable[..., Any], result_type: Callable[..., Any]) -> None:
    """Tell Numba what a function returns, given the types of its arguments."""
    type_callable(function)(lambda _context: result_type)


register_model(Pointer)(models.PointerModel)
declare(raw, _raw_type)
lower_builtin(raw, types.Any)(_raw)
declare(tail, lambda array, start: array)
lower_builtin(tail, Pointer, types.Integer)(_tail)
declare(operator.getitem, lambda array, index: types.int64 if type(array) is Pointer else None)
lower_builtin(operator.getitem, Pointer, types.Integer)(_read)
declare(operator.setitem, lambda array, index, item: types.none if type(array) is Pointer else None)
lower_builtin(operator.setitem, Pointer, types.Integer, types.Integer)(_write)
