"""Our encoder, as a tokenizer over any `BpeVocabulary`."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from audit.bpe.encode.pipeline import Parts, any_of
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.core.tokenizer import Encoded, Tokenizer, well_formed

if TYPE_CHECKING:
    from audit.bpe.encode.compiled import CompiledEncoder

#: Loading the kernels takes about a second. Until a tokenizer has been given this many characters
#: in all, it answers sooner by the plain definition.
PLAIN_CHARACTERS = 256


class OwnTokenizer(Tokenizer):
    """A tokenizer that our own BPE encodes for."""

    implementation = "tokaudit"
    _characters_seen = 0

    @cached_property
    @abstractmethod
    def bpe(self) -> BpeVocabulary: ...

    @cached_property
    def compiled(self) -> "CompiledEncoder":
        from audit.bpe.encode.compiled import CompiledEncoder

        return CompiledEncoder(self.bpe)

    @property
    def pattern(self) -> str | None:
        # Where a file has no split, the cuts between words are only ours.
        return None if self.bpe.fallback else self.bpe.pattern

    def pieces(self, text: str) -> Parts:
        """The pieces after every split, with the ids of added tokens between them."""
        cut = self._cutter(frozenset())
        return [
            piece
            for part in (cut(well_formed(text)) if cut else [text])
            for piece in (self.bpe.pieces(part) if isinstance(part, str) else [part])
        ]

    def _cutter(self, allowed: frozenset[str]) -> Callable[[str], Parts] | None:
        """What is done to a text before the split, if anything."""
        if self.bpe.pipeline:
            return self.bpe.pipeline.cutter(allowed)
        if not allowed:
            return None
        split, ids = any_of(allowed).split, self.bpe.vocabulary.special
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
        if self._characters_seen < PLAIN_CHARACTERS:
            self._characters_seen += sum(len(well_formed(t)) + 1 for t in texts[:PLAIN_CHARACTERS])
            if self._characters_seen < PLAIN_CHARACTERS:
                return Encoded.from_lists([self.bpe.encode(text) for text in texts])
        return self.compiled.encode(texts, jobs)
