"""Tracing texts that differ to their causes, so that one cause does not hide the next.

Each cause that is found is then looked past: texts are edited so that it does not touch them, or
one side is adjusted to behave as the other. What still differs has another cause.
"""

import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from audit.adapters.hard_cases import shrink
from audit.analyses.parity import first_difference
from audit.core.tokenizer import Tokenizer
from audit.verifying.settings import is_apart
from audit.verifying.sides import Adjusted, Loaded, Side
from audit.verifying.stages import likely_stage
from audit.verifying.views import Stage, View

_SHOWN_TOKENS = 40
# A way to differ is traced this often, and only once in a long text, which is slow to shrink.
_TRIES_OF_A_SHAPE, _LONG_TEXT = 2, 200
_STATE = Stage(
    "state", "Sent alone, the text does not differ: look for a cache or a race.", is_total=True
)


class Case(NamedTuple):
    """A text with each side's ids."""

    text: str
    ours: list[int]
    theirs: list[int]


@dataclass(frozen=True)
class Difference:
    text: str
    #: Whether the difference goes when any one character is taken out.
    minimal: bool
    found_in: str
    views: tuple[View, View]
    stage: Stage
    #: What each side decodes its ids to, where that is what differs.
    decoded: tuple[str, ...] | None = None

    @property
    def window(self) -> slice:
        """The tokens to show: all of a short text, or those around the first that differs."""
        start = max(first_difference(*(view.ids for view in self.views)) - _SHOWN_TOKENS // 2, 0)
        return slice(start, start + _SHOWN_TOKENS)


def readable(case: Case) -> tuple[bool, int]:
    return not case.text.isprintable(), len(case.text)


def cases(sides: Sequence[Side], texts: Sequence[str]) -> list[Case]:
    """The texts that both sides can encode."""
    answers = zip(texts, *(side.answers(texts) for side in sides), strict=True)
    return [Case(t, a, b) for t, a, b in answers if isinstance(a, list) and isinstance(b, list)]


def _meanings(tokenizer: Tokenizer) -> dict[int, tuple[bytes | None, bool]]:
    """What each id stands for. The fallback token `<0x41>` is not the token `A`."""
    vocabulary = tokenizer.vocabulary
    return {
        id: (token, id in vocabulary.byte_fallback) for id, token in enumerate(vocabulary.tokens)
    }


class Search:
    """The causes that are known of the differences between two sides."""

    def __init__(
        self, sides: tuple[Loaded, Side], allowed: Collection[str], known: Iterable[Stage] = ()
    ) -> None:
        self._allowed = allowed
        self.sides, self._adjusted = sides, (Adjusted(sides[0]), Adjusted(sides[1]))
        self._known: list[Stage] = []
        #: Our id for each of theirs, once they are known to number their tokens differently.
        self._ours: dict[int, int | None] = {}
        self._left_out: list[str] = []
        self._tried = Counter[Hashable]()
        #: How many texts still differed when the search stopped.
        self.untraced = 0
        for stage in known:
            self._look_past(stage)

    def matching_special(self) -> "Search":
        """The same search, with special tokens matched in the text."""
        ours, theirs = (Loaded(side.tokenizer, "all") for side in self.sides if side.tokenizer)
        return Search((ours, theirs), self._allowed, self._known)

    def views(self, case: Case, sides: Sequence[Side] = ()) -> tuple[View, View]:
        (ours, theirs), reader = sides or self.sides, self.sides[0].tokenizer
        return View(ours, case.ours, reader), View(theirs, case.theirs, theirs.tokenizer or reader)

    def agree(self, case: Case) -> bool:
        """Whether both give the same tokens, under ids that differ in no new way."""
        if case.ours == case.theirs:
            return True
        return bool(self._ours) and case.ours == list(map(self._ours.get, case.theirs))

    def trace(self, tried: Iterable[Case], kind: str) -> list[Difference]:
        """A difference for each text that was shrunk. Several may have one cause."""
        differing = [case for case in tried if not self.agree(case)]
        pending = self._unexplained([case.text for case in differing]) if self._known else differing
        found: list[Difference] = []
        shapes: dict[str, Hashable] = {}
        # An allowed cause must not use up the tries, or it could hide one that is not allowed.
        while pending and self._refused(found) < self.sides[1].most_traced:
            shapes |= {case.text: self._shape(case) for case in pending if case.text not in shapes}
            fresh = [
                case
                for case in pending
                if self._tried[shapes[case.text]]
                < (1 if len(case.text) > _LONG_TEXT else _TRIES_OF_A_SHAPE)
            ]
            if not fresh:
                break
            case = min(fresh, key=lambda case: (self._tried[shapes[case.text]], *readable(case)))
            self._tried[shapes[case.text]] += 1
            found.append(difference := self._explained(case, kind))
            if difference.stage.is_total:
                return found
            if self._look_past(difference.stage):
                pending, shapes = self._unexplained([case.text for case in pending]), {}
            elif left_out := difference.text:
                self._left_out.append(left_out)
                touched = [case.text for case in pending if left_out in case.text]
                pending = [case for case in pending if left_out not in case.text]
                pending += self._unexplained(touched)
        self.untraced += len(pending)
        return found

    def _refused(self, found: Iterable[Difference]) -> int:
        return sum(not difference.stage.is_among(self._allowed) for difference in found)

    def _look_past(self, stage: Stage) -> bool:
        """Take note of a cause. The answer is whether that may change what any text shows."""
        if any(known.cause == stage.cause for known in self._known):
            return False
        self._known.append(stage)
        if stage.by_tokens and (theirs := self.sides[1].tokenizer):
            ids = {meaning: id for id, meaning in _meanings(self.sides[0].tokenizer).items()}
            self._ours = {id: ids.get(meaning) for id, meaning in _meanings(theirs).items()}
        if stage.adjustment:
            side, adjustment = stage.adjustment
            is_other = side.tokenizer is not self.sides[0].tokenizer
            self._adjusted[is_other].adjustments.append(adjustment)
        return bool(stage.adjustment or stage.edit or stage.by_tokens)

    def _edited(self, text: str) -> str:
        """One edit can make work for another, so they go on until the text stays the same."""
        seen = set()
        while text not in seen:
            seen.add(text)
            for stage in self._known:
                text = stage.edit(text) if stage.edit else text
            for left_out in self._left_out:
                text = text.replace(left_out, "")
        return text

    def _unexplained(self, texts: Iterable[str]) -> list[Case]:
        """Those of the texts, as edited, that differ in spite of all that is known."""
        edited = list(dict.fromkeys(map(self._edited, texts)))
        found = [case for case in cases(self._adjusted, edited) if not self.agree(case)]
        if not any(side.adjustments for side in self._adjusted):
            return found
        # What an adjustment alone brings about is no difference between the two.
        plain = cases(self.sides, [case.text for case in found])
        real = {case.text for case in plain if case.ours != case.theirs}
        return [case for case in found if case.text in real]

    def _differ(self, texts: Sequence[str]) -> list[bool]:
        differing = {case.text for case in self._unexplained(texts)}
        return [self._edited(text) in differing for text in texts]

    def _shape(self, case: Case) -> Hashable:
        """How a text differs, in outline. Texts of one shape are likely to have one cause."""
        ours, theirs = views = self.views(case)
        start = first_difference(ours.tokens, theirs.tokens)
        near = slice(start, start + 1)
        written = max((b"".join(view.tokens[near]) for view in views), key=len)
        classes = (unicodedata.category(c)[0] for c in written.decode(errors="replace"))
        return (
            tuple(kind for kind, _ in groupby(classes))[:3],
            tuple(is_apart(view, id) for view in views for id in view.ids[start : start + 2]),
            ours.joined == theirs.joined,
            len(ours.joined) < len(theirs.joined),
        )

    def _explained(self, case: Case, kind: str) -> Difference:
        text, minimal = shrink(case.text, self._differ)
        for again in self._unexplained([text]):
            stage = likely_stage(again.text, *self.views(again, self._adjusted))
            for plain in cases(self.sides, [again.text]):
                return Difference(plain.text, minimal, kind, self.views(plain), stage)
        return Difference(case.text, False, kind, self.views(case), _STATE)
