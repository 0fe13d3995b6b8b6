"""The character classes of Unicode 16.0, which tiktoken and tokenizers split by.

Python and `regex` each carry another version, so the classes are stored in `unicode16.txt`.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CODE_POINTS = 0x110000
#: A byte that UTF-8 never uses, which kernels take as the end of a text, and the code point that
#: they read it as: a surrogate, which no text holds either.
END, END_CODE = 0xFF, 0xD800

# One bit for each class that a known split pattern tells apart. Any other character is OTHER.
UPPER, LOWER, CASELESS, MARK, NUMBER, SPACE, OTHER = (1 << bit for bit in range(7))

#: Each class as it is named in `unicode16.txt`, with its bit and its regular expression.
CLASSES = {
    "upper": (UPPER, r"[\p{Lu}\p{Lt}]"),
    "lower": (LOWER, r"\p{Ll}"),
    "caseless": (CASELESS, r"[\p{Lm}\p{Lo}]"),
    "mark": (MARK, r"\p{M}"),
    "number": (NUMBER, r"\p{N}"),
    "space": (SPACE, r"\s"),
}


def _spans(file: str) -> Iterator[tuple[str, int, int]]:
    """The class, first and last code point of each span in one of our tables."""
    for line in Path(__file__).with_name(file).read_text("ascii").splitlines():
        if not line.startswith("#"):
            name, *spans = line.split()
            for span in spans:
                first, _, last = span.partition("-")
                yield name, int(first, 16), int(last or first, 16)


@cache
def class_table() -> NDArray[np.uint8]:
    """The class bit of every code point."""
    table = np.full(CODE_POINTS, OTHER, np.uint8)
    for name, first, last in _spans("unicode16.txt"):
        table[first : last + 1] = CLASSES[name][0]
    return table


@cache
def normalized_in_9() -> re.Pattern[str]:
    """Finds runs of the characters that take part in NFC in Unicode 9.0, as tokenizers 0.23 has it.

    Every later version normalizes such a run alike, and 9.0 leaves all other characters alone.
    """
    spans = "".join(f"\\U{first:08X}-\\U{last:08X}" for _, first, last in _spans("unicode9.txt"))
    return re.compile(f"[{spans}]+")
