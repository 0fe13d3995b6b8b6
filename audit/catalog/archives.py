"""Reading zip and tar archives, within a size limit and never outside the target folder."""

import gzip
import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from audit.core import files, limits
from audit.core.errors import AuditError, first_line

SUFFIXES = (".zip", ".whl", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_GZIP_MAGIC = b"\x1f\x8b"
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def _listed(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for info in archive.infolist():
                if not info.is_dir():
                    with archive.open(info) as member:
                        yield info.filename, info.file_size, member
    else:
        with tarfile.open(path) as tar:
            for item in tar:
                if item.isfile() and (stream := tar.extractfile(item)):
                    yield item.name, item.size, stream


def members(path: Path) -> Iterator[tuple[PurePosixPath, Iterator[bytes]]]:
    """Each regular file of an archive, with its content in chunks. Links are passed over."""

    def damaged(error: Exception) -> AuditError:
        return AuditError(f"{path} is a damaged archive: {first_line(error)}.\nGet a fresh copy.")

    def chunks(stream: IO[bytes]) -> Iterator[bytes]:
        try:
            while chunk := stream.read(limits.MIB):
                yield chunk
        except _DAMAGE as error:
            raise damaged(error) from None

    total = 0
    try:
        # Both libraries stop reading a member at its stated size, so the sizes can be trusted.
        for name, size, stream in _listed(path):
            total += size
            if total > limits.UNPACKED_ARCHIVE_BYTES:
                raise AuditError(
                    f"{path} unpacks to over {limits.UNPACKED_ARCHIVE_BYTES // limits.MIB:,} MiB, "
                    "which is the limit.\nUnpack it yourself, and give the folder."
                )
            yield PurePosixPath(name.replace("\\", "/")), chunks(stream)
    except _DAMAGE as error:
        raise damaged(error) from None


def unpack(path: Path, target: Path, folder: str = "") -> None:
    """Write the files under `folder` in an archive to the same place under `target`."""
    for name, content in members(path):
        if name.is_absolute() or ".." in name.parts or PureWindowsPath(name).drive:
            raise AuditError(
                f"{path} holds {str(name)!r}, which points outside its folder, so it was not "
                "unpacked.\nGet the archive from a source that you trust."
            )
        if name.is_relative_to(folder):
            with files.os_errors("write", target / name):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                with (target / name).open("wb") as file:
                    file.writelines(content)


def _bounded(chunks: Iterator[bytes]) -> bytes:
    """The chunks joined, or nothing if they are too many for any file of the catalog."""
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > limits.VOCABULARY_FILE_BYTES:
            return b""
    return bytes(content)


def _with_gunzipped(content: bytes) -> Iterator[bytes]:
    yield content
    if content.startswith(_GZIP_MAGIC):
        with suppress(*_DAMAGE), gzip.open(io.BytesIO(content)) as stream:
            yield stream.read(limits.VOCABULARY_FILE_BYTES)


def every_file(path: Path) -> Iterator[bytes]:
    """The content of each file at or under `path`: as it is, gunzipped, and inside archives."""
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if not file.is_file():
            continue
        if file.stat().st_size <= limits.VOCABULARY_FILE_BYTES:
            yield from _with_gunzipped(files.read_bytes(file))
        if is_archive(file):
            for _, content in members(file):
                yield from _with_gunzipped(_bounded(content))
