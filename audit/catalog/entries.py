"""What the catalog knows, read from `configs/vocabularies.toml` and `datasets/*.toml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from audit.core import files


@dataclass(frozen=True)
class Entry:
    """One file that a publisher offers, at a URL or inside a wheel."""

    name: str
    title: str
    format: str
    sha256: str | None = None
    url: str | None = None
    wheel: str | None = None
    #: The file's place in the wheel. Without it, the wheel itself is the file.
    member: str | None = None
    #: A key of `rebuild.RECIPES`: another way to the same bytes.
    rebuild: str | None = None


@dataclass(frozen=True)
class VocabularyEntry(Entry):
    pattern: str | None = None
    special: Mapping[str, int] = field(default_factory=dict)
    normalizer: str | None = None
    variant_of: str | None = None


@dataclass(frozen=True)
class CorpusEntry(Entry):
    #: Where the corpus lies inside its archive.
    folder: str = ""
    licence: str = ""
    citation: str = ""
    caveat: str = ""


def _special_tokens(runs: list[dict[str, Any]]) -> dict[str, int]:
    special: dict[str, int] = {}
    for run in runs:
        names = run.get("names") or [
            run["numbered"].format(run["from"] + i) for i in range(run["count"])
        ]
        special |= {name: id for id, name in enumerate(names, run["first"])}
    return special


@cache
def vocabularies() -> dict[str, VocabularyEntry]:
    tables = files.read_toml(files.bundled("configs") / "vocabularies.toml")
    entries = {}
    for name, table in tables.items():
        fields = tables.get(table.get("variant_of"), {}) | table
        fields["special"] = _special_tokens(fields.get("special", []))
        entries[name] = VocabularyEntry(name, **fields)
    return entries


@cache
def corpora() -> dict[str, CorpusEntry]:
    manifests = sorted(files.bundled("datasets").glob("*.toml"))
    return {path.stem: CorpusEntry(path.stem, **files.read_toml(path)) for path in manifests}


def everything() -> dict[str, Entry]:
    return {**vocabularies(), **corpora()}


def by_checksum(sha256: str) -> Entry | None:
    """The entry whose file this is. A variant shares its file with an entry listed before it."""
    return next((entry for entry in everything().values() if entry.sha256 == sha256), None)
