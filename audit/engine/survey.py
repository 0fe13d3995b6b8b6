"""What is counted of a corpus whatever the tokenizer: its size, its checksum and its samples."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from audit.core.segments import BLOCKS, Segments, Size, utf8
from audit.core.tally import Tally, Top, mixed

_CHECKSUM_BYTES = 16
_HIGHEST_PRIORITY = 2**63 - 1


@dataclass(frozen=True)
class Sampling:
    """The segments whose numbers hash lowest, up to a size. Translations hash alike."""

    size: int
    language: str | None = None
    without: frozenset[str] = frozenset()
    #: Nothing that hashes above this can still get in, so a shard need not send it back.
    cutoff: int = _HIGHEST_PRIORITY

    def take(self, segments: Segments) -> Top:
        priorities = mixed(segments.numbers)
        name = segments.language
        is_sampled = self.language in (None, name) and name not in self.without
        wanted = (priorities <= self.cutoff) & is_sampled
        items = (
            (int(priorities[i]), name, int(segments.numbers[i]), segments.derived(utf8)[i])
            for i in np.flatnonzero(wanted)
        )
        return Top.of(self.size, items, by_size=True)

    def narrowed(self, so_far: Top) -> "Sampling":
        is_full = sum(len(item[-1]) for item in so_far.items) >= self.size
        return replace(self, cutoff=so_far.items[-1][0]) if is_full else self


class Survey(Tally):
    sizes: dict[str, Size] = field(default_factory=dict)
    checksum: int = 0
    checksum_without_documents: int = 0
    #: By language, of its `text` and of its `documents`.
    checksums: dict[str, dict[str, int]] = field(default_factory=dict)
    samples: dict[str, Top] = field(default_factory=dict)


def _summed(messages: Iterable[bytes]) -> int:
    """A checksum that adds up, so it does not depend on the shards."""
    return sum(int.from_bytes(hashlib.sha256(m).digest()[:_CHECKSUM_BYTES]) for m in messages)


def _whole(segments: Segments, blocks: NDArray[np.int64]) -> int:
    language = segments.language.encode("utf-8", "surrogatepass")
    return _summed(
        b"%b\0%d\0%d\0%b" % (language, number, block, text)
        for number, block, text in zip(
            segments.numbers.tolist(), blocks.tolist(), segments.derived(utf8), strict=True
        )
    )


def content(segments: Segments) -> tuple[int, int]:
    """The size in bytes, and one checksum of the language's name, the text and its documents."""
    return sum(map(len, segments.derived(utf8))), _whole(segments, segments.blocks)


def _without_documents(segments: Segments) -> int:
    """That checksum, had each segment been a document of its own."""
    blocks = segments.numbers % BLOCKS
    is_so = np.array_equal(blocks, segments.blocks)
    return segments.derived(content)[1] if is_so else _whole(segments, blocks)


def _checksums(segments: Segments) -> dict[str, int]:
    """Of the text alone, and of its documents alone."""
    numbered = zip(segments.numbers.tolist(), segments.derived(utf8), strict=True)
    return {
        "text": _summed(b"%d\0%b" % (number, text) for number, text in numbered),
        "documents": sum(mixed(segments.numbers * BLOCKS + segments.blocks).tolist()),
    }


def checksum_text(checksum: int) -> str:
    return (checksum % (1 << 8 * _CHECKSUM_BYTES)).to_bytes(_CHECKSUM_BYTES).hex()


def of(segments: Segments, samplings: dict[str, Sampling]) -> Survey:
    name, (size, checksum) = segments.language, segments.derived(content)
    return Survey(
        {name: Size(len(segments.texts), size, segments.empty)},
        checksum,
        segments.derived(_without_documents),
        {name: segments.derived(_checksums)},
        {kind: sampling.take(segments) for kind, sampling in samplings.items()},
    )
