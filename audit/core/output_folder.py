"""A folder that one command fills: new, empty, or holding only what an earlier run wrote there.

A stray `tokenizer.model` or `config.json` would change what a tokenizer's folder means, so unlike a
report's folder, this one is not shared with the user's files.
"""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from audit.core import files
from audit.core.errors import AuditError

#: The checksum and name of each file that was written, as `sha256sum` lists them.
LISTING = ".tokaudit-files"
_OF_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")


def check(folder: files.PathLike) -> list[Path]:
    """Refuse now a folder that `write` would refuse. Returns the files that it would replace."""
    path = Path(os.path.realpath(files.user_path(folder)))
    with files.os_errors("write", folder):
        nearest = next(place for place in (path, *path.parents) if place.exists())
        if not nearest.is_dir():
            raise AuditError(f"cannot write to {folder}: {nearest} is a file.\nName a folder.")
        tempfile.TemporaryFile(dir=nearest).close()
        listing = path / LISTING
        lines = listing.read_text("utf-8", "replace").splitlines() if listing.is_file() else []
        written = {name: checksum for checksum, _, name in (n.partition("  ") for n in lines)}
        earlier = []
        for file in path.rglob("*"):
            name = file.relative_to(path).as_posix()
            if file.name in (LISTING, *_OF_FILE_MANAGERS) or (
                file.is_dir() and not file.is_symlink()
            ):
                continue
            is_ours = name in written and written[name] == files.checksum(file)
            if not is_ours and not files.SCRATCH_NAME.fullmatch(file.name):
                how = "was changed after tokaudit wrote it"
                how = how if name in written else "was not written by tokaudit"
                raise AuditError(
                    f"{folder} holds something else: {name} {how}.\nChoose a new or empty folder."
                )
            earlier.append(file)
    return earlier


def write(folder: files.PathLike, contents: Mapping[str, bytes]) -> None:
    """Make these the folder's files, by their paths in it. If one cannot be written, none is."""
    earlier, path = check(folder), Path(os.path.realpath(files.user_path(folder)))
    listing = "".join(f"{files.sha256(content)}  {name}\n" for name, content in contents.items())
    # The old files go, then the listing takes its place, and then the new files, from the last.
    # So a kill never leaves a mix of two tokenizers, or a file that the listing lacks.
    with files.os_errors("write", folder), ExitStack() as written:
        for name, content in {**contents, LISTING: listing.encode()}.items():
            written.enter_context(files.replacing(path / name)).write_bytes(content)
        for file in earlier:
            file.unlink(missing_ok=True)
