"""Reading one matrix out of a safetensors file, a block of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audit.core import files
from audit.core.errors import AuditError, library_errors

_TYPES = ("F64", "F32", "F16", "BF16")
_BLOCK_VALUES = 1 << 21


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file, mapped into memory. An error inside the block is reported as damage to it."""
    import ml_dtypes  # noqa: F401 (gives numpy the bfloat16 that safetensors asks it for)
    from safetensors import safe_open

    with files.os_errors("read", path):
        path.open("rb").close()  # safetensors calls any file that it cannot open missing
    if path.suffix.lower() == ".gguf":
        raise AuditError(f"the weights in {path} are not read.\nGive the model's safetensors.")
    advice = "Get a fresh copy; in a Git checkout, run `git lfs pull`. No other format is read."
    with library_errors(f"{path} is not a whole safetensors file", advice):
        yield safe_open(path, "numpy")


def shape_of(path: Path, name: str) -> list[int]:
    with opened(path) as file:
        return list(file.get_slice(name).get_shape())


class Matrix:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        with opened(path) as file:
            tensor = file.get_slice(name)
            if len(shape := tensor.get_shape()) != 2 or 0 in shape:
                raise ValueError(f"it describes no matrix {name}")
        if tensor.get_dtype() not in _TYPES:
            raise AuditError(
                f"{name} in {path} is stored as {tensor.get_dtype()}, which tokaudit does not "
                f"read.\nUse weights that are not quantised: {', '.join(_TYPES)}."
            )
        self.rows, self.columns = shape

    def read(self, start: int, count: int) -> NDArray[np.float64]:
        # Opened anew each time, since all that is read stays in memory while the file is mapped.
        with opened(self.path) as file:
            stored = file.get_slice(self.name)[start : min(start + count, self.rows)]
            if not np.isfinite(values := np.asarray(stored, np.float64)).all():
                raise ValueError(f"{self.name} holds values that are not numbers")
        return values

    def equals(self, other: "Matrix") -> bool:
        is_alike = (self.rows, self.columns) == (other.rows, other.columns)
        return is_alike and all(map(np.array_equal, self.blocks(), other.blocks()))

    def blocks(self) -> Iterator[NDArray[np.float64]]:
        step = max(1, _BLOCK_VALUES // self.columns)
        return (self.read(start, step) for start in range(0, self.rows, step))
