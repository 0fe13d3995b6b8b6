"""Text that a training did not see: choosing it, and counting its tokens."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from operator import length_hint
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from audit.bpe.encode.encoder import OwnTokenizer
from audit.core import limits
from audit.core.batches import in_batches
from audit.core.segments import Corpus, Language, Segments
from audit.core.tally import ratio
from audit.core.tokenizer import Tokenizer
from audit.corpora.unseen import held_out_numbers

ONE_IN = 10
#: No more documents are set aside once they hold this much for each language.
ENOUGH_BYTES = 4 * limits.MIB
#: A language is near its floor if it has at most this many tokens for each piece.
NEAR_FLOOR = 1.1
_SHARD_BYTES = 4 * limits.MIB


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


class Part(NamedTuple):
    segments: Segments
    #: What they translate; in the reference language, themselves.
    reference: Segments | None


@dataclass(frozen=True, eq=False)
class HeldOut:
    parts: Sequence[Part]
    #: By the corpus's name for each, in the corpus's order.
    languages: Mapping[str, Language]
    #: The name of the reference language, if any text is aligned.
    reference: str | None

    def texts(self, language: str | None = None) -> list[str]:
        """Those of one language, or all."""
        own = (part.segments for part in self.parts if language in (None, part.segments.language))
        return [text for segments in own for text in segments.texts]

    def without(self, texts: Collection[str]) -> "HeldOut":
        """A premium is then that of the segments which are left in both languages."""

        @cache
        def rest(segments: Segments) -> Segments:
            return _kept(segments, np.array([text not in texts for text in segments.texts], bool))

        parts = [Part(rest(own), reference and rest(reference)) for own, reference in self.parts]
        parts = [part for part in parts if part.segments.texts]
        left = {part.segments.language for part in parts}
        languages = {name: own for name, own in self.languages.items() if name in left}
        return HeldOut(parts, languages, self.reference if self.reference in left else None)

    def costs(self, tokenizer: Tokenizer, jobs: int = 1) -> dict[str, Cost]:
        return self._totals(lambda texts: tokenizer.encode_batch(texts, jobs=jobs).counts)

    def floors(self, tokenizer: OwnTokenizer) -> dict[str, Cost]:
        """The costs if each piece of the split were one token, which no vocabulary can beat."""
        return self._totals(lambda texts: np.array([len(tokenizer.pieces(t)) for t in texts]))

    def _totals(self, count: Callable[[list[str]], NDArray[np.int64]]) -> dict[str, Cost]:
        @cache
        def counts(segments: Segments) -> NDArray[np.int64]:
            return count(segments.texts)

        sums = {name: np.zeros(len(Cost._fields), np.int64) for name in self.languages}
        for own, reference in self.parts:
            sums[own.language][0] += counts(own).sum()
            if reference:
                _, rows, twins = np.intersect1d(own.numbers, reference.numbers, return_indices=True)
                sums[own.language][1:] += counts(own)[rows].sum(), counts(reference)[twins].sum()
        return {name: Cost(*totals.tolist()) for name, totals in sums.items()}


def uses(tokenizer: Tokenizer, texts: Iterable[str], jobs: int) -> NDArray[np.int64]:
    """How often each id occurs in the encoded texts."""
    counts = np.zeros(tokenizer.vocab_size, np.int64)
    for batch in in_batches(texts, length_hint):
        counts += np.bincount(tokenizer.encode_batch(batch, jobs=jobs).ids, minlength=len(counts))
    return counts


def whole(corpora: Sequence[Corpus]) -> HeldOut:
    """All the text of these corpora."""
    return _held_out(corpora, _parts)


def set_aside(corpora: Sequence[Corpus]) -> HeldOut:
    """One document in ten, by a hash of its number. Translations stay on one side."""
    return _held_out(corpora, _parts_set_aside)


def _held_out(corpora: Sequence[Corpus], parts_of: Callable[[Corpus], Iterator[Part]]) -> HeldOut:
    found = [(corpus, part) for corpus in corpora for part in parts_of(corpus)]
    languages = {p.segments.language: corpus.describe(p.segments.language) for corpus, p in found}
    reference = next((corpus.reference for corpus, part in found if part.reference), None)
    return HeldOut([part for _, part in found], languages, reference)


def _parts(corpus: Corpus) -> Iterator[Part]:
    for shard in corpus.shards(_SHARD_BYTES):
        for own in (segments for segments in shard.parts if segments.texts):
            yield Part(own, own if own.language == corpus.reference else own.reference)


def _parts_set_aside(corpus: Corpus) -> Iterator[Part]:
    def group(part: Part) -> str | None:
        """The aligned languages are one group, and any other is its own."""
        return None if part.reference else part.segments.language

    sizes: dict[str | None, Counter[int]] = defaultdict(Counter)
    members = defaultdict(set)
    for part in _parts(corpus):
        own, by_block = part.segments, sizes[group(part)]
        members[group(part)].add(own.language)
        for block, text in zip(own.blocks.tolist(), own.texts, strict=True):
            by_block[block] += len(text.encode())
    chosen = {key: _blocks(sizes[key], ENOUGH_BYTES * len(members[key])) for key in sizes}
    for part in _parts(corpus):
        blocks = chosen[group(part)]
        if (own := _within(part.segments, blocks)).texts:
            yield Part(own, part.reference and _within(part.reference, blocks))


def _blocks(sizes: Mapping[int, int], enough: int) -> list[int]:
    """The blocks with the lowest hashes. At least one is taken and one left, if there are two."""
    share = held_out_numbers(sizes, ONE_IN)
    return share[: 1 + int(np.searchsorted(np.cumsum([sizes[block] for block in share]), enough))]


def _within(segments: Segments, blocks: Collection[int]) -> Segments:
    return _kept(segments, np.isin(segments.blocks, list(blocks)))


def _kept(segments: Segments, kept: NDArray[np.bool_]) -> Segments:
    texts = list(compress(segments.texts, kept))
    return Segments(segments.language, segments.numbers[kept], texts, segments.blocks[kept])
