"""Textbook BPE, slow and plain. The fast code is tested against it."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from audit.bpe import split, ties
from audit.bpe.recipe import BYTE_ALPHABET, Learned, Recipe, Step
from audit.core.tokenizer import well_formed

Pair = tuple[int, int]
#: For each pair that merges: the merge's rank and the id that it gives.
MergeList = Mapping[Pair, tuple[int, int]]
#: For two adjacent ids: the merge's rank and the id that it gives, or `None` if they stay apart.
MergeRule = Callable[[int, int], tuple[int, int] | None]


def symbols_of(word: str, over_bytes: bool) -> list[bytes]:
    return [bytes([b]) for b in word.encode()] if over_bytes else [c.encode() for c in word]


def train(texts: Iterable[str], recipe: Recipe) -> Learned:
    """Count adjacent pairs, merge the most frequent, and repeat."""
    pattern = recipe.pattern
    counts = Counter(word for text in texts for word in split.pieces(pattern, well_formed(text)))
    characters = sorted({character.encode() for word in counts for character in word})
    alphabet = BYTE_ALPHABET if recipe.over_bytes else tuple(characters)
    tokens, lengths = list(alphabet), [1] * len(alphabet)
    base_id = {symbol: id for id, symbol in enumerate(alphabet)}
    words = [[base_id[s] for s in symbols_of(word, recipe.over_bytes)] for word in counts]
    rule, longest = ties.RULES[recipe.ties], recipe.max_token_length

    steps: list[Step] = []
    for _ in range(recipe.most_merges(len(alphabet))):
        pairs: Counter[Pair] = Counter()  # in order of first occurrence
        for word, count in zip(words, counts.values(), strict=True):
            for left, right in pairwise(word):
                if longest is None or lengths[left] + lengths[right] <= longest:
                    pairs[left, right] += count
        top = max(pairs.values(), default=0)
        if top < max(recipe.min_frequency, 1):
            break
        rivals = [
            ties.Candidate(tokens[a], tokens[b], a, b, position, recipe.over_bytes, recipe.seed)
            for position, ((a, b), count) in enumerate(pairs.items())
            if count == top
        ]
        best = min(rivals, key=rule)
        steps.append(Step(best.left_id, best.right_id, top, len(rivals) - 1))
        words = [_replace(word, (best.left_id, best.right_id), len(tokens)) for word in words]
        tokens.append(best.left + best.right)
        lengths.append(lengths[best.left_id] + lengths[best.right_id])
    return Learned(alphabet, steps)


def _replace(word: list[int], pair: Pair, merged: int) -> list[int]:
    result: list[int] = []
    for symbol in word:
        if result and (result[-1], symbol) == pair:
            result[-1] = merged
        else:
            result.append(symbol)
    return result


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
