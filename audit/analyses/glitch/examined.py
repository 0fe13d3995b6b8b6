"""All that is learned from one tokenizer, in a form that outlives it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from audit.analyses.glitch import score, structure
from audit.analyses.glitch.lineage import Integers
from audit.analyses.glitch.score import Floats, Signals
from audit.analyses.glitch.structure import Flaw
from audit.core.tokenizer import Tokenizer

#: The share of a vocabulary that is listed as candidates.
TOP_SHARE = 0.02


class Ranked(NamedTuple):
    """Tokens from the most suspect down."""

    ids: Integers
    scores: Floats
    reasons: list[str]


@dataclass(frozen=True, eq=False)
class Examined:
    flaws: list[Flaw]
    signals: Signals
    #: The bytes of the ordinary tokens end to end, and the size of each id's (0 for the others).
    spelling: bytes
    sizes: Integers

    @classmethod
    def of(cls, tokenizer: Tokenizer, use_words: bool) -> Self:
        vocabulary, flaws = tokenizer.vocabulary, structure.flaws(tokenizer)
        over_bytes = any(flaw.kind == structure.PARTIAL for flaw in flaws)
        signals = score.signals(vocabulary, [flaw.id for flaw in flaws], over_bytes, use_words)
        sizes = np.zeros(len(vocabulary.tokens), np.int64)
        sizes[list(vocabulary.ordinary)] = list(map(len, vocabulary.ordinary.values()))
        return cls(flaws, signals, b"".join(vocabulary.ordinary.values()), sizes)

    def to_tally(self) -> Any:
        return tuple(map(tuple, self.flaws)), tuple(self.signals), self.spelling, self.sizes

    @classmethod
    def from_tally(cls, tally: Any) -> Self:
        flaws, signals, spelling, sizes = tally
        return cls([Flaw(*flaw) for flaw in flaws], Signals(*signals), spelling, sizes)

    @cached_property
    def _ends(self) -> Integers:
        return np.cumsum(self.sizes)

    def token(self, id: int) -> bytes:
        return self.spelling[self._ends[id] - self.sizes[id] : self._ends[id]]

    @property
    def ordinary(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @property
    def listed(self) -> int:
        """How many candidates a ranking holds."""
        return max(1, round(TOP_SHARE * self.ordinary))

    def candidates(self, counts: Integers) -> Ranked:
        """The ranking from the vocabulary, given how often each id occurs in a corpus."""
        scores = self.signals.scores(counts[self.signals.ids])
        top = np.argsort(-scores, kind="stable")[: self.listed]
        reasons = [self.signals.reason(at, self.token) for at in top]
        return Ranked(self.signals.ids[top], scores[top], reasons)
