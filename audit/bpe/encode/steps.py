"""The normalizers and pre-tokenizers of tokenizers 0.23 that have settings, as pipeline steps."""

from collections.abc import Callable
from dataclasses import dataclass

from audit.bpe.split import splitter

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
