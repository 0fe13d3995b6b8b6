"""Repeating a `run.json`: whether the tokenizers, the text and its documents are that run's."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from audit.adapters import spec as specs
from audit.audits.recorded import Checksums, Recorded, RecordedCorpus
from audit.catalog import hub
from audit.core.display import listing
from audit.core.errors import AuditError, UnavailableError
from audit.core.files import PathLike
from audit.core.tokenizer import Source

_NAMED = 8
_MATCHES = "The text matches the recorded run."
_START_ANEW = "or start a new audit without that run.json."


class Match(NamedTuple):
    """How a corpus stands to the recorded one. `None` is what a version 1 record cannot tell."""

    text_matches: bool | None
    documents_match: bool | None
    statement: str
    #: The languages whose text differs, that only the record has, and that only this run has.
    changed: Sequence[str] = ()
    absent: Sequence[str] = ()
    added: Sequence[str] = ()


class Repeat(NamedTuple):
    earlier: Recorded
    #: Whether the user named another corpus, or another way to read it.
    is_named_anew: bool

    def source(self, name: str, spec: PathLike, pattern: str | None, alone: bool) -> Source:
        """A tokenizer, from the hub commit that the run had."""
        if (then := self.earlier.tokenizers.get(name)) and then.commit:
            # Where that commit cannot be had, another may hold the same file. The checksum tells.
            with suppress(UnavailableError):
                found = specs.resolve(hub.at_commit(name, then.commit), pattern, alone)
                return replace(found, name=name)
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

    def check_corpus(self, corpus: Mapping[str, Any]) -> dict[str, Any]:
        """From the new run's `corpus` field, its `repeats`. Refuses a change nobody asked for."""
        then, now = self.earlier.corpus, RecordedCorpus(**corpus)
        is_first = self.earlier.version == 1
        match = _by_one_checksum(then, now) if is_first else _by_language(then, now)
        # Version 1 did not find some corpora's documents, so gaining them is no change of theirs.
        is_unchanged = match.text_matches and (match.documents_match or is_first)
        if not (is_unchanged or self.is_named_anew):
            raise AuditError(
                f"{corpus['title']} has changed since the run that is being repeated.\n"
                f"{match.statement}\nRestore it, {_START_ANEW}"
            )
        return self.earlier.model_dump(include={"signature", "created"}) | match._asdict()


def _by_one_checksum(then: RecordedCorpus, now: RecordedCorpus) -> Match:
    if then.checksum in (now.checksum, now.checksum_without_documents):
        documents_match = then.checksum == now.checksum
        return Match(True, documents_match, f"{_MATCHES} {_of_documents(documents_match)}")
    statement = (
        "The corpus differs from the recorded run's in its text, its documents or the names of "
        "its languages, so the figures may differ. A run.json of version 1 cannot tell which."
    )
    return Match(None, None, statement)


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


def _by_language(earlier: RecordedCorpus, corpus: RecordedCorpus) -> Match:
    then, now = earlier.checksums, corpus.checksums
    was = _former_names(then, now)
    absent = [name for name in then if name not in was.values()]
    added = [name for name in now if name not in was]
    changed = [name for name, old in was.items() if now[name].text != then[old].text]
    regrouped = [name for name, old in was.items() if now[name].documents != then[old].documents]
    kinds = {"it is altered in": changed, "it lacks": absent, "it adds": added}
    faults = [f"{what} {listing(names, _NAMED)}" for what, names in kinds.items() if names]
    text = f"The text differs from the recorded run: {'; '.join(faults)}." if faults else _MATCHES
    documents_match = bool(was) and not regrouped
    statement = f"{text} {_of_documents(documents_match, regrouped)}"
    return Match(not faults, documents_match, statement, changed, absent, added)


def _of_documents(do_match: bool, regrouped: Sequence[str] = ()) -> str:
    if do_match:
        return "Its documents match."
    where = f" in {listing(regrouped, _NAMED)}" if regrouped else ""
    return f"Its documents differ{where}, so the intervals differ, and so may the ranks."
