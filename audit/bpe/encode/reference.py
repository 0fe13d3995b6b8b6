"""Textbook BPE encoding, slow and plain. The fast encoder is tested against it."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

Pair = tuple[int, int]
#: For each pair that merges: the merge's rank and the id that it gives.
MergeList = Mapping[Pair, tuple[int, int]]
#: For two adjacent ids: the merge's rank and the id that it gives, or `None` if they stay apart.
MergeRule = Callable[[int, int], tuple[int, int] | None]


def symbols_of(word: str, over_bytes: bool) -> list[bytes]:
    return [bytes([b]) for b in word.encode()] if over_bytes else [c.encode() for c in word]


class Applied(NamedTuple):
    """One merge made while encoding: the symbol at `right` joined the one at `left`."""

    rank: int
    left: int
    right: int
    #: The ids of those two, and the id that they become.
    pair: Pair
    id: int


def merges_applied(symbols: Sequence[int], rule: MergeRule) -> Iterator[Applied]:
    """The merges of one piece in turn: lowest rank first, and leftmost among equals."""
    ids = dict(enumerate(symbols))  # by the position where each token starts
    after = {position: position + 1 for position in ids}
    before = {position: position - 1 for position in ids}
    queue: list[tuple[int, int, int, Pair]] = []

    def offer(left: int) -> None:
        if left in ids and after[left] in ids:
            pair = ids[left], ids[after[left]]
            if merge := rule(*pair):
                heapq.heappush(queue, (merge[0], left, merge[1], pair))

    for position in range(len(symbols)):
        offer(position)
    while queue:
        rank, left, merged, pair = heapq.heappop(queue)
        right = after[left]
        if (ids.get(left), ids.get(right)) != pair:
            continue  # a merge beside it has used one of the two
        ids[left] = merged
        del ids[right]
        after[left] = after[right]
        before[after[left]] = left
        yield Applied(rank, left, right, pair, merged)
        offer(before[left])
        offer(left)


def merge(symbols: Sequence[int], rule: MergeRule) -> list[int]:
    """The ids that are left when no adjacent pair merges any more."""
    ids = dict(enumerate(symbols))
    for applied in merges_applied(symbols, rule):
        ids[applied.left] = applied.id
        del ids[applied.right]
    return list(ids.values())


def rule_of_ranks(ranks: Mapping[bytes, int]) -> MergeRule:
    """A rank file has no merge list: any two tokens merge if their joined bytes are a token."""
    tokens = {rank: token for token, rank in ranks.items()}

    def rule(left: int, right: int) -> tuple[int, int] | None:
        rank = ranks.get(tokens[left] + tokens[right])
        return None if rank is None else (rank, rank)

    return rule
