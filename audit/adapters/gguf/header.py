"""The keys and values that open a GGUF file.

The `gguf` library's reader needs the tensors too and makes two arrays for each string, so the
few types of the metadata are read here.
"""

import struct
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from audit.adapters.loaded import damaged
from audit.core import files, limits
from audit.core.errors import AuditError

_MAGIC = b"GGUF"
_VERSIONS = (2, 3)
# Value types by their number: `struct` codes, with `s` for a string and `a` for an array.
_TYPES = "BbHhIif?saQqd"


def recognise(content: bytes) -> bool:
    return content.startswith(_MAGIC) and b"\0" in content[4:8]


class _Metadata:
    """Reads the keys and values that open a GGUF file, and no further."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name, self.size = file, name, 0
        marks = self._take(8)[4:]
        self._order = "<" if marks[0] else ">"
        (version,) = struct.unpack(self._order + "I", marks)
        if version not in _VERSIONS:
            raise AuditError(
                f"{name} is GGUF version {version}, and tokaudit reads versions 2 and 3.\n"
                "Give the model's tokenizer.json."
            )
        _tensors, keys = self._numbers("Q", 2)
        self.values = {self._value("s"): self._value(self._type()) for _ in range(keys)}

    def _take(self, size: int) -> bytes:
        self.size += size
        if self.size > limits.VOCABULARY_FILE_BYTES:
            limit = limits.VOCABULARY_FILE_BYTES // limits.MIB
            raise damaged(self._name, f"its metadata claims over {limit} MiB, which is the limit")
        taken = self._file.read(size)
        if len(taken) < size:
            raise damaged(self._name, "it is cut short")
        return taken

    def _numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        packed = self._take(count * struct.calcsize(self._order + code))
        return struct.unpack(f"{self._order}{count}{code}", packed)

    def _type(self) -> str:
        (number,) = self._numbers("I")
        if number >= len(_TYPES):
            raise damaged(self._name, f"a value has the unknown type {number}")
        return str(_TYPES[number])

    def _value(self, code: str, depth: int = 0) -> Any:
        if code == "s":
            return self._take(*self._numbers("Q"))
        if code != "a":
            return self._numbers(code)[0]
        item, (count,) = self._type(), self._numbers("Q")
        if count > limits.TOKEN_ID or depth > limits.JSON_DEPTH:
            raise damaged(self._name, "an array is too long or too deeply nested")
        if item == "s":  # nearly all of the file
            length, take = struct.Struct(self._order + "Q").unpack, self._take
            return [take(*length(take(8))) for _ in range(count)]
        if item == "a":
            return [self._value(item, depth + 1) for _ in range(count)]
        return list(self._numbers(item, count))


def metadata(path: Path, name: str) -> bytes | None:
    """The part of a GGUF file that comes before its tensors; `None` for any other file."""
    with files.os_errors("read", path), path.open("rb") as file:
        if not recognise(file.read(8)):
            return None
        file.seek(0)
        size = _Metadata(file, name).size
        file.seek(0)
        return file.read(size)


def values(content: bytes, name: str) -> dict[str, Any]:
    """Each value by its key. Strings stay bytes."""
    found = _Metadata(BytesIO(content), name).values
    return {key.decode(errors="replace"): value for key, value in found.items()}


def without_tensors(content: bytes) -> bytes:
    """The metadata as a whole file, which llama.cpp loads as a vocabulary."""
    return content[:8] + bytes(8) + content[16:]
