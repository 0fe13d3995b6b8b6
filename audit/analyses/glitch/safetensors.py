"""Reading one matrix out of a safetensors file, a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audit.core import files
from audit.core.errors import AuditError

# numpy has no bfloat16, which is the upper half of a float32.
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_SIZE_BYTES = 8
# The format's own limit.
_HEADER_BYTES = 100_000_000
_BLOCK_VALUES = 1 << 21


def damaged(path: Path, cause: str) -> AuditError:
    return AuditError(
        f"{path} is not a whole safetensors file: {cause}.\n"
        "Get a fresh copy; in a Git checkout, run `git lfs pull`. No other format is read."
    )


@dataclass(frozen=True)
class Matrix:
    path: Path
    name: str
    type: str
    rows: int
    columns: int
    offset: int

    def blocks(self) -> Iterator[NDArray[np.float64]]:
        step = max(1, _BLOCK_VALUES // self.columns)
        with files.os_errors("read", self.path), self.path.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, self.rows, step):
                count = min(step, self.rows - start) * self.columns
                values = np.fromfile(file, _TYPES[self.type], count)
                if self.type == "BF16":
                    values = (values.astype(np.uint32) << 16).view(np.float32)
                if not np.isfinite(values).all():
                    raise damaged(self.path, f"{self.name} holds values that are not numbers")
                yield values.astype(np.float64).reshape(-1, self.columns)


def _header(path: Path) -> tuple[dict[str, Any], int]:
    """Each tensor's description, and where the data starts."""
    with files.os_errors("read", path), path.open("rb") as file:
        size = int.from_bytes(file.read(_SIZE_BYTES), "little")
        content = file.read(size) if size <= _HEADER_BYTES else b""
    if len(content) < size or not content.startswith(b"{"):
        raise damaged(path, "it does not start with a header")
    return files.parse_json(content.decode("utf-8", "replace"), str(path)), _SIZE_BYTES + size


def names(path: Path) -> list[str]:
    return list(_header(path)[0])


def matrix(path: Path, name: str) -> Matrix:
    header, start = _header(path)
    try:
        entry = header[name]
        kind, (rows, columns), (low, high) = entry["dtype"], entry["shape"], entry["data_offsets"]
    except (KeyError, TypeError, ValueError):
        raise damaged(path, f"it describes no matrix {name}") from None
    if not isinstance(kind, str) or kind not in _TYPES:
        raise AuditError(
            f"{name} in {path} is stored as {kind}, which tokaudit does not read.\n"
            f"Use weights that are not quantised: {', '.join(_TYPES)}."
        )
    if not (
        all(type(number) is int for number in (rows, columns, low, high))
        and min(rows, columns, low + 1) > 0
        and high - low == rows * columns * np.dtype(_TYPES[kind]).itemsize
    ):
        raise damaged(path, f"the shape of {name} does not fit its size")
    if start + high > path.stat().st_size:
        raise damaged(path, "it is cut short")
    return Matrix(path, name, kind, rows, columns, start + low)
