"""What a token's characters say of it: its script and its kind."""

import unicodedata
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache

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


class Characters:
    """Tokens as code points, end to end. A byte that is no character is a surrogate escape."""

    def __init__(self, tokens: Sequence[bytes]) -> None:
        texts = [token.decode("utf-8", "surrogateescape") for token in tokens]
        self.codes = code_points("".join(texts))
        self.offsets = offsets(list(map(len, texts)))
        self.lengths = np.diff(self.offsets)
        #: How often each code point occurs.
        self.uses = np.bincount(self.codes)

    def map(self, function: Callable[[str], int]) -> NDArray[np.int8]:
        """A small number for each character. `function` is called once for each distinct one."""
        seen, by_code = np.flatnonzero(self.uses), np.zeros(len(self.uses), np.int8)
        by_code[seen] = [function(chr(code)) for code in seen.tolist()]
        return by_code[self.codes]

    def where(self, test: Callable[[str], object]) -> Flags:
        return self.map(lambda character: bool(test(character))).astype(bool)

    def count(self, flags: Flags) -> Integers:
        """For each token, how many of its characters are flagged."""
        return np.diff(offsets(flags)[self.offsets])

    def starts_with(self, flags: Flags) -> Flags:
        """For each token, whether its first character is flagged."""
        firsts: Flags = np.append(flags, False)[self.offsets[:-1]]
        return firsts & (self.lengths > 0)


def classify(tokens: Sequence[bytes]) -> Classes:
    characters = Characters(tokens)
    is_mark = characters.where(lambda character: unicodedata.category(character).startswith("M"))
    return Classes(
        _scripts(characters),
        _kinds(characters),
        characters.lengths,
        characters.starts_with(is_mark),
    )


@cache
def _script_pattern() -> "regex.Pattern[str]":
    """It has a group for each of `SCRIPTS` but the last."""
    named = "|".join(rf"(\p{{Script={script}}})" for script in NAMED_SCRIPTS)
    return regex.compile(named + r"|([^\p{Script=Common}\p{Script=Inherited}])")


def _scripts(characters: Characters) -> NDArray[np.int8]:
    none, classes = SCRIPTS.index(NO_SCRIPT), unicode.class_table()

    def script_of(character: str) -> int:
        found = _script_pattern().match(character)
        if found and found.lastindex and classes[ord(character)] & _LETTER_OR_MARK:
            return found.lastindex - 1
        return none

    scripts = characters.map(script_of)
    has_script = scripts != none
    # Of the characters that have a script, how many come before each token.
    before = offsets(has_script)[characters.offsets]
    firsts = np.append(scripts[has_script], none)[before[:-1]]
    return np.where(np.diff(before) > 0, firsts, none).astype(np.int8)


def _kinds(characters: Characters) -> NDArray[np.int8]:
    codes = characters.codes
    classes = unicode.class_table()[codes]

    def holds_only(wanted: int) -> Flags:
        is_pure: Flags = characters.count(classes & (wanted | unicode.SPACE) == 0) == 0
        return is_pure

    is_letters = holds_only(_LETTER_OR_MARK)
    # The first test that holds decides.
    tests = {
        Kind.PARTIAL_CHARACTER: characters.count((codes >= 0xDC80) & (codes <= 0xDCFF)) > 0,
        Kind.WHITESPACE: holds_only(unicode.SPACE),
        Kind.WORD_START: is_letters & characters.starts_with(codes == ord(" ")),
        Kind.WORD_PART: is_letters,
        Kind.NUMBER: holds_only(unicode.NUMBER),
        Kind.PUNCTUATION: holds_only(unicode.OTHER),
    }
    return np.select(list(tests.values()), list(tests), Kind.MIXED).astype(np.int8)
