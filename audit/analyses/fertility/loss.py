"""How much of a text its tokens no longer hold, leaving aside case, spacing and compatibility."""

import itertools
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from audit.bpe import unicode
from audit.core.segments import Segments
from audit.core.spans import Integers, code_points, offsets
from audit.core.tally import Sums

_CODE_POINT_BITS = 21


@cache
def _counted() -> NDArray[np.bool_]:
    """For each code point, whether it is neither white space, a control nor a format character."""
    table: NDArray[np.bool_] = unicode.class_table() != unicode.SPACE
    # The other planes hold only ideographs and private use.
    for code in itertools.chain(range(0x20000), range(0xE0000, 0xE1000)):
        if unicodedata.category(chr(code)) in ("Cc", "Cf"):
            table[code] = False
    return table


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _folded(segments: Segments) -> list[str]:
    return [_fold(text) for text in segments.texts]


def source_characters(segments: Segments) -> Integers:
    """For each segment, how many characters it has to lose. For `Segments.derived`."""
    folded = segments.derived(_folded)
    ignored = np.flatnonzero(~_counted()[code_points("".join(folded))])
    bounds = offsets([len(text) for text in folded])
    return np.diff(bounds - np.searchsorted(ignored, bounds))


def _characters(texts: Sequence[str]) -> Integers:
    """One key for each character that counts, which also says which text it is in."""
    codes = code_points("".join(texts))
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    keys: Integers = (rows << _CODE_POINT_BITS | codes)[_counted()[codes]]
    return keys


def missing_characters(segments: Segments, outputs: Mapping[int, bytes]) -> int:
    """How many characters the outputs, by row, lack. Each is compared as a multiset."""
    folded = segments.derived(_folded)
    had = _characters([folded[row] for row in outputs])
    kept = _characters([_fold(output.decode("utf-8", "ignore")) for output in outputs.values()])
    signs = np.repeat([1, -1], [len(had), len(kept)])
    return int(np.maximum(Sums.of(np.r_[had, kept], signs).values, 0).sum())
