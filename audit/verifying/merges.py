"""Texts aimed at the merges that two vocabularies order differently.

Two merges in the wrong order show only where they compete for a symbol, which random text may
never make them do.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, takewhile

from audit.bpe.encode.vocabulary import BpeVocabulary

Pair = tuple[bytes, bytes]

_SUSPECTS, _NEIGHBOURS = 100, 200


def _merge_list(bpe: BpeVocabulary) -> dict[Pair, int]:
    """The rank of each listed merge, in order."""
    ranked = sorted((rank, pair) for pair, (rank, _) in (bpe.listed_merges or {}).items())
    return {(bpe.token(left), bpe.token(right)): rank for rank, (left, right) in ranked}


def _out_of_order(bpe: BpeVocabulary, other_bpe: BpeVocabulary) -> Iterator[Pair]:
    """The merges that `other_bpe` lacks, or has in the other order from a neighbour."""
    theirs, is_ranks = _merge_list(other_bpe), other_bpe.listed_merges is None
    ranks = {
        pair: other_bpe.whole.get(b"".join(pair)) if is_ranks else theirs.get(pair)
        for pair in _merge_list(bpe)
    }
    known = [(found, pair) for pair, found in ranks.items() if found is not None]
    for (earlier, one), (later, other) in pairwise(known):
        if earlier > later:
            yield from (one, other)
    yield from (pair for pair, found in ranks.items() if found is None)


def _continuations(ordered: Sequence[bytes], start: bytes) -> list[bytes]:
    """What follows `start` in the shortest tokens that begin with it."""
    later = islice(ordered, bisect_left(ordered, start), None)
    tokens = sorted(takewhile(lambda token: token.startswith(start), later), key=len)
    return [token[len(start) :] for token in tokens[:_NEIGHBOURS]]


def contested(a: BpeVocabulary, b: BpeVocabulary) -> Iterator[bytes]:
    """Each doubtful merge beside the tokens that could take its left or its right half."""
    suspects = [*islice(_out_of_order(a, b), _SUSPECTS), *islice(_out_of_order(b, a), _SUSPECTS)]
    if not suspects:
        return
    forwards = sorted(a.vocabulary.ordinary.values())
    backwards = sorted(token[::-1] for token in forwards)
    for left, right in dict.fromkeys(suspects):
        for after in _continuations(forwards, right):
            yield left + right + after
        for before in _continuations(backwards, left[::-1]):
            yield before[::-1] + left + right
