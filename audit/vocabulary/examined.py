"""What the glitch probe finds in one tokenizer, with no corpus and no model."""

from typing import NamedTuple, Self

import numpy as np

from audit.core.spans import Integers
from audit.core.tally import Tally
from audit.core.tokenizer import Tokenizer
from audit.vocabulary.columns import reach
from audit.vocabulary.columns import signals as score
from audit.vocabulary.columns.packed import Packed
from audit.vocabulary.columns.reach import Flaw
from audit.vocabulary.columns.signals import Floats, Signals

#: The share of a vocabulary that is listed as candidates.
TOP_SHARE = 0.02


class Ranked(NamedTuple):
    """Tokens from the most suspect down."""

    ids: Integers
    scores: Floats
    reasons: list[str]


class Examined(Tally):
    flaws: tuple[Flaw, ...]
    signals: Signals
    #: The ordinary tokens, by id.
    tokens: Packed

    @classmethod
    def of(cls, tokenizer: Tokenizer, use_words: bool) -> Self:
        vocabulary, flaws = tokenizer.vocabulary, reach.flaws(tokenizer)
        over_bytes = any(flaw.kind == reach.PARTIAL for flaw in flaws)
        signals = score.signals(vocabulary, [flaw.id for flaw in flaws], over_bytes, use_words)
        return cls(tuple(flaws), signals, Packed.by_id(vocabulary))

    @property
    def ordinary(self) -> int:
        return int(np.count_nonzero(self.tokens.lengths))

    @property
    def listed(self) -> int:
        """How many candidates a ranking holds."""
        return max(1, round(TOP_SHARE * self.ordinary))

    def candidates(self, counts: Integers) -> Ranked:
        """The ranking from the vocabulary, given how often each id occurs in a corpus."""
        scores = self.signals.scores(counts[self.signals.ids])
        top = np.argsort(-scores, kind="stable")[: self.listed]
        reasons = [self.signals.reason(at, self.tokens) for at in top]
        return Ranked(self.signals.ids[top], scores[top], reasons)
