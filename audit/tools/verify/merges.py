"""Texts aimed at the merges that two vocabularies order differently.

Two merges in the wrong order show only where they compete for a symbol, which random text may
never make them do.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise, takewhile

from audit.bpe.rules import Rules
from audit.core.tokenizer import Tokenizer

Pair = tuple[bytes, bytes]

_SUSPECTS, _NEIGHBOURS = 100, 200


def _merge_list(tokenizer: Tokenizer, rules: Rules) -> dict[Pair, int]:
    """The rank of each merge, in order; empty for a rank file."""
    ranked = sorted((rank, pair) for pair, (rank, _) in (rules.merges or {}).items())
    tokens = tokenizer.vocabulary.tokens
    return {(tokens[left] or b"", tokens[right] or b""): rank for rank, (left, right) in ranked}


def _out_of_order(listed: dict[Pair, int], rank: Callable[[Pair], int | None]) -> Iterator[Pair]:
    """The merges that `rank` lacks, or has in the other order from a neighbour."""
    ranks = {pair: rank(pair) for pair in listed}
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


def contested(a: tuple[Tokenizer, Rules], b: tuple[Tokenizer, Rules]) -> Iterator[bytes]:
    """Each doubtful merge beside the tokens that could take its left or its right half."""
    lists = [_merge_list(*a), _merge_list(*b)]
    suspects: list[Pair] = []
    for listed, theirs, (_, rules) in zip(lists, lists[::-1], (b, a), strict=True):

        def by_joined(pair: Pair, rules: Rules = rules) -> int | None:
            return rules.whole.get(pair[0] + pair[1])

        rank = by_joined if rules.merges is None else theirs.get
        suspects += islice(_out_of_order(listed, rank), _SUSPECTS)
    if not suspects:
        return
    forwards = sorted(a[0].vocabulary.ordinary.values())
    backwards = sorted(token[::-1] for token in forwards)
    for left, right in dict.fromkeys(suspects):
        for after in _continuations(forwards, right):
            yield left + right + after
        for before in _continuations(backwards, left[::-1]):
            yield before[::-1] + left + right
