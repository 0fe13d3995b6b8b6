"""Repeating a `run.json`: whether the tokenizers, the text and its documents are that run's."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from audit.adapters import spec as specs
from audit.audits.recorded import Checksums, Recorded, RecordedCorpus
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
    earlier: Recorded
    #: Whether the user named another corpus, or another way to read it.
    is_named_anew: bool

    def source(self, name: str, spec: PathLike, pattern: str | None, alone: bool) -> Source:
        """A tokenizer, from the hub commit that the run had."""
        if (then := self.earlier.tokenizers.get(name)) and then.commit:
            # Where that commit cannot be had, another may hold the same file. The checksum tells.
            with suppress(UnavailableError):
                found = specs.resolve(hub.at_commit(name, then.commit), pattern, alone)
                return dataclasses.replace(found, name=name)
        return specs.resolve(spec, pattern, alone)

    def check_tokenizers(self, sources: Sequence[Source]) -> list[str]:
        """Refuse one that has changed. Returns warnings about the others."""
        notices = []
        for source in sources:
            if not (then := self.earlier.tokenizers.get(source.name)):
                continue
            folder_sha256 = source.runtime.folder_sha256 if source.runtime else None
            if source.runtime and not then.folder_sha256:
                notices.append(
                    f"The recorded run read {source.name} without transformers, and has no "
                    "checksum of its folder. This run has the ids that the model gets, so its "
                    "figures may differ."
                )
            elif (then.sha256, then.folder_sha256) != (source.file_sha256, folder_sha256):
                raise AuditError(
                    f"{source.name} has changed since the run that is being repeated: its "
                    f"checksum differs.\nRestore it, {_START_ANEW}"
                )
        return notices

    def check_corpus(self, corpus: Mapping[str, Any]) -> Match:
        """Compare the new run's `corpus` field. A change that nobody asked for is refused."""
        then, now = self.earlier.corpus, RecordedCorpus(**corpus)
        if self.earlier.version == 1:
            match = _by_one_checksum(then, now)
            # It did not find some corpora's documents, so gaining them is no change of theirs.
            is_sound = match.text_matches
        else:
            match = _by_language(then.checksums, now.checksums)
            is_sound = match.is_whole
        if not (is_sound or self.is_named_anew):
            raise AuditError(
                f"{corpus['title']} has changed since the run that is being repeated.\n"
                f"{match.statement}\nRestore it, {_START_ANEW}"
            )
        return match

    def recorded(self, match: Match) -> dict[str, Any]:
        """The `repeats` field of the new `run.json`."""
        return self.earlier.model_dump(include={"signature", "created"}) | dataclasses.asdict(match)


def _by_one_checksum(then: RecordedCorpus, now: RecordedCorpus) -> Match:
    if then.checksum == now.checksum:
        return Match(True, True, "The text matches the recorded run. Its documents match too.")
    if then.checksum == now.checksum_without_documents:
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


def _former_names(then: Mapping[str, Checksums], now: Mapping[str, Checksums]) -> dict[str, str]:
    """For each language that both runs have, its name in the earlier one.

    A lone file gives its name to its language, so a copy may hold the same text under another.
    """
    if len(then) == len(now) == 1:
        return dict(zip(now, then, strict=True))
    was = {name: name for name in now if name in then}
    for name in [name for name in now if name not in then]:
        twins = (old for old in then if then[old].text == now[name].text)
        if unmatched := [old for old in twins if old not in was.values()]:
            was[name] = unmatched[0]
    return was


def _by_language(then: Mapping[str, Checksums], now: Mapping[str, Checksums]) -> Match:
    was = _former_names(then, now)
    absent = [name for name in then if name not in was.values()]
    added = [name for name in now if name not in was]
    changed = [name for name, old in was.items() if now[name].text != then[old].text]
    regrouped = [name for name, old in was.items() if now[name].documents != then[old].documents]
    renamed = [f"{old} is now called {name}" for name, old in was.items() if name != old]
    aside = f" ({listing(renamed)})" if renamed else ""

    kinds = {"it is altered in": changed, "it lacks": absent, "it adds": added}
    faults = [f"{what} {listing(names, _NAMED)}" for what, names in kinds.items() if names]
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
