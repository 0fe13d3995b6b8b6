"""What a token's characters say of it: its script and its kind."""

import unicodedata
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import regex
from numpy.typing import NDArray

from audit.bpe.split import unicode
from audit.core.spans import Integers, code_points, offsets
from audit.core.tally import Tally

Flags = NDArray[np.bool_]

NAMED_SCRIPTS = (
    *("Latin", "Cyrillic", "Greek", "Armenian", "Georgian", "Hebrew", "Arabic", "Syriac"),
    *("Thaana", "Nko", "Ethiopic", "Tifinagh", "Devanagari", "Bengali", "Gurmukhi", "Gujarati"),
    *("Oriya", "Tamil", "Telugu", "Kannada", "Malayalam", "Sinhala", "Thai", "Lao", "Tibetan"),
    *("Myanmar", "Khmer", "Mongolian", "Han", "Hiragana", "Katakana", "Hangul", "Cherokee"),
)
OTHER_SCRIPT, NO_SCRIPT = "other", "none"
SCRIPTS = (*NAMED_SCRIPTS, OTHER_SCRIPT, NO_SCRIPT)

_LETTER_OR_MARK = unicode.UPPER | unicode.LOWER | unicode.CASELESS | unicode.MARK


class Kind(IntEnum):
    """What a token holds, beside any white space."""

    #: Letters and marks, after a space.
    WORD_START = 0
    WORD_PART = 1
    NUMBER = 2
    #: Symbols too.
    PUNCTUATION = 3
    WHITESPACE = 4
    MIXED = 5
    #: It is not valid UTF-8.
    PARTIAL_CHARACTER = 6


class Classes(Tally):
    #: The place in `SCRIPTS` of the script of its first letter or mark that has one.
    script: NDArray[np.int8]
    kind: NDArray[np.int8]
    #: In characters.
    length: Integers
    starts_with_mark: Flags


def classify(tokens: Sequence[bytes]) -> Classes:
    """The work is on all characters end to end. A byte that is none is a surrogate escape."""
    texts = [token.decode("utf-8", "surrogateescape") for token in tokens]
    codes, bounds = code_points("".join(texts)), offsets(list(map(len, texts)))
    classes = unicode.class_table()[codes]

    def count(flags: Flags) -> Integers:
        return np.diff(offsets(flags)[bounds])

    def holds_only(wanted: int) -> Flags:
        return ~count(classes & (wanted | unicode.SPACE) == 0).astype(bool)

    lengths = np.diff(bounds)
    firsts = np.where(lengths > 0, np.append(codes, 0)[bounds[:-1]], 0)
    is_letters = holds_only(_LETTER_OR_MARK)
    # The first test that holds decides.
    tests = {
        Kind.PARTIAL_CHARACTER: count((codes >= 0xDC80) & (codes <= 0xDCFF)) > 0,
        Kind.WHITESPACE: holds_only(unicode.SPACE),
        Kind.WORD_START: is_letters & (firsts == ord(" ")),
        Kind.WORD_PART: is_letters,
        Kind.NUMBER: holds_only(unicode.NUMBER),
        Kind.PUNCTUATION: holds_only(unicode.OTHER),
    }
    kinds = np.select(list(tests.values()), list(tests), Kind.MIXED).astype(np.int8)
    marks = [code for code in np.unique(firsts) if unicodedata.category(chr(code))[0] == "M"]
    return Classes(_scripts(codes, bounds), kinds, lengths, np.isin(firsts, marks))


def _scripts(codes: NDArray[np.uint32], bounds: Integers) -> NDArray[np.int8]:
    none, seen = SCRIPTS.index(NO_SCRIPT), np.flatnonzero(np.bincount(codes))
    # A group for each of `SCRIPTS` but the last.
    named = "|".join(rf"(\p{{Script={script}}})" for script in NAMED_SCRIPTS)
    pattern = regex.compile(named + r"|([^\p{Script=Common}\p{Script=Inherited}])")
    by_code = np.full(unicode.CODE_POINTS, none, np.int8)
    for code in seen[unicode.class_table()[seen] & _LETTER_OR_MARK > 0].tolist():
        if (found := pattern.match(chr(code))) and found.lastindex:
            by_code[code] = found.lastindex - 1
    scripts = by_code[codes]
    # Of the characters that have a script, how many come before each token.
    before = offsets(scripts != none)[bounds]
    firsts = np.append(scripts[scripts != none], none)[before[:-1]]
    return np.where(np.diff(before) > 0, firsts, none).astype(np.int8)
