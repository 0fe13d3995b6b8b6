"""Ranking glitch candidates from the vocabulary alone, by a score in bits.

The signals and their weights were chosen on six published lists of glitch tokens. Four other lists
serve only to measure the recall, and nothing may be chosen by them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from audit.core.display import plural, token_text
from audit.core.spans import Integers
from audit.vocabulary.columns.reach import Flaw
from audit.vocabulary.columns.signals import Floats
from audit.vocabulary.table import Table

#: The share of a vocabulary that is listed as candidates.
TOP_SHARE = 0.02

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
# A shorter token starts or ends too many others by chance.
_FAMILY_BYTES = 5
_FAMILY_SEARCHED_BYTES = 256


class Ranked(NamedTuple):
    """Tokens from the most suspect down."""

    ids: Integers
    scores: Floats
    reasons: list[str]


def rankable(table: Table) -> Integers:
    """The ids that a ranking may hold: ordinary tokens of two bytes or more, with no flaw."""
    is_sound = table.reach.flaws == Flaw.NONE
    return np.flatnonzero(table.is_ordinary & is_sound & (table.tokens.lengths > 1))


def ranking_size(table: Table) -> int:
    return max(1, round(TOP_SHARE * len(table.counted_ids)))


def candidates(table: Table, counts: Integers, use_words: bool = True) -> Ranked:
    """The tokens with the highest scores. `counts` is how often each id occurs in a corpus."""
    signals, closeness = table.signals, _closeness(table)
    is_word = table.is_word if use_words else np.zeros(len(table), bool)
    bits = np.where(signals.long_letters, LONG_LETTER_FACTOR, 1) * signals.surprise
    bits += CLOSENESS_WEIGHT * closeness + CHAIN_BITS * signals.chain
    bits += CHARACTER_BITS * (signals.phrase | signals.rare)
    bits += DOUBLED_BITS * signals.doubled + CONTROL_BITS * signals.control
    bits = np.where(is_word, WORD_FACTOR * bits, bits + UNBUILT_BITS * signals.unbuilt)
    # Rounded, so that the last bit of a logarithm cannot order two tokens.
    scores = np.round(bits - COUNT_WEIGHT * np.log2(1 + counts), 6)

    ids = rankable(table)
    top = ids[np.argsort(-scores[ids], kind="stable")[: ranking_size(table)]]
    reasons = [_reason(table, id, closeness[id] >= _CLOSE, is_word[id]) for id in top.tolist()]
    return Ranked(top, scores[top], reasons)


def _closeness(table: Table) -> Floats:
    """log2 of each id over its distance to its nearest relative, or 0 if it has none.

    Merges come in order of frequency. So two relatives with close ids were about equally frequent,
    which means that the shorter one hardly occurred outside the longer.
    """
    ids, relative = np.arange(len(table)), table.signals.relative
    distance = np.maximum(np.abs(ids - relative), 1)
    return np.where(relative < 0, 0, np.log2(np.clip(ids / distance, 1, 2**_CLOSEST)))


def _reason(table: Table, id: int, has_close_relative: bool, is_word: bool) -> str:
    """One token's signals in words."""
    signals, tokens = table.signals, table.tokens
    parts = [f"{signals.surprise[id]:.0f} bits of surprise in its spelling"]
    if has_close_relative:
        other = int(signals.relative[id])
        gap, name = plural(abs(other - id), "merge"), token_text(tokens[other])
        if len(tokens[other]) > len(tokens[id]):
            parts.append(f"a step to “{name}”, {gap} later")
        else:
            parts.append(f"its part “{name}” came {gap} earlier")
    if signals.chain[id] > 1:
        parts.append(f"the end of a chain of {signals.chain[id] + 1} quick merges")
    flags = {
        "no merge builds it, so only a whole piece of the split gives it": signals.unbuilt[id],
        "two copies of one token": signals.doubled[id],
        "it holds a control character": signals.control[id],
        "a whole Chinese phrase, which only much-copied text makes a token": signals.phrase[id],
        "a rare character that no other token holds": signals.rare[id],
        "but it is a common word": is_word,
    }
    return "; ".join(parts + [words for words, holds in flags.items() if holds])


def families(tokens: Mapping[int, bytes]) -> dict[int, int]:
    """Each id's family, named by the id of the longest token that it leads to.

    A token belongs with a longer one that starts or ends with it.
    """
    ids = {token: id for id, token in tokens.items()}
    heads: dict[int, int] = {}
    for id, token in sorted(tokens.items(), key=lambda item: -len(item[1])):
        head = heads.setdefault(id, id)
        for size in range(_FAMILY_BYTES, min(len(token), _FAMILY_SEARCHED_BYTES)):
            for part in (token[:size], token[-size:]):
                if part in ids:
                    heads.setdefault(ids[part], head)
    return heads
