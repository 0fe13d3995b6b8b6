"""Textbook BPE training, slow and plain. The fast trainers are tested against it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeVar

from audit.bpe.encode.reference import symbols_of
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.bpe.split import splitter
from audit.bpe.train import ties
from audit.bpe.train.additions import Addition, Join, Rules, before_fallback
from audit.bpe.train.recipe import BYTE_ALPHABET, Learned, Recipe, Step
from audit.bpe.train.ties import Candidate
from audit.core.spelling import spell
from audit.core.tokenizer import well_formed

T = TypeVar("T")


def count_pairs(
    words: Iterable[Sequence[T]], counts: Iterable[int], may_join: Callable[[T, T], bool]
) -> Counter[tuple[T, T]]:
    """How often each pair of adjacent tokens occurs, in order of first occurrence."""
    pairs: Counter[tuple[T, T]] = Counter()
    for word, count in zip(words, counts, strict=True):
        for left, right in pairwise(word):
            if may_join(left, right):
                pairs[left, right] += count
    return pairs


def joined(word: list[T], pair: tuple[T, T], merged: T) -> list[T]:
    result: list[T] = []
    for symbol in word:
        if result and (result[-1], symbol) == pair:
            result[-1] = merged
        else:
            result.append(symbol)
    return result


class _Run:
    """Some corpora as tokens, which each merge changes alike."""

    def __init__(self, corpora: Iterable[Iterable[str]], recipe: Recipe) -> None:
        self.recipe, pattern = recipe, recipe.pattern
        self.counts = [
            Counter(word for text in texts for word in splitter.pieces(pattern, well_formed(text)))
            for texts in corpora
        ]
        characters = sorted({c.encode() for own in self.counts for word in own for c in word})
        self.learned = Learned(BYTE_ALPHABET if recipe.over_bytes else tuple(characters), [])
        self.tokens = list(self.learned.alphabet)
        self.lengths, self.most = [1] * len(self.tokens), recipe.most_merges(len(self.tokens))
        base_id = {symbol: id for id, symbol in enumerate(self.tokens)}
        self.words = [
            [[base_id[symbol] for symbol in symbols_of(word, recipe.over_bytes)] for word in own]
            for own in self.counts
        ]

    def size(self, corpus: int) -> int:
        both = zip(self.words[corpus], self.counts[corpus].values(), strict=True)
        return sum(len(word) * count for word, count in both)

    def fits(self, left: int, right: int) -> bool:
        longest = self.recipe.max_token_length
        return longest is None or self.lengths[left] + self.lengths[right] <= longest

    def merge_best(self, corpus: int, choose: Callable[[list[Candidate]], Candidate]) -> bool:
        """Merge the most frequent pair of one corpus in all of them. False if it has none."""
        tokens, recipe = self.tokens, self.recipe
        pairs = count_pairs(self.words[corpus], self.counts[corpus].values(), self.fits)
        top = max(pairs.values(), default=0)
        if top < max(recipe.min_frequency, 1):
            return False
        rivals = [
            Candidate(tokens[a], tokens[b], a, b, position, recipe.over_bytes, recipe.seed)
            for position, ((a, b), count) in enumerate(pairs.items())
            if count == top
        ]
        best = choose(rivals)
        pair = best.left_id, best.right_id
        self.learned.steps.append(Step(*pair, top, len(rivals) - 1))
        self.words = [[joined(word, pair, len(tokens)) for word in own] for own in self.words]
        tokens.append(best.left + best.right)
        self.lengths.append(self.lengths[best.left_id] + self.lengths[best.right_id])
        return True


def train(texts: Iterable[str], recipe: Recipe) -> Learned:
    """Count adjacent pairs, merge the most frequent, and repeat."""
    run = _Run([texts], recipe)
    for _ in range(run.most):
        if not run.merge_best(0, partial(min, key=ties.RULES[recipe.ties])):
            break
    return run.learned


def train_parity(
    texts: Sequence[Iterable[str]], steer: Sequence[Iterable[str]], recipe: Recipe
) -> Learned:
    """Each merge goes to the language whose steering text has the most tokens.

    Ties go to the first language, and to the largest pair as tokenizers spells it. Without
    `steer`, the training text steers.
    """
    run, languages = _Run([*texts, *steer], recipe), list(range(len(texts)))
    spelled = spell if recipe.over_bytes else bytes.decode
    largest = partial(max, key=lambda pair: (spelled(pair.left), spelled(pair.right)))
    while languages and len(run.learned.steps) < run.most:
        costliest = max(languages, key=lambda language: run.size(len(steer) + language))
        if not run.merge_best(costliest, largest):
            languages.remove(costliest)
    return run.learned


def train_continued(
    bpe: BpeVocabulary,
    pieces: Mapping[bytes, int],
    add: int,
    protected: Sequence[bytes] = (),
    allowed: Callable[[bytes], bool] | None = None,
) -> list[Addition]:
    """Encode the pieces with `bpe`, and go on merging. The twin of `continued.learn`."""
    rules, merger = Rules(bpe, allowed, b"".join(protected).decode()), before_fallback(bpe)
    encoded = [merger.encode_piece(piece.decode()) for piece in pieces]
    used: Counter[int] = Counter()
    for ids, count in zip(encoded, pieces.values(), strict=True):
        for id in ids:
            used[id] += count
    meeting = bpe if bpe.fallback and bpe.fallback.drops else merger
    kept = {
        (bpe.token(left), bpe.token(right))
        for piece in protected
        for left, right in pairwise(meeting.encode_piece(piece.decode()))
    }
    edges = {bpe.token(id): rules.edges(id) for id in used}
    old = set(edges)

    def may_join(left: bytes, right: bytes) -> bool:
        if not edges[left][1] & edges[right][0] or (left, right) in kept:
            return False
        return allowed is None or not {left, right} <= old or allowed(left + right)

    def joins() -> Iterator[Join]:
        words = [[bpe.token(id) for id in ids] for ids in encoded]
        while pairs := count_pairs(words, pieces.values(), may_join):
            left, right = min(pairs, key=lambda p: (-pairs[p], spell(p[0]), spell(p[1])))
            yield left, right, pairs[left, right]
            words = [joined(word, (left, right), left + right) for word in words]
            edges[left + right] = edges[left][0], edges[right][1]
            old.discard(left + right)

    return rules.additions(used, joins(), add)
