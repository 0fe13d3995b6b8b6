"""One tokenizer on one language's gold words."""

import re
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from audit.core.segments import BLOCKS
from audit.core.spans import Integers, Spans, offsets
from audit.core.statistics import Floats
from audit.core.tally import Tally, mixed
from audit.core.tokenizer import Tokenizer
from audit.corpora.gold import CUT, Word

#: The columns of `Scores.blocks`. `chance` is how many matches random cuts would have.
COUNTS = (
    *("words", "matched", "predicted", "gold", "chance"),
    *("whole_words", "unknown_words", "cuts_inside_characters"),
)
_EXAMPLES = 2


class Scores(Tally):
    #: The `COUNTS` of each bootstrap block of the words that their morphemes spell.
    blocks: Floats
    #: The shared task's counts, on all words: morphemes matched, guessed and in the gold.
    task: tuple[int, int, int]
    #: The tokens of each of `examples`.
    shown: tuple[tuple[bytes, ...], ...]


def spelled(words: Sequence[Word]) -> list[Word]:
    return [word for word in words if word.morphemes.replace(CUT, "") == word.text]


def examples(words: Sequence[Word]) -> list[Word]:
    """A few words that have a boundary, chosen by a hash and not by any tokenizer's result."""
    cut = [word for word in spelled(words) if CUT in word.morphemes]
    return [cut[at] for at in np.argsort(mixed(np.arange(len(cut))))[:_EXAMPLES]]


def _gold_cuts(words: Sequence[Word], starts: Integers) -> Integers:
    cuts = (
        cut
        for word, start in zip(words, starts.tolist(), strict=True)
        for cut in accumulate(map(len, word.morphemes.encode().split(CUT.encode())), initial=start)
    )
    return np.fromiter(cuts, np.int64)


def _by_word(tokenizer: Tokenizer, words: Sequence[Word]) -> Floats:
    spans = Spans(tokenizer, [" " + word.text for word in words])
    source, starts = np.frombuffer(spans.source, np.uint8), spans.bounds[:-1] + 1
    is_inner = np.ones(len(source) + 1, np.bool_)
    is_inner[spans.bounds] = is_inner[starts] = False
    is_between = is_inner & np.r_[source & 0xC0 != 0x80, True]
    is_gold, is_cut = np.zeros((2, len(is_inner)), np.bool_)
    is_gold[_gold_cuts(words, starts)] = is_cut[spans.ranges.ends] = True
    is_gold &= is_inner
    is_cut &= is_inner

    def count(flags: NDArray[np.bool_]) -> Integers:
        return np.diff(offsets(flags)[spans.bounds])

    gold, predicted, between = count(is_gold), count(is_cut), count(is_cut & is_between)
    is_unknown = spans.tokens.ids == tokenizer.vocabulary.unknown
    unknown = np.diff(offsets(is_unknown)[spans.tokens.offsets]) > 0
    # Random cuts fall between characters as often as the tokenizer's do.
    chance = between * gold / np.maximum(count(is_between), 1)
    columns = np.ones(len(words)), count(is_gold & is_cut), predicted, gold, chance
    return np.column_stack([*columns, (predicted == 0) & ~unknown, unknown, predicted - between])


def _in_common(gold: Sequence[bytes], guess: Sequence[bytes]) -> int:
    """The length of their longest common subsequence."""
    lengths = [0] * (len(guess) + 1)
    for morpheme in filter(guess.__contains__, gold):
        earlier = lengths.copy()
        for at, token in enumerate(guess):
            lengths[at + 1] = max(earlier[at] + (token == morpheme), earlier[at + 1], lengths[at])
    return lengths[-1]


def _shared_task(tokenizer: Tokenizer, words: Sequence[Word]) -> tuple[int, int, int]:
    encoded, parts = tokenizer.encode_batch(word.text for word in words), re.compile(b" @@| ").split
    pieces = {id: tokenizer.token_bytes(id).split() for id in np.unique(encoded.ids).tolist()}
    ids, bounds = encoded.ids.tolist(), encoded.offsets.tolist()
    matched = guessed = wanted = 0
    for word, start, end in zip(words, bounds, bounds[1:], strict=False):
        gold, guess = (
            parts(word.morphemes.encode()),
            [p for id in ids[start:end] for p in pieces[id]],
        )
        matched += _in_common(gold, guess)
        guessed, wanted = guessed + len(guess), wanted + len(gold)
    return matched, guessed, wanted


def of(tokenizer: Tokenizer, words: Sequence[Word]) -> Scores:
    scored = spelled(words)
    blocks = np.zeros((min(len(scored), BLOCKS), len(COUNTS)))
    if scored:
        np.add.at(blocks, np.arange(len(scored)) % BLOCKS, _by_word(tokenizer, scored))
    shown = (tokenizer.encode(" " + word.text) for word in examples(words))
    tokens = tuple(tuple(map(tokenizer.token_bytes, ids)) for ids in shown)
    return Scores(blocks, _shared_task(tokenizer, words), tokens)
