"""What a vocabulary is made of: its tokens counted by script, length and kind."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from audit.bpe.split import unicode
from audit.core.spans import Integers, code_points, offsets

SCRIPTS = (
    *("Latin", "Cyrillic", "Greek", "Armenian", "Georgian", "Hebrew", "Arabic", "Syriac"),
    *("Thaana", "Nko", "Ethiopic", "Tifinagh", "Devanagari", "Bengali", "Gurmukhi", "Gujarati"),
    *("Oriya", "Tamil", "Telugu", "Kannada", "Malayalam", "Sinhala", "Thai", "Lao", "Tibetan"),
    *("Myanmar", "Khmer", "Mongolian", "Han", "Hiragana", "Katakana", "Hangul", "Cherokee"),
)
OTHER_SCRIPT, NO_SCRIPT = "other", "none"
_LONGEST = (1, 2, 3, 4, 6, 8, 12, 16)

#: The classes of each facet, in the order in which they are shown.
FACETS = {
    "script": (*SCRIPTS, OTHER_SCRIPT, NO_SCRIPT),
    "length": ("1", "2", "3", "4", "5 to 6", "7 to 8", "9 to 12", "13 to 16", "17 or more"),
    "kind": (
        *("word start", "word part", "number", "punctuation", "whitespace", "mixed"),
        "partial character",
    ),
}

_LETTER = unicode.UPPER | unicode.LOWER | unicode.CASELESS | unicode.MARK
_STRAY_BYTE = unicode.OTHER << 1


def count(tokens: Sequence[bytes]) -> dict[str, Integers]:
    """For each facet, how many of `tokens` are in each class. No token is empty."""
    texts = [token.decode("utf-8", "surrogateescape") for token in tokens]
    codes, starts = code_points("".join(texts)), offsets(list(map(len, texts)))[:-1]
    classes = {
        "script": _scripts(codes, starts),
        "length": np.searchsorted(_LONGEST, [len(token) for token in tokens]),
        "kind": _kinds(codes, starts),
    }
    return {facet: np.bincount(classes[facet], minlength=len(FACETS[facet])) for facet in FACETS}


def by_script(tokens: Sequence[bytes]) -> dict[str, int]:
    """The first facet of `count`, by name."""
    texts = [token.decode("utf-8", "surrogateescape") for token in tokens]
    found = _scripts(code_points("".join(texts)), offsets(list(map(len, texts)))[:-1])
    return dict(zip(SCRIPTS, np.bincount(found, minlength=len(SCRIPTS)).tolist(), strict=False))


@cache
def _script_pattern() -> "regex.Pattern[str]":
    named = "|".join(rf"(\p{{Script={script}}})" for script in SCRIPTS)
    return regex.compile(named + r"|([^\p{Script=Common}\p{Script=Inherited}])")


def _scripts(codes: NDArray[np.uint32], starts: Integers) -> Integers:
    """The script of each token's first letter or mark that has one."""
    none = FACETS["script"].index(NO_SCRIPT)
    by_code = np.full(unicode.CODE_POINTS, none, np.int8)
    seen = np.flatnonzero(np.bincount(codes))
    for code in seen[unicode.class_table()[seen] & _LETTER > 0].tolist():
        if (found := _script_pattern().match(chr(code))) and found.lastindex:
            by_code[code] = found.lastindex - 1
    telling = np.flatnonzero(by_code[codes] != none)
    tokens, first = np.unique(starts.searchsorted(telling, side="right") - 1, return_index=True)
    scripts = np.full(len(starts), none, np.int64)
    scripts[tokens] = by_code[codes[telling[first]]]
    return scripts


def _kinds(codes: NDArray[np.uint32], starts: Integers) -> Integers:
    bits = unicode.class_table()[codes]
    bits[(codes >= 0xDC80) & (codes <= 0xDCFF)] = _STRAY_BYTE
    held = np.bitwise_or.reduceat(bits, starts).astype(np.int64) & ~unicode.SPACE
    letters = held & ~_LETTER == 0
    tests = {
        "partial character": held & _STRAY_BYTE > 0,
        "whitespace": held == 0,
        "word start": letters & (codes[starts] == ord(" ")),
        "word part": letters,
        "number": held == unicode.NUMBER,
        "punctuation": held == unicode.OTHER,
    }
    number = FACETS["kind"].index
    return np.select(list(tests.values()), [number(kind) for kind in tests], number("mixed"))
