"""Unpacking zip and tar archives, within a size limit and never outside the target folder."""

import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from xopen import xopen

from audit.core import files, limits
from audit.core.errors import AuditError, first_line

_SUFFIXES = (".zip", ".whl", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES)


def unpack(path: Path, target: Path, folder: str = "") -> None:
    """Write the regular files under `folder` in an archive to the same place under `target`."""
    total = 0

    def is_wanted(name: str, size: int) -> bool:
        # Both libraries stop reading a member at its stated size, so the sizes can be trusted.
        nonlocal total
        if (total := total + size) > limits.UNPACKED_ARCHIVE_BYTES:
            raise AuditError(
                f"{path} unpacks to over {limits.UNPACKED_ARCHIVE_BYTES // limits.MIB:,} MiB, "
                "which is the limit.\nUnpack it yourself, and give the folder."
            )
        return not folder or PurePosixPath(name).is_relative_to(folder)

    with files.os_errors("write", target):
        target.mkdir(parents=True, exist_ok=True)
        try:
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as packed:
                    listed = [m for m in packed.infolist() if is_wanted(m.filename, m.file_size)]
                    packed.extractall(target, listed)
            else:
                with xopen(path, "rb", threads=0) as raw, tarfile.open(None, "r|", raw) as tar:
                    wanted = (m for m in tar if m.isfile() and is_wanted(m.name, m.size))
                    tar.extractall(target, wanted, filter="data")
        except Exception as error:
            # The system's own errors have a number. Those of a decompressor have none.
            if isinstance(error, AuditError | MemoryError) or getattr(error, "errno", None):
                raise
            cause = f"{path} is an unsafe or damaged archive: {first_line(error)}"
            raise AuditError(f"{cause}.\nGet a fresh copy.") from None


def every_file(path: Path, unpacking: bool = True) -> Iterator[bytes]:
    """The content of each file at or under `path`: as it is, decompressed, and inside archives."""
    for file in filter(Path.is_file, sorted(path.rglob("*")) if path.is_dir() else [path]):
        if file.stat().st_size <= limits.VOCABULARY_FILE_BYTES:
            yield files.read_bytes(file)
            with suppress(Exception), xopen(file, "rb", threads=0) as content:
                yield content.read(limits.VOCABULARY_FILE_BYTES)
        if unpacking and is_archive(file):
            with tempfile.TemporaryDirectory(prefix="tokaudit-") as folder:
                unpack(file, Path(folder))
                yield from every_file(Path(folder), unpacking=False)
