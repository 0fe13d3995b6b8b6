"""Dividing corpora into text to learn from and text to measure on, and counting the latter."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from audit import corpora
from audit.bpe.encode.encoder import OwnTokenizer
from audit.building.texts import Texts, from_entries
from audit.core import limits
from audit.core.batches import in_batches
from audit.core.display import listing, plural
from audit.core.errors import AuditError, UnavailableError, first_line
from audit.core.files import PathLike, user_path
from audit.core.progress import Progress, Silent
from audit.core.segments import Corpus, Entry, Language, Segments
from audit.core.tally import ratio
from audit.core.tokenizer import Tokenizer
from audit.corpora import Reading, languages, unseen

#: Without a held-out corpus, one document in so many is set aside.
ONE_IN = 10
#: No more documents are set aside once they hold this much for each language.
ENOUGH_BYTES = 4 * limits.MIB
#: A language is near its floor if it has at most this many tokens for each piece.
NEAR_FLOOR = 1.1
_SHARD_BYTES = 4 * limits.MIB

#: A text, and the reference language's text that it translates, if there is one.
Pair = tuple[str, str | None]


class Corpora(NamedTuple):
    """What a command is given to learn from, and to measure on."""

    training: Sequence[PathLike]
    reading: Reading
    #: If there are none, documents of the training text are set aside.
    held_out: Sequence[PathLike] = ()
    held_out_split: str | None = None

    @property
    def held_out_reading(self) -> Reading:
        return self.reading.model_copy(update={"split": self.held_out_split})

    def entries(self, progress: Progress | None = None) -> Iterator[Entry]:
        """All of the training text. Only its first reading needs to be described to the user."""
        listener = progress or Silent()
        return corpora.entries_of(self.training, self.reading, listener, for_training=True)

    def texts(self) -> Texts:
        return from_entries(self.entries())


class Cost(NamedTuple):
    """One language's held-out tokens."""

    tokens: int
    #: The tokens of those segments that translate the reference language's, and of the latter.
    aligned: int
    reference: int

    @property
    def premium(self) -> float:
        """Missing for text that translates nothing."""
        return ratio(self.aligned, self.reference)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Text to measure on, of which the training sees none."""

    #: Both are by the corpus's name for each language, in the corpus's order.
    pairs: Mapping[str, Sequence[Pair]]
    languages: Mapping[str, Language]
    #: The name of the reference language, if any text is aligned.
    reference: str | None
    #: Where it came from, as a phrase, and how to cite that.
    title: str
    citation: str

    def texts(self, *languages: str) -> list[str]:
        """Those of some languages, or of all."""
        return [text for name in languages or self.pairs for text, _ in self.pairs[name]]

    def names_for(self, names: Iterable[str]) -> list[str]:
        """Its own names for these languages, such as `pol_Latn` for `pl`."""
        return [own for name in sorted(names) for own in languages.matching(name, self.languages)]

    def costs(self, tokenizer: Tokenizer, jobs: int = 1) -> dict[str, Cost]:
        return self._costs(lambda texts: tokenizer.encode_batch(texts, jobs=jobs).counts.tolist())

    def floors(self, tokenizer: OwnTokenizer) -> dict[str, Cost]:
        """The costs if each piece of the split were one token, which no vocabulary can beat."""
        return self._costs(lambda texts: [len(tokenizer.pieces(text)) for text in texts])

    def _costs(self, count: Callable[[list[str]], list[int]]) -> dict[str, Cost]:
        originals = (original for own in self.pairs.values() for _, original in own if original)
        tokens: dict[str, int] = {}
        for batch in in_batches(dict.fromkeys(chain(self.texts(), originals))):
            tokens.update(zip(batch, count(batch), strict=True))
        return {
            name: Cost(
                sum(tokens[text] for text, _ in own),
                sum(tokens[text] for text, original in own if original),
                sum(tokens[original] for _, original in own if original),
            )
            for name, own in self.pairs.items()
        }


class Divided(NamedTuple):
    #: Reads the training text, without the documents that were set aside.
    training: Callable[[], Texts]
    #: The training text's languages and its SHA-256.
    names: set[str]
    checksum: str
    held_out: HeldOut
    #: The held-out languages of which nothing is left, as the training text has all of it.
    emptied: Sequence[str]


def divide(given: Corpora, progress: Progress, steering: Iterable[str] = ()) -> Divided:
    """Held-out text that the training would see is taken out. It also sees `steering`."""
    for source in (*given.training, *given.held_out):
        spec = corpora.named(source)[1]
        if os.fspath(spec) == "-" or user_path(spec).is_fifo():
            raise AuditError(
                "this command reads its text twice, so it takes no pipe.\nSave the text as a file."
            )
    if given.held_out_split and not given.held_out:
        raise AuditError("--held-out-split needs a held-out corpus.\nGive one with --held-out.")
    entries = given.entries(progress)
    found = _read_held_out(given, progress) if given.held_out else _set_aside(given, progress)
    aside = {} if given.held_out else found.pairs
    names, digest = set[str](), hashlib.sha256()

    def training_texts() -> Iterator[str]:
        for entry in _leaving_out(aside, entries):
            names.add(entry.language)
            digest.update(entry.text.encode() + b"\xff")
            yield entry.text

    with progress.stage("Comparing the held-out text with the training text"):
        left = _without(found, unseen.seen(found.texts(), chain(training_texts(), steering)))
    taken, emptied = [], []
    for name, language in found.languages.items():
        before, after = len(found.pairs[name]), len(left.pairs.get(name, ()))
        if after < before:
            taken.append(f"{before - after:,} of {before:,} in {language.name}")
        if not after:
            emptied.append(language.name)
    if taken:
        progress.tell(f"Held-out texts taken out, as the training sees them: {listing(taken, 8)}.")

    def training() -> Texts:
        return from_entries(_leaving_out(aside, given.entries()))

    return Divided(training, names, digest.hexdigest(), left, emptied)


def _read_held_out(given: Corpora, progress: Progress) -> HeldOut:
    progress.tell("Held-out text:")
    opened = [_open(spec, given.held_out_reading, progress, progress) for spec in given.held_out]
    titles = listing([corpus.title for corpus in opened])
    if given.held_out_split and not any("split" in corpus.provenance for corpus in opened):
        raise AuditError(
            f"{titles} has no split {given.held_out_split!r}.\nLeave out --held-out-split."
        )
    found = _gather(opened, is_whole=True)
    if not found.pairs:
        raise AuditError(
            f"{titles} holds no text in {listing(given.reading.languages) or 'any language'}.\n"
            "Add its names to --languages, or give another --held-out corpus."
        )
    return found


def _set_aside(given: Corpora, progress: Progress) -> HeldOut:
    with progress.stage("Setting documents aside"):
        opened = [_open(spec, given.reading, Silent(), progress) for spec in given.training]
        found = _gather(opened, is_whole=False)
    if not found.pairs:
        raise AuditError(
            f"{listing([corpus.title for corpus in opened])} has too few documents to set one "
            "aside for measuring.\n"
            "Give more text, other text with --held-out CORPUS, or --unit line for a long file."
        )
    progress.tell(f"Set aside {plural(len(found.texts()), 'text')} to measure on.")
    return found


def _open(spec: PathLike, reading: Reading, listener: Progress, progress: Progress) -> Corpus:
    """Aligned if it can be. Text to train on is often a file for each language, of any length."""
    opening = partial(corpora.open_corpus, spec, among_others=True, for_training=True)
    try:
        return opening(reading, listener, needs_reference=False)
    except AuditError as error:
        if reading.reference or reading.unaligned or isinstance(error, UnavailableError):
            raise
        reading = reading.model_copy(update={"unaligned": True})
        opened = opening(reading, listener, needs_reference=False)
        progress.tell(f"{first_line(error)}. It is measured without premiums.")
        return opened


def _parts(corpus: Corpus) -> Iterator[tuple[Segments, Segments | None]]:
    """Each language's segments, with those they translate: in the reference, themselves."""
    for shard in corpus.shards(_SHARD_BYTES):
        for own in shard.parts:
            if own.texts:
                yield own, own if own.language == corpus.reference else own.reference


def _gather(opened: Sequence[Corpus], is_whole: bool) -> HeldOut:
    """All the text of these corpora, or else that of the documents which are set aside."""
    pairs, described, reference = defaultdict[str, list[Pair]](list), {}, None
    for corpus in opened:
        chosen = None if is_whole else _documents_to_set_aside(corpus)
        for own, twin in _parts(corpus):
            name = own.language
            originals = dict(zip(twin.numbers.tolist(), twin.texts, strict=True)) if twin else {}
            rows = zip(own.texts, own.numbers.tolist(), own.blocks.tolist(), strict=True)
            if kept := [
                (text, originals.get(number))
                for text, number, block in rows
                if chosen is None or block in chosen[None if twin else name]
            ]:
                pairs[name] += kept
                described[name] = corpus.describe(name)
                if twin and not reference:
                    reference = corpus.reference
    titles = listing([f"{c.title} {c.provenance.get('split', '')}".strip() for c in opened])
    title = titles if is_whole else f"documents set aside from {titles}"
    citation = " ".join(dict.fromkeys(corpus.citation for corpus in opened if corpus.citation))
    return HeldOut(dict(pairs), described, reference, title, citation)


def _documents_to_set_aside(corpus: Corpus) -> dict[str | None, set[int]]:
    """Their blocks, by language. All aligned languages give up the same ones, under `None`."""
    sizes: dict[str | None, Counter[int]] = defaultdict(Counter)
    members = defaultdict(set)
    for own, twin in _parts(corpus):
        group = None if twin else own.language
        members[group].add(own.language)
        for block, text in zip(own.blocks.tolist(), own.texts, strict=True):
            sizes[group][block] += len(text.encode())
    chosen = {}
    for group, by_block in sizes.items():
        blocks = unseen.held_out_numbers(by_block, ONE_IN)
        so_far = np.cumsum([by_block[block] for block in blocks])
        last = np.searchsorted(so_far, ENOUGH_BYTES * len(members[group]))
        chosen[group] = set(blocks[: last + 1])
    return chosen


def _leaving_out(aside: Mapping[str, Sequence[Pair]], entries: Iterable[Entry]) -> Iterator[Entry]:
    # A table's label may be typed in several cases, of which each reading picks its own.
    left = Counter((name.casefold(), text) for name in aside for text, _ in aside[name])
    for entry in entries:
        if left[key := (entry.language.casefold(), entry.text)]:
            left[key] -= 1
        else:
            yield entry


def _without(found: HeldOut, seen: Collection[str]) -> HeldOut:
    """A premium is then that of the segments which are left in both languages."""
    pairs = {}
    for name, own in found.pairs.items():
        if kept := [(t, None if twin in seen else twin) for t, twin in own if t not in seen]:
            pairs[name] = kept
    described = {name: found.languages[name] for name in pairs}
    reference = found.reference if found.reference in pairs else None
    return HeldOut(pairs, described, reference, found.title, found.citation)
