"""What in its spelling and its merges suggests that a token is a glitch. `glitch.py` weighs it."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from audit.core.spans import Integers, offsets
from audit.core.tally import Tally
from audit.vocabulary.columns.characters import Flags
from audit.vocabulary.columns.lineage import BASE, UNBUILT

Floats = NDArray[np.float64]

#: Only a byte's surprise beyond this many bits counts, so that length alone does not rank a token.
FREE_BITS = 1.5
_SMOOTHING = 0.05
# The start symbol follows the 256 bytes.
_START, _SYMBOLS = 256, 257
# Trigrams are counted this many tokens at a time, to bound the memory.
_TOKENS_AT_ONCE = 20_000
# A token of this many bytes or more is judged by its start, and as if no merge had made it.
_LONGEST = 512
# Where merges rebuild less of a vocabulary than this, it is not BPE, and merges say nothing.
_BUILT_SHARE = 0.97
# A link of a chain spans at most this share of the id, and this many links count.
_LINK, _LINKS = 1 / 32, 4

# Chinese words and set phrases have at most four characters.
_PHRASE_CHARACTERS = 5
# The everyday characters of China, Taiwan, Japan and Korea, which these write in two bytes.
_NATIONAL_SETS = ("gb2312", "big5", "shift_jis", "euc_kr")
_PHRASE = regex.compile(rf"(?:\P{{Han}}*+\p{{Han}}){{{_PHRASE_CHARACTERS}}}")
_OF_A_LARGE_SCRIPT = regex.compile(
    r"(?V1)[\p{Han}\p{Hangul}\p{Yi}[\U00010000-\U0010ffff--\p{Extended_Pictographic}]]"
)
# The scripts from Devanagari to Khmer, and the joiners that they use.
_LONG_LETTERS = regex.compile(r" ?[\u0900-\u17ff\u200c\u200d]+\Z")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)")


class Signals(Tally):
    #: In bits beyond `FREE_BITS` a byte, under a byte-trigram model of all the other tokens.
    #: Names and markup from one source have unusual spellings.
    surprise: Floats
    #: The nearest id among its merge parents and children, base symbols aside, or -1.
    relative: NDArray[np.int32]
    #: How many generations of its parents came in quick succession, as one string's parts do.
    chain: Integers
    #: No merge builds it, so it is used only when it is a whole piece of the split.
    unbuilt: Flags
    #: Merged from two copies of one merged token, as runs of mojibake and of decoration are.
    doubled: Flags
    #: It holds a control character other than a tab, LF or CRLF. Text is often cleaned of those
    #: after the tokenizer is trained.
    control: Flags
    #: It has more Chinese characters than a word, so it became a token by being copied, as spam is.
    phrase: Flags
    #: It is one rare character that no other token holds, added for coverage and not for its use.
    rare: Flags
    #: It is a word of a script whose letters take three bytes.
    long_letters: Flags


def measure(tokens: Sequence[bytes], parents: NDArray[np.int32], is_added: Flags) -> Signals:
    is_long = np.array([len(token) >= _LONGEST for token in tokens], bool)
    tokens = [token[:_LONGEST] for token in tokens]
    parents = parents.copy()
    parents[is_added | is_long] = BASE
    if (parents >= 0).sum() < _BUILT_SHARE * (parents != BASE).sum():
        parents[:] = BASE
    left, right = parents.T
    child, parent = _children_and_parents(parents)
    texts = [token.decode(errors="replace") for token in tokens]
    return Signals(
        surprise=surprise(tokens),
        relative=_nearest_relatives(len(tokens), child, parent),
        chain=_chains(len(tokens), child, parent),
        unbuilt=left == UNBUILT,
        doubled=(left >= 0) & (left == right) & (left.take(left, mode="clip") != BASE),
        control=np.fromiter(map(_CONTROL.search, texts), bool),
        phrase=np.fromiter((not t.isascii() and _PHRASE.match(t) for t in texts), bool),
        rare=np.fromiter(map(_rare_characters(texts).__contains__, texts), bool),
        long_letters=np.fromiter(map(_LONG_LETTERS.match, texts), bool),
    )


def surprise(tokens: Sequence[bytes]) -> Floats:
    """The bits over `FREE_BITS` that each token's bytes take, under trigrams of the others."""
    starts = range(0, max(len(tokens), 1), _TOKENS_AT_ONCE)  # an empty vocabulary is one part
    parts = [tokens[start : start + _TOKENS_AT_ONCE] for start in starts]
    trigrams = [_trigrams(part) for part in parts]
    known, totals = np.unique(np.concatenate(trigrams), return_counts=True)
    contexts, heads = np.unique(known // _SYMBOLS, return_index=True)
    context_totals = np.add.reduceat(totals, heads)
    bits = []
    for part, own in zip(parts, trigrams, strict=True):
        owner = np.repeat(np.arange(len(part)), list(map(len, part)))
        seen = _elsewhere(own, owner, known, totals) + _SMOOTHING
        chances = _elsewhere(own // _SYMBOLS, owner, contexts, context_totals) + 256 * _SMOOTHING
        excess = np.maximum(np.log2(chances / seen) - FREE_BITS, 0)
        bits.append(np.bincount(owner, excess, len(part)))
    return np.concatenate(bits, dtype=np.float64)


def _trigrams(tokens: Sequence[bytes]) -> Integers:
    """One number for each byte, with the two symbols before it in its token."""
    symbols = np.frombuffer(b"".join(tokens), np.uint8).astype(np.int64)
    lengths = list(map(len, tokens))
    places = np.arange(len(symbols)) - np.repeat(offsets(lengths)[:-1], lengths)
    previous: Integers = np.where(places > 0, np.roll(symbols, 1), _START)
    earlier: Integers = np.where(places > 1, np.roll(symbols, 2), _START)
    return (earlier * _SYMBOLS + previous) * _SYMBOLS + symbols


def _elsewhere(grams: Integers, owner: Integers, known: Integers, totals: Integers) -> Integers:
    """How often each n-gram occurs outside the token that it is in."""
    keys, which, own = np.unique(grams << 32 | owner, return_inverse=True, return_counts=True)
    counts: Integers = (totals[np.searchsorted(known, keys >> 32)] - own)[which]
    return counts


def _children_and_parents(parents: NDArray[np.int32]) -> tuple[Integers, Integers]:
    """The ids of each child and parent, where the parent is itself merged."""
    child, side = np.nonzero(parents >= 0)
    parent = parents[child, side].astype(np.int64)
    is_merged = parents[parent, 0] != BASE
    return child[is_merged], parent[is_merged]


def _nearest_relatives(size: int, child: Integers, parent: Integers) -> NDArray[np.int32]:
    one, other = np.r_[child, parent], np.r_[parent, child]
    order = np.lexsort((np.abs(one - other), one))
    related, nearest = np.unique(one[order], return_index=True)
    relatives = np.full(size, -1, np.int32)
    relatives[related] = other[order[nearest]]
    return relatives


def _chains(size: int, child: Integers, parent: Integers) -> Integers:
    is_quick = np.abs(child - parent) <= _LINK * child
    links = np.zeros(size, np.int64)
    for _ in range(_LINKS):
        np.maximum.at(links, child[is_quick], links[parent[is_quick]] + 1)
    return links


def _rare_characters(texts: Sequence[str]) -> set[str]:
    uses = Counter("".join(text for text in texts if not text.isascii()))
    return {
        character
        for character, count in uses.items()
        if count == 1
        and _OF_A_LARGE_SCRIPT.match(character)
        and unicodedata.is_normalized("NFKC", character)  # or else it is a styled letter
        and not any(len(character.encode(name, "ignore")) == 2 for name in _NATIONAL_SETS)
    }


def are_words(tokens: Sequence[bytes]) -> Flags:
    """Whether each, stripped and in lower case, is in any of the small lists of wordfreq."""
    hashes = _hashes(token[:_LONGEST].decode(errors="replace").strip().lower() for token in tokens)
    # A search for sorted hashes reads memory in order, and is several times as fast.
    order, found = np.argsort(hashes), np.empty(len(hashes), np.bool_)
    found[order] = _words().take(_words().searchsorted(hashes[order]), mode="clip") == hashes[order]
    return found


def _hashes(words: Iterable[str]) -> Integers:
    return np.fromiter(map(hash, words), np.int64)


@cache
def _words() -> Integers:
    """The sorted hashes of 1.4 million words, which as a set would take ten times the memory."""
    import wordfreq

    # Unlike `get_frequency_list`, `read_cBpack` does not keep each list for good.
    lists = map(wordfreq.read_cBpack, wordfreq.available_languages("small").values())
    return np.sort(np.concatenate([_hashes(itertools.chain(*bands)) for bands in lists]))
