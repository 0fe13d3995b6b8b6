"""`tokaudit fetch`."""

from pathlib import Path
from typing import Annotated

import typer

from audit.core.errors import AuditError, UnavailableError, choose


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
    from audit.catalog import entries, store
    from audit.cli import terminal

    progress = terminal.Bars()
    wanted = [choose("catalog name", name, entries.everything()) for name in names or ()]
    if source is not None:
        for entry in store.import_from(source):
            terminal.say(f"imported {entry.name}")
        if absent := [entry.name for entry in wanted if not store.find(entry)]:
            raise AuditError(
                f"{source} holds no file with the checksum of {', '.join(absent)}.\n"
                "Get it exactly as published."
            )
        return
    usual = [e for e in entries.vocabularies().values() if not e.variant_of]
    failures = []
    for entry in wanted or [*usual, entries.corpora()["udhr"]]:
        try:
            with progress.stage(f"Fetching {entry.name}"):
                path = store.fetch(entry)
        except UnavailableError as error:
            failures.append(str(error))
        else:
            terminal.say(f"{entry.name}: {path}")
    if failures:
        raise UnavailableError("\n".join(failures))
