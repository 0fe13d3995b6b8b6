"""Putting a report in its folder, so that the folder holds one whole report at every moment.

Many files cannot be renamed at once, and the folder itself cannot be swapped: it may hold the
user's files, or be their working directory. So the change goes through one symbolic link:

1. The new files are written to `WORK/new`, the old ones are copied to `WORK/old`, and
   `WORK/current` points to `old`.
2. Each name of either report becomes a link through `WORK/current`. Readers see the old report.
3. `WORK/current` is turned to `new` in one rename. Readers see the new report.
4. Each link is replaced by the file it leads to, or removed if it leads nowhere.

Step 4 is right at any point, so it also rolls back a failure and tidies up after a killed run.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from audit.core import files
from audit.core.errors import AuditError

PAGE = "index.html"
PLAYGROUND = "playground.html"
RUN = "run.json"
PAPER = "paper"

_WORK = ".tokaudit-writing"
_LOCK = ".tokaudit-lock"
_LOCK_SECONDS = 60
# No other name is ever written or deleted, whatever a run.json lists.
_OUR_NAMES = re.compile(
    rf"{PAGE}|{PLAYGROUND}|{RUN}|\w[\w.-]*\.csv|{PAPER}/\w[\w.-]*\.(svg|pdf|tex|md|txt|csv|bib)"
)


def check_writable(folder: files.PathLike) -> None:
    """Refuse now a folder that could not take the report after a long audit."""
    path = files.user_path(folder)
    with files.os_errors("write", folder):
        real = Path(os.path.realpath(path))
        nearest = next(place for place in (real, *real.parents) if place.exists())
        if not nearest.is_dir():
            raise AuditError(
                f"cannot write a report to {folder}: {nearest} is a file.\nName a folder."
            )
        with tempfile.TemporaryFile(dir=nearest):
            pass
        if path.is_dir():
            with _locked(path):
                _settle(path)
                _refuse_others_files(path, [PAGE, PLAYGROUND, RUN], _earlier_report(path))


def publish(report: Mapping[str, bytes], folder: Path, to_come: Collection[str] = ()) -> None:
    """Replace the report in `folder` with these files, and touch no other.

    Nothing is replaced if the user has a file under one of these names, or of those `to_come`.
    """
    if odd := [name for name in report if not _OUR_NAMES.fullmatch(name)]:
        raise ValueError(f"{odd[0]!r} cannot be the name of a report's file")
    with files.os_errors("write", folder):
        Path(os.path.realpath(folder)).mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            _settle(folder)
            earlier = _earlier_report(folder)
            _refuse_others_files(folder, [*report, *to_come], earlier)
            try:
                _switch(folder, report, earlier)
            finally:
                _settle(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import filelock

    try:
        with filelock.FileLock(folder / _LOCK, timeout=_LOCK_SECONDS):
            try:
                yield
            finally:
                # A run that waited on the removed file notices, and locks a new one.
                with suppress(OSError):
                    (folder / _LOCK).unlink()
    except filelock.Timeout:
        raise AuditError(
            f"another run has been writing to {folder} for {_LOCK_SECONDS} seconds.\n"
            "Wait for it or stop it, or choose another folder."
        ) from None


def listed(folder: Path) -> list[str]:
    """The files that the folder's own run.json lists, and itself."""
    try:
        run = files.read_json(folder / RUN) if (folder / RUN).is_file() else None
    except AuditError:
        return []
    match run:
        case {"format": "tokaudit-run", "files": list(names)}:
            return [RUN, *names]
    return []


def _earlier_report(folder: Path) -> set[str]:
    ours = listed(folder)
    names = [name for name in _present(folder) if name in ours and _OUR_NAMES.fullmatch(name)]
    return {n for n in names if (folder / n).is_file() and not (folder / n).is_symlink()}


def _present(folder: Path) -> list[str]:
    """The names in `folder` and its subfolder for papers, unless that leads elsewhere."""
    names = [path.name for path in folder.iterdir()]
    paper = folder / PAPER
    if paper.is_dir() and not paper.is_symlink():
        names += [f"{PAPER}/{path.name}" for path in paper.iterdir()]
    return names


def _refuse_others_files(folder: Path, names: Collection[str], ours: set[str]) -> None:
    taken = [name for name in names if name not in ours and os.path.lexists(folder / name)]
    paper = folder / PAPER
    if paper.is_symlink() or paper.is_file():
        taken.append(PAPER)
    if taken:
        raise AuditError(
            f"the report would overwrite {folder / taken[0]}, which no {RUN} there lists as part "
            "of an earlier report.\nMove it away, or choose another folder."
        )


def _switch(folder: Path, report: Mapping[str, bytes], earlier: set[str]) -> None:
    work = folder / _WORK
    for side in ("old", "new"):
        (work / side / PAPER).mkdir(parents=True)
    for name, content in report.items():
        (work / "new" / name).write_bytes(content)
    (folder / PAPER).mkdir(exist_ok=True)
    try:
        (work / "current").symlink_to("old", target_is_directory=True)
    except OSError:
        # Windows and FAT have no links. A kill leaves part of one report, which run.json lists.
        for name in earlier - {RUN}:
            (folder / name).unlink()
        for name in sorted(report, key=lambda name: name != RUN):
            (work / "new" / name).replace(folder / name)
        return
    for name in earlier:
        shutil.copy2(folder / name, work / "old" / name)
    for name in sorted(earlier | report.keys()):
        _point(folder / name, _through_current(name), work)
    _point(work / "current", Path("new"), work)


def _through_current(name: str) -> Path:
    return Path("../" * name.count("/"), _WORK, "current", name)


def _point(link: Path, target: Path, work: Path) -> None:
    (work / "link").symlink_to(target)
    (work / "link").replace(link)


def _settle(folder: Path) -> None:
    """Make plain files of whichever report readers see now, and clear the rest away."""
    work = folder / _WORK
    for name in _present(folder):
        link = folder / name
        if link.is_symlink() and link.readlink() == _through_current(name):
            if link.exists():
                (work / "current" / name).replace(link)
            else:
                link.unlink()
    if work.exists():
        with suppress(OSError):
            (folder / PAPER).rmdir()  # only if it is empty
        shutil.rmtree(work)
