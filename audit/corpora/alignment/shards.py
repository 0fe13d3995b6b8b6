"""Cutting streams of texts into shards, which carry their texts to the workers."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np

from audit.core.batches import in_batches
from audit.core.errors import AuditError
from audit.core.segments import BLOCKS, Segments, Shard
from audit.corpora.file import is_blank
from audit.corpora.parts import Part
from audit.corpora.table import Found

# Each language of a shard holds a file open.
_MOST_LANGUAGES = 100

#: The document of each segment, in their order.
Blocks = Callable[[], Iterable[int]]


class Track(NamedTuple):
    """One language's texts in their order, with an empty one for each gap."""

    origin: str
    #: How many segments it has without the empty ones at its end, and with those that are meant.
    length: int
    padded_length: int
    size: int
    texts: Callable[[], Iterable[str]]
    #: Whether they are whole files, of which even one of white space is measured.
    whole: bool = False

    def first(self, length: int) -> Iterator[str]:
        return islice(chain(self.texts(), repeat("")), length)


class _Column(NamedTuple):
    language: str
    whole: bool
    numbers: Sequence[int]
    blocks: Sequence[int]
    texts: Sequence[str]

    def segments(self, reference: Segments | None = None) -> Segments:
        """Set the empty ones apart."""
        kept = {at: t for at, t in enumerate(self.texts) if t and (self.whole or not t.isspace())}
        numbers, blocks = np.array([self.numbers, self.blocks], np.int64)[:, list(kept)]
        empty, texts = len(self.texts) - len(kept), list(kept.values())
        return Segments(self.language, numbers, texts, blocks % BLOCKS, reference, empty)


def _shard(own: Sequence[_Column], reference: _Column | None = None) -> Shard:
    """`reference` is one of `own` in the shard that measures it. In the others it rides along."""
    shared = reference and reference.segments()
    parts = [shared if shared and c is reference else c.segments(shared) for c in own]
    return Shard(parts, sum(size_of(text) for column in own for text in column.texts))


def size_of(text: str) -> int:
    return 1 + len(text.encode())


def aligned(
    tracks: Mapping[str, Track], reference: str, blocks: Blocks, shard_bytes: int
) -> Iterator[Shard]:
    """Shards of few languages and a long range, as the engine's cost is per shard and language."""
    if not tracks[reference].length:
        cause = f"{tracks[reference].origin} holds no text, so it cannot be the reference"
        raise AuditError(f"{cause}.\nPass --reference with another language, or --unaligned.")
    length, least = max(track.length for track in tracks.values()), shard_bytes // _MOST_LANGUAGES
    for group in in_batches(tracks, lambda name: max(tracks[name].size, least), shard_bytes):
        names = list(dict.fromkeys([*group, reference]))
        rows = zip(range(length), blocks(), *(tracks[n].first(length) for n in names), strict=False)
        for batch in in_batches(rows, lambda row: sum(map(size_of, row[2:])), 2 * shard_bytes):
            numbers, own, *texts = zip(*batch, strict=True)
            held = {n: _Column(n, tracks[n].whole, numbers, own, texts.pop(0)) for n in names}
            yield _shard([held[name] for name in group], held[reference])


def _without_blank_end(part: Part) -> Iterator[Found]:
    held = []
    for found in part.found():
        held.append(found)
        if part.layout or part.member.whole or not is_blank(found[1]):
            yield from held
            held = []


def _numbered(parts: Sequence[Part], listed: Sequence[int]) -> Iterator[tuple[str, int, int, str]]:
    """Numbers count on through the files of a language, or of all where records name their own."""
    counts, is_shared = Counter[str](), any(part.is_labelled for part in parts)
    for part in parts:
        for language, text, _, _, _, document in _without_blank_end(part):
            number = counts[series := "" if is_shared else language]
            counts[series] += 1
            block = listed[number] if number < len(listed) else number
            yield language, number, zlib.crc32(document.encode()) if document else block, text


def unaligned(
    parts: Sequence[Part], wanted: Collection[str] | None, listed: Sequence[int], shard_bytes: int
) -> Iterator[Shard]:
    """The texts in the order that they come. `listed` has each line's document, if known."""
    whole = {part.member.name for part in parts if part.member.whole}
    rows = (row for row in _numbered(parts, listed) if wanted is None or row[0] in wanted)
    for batch in in_batches(rows, lambda row: size_of(row[3]), shard_bytes):
        held = defaultdict(list)
        for language, *row in batch:
            held[language].append(row)
        yield _shard([_Column(n, n in whole, *zip(*held[n], strict=True)) for n in held])
