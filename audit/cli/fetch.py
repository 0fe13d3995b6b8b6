"""`tokaudit fetch`."""

from pathlib import Path
from typing import Annotated

import typer

from audit.cli import terminal


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Catalog names; by default, every vocabulary and the UDHR."),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from",
            help="Import the files with known checksums from this folder, archive or file.",
        ),
    ] = None,
) -> None:
    """Download vocabularies and corpora into the cache, or import them."""
    from audit.catalog import store

    for line in store.fill(names or (), source, terminal.Bars()):
        terminal.say(line)
