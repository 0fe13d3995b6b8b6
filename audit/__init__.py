"""Audit tokenizers: language premiums, digit handling, glitch tokens and port parity."""

from typing import TYPE_CHECKING, Any

from audit.core.errors import AuditError
from audit.core.version import __version__

if TYPE_CHECKING:
    from audit.api import load, run, train

__all__ = ["AuditError", "__version__", "load", "run", "train"]


def __getattr__(name: str) -> Any:
    # The API loads on first use, so that `tokaudit --help` does not wait for numpy.
    if name in __all__:
        from audit import api

        return getattr(api, name)
    raise AttributeError(f"module 'audit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
