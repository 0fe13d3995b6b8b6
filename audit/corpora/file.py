"""A corpus's file: what its name says, and its text, however it was compressed and encoded."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from xopen import xopen

from audit.core import files, limits
from audit.core.errors import AuditError, library_errors

#: A segment's text, or `None` in the place of one that is over the size limit.
Text = str | None

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_PIECE = 1 << 16


@lru_cache(maxsize=limits.FOLDER_FILES)
def split_name(name: str) -> tuple[str, str]:
    """A stem and a suffix in lower case, past any compression: `pol` and `.txt`."""
    path = PurePosixPath(os.fsencode(name).decode(errors="replace"))
    suffix = path.suffix.lower()
    return split_name(path.stem) if suffix in COMPRESSED else (path.stem, suffix)


def within_limit(text: str, limit: int | None = None) -> Text:
    limit = limit or limits.SEGMENT_BYTES
    return text if len(text) <= limit // 4 or len(text.encode()) <= limit else None


def is_blank(text: Text) -> bool:
    return text is not None and (not text or text.isspace())


def _stamp(path: files.PathLike) -> tuple[int, int]:
    with files.os_errors("read", path):
        status = os.stat(path)  # noqa: PTH116 (making a Path takes longer than this)
    if not stat.S_ISREG(status.st_mode):
        raise AuditError(
            f"{path} is not a regular file, and a corpus is read more than once.\n"
            "Save its content to a file, and give that."
        )
    return status.st_size, status.st_mtime_ns


class File(NamedTuple):
    #: For messages: the path as the user would write it.
    name: str
    #: An absolute path, or an address on the hub.
    location: str
    #: Its size and modification time when the corpus was opened; `None` on the hub.
    stamp: tuple[int, int] | None = None

    @classmethod
    def at(cls, path: Path) -> "File":
        return cls(str(path), str(path.absolute()), _stamp(path))

    def check_unchanged(self) -> None:
        if self.stamp and self.stamp != _stamp(self.location):
            advice = "Run again once nothing is writing to it."
            raise AuditError(f"{self.name} changed while it was being read.\n{advice}")

    @contextmanager
    def opened(self, unpack: bool = True) -> Iterator[IO[bytes]]:
        """A change to the file explains any other error in reading it."""
        self.check_unchanged()
        with ExitStack() as stack:
            stack.callback(self.check_unchanged)
            stack.enter_context(files.os_errors("read", self.name))
            if self.stamp:
                stored = stack.enter_context(Path(self.location).open("rb"))
            else:
                from huggingface_hub import HfFileSystem

                stored = stack.enter_context(io.BufferedReader(HfFileSystem().open(self.location)))
            content = stack.enter_context(xopen(stored, "rb", threads=0)) if unpack else stored
            if content is not stored:
                damaged = f"{self.name} is a damaged compressed file"
                stack.enter_context(library_errors(damaged, "Get a fresh copy."))
            yield content


class TextFile(NamedTuple):
    file: File
    encoding: str
    #: As `io.TextIOWrapper` takes it. Only in a file without LF does a lone CR end a line.
    newline: str | None = "\n"

    def pieces(self) -> Iterator[str]:
        """Its lines with their ends, a long one in several pieces."""
        encoding, line = "utf_8_sig" if self.encoding == "utf_8" else self.encoding, 1
        with self.file.opened() as content:
            text = io.TextIOWrapper(content, encoding, newline=self.newline)
            try:
                for piece in iter(partial(text.readline, _PIECE), ""):
                    yield piece
                    line += piece[-1] == "\n"
            except UnicodeError as error:
                advice = "Save the file as UTF-8, or name its encoding, as in --encoding cp1252."
                raise files.undecodable(self.file.name, error, line, advice) from None

    def lines(self, limit: int | None = None, end: str = "\r\n") -> Iterator[Text]:
        """Its lines without the characters of `end`. One over `limit` is never held whole."""
        limit, held, size = limit or limits.SEGMENT_BYTES, list[str](), 0
        for piece in chain(self.pieces(), [""]):
            if not size and piece.endswith("\n"):
                yield within_limit(piece.rstrip(end), limit)
                continue
            size += len(piece)
            held = [*held, piece] if size <= limit + len("\r\n") else []
            if size and piece[-1:] in ("\n", ""):
                yield within_limit("".join(held).rstrip(end), limit) if held else None
                held, size = [], 0

    def whole(self) -> list[Text]:
        """Its one text. It raises `UnicodeError` if that is not in its encoding."""
        with self.file.opened() as content:
            return [self.decoded(content.read(limits.SEGMENT_BYTES + 1))]

    def decoded(self, stored: bytes) -> Text:
        is_long = len(stored) > limits.SEGMENT_BYTES
        return None if is_long else stored.decode(self.encoding).removeprefix("\ufeff")
