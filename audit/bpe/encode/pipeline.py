"""What tokenizers 0.23 does to a text before its last split: added tokens, and `steps` in turn."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from audit.bpe.encode.steps import white_space
from audit.core.tokenizer import well_formed

#: A text before the split: stretches that are encoded each on its own, and the ids between them.
Parts = list[str | int]
#: One step of a pipeline: a stretch of text to the parts that it becomes.
Cut = Callable[[str], Parts | list[str]]


class AddedToken(NamedTuple):
    id: int
    content: str
    special: bool
    lstrip: bool
    rstrip: bool


#: Added tokens by the text that stands for each.
Added = dict[str, AddedToken]


class Pipeline(NamedTuple):
    """The steps, in the order in which they apply."""

    added: Added
    normalizers: list[Cut]
    added_after_normalizing: Added
    splits: list[Cut]

    def cutter(self, allowed: frozenset[str]) -> Callable[[str], Parts] | None:
        """All the steps as one function, or `None` if none has any effect."""
        steps = [*_matching(self.added, allowed), *self.normalizers]
        steps += [*_matching(self.added_after_normalizing, allowed), *self.splits]
        return partial(apply, steps) if steps else None


@dataclass(frozen=True)
class AtStart:
    """A step for the stretch that opens the text, if no added token does."""

    step: Cut

    def __call__(self, text: str) -> Parts | list[str]:
        return self.step(text)


def apply(steps: list[Cut], text: str) -> Parts:
    parts: Parts = [text]
    for step in steps:
        given, parts = parts, []
        only_first = type(step) is AtStart
        for part in given:
            if isinstance(part, int) or (only_first and parts):
                parts.append(part)
            elif part:
                parts += step(part)
    return parts


@lru_cache(maxsize=64)
def any_of(names: frozenset[str]) -> re.Pattern[str]:
    """Finds the leftmost of `names`, and the longest of those that start there, as group 1."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})")


def between(names: Iterable[str], texts: Iterable[str]) -> Iterable[str]:
    """The texts, cut at each of these special tokens and without them."""
    if not (tokens := frozenset(names)):
        return texts
    finder = any_of(tokens)
    return (part for text in texts for part in finder.split(well_formed(text))[::2] if part)


def _matching(tokens: Added, allowed: frozenset[str]) -> list[Cut]:
    active = {text: t for text, t in tokens.items() if not t.special or t.content in allowed}
    # A special token that is not allowed stays text, but hides the added tokens inside it.
    return [partial(_cut_at_added, active, any_of(frozenset(tokens)))] if active else []


def _cut_at_added(tokens: Added, finder: re.Pattern[str], text: str) -> Parts:
    parts: Parts = []
    done = 0
    for match in finder.finditer(text):
        if token := tokens.get(match[0]):
            before, done = text[done : match.start()], match.end()
            parts += [before.rstrip(white_space()) if token.lstrip else before, token.id]
            while token.rstrip and done < len(text) and text[done] in white_space():
                done += 1
    return [*parts, text[done:]]
