"""Running another engine's pattern in `regex`.

Characters that no class of the pattern tells apart form one kind. Both the pattern and the text are
rewritten in kinds, so nothing depends on the syntax for classes or the Unicode of `regex`.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import regex

from audit.bpe.split import classes, syntax


class Translation(dict[int, int]):
    """Also the table for `str.translate` from a character to its kind."""

    def __init__(self, reading: syntax.Reading) -> None:
        sets = {item.tobytes(): item for item in reading.items if not isinstance(item, str)}
        starts = np.unique(np.concatenate([[0], *sets.values()]))
        rows = [np.ones(len(starts), bool), *(classes.holds(s, starts) for s in sets.values())]
        members, kinds = np.unique(rows, axis=1, return_inverse=True)
        spelled = {
            key: "".join(f"\\U{kind:08x}" for kind in np.flatnonzero(row))
            or f"\\U{len(starts):08x}"  # no character is of this kind
            for key, row in zip(sets, members[1:], strict=True)
        }
        text = "".join(
            i if isinstance(i, str) else f"[{spelled[i.tobytes()]}]" for i in reading.items
        )
        self._starts, self._kinds = starts.tolist(), kinds.ravel().tolist()
        self._compiled, self.may_be_empty = regex.compile(text), reading.may_be_empty
        #: Equal for two patterns only if they match alike.
        self.meaning = text, self._starts, self._kinds

    def __missing__(self, code: int) -> int:
        self[code] = self._kinds[bisect_right(self._starts, code) - 1]
        return self[code]

    def finditer(self, text: str, timeout: float) -> Iterator["regex.Match[str]"]:
        subject = text.translate(self)
        if self.may_be_empty:
            return self._stepping(subject, timeout)
        return self._compiled.finditer(subject, timeout=timeout)

    def _stepping(self, subject: str, timeout: float) -> Iterator["regex.Match[str]"]:
        """After an empty match both engines move on, where `regex` would try for a longer one."""
        at, last_end = 0, None
        while at <= len(subject) and (match := self._compiled.search(subject, at, timeout=timeout)):
            if match.end() != last_end:
                yield match
            last_end = match.end()
            at = last_end + (match.start() == last_end)


@lru_cache(maxsize=64)
def of(pattern: str, oniguruma: bool) -> Translation:
    """Raises `syntax.UnreadableError`."""
    reading = syntax.Reader(pattern, oniguruma).read()
    try:
        return Translation(reading)
    except (regex.error, OverflowError, RecursionError):
        raise syntax.UnreadableError(pattern) from None
