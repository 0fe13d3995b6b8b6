"""Reading corpora as text to train on and text to measure on."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from audit import corpora
from audit.building import unseen as held_out
from audit.building.unseen import HeldOut
from audit.core.display import listing, plural
from audit.core.errors import AuditError, UnavailableError, first_line
from audit.core.files import PathLike, user_path
from audit.core.progress import Progress, Silent
from audit.core.segments import Corpus, Entry
from audit.corpora import Reading, languages
from audit.corpora import unseen as overlap


class Text(NamedTuple):
    """What to train on and what to measure on, as `divide` takes them."""

    sources: Sequence[PathLike]
    reading: Reading
    held_out: Sequence[PathLike]
    held_out_split: str | None


class Divided(NamedTuple):
    #: In the order in which `train` reads them. They can be read once.
    training: Iterator[Entry]
    #: Less the texts that the training text has too.
    held_out: HeldOut
    #: What the held-out text was taken from.
    corpora: Sequence[Corpus]
    #: Reads the same training text anew, and says nothing of it.
    training_again: Callable[[], Iterator[Entry]]
    #: The training text's languages and its SHA-256.
    names: set[str]
    checksum: str
    #: The held-out languages of which nothing is left, as the training text has all of it.
    emptied: Sequence[str]

    def title(self, text: Text) -> str:
        """What the held-out text is."""
        each = [f"{c.title} {c.provenance.get('split', '')}".strip() for c in self.corpora]
        return "documents set aside from " * (not text.held_out) + listing(each)


def divide(
    sources: Sequence[PathLike],
    reading: Reading,
    held_out_sources: Sequence[PathLike],
    held_out_split: str | None,
    progress: Progress,
    steering: Iterable[str] = (),
) -> Divided:
    """Train on `sources` and measure on `held_out_sources`, or else on documents set aside.

    `steering` is more text that the training sees.
    """
    if held_out_split and not held_out_sources:
        raise AuditError("--held-out-split needs a held-out corpus.\nGive one with --held-out.")
    for source in (*sources, *held_out_sources):
        spec = corpora.named(source)[1]
        if os.fspath(spec) == "-" or user_path(spec).is_fifo():
            raise AuditError(
                "this command reads its text twice, so it takes no pipe.\nSave the text as a file."
            )
    training = corpora.entries_of(sources, reading, progress, for_training=True)
    again = partial(corpora.entries_of, sources, reading, Silent(), for_training=True)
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
        return _apart(training, found, opened, again, steering, progress)

    with progress.stage("Setting documents aside"):
        opened = [_open(source, reading, Silent(), progress) for source in sources]
        found = held_out.set_aside(opened)
    if not (texts := found.texts()):
        raise AuditError(
            f"{_title(opened)} has too few documents to set one aside for measuring.\n"
            "Give more text, other text with --held-out CORPUS, or --unit line for a long file."
        )
    progress.tell(f"Set aside {plural(len(texts), 'text')} to measure on.")
    rest = _without(training, found)
    return _apart(rest, found, opened, lambda: _without(again(), found), steering, progress)


def _apart(
    training: Iterator[Entry],
    found: HeldOut,
    opened: Sequence[Corpus],
    again: Callable[[], Iterator[Entry]],
    steering: Iterable[str],
    progress: Progress,
) -> Divided:
    """Take out of the held-out text what the training will see."""
    names, digest = set[str](), hashlib.sha256()

    def texts() -> Iterator[str]:
        for entry in again():
            names.add(entry.language)
            digest.update(entry.text.encode() + b"\xff")
            yield entry.text

    with progress.stage("Comparing the held-out text with the training text"):
        left = found.without(overlap.seen(found.texts(), chain(texts(), steering)))
    taken = [
        f"{count:,} of {len(found.texts(name)):,} in {language.name}"
        for name, language in found.languages.items()
        if (count := len(found.texts(name)) - len(left.texts(name)))
    ]
    if taken:
        progress.tell(f"Held-out texts taken out, as the training sees them: {listing(taken, 8)}.")
    emptied = [own.name for name, own in found.languages.items() if name not in left.languages]
    return Divided(training, left, opened, again, names, digest.hexdigest(), emptied)


def named_alike(names: Iterable[str], measured: HeldOut) -> list[str]:
    """The held-out corpus's names for these languages, such as `pol_Latn` for `pl`."""
    return [own for name in sorted(names) for own in languages.matching(name, measured.languages)]


def _open(source: PathLike, reading: Reading, listener: Progress, progress: Progress) -> Corpus:
    """Aligned if it can be. Text to train on is often a file for each language, of any length."""
    opening = partial(corpora.open_corpus, source, among_others=True, for_training=True)
    try:
        return opening(reading, listener, needs_reference=False)
    except AuditError as error:
        if reading.reference or reading.unaligned or isinstance(error, UnavailableError):
            raise
        reading = reading.model_copy(update={"unaligned": True})
        opened = opening(reading, listener, needs_reference=False)
        progress.tell(f"{first_line(error)}. It is measured without premiums.")
        return opened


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
