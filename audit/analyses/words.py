"""Words and other measures of text that do not depend on a tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from audit.bpe import unicode
from audit.core.segments import Segments

Integers = NDArray[np.int64]

#: Tokenizers add, drop and change these at will, so tokens are lined up with text without them.
BLANKS = b" \t\n\r\x0b\x0c"
_LETTER_OR_NUMBER = unicode.UPPER | unicode.LOWER | unicode.CASELESS | unicode.NUMBER


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def offsets(sizes: Sequence[int] | NDArray[np.integer]) -> Integers:
    """Where each of some things laid end to end starts, and last where they all end."""
    found = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=found[1:])
    return found


@dataclass(frozen=True, eq=False)
class Words:
    """The words of some segments by ICU's boundaries: those that hold a letter or a number."""

    #: The segments joined by line feeds, and each word's span in it.
    text: str
    starts: Integers
    ends: Integers
    #: The row of the segment that each word is in.
    rows: Integers
    #: The same spans in the segments' UTF-8, laid end to end without `BLANKS`.
    solid_starts: Integers
    solid_ends: Integers
    #: For each segment, the number of runs of characters between white space.
    spaced: Integers

    def word(self, index: int) -> str:
        return self.text[self.starts[index] : self.ends[index]]

    def with_space(self, index: int) -> str:
        """A word with the space before it, if it has one."""
        start = int(self.starts[index])
        return self.text[start - (self.text[start - 1 : start] == " ") : self.ends[index]]


def words_of(segments: Segments) -> Words:
    """For `Segments.derived`."""
    return words_in(segments.texts)


def words_in(texts: Sequence[str]) -> Words:
    from icu4py.breakers import WordBreaker

    text = "\n".join(texts)  # ICU always breaks at a line feed
    codes = code_points(text)
    classes = unicode.class_table()[codes]
    bounds = offsets(np.fromiter(map(len, WordBreaker(text, "und")), np.int64))
    is_word = np.bitwise_or.reduceat(classes, bounds[:-1]) & _LETTER_OR_NUMBER != 0
    starts, ends = bounds[:-1][is_word], bounds[1:][is_word]

    widths = (codes > 0x7F).astype(np.uint8) + (codes > 0x7FF) + (codes > 0xFFFF) + 1
    widths[(codes == 0x20) | ((codes >= 0x09) & (codes <= 0x0D))] = 0
    solid = offsets(widths)

    firsts = offsets([len(segment) + 1 for segment in texts])
    is_space = classes == unicode.SPACE
    run_starts = np.flatnonzero(~is_space & np.r_[True, is_space[:-1]])
    rows = np.repeat(np.arange(len(texts)), np.diff(np.searchsorted(starts, firsts)))
    spaced = np.diff(np.searchsorted(run_starts, firsts))
    return Words(text, starts, ends, rows, solid[starts], solid[ends], spaced)


def utf8(segments: Segments) -> list[bytes]:
    """For `Segments.derived`."""
    return [text.encode() for text in segments.texts]
