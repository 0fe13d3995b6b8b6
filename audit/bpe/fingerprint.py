"""A small sample of a training text's lines, as hashes, to tell whether other text overlaps it.

A line is in the sample if its CRC-32 is under a ceiling, which falls until few enough lines are.
Any other text is sampled by the same rule, so the share of its sampled lines that are known
estimates the share of all its lines that were trained on.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from audit.core.batches import in_batches
from audit.core.tokenizer import well_formed

MOST_LINES = 4096
#: Shorter lines are common to unrelated texts, and could be found by trying every guess.
LEAST_BYTES = 20
HASH_BYTES = 4
EVERY_LINE = 1 << 32


def _sampled(texts: Sequence[str], ceiling: int) -> Iterator[tuple[int, bytes]]:
    """The CRC and the hash of each line in the sample. Line ends do not count."""
    try:
        joined = "\n".join(texts).encode()
    except (TypeError, UnicodeEncodeError):
        joined = "\n".join(map(well_formed, texts)).encode()
    lines = joined.replace(b"\r", b"").split(b"\n")
    checks = np.fromiter(map(zlib.crc32, lines), np.int64, len(lines))
    for row in np.flatnonzero(checks < ceiling).tolist():
        if len(lines[row].strip()) >= LEAST_BYTES:
            yield int(checks[row]), hashlib.blake2b(lines[row], digest_size=HASH_BYTES).digest()


class Fingerprint(NamedTuple):
    ceiling: int
    hashes: frozenset[bytes]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        sampler = Sampler()
        for batch in in_batches(texts):
            sampler.add(batch)
        return cls(*sampler.fingerprint())

    def shared(self, texts: Sequence[str]) -> tuple[int, int]:
        """How many of the sampled lines of these texts are known, and how many were sampled."""
        known = [digest in self.hashes for _, digest in _sampled(texts, self.ceiling)]
        return sum(known), len(known)


class Sampler:
    """The result depends on the set of lines alone, not on their order or their batches."""

    def __init__(self) -> None:
        self._ceiling, self._lines = EVERY_LINE, set[tuple[int, bytes]]()

    def add(self, texts: Sequence[str]) -> None:
        self._lines.update(_sampled(texts, self._ceiling))
        while len(self._lines) > MOST_LINES:
            self._ceiling = self._ceiling * 7 // 8
            self._lines = {line for line in self._lines if line[0] < self._ceiling}

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._ceiling, frozenset(digest for _, digest in self._lines))
