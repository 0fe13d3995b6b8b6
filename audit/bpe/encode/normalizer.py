"""SentencePiece's normalizer: a table of replacements, and its rules for spaces."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from audit.bpe.encode.pipeline import any_of
from audit.bpe.encode.vocabulary import MARK

_SPACES = re.compile("  +")


class _Table:
    """A `precompiled_charsmap`: a trie's size, the trie, and the replacements, each ending in 0.

    The trie is a double array in the layout of the Darts-clone library, over UTF-8 bytes.
    """

    def __init__(self, content: bytes) -> None:
        size = int.from_bytes(content[:4], "little")
        units = np.frombuffer(content, "<u4", size // 4, 4).astype(np.int64)
        self._units, self._replacements = units.tolist(), content[4 + size :]
        #: A node's child for some byte is at this place, XOR the byte.
        self._children = (np.arange(len(units)) ^ units >> 10 << ((units & 512) >> 6)).tolist()

    def longest(self, text: str, start: int) -> tuple[str, int]:
        """What the longest rule at `start` gives, or else the character there, and its end."""
        found, node = (text[start], start + 1), 0
        for at in range(start, len(text)):
            for byte in text[at].encode():
                node = self._children[node] ^ byte
                if node >= len(self._units) or self._units[node] & 0x800000FF != byte:
                    return found
            if self._units[node] & 256:
                first = self._units[self._children[node]] & 0x7FFFFFFF
                last = self._replacements.index(0, first)
                found = self._replacements[first:last].decode(), at + 1
        return found


@dataclass(frozen=True)
class Normalizer:
    """One step of a pipeline. Each `MARK` comes out as a space."""

    #: Whether a space is added to the text, and if so, whether at its end.
    adds_space: bool = True
    at_end: bool = False
    #: Whether a run of spaces becomes one, and those at the ends go.
    trims: bool = False
    table: bytes = field(default=b"", repr=False)
    #: The name of the table, such as `nmt_nfkc`.
    name: str = "identity"
    #: User-defined symbols, which are left as they are.
    kept: frozenset[str] = frozenset()

    def __call__(self, text: str) -> list[str]:
        if self.table or self.keeps_spaces:
            parts = self._replaced(text)
            if self.trims and set(parts) == {" "}:
                return []
            text = _joined_trimmed(parts) if self.trims else "".join(parts)
        elif self.trims:
            text = _SPACES.sub(" ", text).lstrip(" ")
            if not text:
                return []
        text = text.replace(MARK, " ")
        if self.adds_space and not self.at_end:
            text = " " + text
        if self.trims:
            text = text.rstrip(" ")
        if self.adds_space and self.at_end:
            text += " "
        return [text]

    @cached_property
    def keeps_spaces(self) -> bool:
        return self.trims and any(" " in symbol for symbol in self.kept)

    @cached_property
    def _rules(self) -> _Table:
        return _Table(self.table)

    def _replaced(self, text: str) -> list[str]:
        parts, at, finder = [], 0, any_of(self.kept) if self.kept else None
        while at < len(text):
            if finder and (symbol := finder.match(text, at)):
                part, at = symbol[0], symbol.end()
            else:
                part, at = self._rules.longest(text, at) if self.table else (text[at], at + 1)
            parts.append(part)
        return parts


def _joined_trimmed(parts: list[str]) -> str:
    """Spaces inside one part stay, even several in a row."""
    kept, after_space = [], True
    for part in parts:
        if trimmed := part.lstrip(" ") if after_space else part:
            kept.append(trimmed)
            after_space = trimmed.endswith(" ")
    return "".join(kept)
