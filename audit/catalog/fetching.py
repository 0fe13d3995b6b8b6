"""Filling the cache from the catalog, and listing what is known by name."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from audit.catalog import entries, store
from audit.core.errors import AuditError, UnavailableError, choose
from audit.core.progress import Progress


def fetch(names: Sequence[str], source: Path | None, progress: Progress) -> Iterator[str]:
    """A line for each entry that is imported from `source`, or else fetched."""
    wanted = [choose("catalog name", name, entries.everything()) for name in names]
    wanted = [part for entry in wanted for part in entry.parts]
    if source is not None:
        yield from (f"imported {entry.name}" for entry in store.import_from(source))
        if absent := ", ".join(entry.name for entry in wanted if not store.find(entry)):
            advice = "Get it exactly as published."
            raise AuditError(f"{source} holds no file with the checksum of {absent}.\n{advice}")
        return
    usual = [entry for entry in entries.vocabularies().values() if not entry.variant_of]
    failures = []
    for entry in wanted or [*usual, entries.corpora()["udhr"]]:
        try:
            with progress.stage(f"Fetching {entry.name}"):
                path = store.fetch(entry)
        except UnavailableError as error:
            failures.append(str(error))
        else:
            yield f"{entry.name}: {path}"
    if failures:
        raise UnavailableError("\n".join(failures))


def listed() -> Iterator[tuple[str, list[tuple[str, bool, str]]]]:
    """For each kind of entry: each one's name, whether it is cached, and its title."""
    kinds: dict[str, Mapping[str, entries.Entry]] = {
        "Vocabulary": entries.vocabularies(),
        "Corpus": entries.corpora(),
        "Gold": entries.gold(),
    }
    for kind, known in kinds.items():
        yield kind, [(e.name, all(map(store.find, e.parts)), e.title) for e in known.values()]
