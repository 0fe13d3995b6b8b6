"""`tokaudit cache`."""

import shutil
from typing import Annotated

import typer

from audit.cli import terminal
from audit.core import eviction, files


def command(
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete the cached results. Downloads are kept.")
    ] = False,
    clear_downloads: Annotated[
        bool, typer.Option("--clear-downloads", help="Delete the vocabularies and corpora.")
    ] = False,
) -> None:
    """Show what the cache holds, or clear it."""
    parts = {
        "results": ("counts, and tables of vocabularies", clear),
        "downloads": ("vocabularies and corpus archives", clear_downloads),
        "unpacked": ("corpora taken out of their archives", clear_downloads),
    }
    rows = []
    for name, (content, doomed) in parts.items():
        folder = files.cache_folder() / name
        with files.os_errors("write" if doomed else "read", folder):
            if doomed and folder.exists():
                shutil.rmtree(folder)
            sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
        rows.append((name, f"{len(sizes):,}", f"{sum(sizes) / 1e6:,.1f}", content))
    terminal.say(str(files.cache_folder()))
    terminal.table(["Folder", ">Files", ">MB", "Holds"], rows)
    terminal.say(
        f"Results and unpacked corpora may each take {eviction.cap() / 1e6:,.0f} MB. "
        "TOKAUDIT_CACHE_MB sets that."
    )
