"""How kernels are compiled and cached, through Numba's public API alone.

A kernel allocates nothing and checks no index: its caller sizes the arrays. With
`NUMBA_DISABLE_JIT=1` the same code runs as Python, where every index is checked.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from numbers import Integral
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from audit.bpe.kernels import digest_of_sources

F = TypeVar("F", bound=Callable[..., Any])

#: A flat NumPy array in Python, and a bare pointer to its items once it has been through `raw`.
Array = Any

_compile = partial(numba.njit, nogil=True, error_model="numpy")
_loading = threading.Lock()


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL."""
    if numba.config.DISABLE_JIT:
        return function
    # Numba files a kernel under its name, and watches only its own file for changes, not the
    # files of what it inlines. So the name changes with any of them.
    function.__qualname__ += f"_{digest_of_sources()}"
    latest: Callable[..., Any] | None = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal latest
        if latest:
            try:
                return latest(*arguments)
            except TypeError:
                pass  # it was compiled for other types, and has not run
        with _loading:
            compiled = latest = _load(function, tuple(map(_type_of, arguments)))
        return compiled(*arguments)

    return cast(F, call)


def _type_of(argument: Any) -> Any:
    # Numba would narrow the integers of later calls to fit a smaller type.
    return numba.int64 if isinstance(argument, Integral) else numba.typeof(argument)


@cache
def _load(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    """The machine code for these types. A damaged or unwritable cache only costs time.

    Loading is kept apart from calling, so that no retry runs a kernel twice.
    """
    with suppress(Exception):
        return _compile([signature], cache=True)(function)
    with suppress(Exception):
        _compile(cache=True)(function).recompile()  # this empties the function's cache
        return _compile([signature], cache=True)(function)
    return _compile([signature])(function)


def inline(function: F) -> F:
    """Compile a function into each kernel that calls it."""
    return cast(F, register_jitable(forceinline=True, error_model="numpy")(function))
