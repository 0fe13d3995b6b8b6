"""Reading corpora as text to train on and text to measure on."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from audit import corpora
from audit.api import mixture
from audit.core.display import listing, plural
from audit.core.errors import AuditError, UnavailableError
from audit.core.files import PathLike, user_path
from audit.core.progress import Progress
from audit.core.segments import Corpus, Entry, Shard
from audit.corpora import Reading, languages
from audit.tools import held_out
from audit.tools.held_out import HeldOut
from audit.tools.seen import Seen


class Text(NamedTuple):
    """What to train on and what to measure on, as `divide` takes them."""

    sources: Sequence[PathLike]
    reading: Reading
    held_out: Sequence[PathLike]
    held_out_split: str | None


class Divided(NamedTuple):
    #: In the order in which `train` reads them. They can be read once.
    training: Iterator[Entry]
    held_out: HeldOut
    #: What the held-out text was taken from.
    corpora: Sequence[Corpus]
    #: Reads the same training text anew, and says nothing of it.
    training_again: Callable[[], Iterator[Entry]]

    def title(self, text: Text) -> str:
        """What the held-out text is."""
        each = [f"{c.title} {c.provenance.get('split', '')}".strip() for c in self.corpora]
        return "documents set aside from " * (not text.held_out) + listing(each)


class Silent(Progress):
    def warn(self, message: str) -> None:
        """Reading the same files for training has said it."""


def divide(
    sources: Sequence[PathLike],
    reading: Reading,
    held_out_sources: Sequence[PathLike],
    held_out_split: str | None,
    progress: Progress,
) -> Divided:
    """Train on `sources` and measure on `held_out_sources`, or else on documents set aside."""
    if held_out_split and not held_out_sources:
        raise AuditError("--held-out-split needs a held-out corpus.\nGive one with --held-out.")
    for source in (*sources, *held_out_sources):
        spec = mixture.named(source)[1]
        if os.fspath(spec) == "-" or user_path(spec).is_fifo():
            raise AuditError(
                "this command reads its text twice, so it takes no pipe.\nSave the text as a file."
            )
    training = mixture.entries(sources, reading, progress)
    again = partial(mixture.entries, sources, reading, Silent())
    if held_out_sources:
        progress.tell("Held-out text:")
        reading = reading.model_copy(update={"split": held_out_split})
        opened = [_open(source, reading, progress, progress) for source in held_out_sources]
        if held_out_split and not any("split" in corpus.provenance for corpus in opened):
            raise AuditError(
                f"{_title(opened)} has no split {held_out_split!r}.\nLeave out --held-out-split."
            )
        if not (found := held_out.whole(opened)).parts:
            raise AuditError(
                f"{_title(opened)} holds no text in {listing(reading.languages) or 'any language'}."
                "\nAdd its names to --languages, or give another --held-out corpus."
            )
        return Divided(training, found, opened, again)

    with progress.stage("Setting documents aside"):
        opened = [_open(source, reading, Silent(), progress) for source in sources]
        found = held_out.set_aside(opened)
    if not (texts := found.texts()):
        raise AuditError(
            f"{_title(opened)} has too few documents to set one aside for measuring.\n"
            "Give more text, or other text with --held-out CORPUS."
        )
    progress.tell(f"Set aside {plural(len(texts), 'text')} to measure on.")
    return Divided(_without(training, found), found, opened, lambda: _without(again(), found))


def warn_of_overlap(seen: Seen, text: Text, progress: Progress) -> None:
    if shares := seen.overlap():
        advice = "Hold out other text." if text.held_out else "Remove the repeated documents."
        progress.warn(
            f"The held-out text overlaps the training text: {listing(shares, 8)}. New text will "
            f"need more tokens than these figures show.\n{advice}"
        )


def named_alike(names: Iterable[str], measured: HeldOut) -> list[str]:
    """The held-out corpus's names for these languages, such as `pol_Latn` for `pl`."""
    return [own for name in sorted(names) for own in languages.matching(name, measured.languages)]


def _open(source: PathLike, reading: Reading, listener: Progress, progress: Progress) -> Corpus:
    """Aligned if it can be. Text to train on is often a file for each language, of any length."""
    name, spec = mixture.named(source)
    if name is not None:
        reading = mixture.whole(reading).model_copy(update={"unaligned": True})
        return _renamed(corpora.open_corpus(spec, reading, listener), name)
    try:
        return corpora.open_corpus(source, reading, listener, False, among_others=True)
    except AuditError as error:
        if reading.reference or reading.unaligned or isinstance(error, UnavailableError):
            raise
        reading = reading.model_copy(update={"unaligned": True})
        opened = corpora.open_corpus(source, reading, listener, False, among_others=True)
        cause = str(error).splitlines()[0]
        progress.warn(
            f"{cause}\nIt is measured without premiums. --unaligned does so without this warning."
        )
        return opened


def _renamed(corpus: Corpus, name: str) -> Corpus:
    def shards(size: int) -> Iterator[Shard]:
        for shard in corpus.shards(size):
            yield shard._replace(parts=[replace(part, language=name) for part in shard.parts])

    return replace(corpus, shards=shards, describe=languages.describe)


def _title(opened: Iterable[Corpus]) -> str:
    return listing([corpus.title for corpus in opened])


def _without(entries: Iterable[Entry], aside: HeldOut) -> Iterator[Entry]:
    # A table's label may be typed in several cases, of which each reading picks its own.
    left = Counter((name.casefold(), t) for name in aside.languages for t in aside.texts(name))
    for entry in entries:
        if left[key := (entry.language.casefold(), entry.text)]:
            left[key] -= 1
        else:
            yield entry
