"""The normalizers and pre-tokenizers of tokenizers 0.23. Each turns a text into its parts."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from audit.bpe.split import splitter, unicode
from audit.core import spelling

# `Digits` asks Rust, whose Unicode is a version later than that of the split patterns.
_LATER_NUMBERS = [*range(0x11DE0, 0x11DEA), *range(0x16FF4, 0x16FF7)]
BEHAVIORS = ("Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext")


@dataclass(frozen=True)
class Prepend:
    new: str
    #: Whether a text that already starts so gets it again.
    always: bool = True

    def __call__(self, text: str) -> list[str]:
        return [self.new + text if self.always or not text.startswith(self.new) else text]


@dataclass(frozen=True)
class Replace:
    old: str
    new: str

    def __call__(self, text: str) -> list[str]:
        return [text.replace(self.old, self.new)]


@dataclass(frozen=True)
class ReplaceMatches:
    pattern: str
    new: str

    def __call__(self, text: str) -> list[str]:
        stretches = splitter.stretches(self.pattern, text)
        return ["".join(self.new if is_match else part for part, is_match in stretches)]


@dataclass(frozen=True)
class Split:
    """`behavior` says what becomes of the matches or, with `invert`, of the text between them."""

    pattern: str
    behavior: str = "Isolated"
    invert: bool = False

    def __call__(self, text: str) -> list[str]:
        if self.behavior == "Isolated":
            return splitter.pieces(self.pattern, text)
        pieces: list[str] = []
        joins, was_match = _JOINS[self.behavior], False
        for part, matched in splitter.stretches(self.pattern, text):
            is_match = matched != self.invert
            if pieces and joins(was_match, is_match):
                pieces[-1] += part
            elif not (is_match and self.behavior == "Removed"):
                pieces.append(part)
            was_match = is_match
        return pieces


# Whether a stretch joins the one before it, by which of the two are matches.
_JOINS: dict[str, Callable[[bool, bool], bool]] = {
    "Removed": lambda _before, _this: False,
    "Contiguous": lambda before, this: before == this,
    "MergedWithPrevious": lambda before, this: this and not before,
    "MergedWithNext": lambda before, this: before and not this,
}


@cache
def white_space() -> str:
    return "".join(map(chr, np.flatnonzero(unicode.class_table() == unicode.SPACE)))


@cache
def digits(individually: bool) -> Callable[[str], list[str]]:
    codes = [*np.flatnonzero(unicode.class_table() == unicode.NUMBER).tolist(), *_LATER_NUMBERS]
    every, basic = "".join(map(chr, codes)), "".join(chr(c) for c in codes if c <= 0xFFFF)
    # `re` is fast only at finding characters up to U+FFFF, so the others are checked afterwards.
    first = f"[{basic}\U00010000-\U0010ffff](?<=[{every}])"
    return re.compile(f"({first})" if individually else f"({first}[{every}]*)").split


def nfc(text: str) -> list[str]:
    """NFC as Unicode 9.0 has it. tokenizers 1.0 follows a later version, as does its `Digits`."""
    if unicodedata.is_normalized("NFC", text):
        return [text]
    return [unicode.normalized_in_9().sub(lambda run: unicodedata.normalize("NFC", run[0]), text)]


@dataclass(frozen=True)
class Strip:
    left: bool
    right: bool

    def __call__(self, text: str) -> list[str]:
        if self.left:
            text = text.lstrip(white_space())
        return [text.rstrip(white_space()) if self.right else text]


def spell_bytes(text: str) -> list[str]:
    return [spelling.spell(text.encode())]


def prefix_space(text: str) -> list[str]:
    return [text if text.startswith(" ") else " " + text]
