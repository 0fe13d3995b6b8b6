"""Audit tokenizers: language premiums, digit handling, glitch tokens and port parity."""

import importlib
from typing import TYPE_CHECKING, Any

from audit.core.errors import AuditError
from audit.core.version import __version__

if TYPE_CHECKING:
    from audit.api.audits import run
    from audit.api.lint import lint
    from audit.api.mending import extend, prune
    from audit.api.tokenizers import load, train

__all__ = ["AuditError", "__version__", "extend", "lint", "load", "prune", "run", "train"]
# Each loads on first use: `--help` does not wait for numpy, nor `load` for pandas.
_MODULES = {"load": "tokenizers", "train": "tokenizers", "run": "audits", "lint": "lint"}
_MODULES |= {"extend": "mending", "prune": "mending"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'audit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"audit.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
