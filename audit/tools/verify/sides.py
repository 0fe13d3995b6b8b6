"""The two things that are compared: a tokenizer that we can load, or a port that only gives ids."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from audit import adapters
from audit.bpe.encoder import OwnTokenizer
from audit.bpe.vocabulary import BpeVocabulary
from audit.core.errors import AuditError, first_line
from audit.core.tokenizer import AllowedSpecial, Tokenizer


@dataclass(frozen=True)
class Failed:
    """In place of ids, where an implementation gave none."""

    cause: str


Answer = list[int] | Failed


class Side(ABC):
    name: str
    #: `None` for a port, whose vocabulary we cannot see.
    tokenizer: Tokenizer | None = None

    @abstractmethod
    def answers(self, texts: Sequence[str]) -> list[Answer]:
        """One answer for each text."""

    @cached_property
    def own(self) -> OwnTokenizer | None:
        try:
            return adapters.own_engine(self.tokenizer) if self.tokenizer else None
        except AuditError:
            return None

    @property
    def bpe(self) -> BpeVocabulary | None:
        return self.own.bpe if self.own else None


class Loaded(Side):
    tokenizer: Tokenizer

    def __init__(self, tokenizer: Tokenizer, allowed: AllowedSpecial = ()) -> None:
        self.name = f"{tokenizer.name} ({tokenizer.implementation})"
        self.tokenizer, self._allowed = tokenizer, allowed

    def answers(self, texts: Sequence[str]) -> list[Answer]:
        try:
            encoded = self.tokenizer.encode_batch(texts, allowed_special=self._allowed)
        except AuditError as error:
            if len(texts) <= 1:
                return [Failed(first_line(error)) for _ in texts]
            half = len(texts) // 2
            return self.answers(texts[:half]) + self.answers(texts[half:])
        ids = encoded.ids.tolist()
        return [ids[start:end] for start, end in pairwise(encoded.offsets.tolist())]


class Function(Side):
    """A Python function from a text to its ids."""

    def __init__(self, encode: Callable[[str], Iterable[int]]) -> None:
        self.name, self._encode = getattr(encode, "__qualname__", "the function"), encode

    def answers(self, texts: Sequence[str]) -> list[Answer]:
        return [self._answer(text) for text in texts]

    def _answer(self, text: str) -> Answer:
        try:
            return [operator.index(id) for id in self._encode(text)]
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in a Rust extension is no `Exception`
            return Failed(f"{type(error).__name__}: {first_line(error)}")
