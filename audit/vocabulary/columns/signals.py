"""Ranking glitch candidates from the vocabulary alone. analyses/tables.toml has the formula."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audit.core.display import plural, token_text
from audit.core.spans import Integers
from audit.core.tally import Tally
from audit.core.tokenizer import Vocabulary
from audit.vocabulary.columns import characters, lineage, words
from audit.vocabulary.columns.packed import Packed

Floats = NDArray[np.float64]

#: Only a byte's surprise beyond this many bits counts, so that length alone does not rank a token.
FREE_BITS = 1.5
CLOSENESS_WEIGHT = 3
CHAIN_BITS = 4
UNBUILT_BITS = 40
DOUBLED_BITS = 20
CONTROL_BITS = 20
#: For a long Chinese phrase, or a rare character.
CHARACTER_BITS = 40
WORD_FACTOR = 0.5
#: A byte trigram sees little of the letter before, if letters take three bytes.
LONG_LETTER_FACTOR = 0.5
COUNT_WEIGHT = 4

# The reason names a relative from this closeness up, which is within an eighth of the id.
_CLOSE = 3
# Closeness is capped here, since the order of still nearer merges is mostly set by ties.
_CLOSEST = 8
# A link of a chain spans at most this share of the id, and this many links count.
_LINK, _LINKS = 1 / 32, 4
_SMOOTHING = 0.05
# The 256 bytes, and the start symbol.
_SYMBOLS = 257
# A longer token is judged by this much of its start.
_LONGEST = 512
# Where merges rebuild less of a vocabulary than this, it is not BPE, and merges are not scored.
_BUILT_SHARE = 0.97
# Any control character but a tab, a line feed and the CR of a CRLF.
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)")


class Signals(Tally):
    """What the vocabulary says of each token that can be ranked, in id order."""

    ids: Integers
    #: In bits beyond `FREE_BITS` a byte, under a byte-trigram model of all the other tokens.
    surprise: Floats
    #: log2 of the id over its distance to `relative`, the nearest merge parent or child, or -1.
    closeness: Floats
    relative: Integers
    #: How many generations of its parents came in quick succession, as one string's parts do.
    chain: Integers
    #: No merge builds it, so it is used only when it is a whole piece of the split.
    unbuilt: NDArray[np.bool_]
    #: Merged from two copies of one token, as runs of mojibake and of decoration are.
    doubled: NDArray[np.bool_]
    control: NDArray[np.bool_]
    word: NDArray[np.bool_]
    phrase: NDArray[np.bool_]
    rare: NDArray[np.bool_]
    long_letters: NDArray[np.bool_]

    def scores(self, counts: Integers) -> Floats:
        """Higher is more suspect. `counts` is how often each occurs in the corpus."""
        bits = np.where(self.long_letters, LONG_LETTER_FACTOR, 1) * self.surprise
        bits += CLOSENESS_WEIGHT * self.closeness + CHAIN_BITS * self.chain
        bits += CHARACTER_BITS * (self.phrase | self.rare)
        bits += DOUBLED_BITS * self.doubled + CONTROL_BITS * self.control
        bits = np.where(self.word, WORD_FACTOR * bits, bits + UNBUILT_BITS * self.unbuilt)
        # Rounded, so that the last bit of a logarithm cannot order two tokens.
        scores: Floats = np.round(bits - COUNT_WEIGHT * np.log2(1 + counts), 6)
        return scores

    def reason(self, at: int, tokens: Packed) -> str:
        """The signals of the token at one position, in words."""
        parts = [f"{self.surprise[at]:.0f} bits of surprise in its spelling"]
        if self.closeness[at] >= _CLOSE:
            id, other = int(self.ids[at]), int(self.relative[at])
            gap, name = plural(abs(other - id), "merge"), token_text(tokens[other])
            parts.append(
                f"a step to “{name}”, {gap} later"
                if len(tokens[other]) > len(tokens[id])
                else f"its part “{name}” came {gap} earlier"
            )
        if self.chain[at] > 1:
            parts.append(f"the end of a chain of {self.chain[at] + 1} quick merges")
        flags = {
            "no merge builds it, so only a whole piece of the split gives it": self.unbuilt,
            "two copies of one token": self.doubled,
            "it holds a control character": self.control,
            "a whole Chinese phrase, which only much-copied text makes a token": self.phrase,
            "a rare character that no other token holds": self.rare,
            "but it is a common word": self.word,
        }
        return "; ".join(parts + [said for said, holds in flags.items() if holds[at]])


def _trigrams(tokens: Packed) -> Integers:
    symbols = tokens.data.astype(np.int64)
    previous = np.roll(symbols, 1)
    previous[tokens.starts] = _SYMBOLS - 1
    earlier = np.roll(previous, 1)
    earlier[tokens.starts] = _SYMBOLS - 1
    return (earlier * _SYMBOLS + previous) * _SYMBOLS + symbols


def _elsewhere(grams: Integers, owner: Integers, known: Integers, totals: Integers) -> Integers:
    """How often each n-gram occurs outside the token that it is in."""
    keys, which, own = np.unique(grams << 32 | owner, return_inverse=True, return_counts=True)
    counts: Integers = (totals[np.searchsorted(known, keys >> 32)] - own)[which]
    return counts


def surprise(tokens: Packed) -> Floats:
    """The bits over `FREE_BITS` that each token's bytes take, under trigrams of the others."""
    parts = list(tokens.parts())
    grams = [_trigrams(part) for part in parts]
    known, totals = np.unique(np.concatenate(grams), return_counts=True)
    contexts, heads = np.unique(known // _SYMBOLS, return_index=True)
    context_totals = np.add.reduceat(totals, heads)
    bits = []
    for part, own in zip(parts, grams, strict=True):
        owner = np.repeat(np.arange(len(part)), part.lengths)
        seen = _elsewhere(own, owner, known, totals) + _SMOOTHING
        chances = _elsewhere(own // _SYMBOLS, owner, contexts, context_totals) + 256 * _SMOOTHING
        excess = np.maximum(np.log2(chances / seen) - FREE_BITS, 0)
        bits.append(np.add.reduceat(excess, part.starts))
    return np.concatenate(bits)


def _children_and_parents(parents: Integers) -> tuple[Integers, Integers]:
    """The positions of each child and parent, where the parent is itself merged."""
    child, side = np.nonzero(parents >= 0)
    parent = parents[child, side]
    merged = parents[parent, 0] != lineage.BASE
    return child[merged], parent[merged]


def _nearest_relatives(ids: Integers, child: Integers, parent: Integers) -> Integers:
    """The id of each token's nearest parent or child, or -1.

    Merges come in order of frequency. So two relatives with close ids were about equally frequent,
    which means that the shorter one hardly occurred outside the longer.
    """
    one, other = np.r_[child, parent], np.r_[parent, child]
    order = np.lexsort((np.abs(ids[one] - ids[other]), one))
    related, nearest = np.unique(one[order], return_index=True)
    relatives = np.full(len(ids), -1)
    relatives[related] = ids[other[order[nearest]]]
    return relatives


def _chains(ids: Integers, child: Integers, parent: Integers) -> Integers:
    quick = np.abs(ids[child] - ids[parent]) <= _LINK * ids[child]
    links = np.zeros(len(ids), np.int64)
    for _ in range(_LINKS):
        np.maximum.at(links, child[quick], links[parent[quick]] + 1)
    return links


def signals(
    vocabulary: Vocabulary, flawed: Collection[int], over_bytes: bool, use_words: bool
) -> Signals:
    """The signals of every token of two bytes or more that is not `flawed`."""
    ordinary = {id: token for id, token in vocabulary.ordinary.items() if token}
    ids = np.fromiter(ordinary, np.int64, len(ordinary))
    if not ordinary:
        return Signals(ids, ids / 1, ids / 1, ids, ids, *[ids > 0] * 7)
    tokens = [token[:_LONGEST] for token in ordinary.values()]
    packed = Packed.of(tokens)
    parents = lineage.parents(packed, over_bytes)
    parents[np.isin(ids, list(vocabulary.added)) | (packed.lengths == _LONGEST)] = lineage.BASE
    if (parents >= 0).sum() < _BUILT_SHARE * (parents != lineage.BASE).sum():
        parents[:] = lineage.BASE
    left, right = parents.T
    pairs = _children_and_parents(parents)
    relative = _nearest_relatives(ids, *pairs)
    closeness = np.log2(np.clip(ids / np.maximum(np.abs(ids - relative), 1), 1, 2**_CLOSEST))
    columns: tuple[NDArray[Any], ...] = (
        ids,
        surprise(packed),
        np.where(relative < 0, 0, closeness),
        relative,
        _chains(ids, *pairs),
        left == lineage.UNBUILT,
        (left >= 0) & (left == right) & (left.take(left, mode="clip") != lineage.BASE),
        np.fromiter(map(_CONTROL.search, tokens), bool, len(tokens)),
        words.are_words(tokens) if use_words else np.zeros(len(ids), bool),
        characters.are_phrases(tokens),
        characters.are_rare(tokens),
        characters.have_long_letters(tokens),
    )
    ranked = (packed.lengths > 1) & ~np.isin(ids, list(flawed))
    return Signals(*(column[ranked] for column in columns))
