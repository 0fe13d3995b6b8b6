"""What kernels need and Numba lacks: bare pointers, and a few machine operations.

Numba counts the references to an array, tests each index for being negative, and turns a mix of
signed and unsigned integers into floats. With a pointer it does none of these, and every item reads
as an int64. So a kernel takes the lengths that it needs, and then puts its arrays through `raw`.

Each operation is given as LLVM code, and then defined in Python.
"""

import logging
import operator
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from audit.bpe.kernels.jit import Array, F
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


def _declare(function: Callable[..., Any], result_type: Callable[..., Any]) -> None:
    """Tell Numba what a function returns, given the types of its arguments."""
    type_callable(function)(lambda _context: result_type)


register_model(Pointer)(models.PointerModel)
_declare(raw, _raw_type)
lower_builtin(raw, types.Any)(_raw)
_declare(tail, lambda array, start: array)
lower_builtin(tail, Pointer, types.Integer)(_tail)
_declare(operator.getitem, lambda array, index: types.int64 if type(array) is Pointer else None)
lower_builtin(operator.getitem, Pointer, types.Integer)(_read)
_declare(
    operator.setitem, lambda array, index, item: types.none if type(array) is Pointer else None
)
lower_builtin(operator.setitem, Pointer, types.Integer, types.Integer)(_write)


_I8, _I32, _I64, _I128 = map(ir.IntType, (8, 32, 64, 128))
#: How many items `least` and `count_leading` look at.
LANES = 16
#: How many keys `pick` compares.
WAYS = 4


def signed(number: int) -> int:
    """The low 64 bits of a Python integer, as an int64 holds them."""
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


def _compiled_as(generate: Callable[..., Any], result: Any = types.int64) -> Callable[[F], F]:
    """In kernels, `generate` takes the function's place. Each argument is a pointer or an int64."""

    def register(function: F) -> F:
        @wraps(function)
        def signature(*given: Any) -> Any:
            return result(*(kind if type(kind) is Pointer else types.int64 for kind in given))

        def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return generate(builder, *arguments)

        _declare(function, signature)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def _address(builder: Any, array: Any, index: Any, of: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index]), of.as_pointer())


def _spread(builder: Any, vector: Any, word: Any) -> Any:
    one = builder.insert_element(vector(None), builder.trunc(word, vector.element), _I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_I32, vector.count)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), arguments)


def _load8(builder: Any, array: Any, index: Any) -> Any:
    return builder.load(_address(builder, array, index, _I64), align=1)


@_compiled_as(_load8)
def load8(array: Array, index: int) -> int:
    """The eight bytes that start at an item, lowest first."""
    return int(array[index : index + 8 // array.itemsize].cast("B").cast("q")[0])


def _store8(builder: Any, array: Any, index: Any, word: Any) -> None:
    builder.store(word, _address(builder, array, index, _I64), align=1)


@_compiled_as(_store8, types.none)
def store8(array: Array, index: int, word: int) -> None:
    """Write the eight bytes that start at an item."""
    array[index : index + 8 // array.itemsize].cast("B").cast("q")[0] = word


def _prefetch(builder: Any, array: Any, index: Any) -> None:
    options = _I32(0), _I32(3), _I32(1)  # to be read, to be kept close, and data
    _call(
        builder, "llvm.prefetch.p0", ir.VoidType(), _address(builder, array, index, _I8), *options
    )


@_compiled_as(_prefetch, types.none)
def prefetch(array: Array, index: int) -> None:
    """Start fetching an item from memory. Any index is harmless."""


def _folded_product(builder: Any, a: Any, b: Any) -> Any:
    product = builder.mul(builder.zext(a, _I128), builder.zext(b, _I128))
    return builder.trunc(builder.xor(product, builder.lshr(product, _I128(64))), _I64)


@_compiled_as(_folded_product)
def folded_product(a: int, b: int) -> int:
    """The high half XOR the low half of the product of two words, both read as unsigned."""
    product = (a % (1 << 64)) * (b % (1 << 64))
    return signed(product >> 64 ^ product)


@_compiled_as(ir.IRBuilder.mul)
def wrapping_multiply(a: int, b: int) -> int:
    """A product that may overflow, which Numba's own `*` must not."""
    return signed(a * b)


@_compiled_as(ir.IRBuilder.add)
def wrapping_add(a: int, b: int) -> int:
    """A sum that may overflow, which Numba's own `+` must not."""
    return signed(a + b)


def _least(builder: Any, array: Any, index: Any) -> Any:
    items = builder.load(_address(builder, array, index, ir.VectorType(_I32, LANES)), align=4)
    return builder.sext(_call(builder, f"llvm.vector.reduce.smin.v{LANES}i32", _I32, items), _I64)


@_compiled_as(_least)
def least(array: Array, index: int) -> int:
    """The smallest of `LANES` int32 items."""
    return int(min(array[index + lane] for lane in range(LANES)))


def _count_leading(builder: Any, text: Any, index: Any, *words: Any) -> Any:
    vector = ir.VectorType(_I8, LANES)
    low, high, bits = (_spread(builder, vector, word) for word in words)
    found = builder.or_(builder.load(_address(builder, text, index, vector), align=1), bits)
    outside = builder.icmp_unsigned(">", builder.sub(found, low), builder.sub(high, low))
    mask = builder.zext(builder.bitcast(outside, ir.IntType(LANES)), _I64)
    return builder.cttz(builder.or_(mask, _I64(1 << LANES)), ir.IntType(1)(1))


@_compiled_as(_count_leading)
def count_leading(text: Array, index: int, low: int, high: int, bits: int) -> int:
    """How many of `LANES` bytes in a row are from `low` to `high` once `bits` are set in them."""
    return next((n for n in range(LANES) if not low <= text[index + n] | bits <= high), LANES)


def _pick(builder: Any, array: Any, index: Any, key: Any) -> Any:
    vector = ir.VectorType(_I64, WAYS)
    address = _address(builder, array, index, vector)
    keys, values = (builder.load(builder.gep(address, [_I32(n)]), align=8) for n in (0, 1))
    equal = builder.icmp_signed("==", keys, _spread(builder, vector, key))
    picked = builder.select(equal, values, vector(None))
    return _call(builder, f"llvm.vector.reduce.or.v{WAYS}i64", _I64, picked)


@_compiled_as(_pick)
def pick(array: Array, index: int, key: int) -> int:
    """Of `WAYS` keys followed by their values, the value of `key` or else 0, without a branch."""
    return int(sum(array[at + WAYS] for at in range(index, index + WAYS) if array[at] == key))
