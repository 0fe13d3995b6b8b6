"""What a token's characters say of it, where its bytes mislead."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex
from numpy.typing import NDArray

#: Chinese words and set phrases have at most four characters.
PHRASE_CHARACTERS = 5
#: The everyday characters of China, Taiwan, Japan and Korea, which these write in two bytes.
_NATIONAL_SETS = ("gb2312", "big5", "shift_jis", "euc_kr")

_PHRASE = regex.compile(rf"(?:\P{{Han}}*+\p{{Han}}){{{PHRASE_CHARACTERS}}}")
_OF_MANY = regex.compile(
    r"(?V1)[\p{Han}\p{Hangul}\p{Yi}[\U00010000-\U0010ffff--\p{Extended_Pictographic}]]"
)
# From Devanagari to Khmer, in UTF-8.
_LONG_LETTERS = regex.compile(rb" ?(?:\xe0[\xa4-\xbf].|\xe1[\x80-\x9f].|\xe2\x80[\x8c\x8d])+")


def are_phrases(tokens: Sequence[bytes]) -> NDArray[np.bool_]:
    least = 3 * PHRASE_CHARACTERS
    found = (len(t) >= least and _PHRASE.match(t.decode(errors="replace")) for t in tokens)
    return np.fromiter(found, bool, len(tokens))


def are_rare(tokens: Sequence[bytes]) -> NDArray[np.bool_]:
    """One character of a large script, not in everyday use, that no other token holds."""
    uses = Counter(b" ".join(t for t in tokens if not t.isascii()).decode(errors="replace"))
    rare = {
        character.encode()
        for character, count in uses.items()
        if count == 1
        and _OF_MANY.match(character)
        and unicodedata.is_normalized("NFKC", character)  # or else it is a styled letter
        and not any(len(character.encode(name, "ignore")) == 2 for name in _NATIONAL_SETS)
    }
    return np.fromiter(map(rare.__contains__, tokens), bool, len(tokens))


def have_long_letters(tokens: Sequence[bytes]) -> NDArray[np.bool_]:
    found = (not token.isascii() and _LONG_LETTERS.fullmatch(token) for token in tokens)
    return np.fromiter(found, bool, len(tokens))
