"""Keeping the cache under its cap. What was used longest ago goes first."""

import os
import shutil
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

from audit.core import files
from audit.core.errors import AuditError

_DEFAULT_MB = 1000
#: Results are cut back to this share of the cap, and again once a process has added `_STEP` of it.
_KEPT, _STEP = 0.8, 0.02
#: Even a tiny file takes a block of the disk.
_BLOCK_BYTES = 4096
#: A run may still be reading an archive that was opened this recently.
_READING_SECONDS = 24 * 3600

#: By cache folder, how many more bytes this process may add before it measures the results.
_allowance: dict[Path, float] = {}


def cap() -> int:
    stated = os.environ.get("TOKAUDIT_CACHE_MB") or str(_DEFAULT_MB)
    if not stated.isdecimal():
        raise AuditError(
            f"TOKAUDIT_CACHE_MB is {stated!r:.40}.\n"
            f"Set it to a whole number of megabytes, such as {_DEFAULT_MB}."
        )
    return int(stated) * 10**6


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def _size(path: Path, status: os.stat_result) -> int:
    if stat.S_ISDIR(status.st_mode):
        return sum(_size(inside, inside.stat()) for inside in path.iterdir())
    return max(status.st_size, _BLOCK_BYTES)


def _beyond(paths: Iterable[Path], room: float) -> list[tuple[Path, float]]:
    """Those for which the more recently used leave no room, each with the time of its last use."""
    found = []
    for path in paths:
        with suppress(OSError):  # another process has just deleted it
            status = path.stat()
            found.append((status.st_mtime, _size(path, status), path))
    beyond = []
    for used, size, path in sorted(found, key=itemgetter(0), reverse=True):
        room -= size
        if room < 0:
            beyond.append((path, used))
    return beyond


def trim_results(added_bytes: int) -> None:
    folder = files.cache_folder() / "results"
    _allowance[folder] = _allowance.get(folder, 0) - max(added_bytes, _BLOCK_BYTES)
    if _allowance[folder] >= 0:
        return
    _allowance[folder] = _STEP * cap()
    with suppress(OSError):
        for path, _ in _beyond(folder.glob("*/*"), _KEPT * cap()):
            path.unlink(missing_ok=True)


def trim_archives() -> None:
    with suppress(OSError):
        for path, used in _beyond(files.cache_folder().glob("unpacked/*/"), cap()):
            if time.time() - used > _READING_SECONDS:
                path.with_suffix(".sha256").unlink(missing_ok=True)
                shutil.rmtree(path)
