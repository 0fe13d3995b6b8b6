"""Our encoder, for any vocabulary that `Rules` can describe."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from audit.bpe.rules import Rules
from audit.core.tokenizer import Encoded, Tokenizer, well_formed

if TYPE_CHECKING:
    from audit.bpe.compiled import CompiledRules

#: A text before the split: stretches that are encoded each on its own, and the ids between them.
Parts = list[str | int]

#: Loading the kernels takes about a second. Until a tokenizer has been given this many characters
#: in all, it answers sooner by the plain definition.
PLAIN_CHARACTERS = 256


@lru_cache(maxsize=64)
def any_of(names: frozenset[str]) -> re.Pattern[str]:
    """Finds the leftmost of `names`, and the longest of those that start there, as group 1."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})")


class OwnTokenizer(Tokenizer):
    """A tokenizer that our own BPE encodes for."""

    implementation = "tokaudit"
    _characters_seen = 0

    @cached_property
    @abstractmethod
    def rules(self) -> Rules: ...

    @cached_property
    def compiled(self) -> "CompiledRules":
        from audit.bpe.compiled import CompiledRules

        return CompiledRules(self.rules)

    @property
    def pattern(self) -> str | None:
        return self.rules.pattern

    def pieces(self, text: str) -> Parts:
        """What is merged each on its own, after every split, and the added tokens' ids between."""
        cut = self._cutter(frozenset())
        return [
            piece
            for part in (cut(well_formed(text)) if cut else [text])
            for piece in (self.rules.pieces(part) if isinstance(part, str) else [part])
        ]

    def _cutter(self, allowed: frozenset[str]) -> Callable[[str], Parts] | None:
        """What is done to a text before the split, if anything."""
        if not allowed:
            return None
        split, ids = any_of(allowed).split, self.vocabulary.special
        return lambda text: [ids[part] if i % 2 else part for i, part in enumerate(split(text))]

    def _encode(self, texts: Sequence[str], allowed: frozenset[str], jobs: int) -> Encoded:
        if (cut := self._cutter(allowed)) is None:
            return self._encode_ordinary(texts, jobs)
        return self._encode_parts((cut(well_formed(text)) for text in texts), jobs)

    def _encode_parts(self, texts: Iterable[Parts], jobs: int) -> Encoded:
        parts: Parts = []
        firsts = [0]
        for text in texts:
            parts += text
            firsts.append(len(parts))
        around = self._encode_ordinary([p if isinstance(p, str) else "" for p in parts], jobs)
        places = np.array([i for i, part in enumerate(parts) if isinstance(part, int)], np.int64)
        between = np.array([part for part in parts if isinstance(part, int)], np.uint32)
        return Encoded(
            np.insert(around.ids, around.offsets[places], between),
            around.offsets[firsts] + np.searchsorted(places, firsts),
        )

    def _encode_ordinary(self, texts: Sequence[str], jobs: int) -> Encoded:
        rules = self.rules
        if self._characters_seen < PLAIN_CHARACTERS:
            self._characters_seen += sum(len(well_formed(t)) + 1 for t in texts[:PLAIN_CHARACTERS])
            if self._characters_seen < PLAIN_CHARACTERS:
                return Encoded.from_lists([rules.encode(text) for text in texts])
        return self.compiled.encode(texts, jobs)
