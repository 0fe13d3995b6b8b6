"""Tie rules: which of several equally frequent pairs is merged. The smallest key wins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from audit.core.spelling import STAND_IN

SortKey = tuple[Any, ...]


@dataclass(frozen=True)
class Candidate:
    """One of the most frequent pairs."""

    left: bytes
    right: bytes
    #: Base symbols are numbered by byte value or code point order, and merged tokens follow them.
    left_id: int
    right_id: int
    #: Smaller for a pair that first occurs earlier in the corpus as it is now segmented.
    position: int
    over_bytes: bool
    seed: int = 0


def first_seen(pair: Candidate) -> SortKey:
    """Prefer the pair that occurs first, as minbpe and `tiktoken._educational` do."""
    return (pair.position,)


def huggingface(pair: Candidate) -> SortKey:
    """Prefer the smallest ids, with bytes numbered in the order of their printable stand-ins."""
    ids = (pair.left_id, pair.right_id)
    return tuple((0, STAND_IN[i]) if pair.over_bytes and i < 256 else (1, i) for i in ids)


def rustbpe(pair: Candidate) -> SortKey:
    """Prefer the smallest ids, with bytes numbered by value."""
    return (pair.left_id, pair.right_id)


def sentencepiece(pair: Candidate) -> SortKey:
    """Prefer the shortest result in base symbols, then the smallest string."""
    joined = pair.left + pair.right
    return (len(joined) if pair.over_bytes else len(joined.decode()), joined)


def subword_nmt(pair: Candidate) -> SortKey:
    """Prefer the pair that sorts last, as Sennrich's learn_bpe does."""
    return (_descending(pair.left), _descending(pair.right))


def seeded_random(pair: Candidate) -> SortKey:
    """Prefer the smallest SplitMix64 hash of the two ids and the seed."""
    mask = (1 << 64) - 1
    mixed = ((pair.left_id << 32 | pair.right_id) + (pair.seed + 1) * 0x9E3779B97F4A7C15) & mask
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 & mask
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB & mask
    return (mixed ^ mixed >> 31,)


def _descending(token: bytes) -> tuple[int, ...]:
    # The closing 1 is above every negated byte, so a prefix comes after what extends it.
    return (*(-byte for byte in token), 1)


#: The rules that other trainers follow.
LIBRARY_RULES: dict[str, Callable[[Candidate], SortKey]] = {
    "first-seen": first_seen,
    "huggingface": huggingface,
    "rustbpe": rustbpe,
    "sentencepiece": sentencepiece,
    "subword-nmt": subword_nmt,
}
RULES = LIBRARY_RULES | {"random": seeded_random}
