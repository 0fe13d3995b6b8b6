"""Audit tokenizers: language premiums, digit handling, glitch tokens and port parity."""

import importlib
from typing import TYPE_CHECKING, Any

from audit.core.errors import AuditError
from audit.core.version import __version__

if TYPE_CHECKING:
    from audit.adapters.load import load
    from audit.audits.run import run
    from audit.building.extend import extend
    from audit.building.prune import prune
    from audit.building.train import train
    from audit.linting.lint import lint

__all__ = ["AuditError", "__version__", "extend", "lint", "load", "prune", "run", "train"]
# Each loads on first use: `--help` does not wait for numpy, nor `load` for pandas.
_MODULES = {
    "load": "adapters.load",
    "train": "building.train",
    "run": "audits.run",
    "lint": "linting.lint",
    "extend": "building.extend",
    "prune": "building.prune",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'audit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"audit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
