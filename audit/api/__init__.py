"""`load`, `train` and `run`: the one place that wires the packages below together."""

from typing import TYPE_CHECKING, Any

from audit.api.tokenizers import load, load_each, train, train_to_file

if TYPE_CHECKING:
    from audit.api.audits import run

__all__ = ["load", "load_each", "run", "train", "train_to_file"]


def __getattr__(name: str) -> Any:
    # Only an audit needs pandas and pydantic, which take longer to import than a text to encode.
    if name == "run":
        from audit.api.audits import run

        return run
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
