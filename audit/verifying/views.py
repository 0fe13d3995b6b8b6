"""One side's account of a text, and a cause that two such accounts show."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from audit.core.errors import AuditError
from audit.core.tokenizer import Tokenizer
from audit.verifying.sides import Adjustment, Side

#: The name of each stage, as `--allow` takes it.
CAUSES = (
    *("truncation", "padding", "dropout", "post-processor", "bos", "eos", "pipeline", "vocabulary"),
    *("added-token", "user-defined-symbol", "prefix-space", "special-tokens", "ids"),
    *("unknown-token", "normaliser", "dropped-byte", "dropped-text", "whole-piece-lookup"),
    *("unicode-version", "split-pattern", "merge-order", "segmentation", "decoder"),
)


def as_cause(name: str) -> str:
    return re.sub(r"[\s_]+", "-", name.strip().lower()).replace("normalizer", "normaliser")


class Stage(NamedTuple):
    """A cause, and how to look past it. By default, by leaving out the text that showed it."""

    name: str
    evidence: str
    #: Tells apart two causes of one stage.
    variant: str = ""
    #: Makes a text one that this cause does not touch.
    edit: Callable[[str], str] | None = None
    #: Makes one side behave as the other does.
    adjustment: tuple[Side, Adjustment] | None = None
    #: Whether the sides agree from now on if their tokens do, whatever the ids.
    by_tokens: bool = False
    #: Whether so much differs that nothing more can be learned.
    is_total: bool = False

    @property
    def cause(self) -> tuple[str, str]:
        return self.name, self.variant

    def is_among(self, allowed: Collection[str]) -> bool:
        """A cause that ends the search hides all others, so it cannot be allowed."""
        return as_cause(self.name) in allowed and not self.is_total


@dataclass(frozen=True, eq=False)
class View:
    """What one side made of the text. A port's ids are read in the other side's vocabulary."""

    side: Side
    ids: list[int]
    reader: Tokenizer

    @property
    def name(self) -> str:
        return self.side.name

    @cached_property
    def tokens(self) -> list[bytes]:
        return [self.token(id) for id in self.ids]

    def token(self, id: int) -> bytes:
        try:
            return self.reader.token_bytes(id)
        except AuditError:
            return f"<no token {id}>".encode()

    @cached_property
    def joined(self) -> bytes:
        return b"".join(self.tokens)

    @cached_property
    def cuts(self) -> set[int]:
        return set(accumulate(map(len, self.tokens)))

    @property
    def known(self) -> set[bytes] | None:
        """The side's own tokens, where we can see them."""
        return self.side.known

    @cached_property
    def leading_spaces(self) -> tuple[int, ...]:
        """How many spaces the tokens start with, when a text starts with none, one and two."""
        answers = self.side.answers(["a", " a", "  a"])
        views = [
            View(self.side, ids if isinstance(ids, list) else [], self.reader) for ids in answers
        ]
        return tuple(len(view.joined) - len(view.joined.lstrip(b" ")) for view in views)

    def spelled(self, text: str) -> bytes:
        """`joined`, less the space that this side puts before `text`."""
        bare, spaced, _ = self.leading_spaces
        adds = spaced > 1 if text.startswith(" ") else bare > 0
        return self.joined.removeprefix(b" ") if adds else self.joined
