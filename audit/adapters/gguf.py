"""The vocabulary in a GGUF model file, which names its split without stating it.

The `gguf` library's reader needs the tensors too and makes two arrays for each string, so the
few types of the metadata are read here.
"""

import struct
from collections.abc import Sequence
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from audit.adapters.loaded import LoadedTokenizer, damaged
from audit.core import files, limits, spelling
from audit.core.errors import AuditError
from audit.core.tokenizer import Encoded, Vocabulary

_MAGIC = b"GGUF"
_VERSIONS = (2, 3)
# Value types by their number: `struct` codes, with `s` for a string and `a` for an array.
_TYPES = "BbHhIif?saQqd"
_UNKNOWN, _CONTROL, _USER_DEFINED, _UNUSED, _BYTE = range(2, 7)
_BYTE_LEVEL = "gpt2"
# WordPiece (`bert`) vocabularies are rewritten with SentencePiece's mark when they are converted.
_SPACE_MARKED = ("llama", "t5", "bert")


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
        if item in "sa":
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


class Gguf(LoadedTokenizer):
    implementation = "gguf"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        values = _Metadata(BytesIO(self.source.content), self.name).values
        spelled = values.get(b"tokenizer.ggml.tokens")
        if not spelled:
            raise AuditError(
                f"{self.name} holds no vocabulary.\n"
                "Give the model's own GGUF file or, if it is in several parts, the first."
            )
        try:
            style = values[b"tokenizer.ggml.model"].decode()
            kinds = values.get(b"tokenizer.ggml.token_type") or [None] * len(spelled)
            listed = list(zip(spelled, kinds, strict=True))
            tokens = [self._bytes(token, kind, style) for token, kind in listed]
            special = {
                token.decode(errors="replace"): id
                for id, (token, kind) in enumerate(listed)
                if kind in (_CONTROL, _UNKNOWN)
            }
        except (AttributeError, KeyError, TypeError, ValueError):
            raise damaged(self.name, "its tokenizer.ggml fields do not fit together") from None
        added, fallback = (
            frozenset(id for id, kind in enumerate(kinds) if kind == wanted)
            for wanted in (_USER_DEFINED, _BYTE)
        )
        unknown = kinds.index(_UNKNOWN) if _UNKNOWN in kinds else None
        return Vocabulary(tokens, special, added, unknown, fallback)

    def _bytes(self, token: bytes, kind: int | None, style: str) -> bytes | None:
        if kind == _UNUSED:
            return None  # padding up to the size of the embedding matrix
        if kind in (_CONTROL, _UNKNOWN):
            return token
        if kind == _BYTE and token.startswith(b"<0x"):
            return bytes.fromhex(token[3:5].decode())
        if style in _SPACE_MARKED:
            return token.replace("▁".encode(), b" ")
        if style == _BYTE_LEVEL:
            return token if kind == _USER_DEFINED else spelling.unspell(token.decode()) or token
        raise AuditError(
            f"{self.name} spells its tokens in the style {style!r}, which tokaudit does not know."
            "\nGive the model's tokenizer.json."
        )

    def _encode(self, texts: Sequence[str], allowed: frozenset[str], jobs: int) -> Encoded:
        if self.vocabulary and any(texts):
            raise AuditError(
                f"{self.name} is a GGUF file, of which tokaudit reads only the vocabulary.\n"
                "To encode text, give the model's tokenizer.json. `tokaudit compare` takes either."
            )
        return Encoded.from_lists([[] for _ in texts])

    def save(self, path: files.PathLike, format: str | None = None) -> None:
        raise AuditError(
            f"{self.name} is a GGUF file, of which tokaudit reads too little to save it.\n"
            "Load the model's tokenizer.json."
        )


official, own = Gguf, None
