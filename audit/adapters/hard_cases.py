"""Texts on which tokenizers go wrong: the known ones, and shrinking one that was found."""

from collections.abc import Callable, Sequence
from pathlib import Path

from audit.core import files

# In characters. Each round goes out as one batch, as a command is started for each.
_ROUND, _IN_ALL = 2_000_000, 30_000_000
_MOST_PARTS = 64


def listed() -> list[str]:
    groups = files.read_toml(Path(__file__).with_name("hard_cases.toml"))
    return [text for texts in groups.values() for text in texts]


def shrink(text: str, differ: Callable[[Sequence[str]], list[bool]]) -> tuple[str, bool]:
    """A shorter text that still differs, and whether no character can be taken out of that one.

    This is delta debugging: keep a stretch or take one out, and cut finer when neither differs.
    """
    spent, fineness, start = 0, 1, 0
    while text and spent < _IN_ALL:
        parts = max(min(_MOST_PARTS, int((_ROUND / len(text)) ** (1 / 2))), 2)
        width = -(-len(text) // (parts * fineness))
        cuts = [*range(0, len(text), width), len(text)][start : start + parts + 1]
        spans = [(left, right) for at, left in enumerate(cuts) for right in cuts[at + 1 :]]
        candidates = {text[i:j] for i, j in spans} | {text[:i] + text[j:] for i, j in spans}
        tried = sorted(candidates - {text}, key=lambda candidate: (len(candidate), candidate))
        spent += sum(map(len, tried))
        shorter = [c for c, differs in zip(tried, differ(tried), strict=True) if differs]
        if shorter:
            text, fineness, start = shorter[0], 1, 0
        elif cuts[-1] < len(text):
            start += parts
        elif width > 1:
            fineness, start = fineness * 2, 0
        else:
            return text, True
    return text, not text
