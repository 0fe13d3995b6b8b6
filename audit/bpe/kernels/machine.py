"""Machine operations that Numba lacks. Each is given as LLVM code, and then defined in Python."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin

from audit.bpe.kernels.jit import Array, F
from audit.bpe.kernels.pointers import Pointer, declare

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

        declare(function, signature)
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
