"""What the catalog knows, read from `configs/vocabularies.toml` and `datasets/*.toml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from audit.core import files

_CONFIGS = ("tokenizer_config", "generation_config", "config")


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
    #: Another way to the same bytes: `from-gpt2` or `from-r50k`.
    rebuild: str | None = None

    @property
    def parts(self) -> list["Entry"]:
        """The files to fetch, of which most entries have one."""
        return [self]


@dataclass(frozen=True)
class VocabularyEntry(Entry):
    #: Its best-known model, where its own name does not say.
    model: str = ""
    pattern: str | None = None
    special: Mapping[str, int] = field(default_factory=dict)
    normalizer: str | None = None
    variant_of: str | None = None
    #: What the publisher's folder would state, by the name of each file.
    configs: Mapping[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class CorpusEntry(Entry):
    #: Where the corpus lies inside its archive.
    folder: str = ""
    licence: str = ""
    citation: str = ""
    caveat: str = ""
    #: In place of an archive: each file's checksum, by the `{path}` that completes `url`.
    files: Mapping[str, str] = field(default_factory=dict)
    #: Whether it holds words with their morphemes, and no text to measure.
    is_gold: bool = False

    @property
    def parts(self) -> list[Entry]:
        parts = []
        for path, sha256 in self.files.items():
            name, url = f"{self.name}/{path.rpartition('/')[2]}", str(self.url).format(path=path)
            parts.append(Entry(name, self.title, self.format, sha256, url))
        return parts or [self]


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
        configs = {f"{file}.json": fields.pop(file) for file in _CONFIGS if file in fields}
        entries[name] = VocabularyEntry(name, **fields, configs=configs)
    return entries


@cache
def _datasets() -> dict[str, CorpusEntry]:
    manifests = sorted(files.bundled("datasets").glob("*.toml"))
    return {path.stem: CorpusEntry(path.stem, **files.read_toml(path)) for path in manifests}


def corpora() -> dict[str, CorpusEntry]:
    return {name: entry for name, entry in _datasets().items() if not entry.is_gold}


def gold() -> dict[str, CorpusEntry]:
    return {name: entry for name, entry in _datasets().items() if entry.is_gold}


def everything() -> dict[str, Entry]:
    return {**vocabularies(), **corpora(), **gold()}


def by_checksum(sha256: str) -> Entry | None:
    """The entry whose file this is. A variant shares its file with an entry listed before it."""
    parts = (part for entry in everything().values() for part in entry.parts)
    return next((part for part in parts if part.sha256 == sha256), None)
