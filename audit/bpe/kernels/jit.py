"""How kernels are compiled and cached.

A kernel allocates nothing and checks no index: its caller sizes the arrays. With
`NUMBA_DISABLE_JIT=1` the same code runs as Python, where every index is checked.

This module, `linking` and `pointers` use Numba's private API, so pyproject.toml pins its version.
"""

import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

from audit.bpe.kernels.linking import LinkedCompiler
from audit.core.progress import COMPILING

F = TypeVar("F", bound=Callable[..., Any])

#: A flat NumPy array in Python, and a bare pointer to its items once it has been through `raw`.
Array = Any

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}
_LINKED_OPTIONS = _OPTIONS | {"pipeline_class": LinkedCompiler}


def _digest_of_sources() -> str:
    bpe = Path(__file__).parents[1]
    sources = sorted([*bpe.glob("**/kernels/*.py"), *bpe.glob("split/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


_SOURCES = _digest_of_sources()


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        logging.getLogger("audit").warning("%s ...", COMPILING)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, made so that a stale, damaged or unwritable one only costs time."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # Numba watches only the kernel's own file, not the files of what it inlines.
        return (*super()._index_key(sig, codegen), _SOURCES)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # `load_overload` would first import the whole compiler, which takes half a second
            # and which code that allocates nothing does not call.
            if (found := self._load_overload(sig, target_context)) is not None:
                return found
        except Exception:
            with suppress(OSError):
                self.flush()
        _announce()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if compiled is not function:
        with suppress(RuntimeError, OSError):  # no folder is writable: compile in each process
            compiled._cache = _Cache(function)
    return cast(F, compiled)


def inline(function: F) -> F:
    """Compile a function into each kernel that calls it."""
    return cast(F, register_jitable(forceinline=True, **_LINKED_OPTIONS)(function))


def subroutine(function: F) -> F:
    """Compile a function for kernels to call, and leave it to LLVM whether to inline it."""
    return cast(F, register_jitable(**_LINKED_OPTIONS)(function))


def compiled_as(typer: Callable[..., Any]) -> Callable[[F], F]:
    """Give kernels LLVM code in the place of a Python function, which stays its definition."""
    return lambda plain: plain if numba.config.DISABLE_JIT else intrinsic(typer)
