"""Repeating a `run.json`: whether the tokenizers, the text and its documents are that run's."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from audit.adapters import spec as specs
from audit.catalog import hub
from audit.core.display import listing, plural
from audit.core.errors import AuditError, UnavailableError
from audit.core.files import PathLike
from audit.core.tokenizer import Source

_NAMED = 8
_START_ANEW = "or start a new audit without that run.json."


@dataclass(frozen=True)
class Match:
    """How a corpus stands to the recorded one. `None` is what a version 1 record cannot tell."""

    text_matches: bool | None
    documents_match: bool | None
    statement: str
    #: The languages whose text differs, that only the record has, and that only this run has.
    changed: Sequence[str] = ()
    absent: Sequence[str] = ()
    added: Sequence[str] = ()

    @property
    def is_whole(self) -> bool:
        return bool(self.text_matches and self.documents_match)


@dataclass(frozen=True)
class Repeat:
    #: The content of the `run.json`.
    earlier: Mapping[str, Any]
    #: Whether the user named another corpus, or another way to read it.
    is_named_anew: bool

    def source(self, name: str, spec: PathLike, pattern: str | None, alone: bool) -> Source:
        """A tokenizer, from the hub commit that the run had."""
        if isinstance(commit := self._tokenizer(name).get("commit"), str):
            # Where that commit cannot be had, another may hold the same file. The checksum tells.
            with suppress(UnavailableError):
                found = specs.resolve(hub.at_commit(name, commit), pattern, alone)
                return dataclasses.replace(found, name=name)
        return specs.resolve(spec, pattern, alone)

    def check_tokenizers(self, sources: Sequence[Source]) -> list[str]:
        """Refuse one that has changed. The answer is what the user must know of the others."""
        notices = []
        for source in sources:
            then = self._tokenizer(source.name)
            if then and source.runtime and not then.get("folder_sha256"):
                notices.append(
                    f"The recorded run read {source.name} without transformers, and has no "
                    "checksum of its folder. This run has the ids that the model gets, so its "
                    "figures may differ."
                )
            elif then and not _is_as_recorded(source, then):
                raise AuditError(
                    f"{source.name} has changed since the run that is being repeated: its "
                    f"checksum differs.\nRestore it, {_START_ANEW}"
                )
        return notices

    def check_corpus(self, now: Mapping[str, Any]) -> Match:
        """Compare two `corpus` fields. A change that nobody asked for is refused."""
        then = self.earlier["corpus"]
        has_languages = self.earlier["version"] > 1
        match = _by_language(then, now) if has_languages else _by_one_checksum(then, now)
        # Version 1 did not find some corpora's documents, so gaining them is no change of theirs.
        is_sound = match.is_whole if has_languages else match.text_matches
        if not (is_sound or self.is_named_anew):
            raise AuditError(
                f"{now['title']} has changed since the run that is being repeated.\n"
                f"{match.statement}\nRestore it, {_START_ANEW}"
            )
        return match

    def recorded(self, match: Match) -> dict[str, Any]:
        """The `repeats` field of the new `run.json`."""
        identity = {key: self.earlier.get(key) for key in ("signature", "created")}
        return identity | dataclasses.asdict(match)

    def _tokenizer(self, name: str) -> Mapping[str, Any]:
        found = self.earlier["tokenizers"].get(name)
        return found if isinstance(found, dict) else {}


def _is_as_recorded(source: Source, recorded: Mapping[str, Any]) -> bool:
    folder = source.runtime and source.runtime.folder_sha256
    return (recorded.get("sha256"), recorded.get("folder_sha256")) == (source.file_sha256, folder)


def _by_one_checksum(then: Mapping[str, Any], now: Mapping[str, Any]) -> Match:
    if then.get("checksum") == now["checksum"]:
        return Match(True, True, "The text matches the recorded run. Its documents match too.")
    if then.get("checksum") == now["checksum_without_documents"]:
        return Match(
            True,
            False,
            "The text matches the recorded run. Its documents differ: that run knew none, so the "
            "intervals differ, and so may the ranks.",
        )
    return Match(
        None,
        None,
        "The corpus differs from the recorded run's in its text, its documents or the names of "
        "its languages, so the figures may differ. A run.json of version 1 cannot tell which.",
    )


def _by_language(before: Mapping[str, Any], after: Mapping[str, Any]) -> Match:
    then, now = before["checksums"], after["checksums"]
    was = {name: name for name in now if name in then}
    absent = [name for name in then if name not in now]
    # A lone file gives its name to its language, so a copy may hold the same text under another.
    for name in (name for name in now if name not in then):
        twin = next((old for old in absent if then[old]["text"] == now[name]["text"]), None)
        if twin is None and len(then) == len(now) == 1:
            twin = absent[0]
        if twin is not None:
            was[name] = twin
            absent.remove(twin)
    added = [name for name in now if name not in was]
    changed, regrouped = (
        [name for name, old in was.items() if now[name][part] != then[old][part]]
        for part in ("text", "documents")
    )
    renamed = [f"{old} is now called {name}" for name, old in was.items() if name != old]
    aside = f" ({listing(renamed)})" if renamed else ""

    faults = [
        f"{what} {listing(names, _NAMED)}"
        for what, names in {
            "it is altered in": changed,
            "it lacks": absent,
            "it adds": added,
        }.items()
        if names
    ]
    text = f"The text matches the recorded run{aside}."
    if faults:
        text = f"The text differs from the recorded run{aside}: {'; '.join(faults)}."
        if same := [name for name in was if name not in changed]:
            text += f" It is the same in {listing(same, _NAMED)}."
        text += " The figures are not that run's."

    if regrouped:
        where = f" in {listing(regrouped, _NAMED)}" if len(regrouped) < len(now) else ""
        documents = f"Its documents differ{where}, so the intervals differ, and so may the ranks."
    elif not was:
        documents = "Its documents cannot match, as the two runs share no language."
    elif absent or added:
        documents = f"Its documents match in the {plural(len(was), 'language')} that both have."
    else:
        documents = "Its documents match." if faults else "Its documents match too."
    documents_match = bool(was) and not regrouped
    return Match(not faults, documents_match, f"{text} {documents}", changed, absent, added)
