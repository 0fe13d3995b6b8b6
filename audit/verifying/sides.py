"""The two things that are compared: a tokenizer that we can load, or a port that only gives ids."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from audit import adapters
from audit.bpe.encode.encoder import OwnTokenizer
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.bpe.split import splitter
from audit.core.errors import AuditError, first_line
from audit.core.tokenizer import AllowedSpecial, Tokenizer
from audit.verifying.stated import Stated


@dataclass(frozen=True)
class Failed:
    """In place of ids, where an implementation gave none."""

    cause: str


Answer = list[int] | Failed


class Side(ABC):
    name: str
    #: `None` for a port, whose vocabulary we cannot see.
    tokenizer: Tokenizer | None = None
    matches_special = False
    adjustments: Sequence["Adjustment"] = ()
    #: How many texts of a batch are shrunk, in the search for further causes.
    most_traced = 30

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

    @cached_property
    def stated(self) -> Stated:
        return Stated(self.tokenizer)

    @cached_property
    def known(self) -> set[bytes] | None:
        return set(self.tokenizer.vocabulary.ordinary.values()) if self.tokenizer else None

    @cached_property
    def special_ids(self) -> set[int]:
        return set(self.tokenizer.vocabulary.special.values()) if self.tokenizer else set()

    def pieces(self, text: str) -> list[str] | None:
        """The text after the split, where we can tell."""
        if own := self.own:
            return [
                p if isinstance(p, str) else own.token_bytes(p).decode(errors="replace")
                for p in own.pieces(text)
            ]
        pattern = self.tokenizer and self.tokenizer.pattern
        return splitter.pieces(pattern, text) if pattern else None


class Loaded(Side):
    tokenizer: Tokenizer

    def __init__(self, tokenizer: Tokenizer, allowed: AllowedSpecial = ()) -> None:
        self.name = f"{tokenizer.name} ({tokenizer.implementation})"
        self.tokenizer, self._allowed = tokenizer, allowed
        self.matches_special = bool(allowed)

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


@dataclass(frozen=True)
class Adjustment:
    """A change to one side that undoes a known difference."""

    #: Whether a space goes before a text that starts without one, and before one that has one.
    before_word: bool = False
    before_space: bool = False
    #: An id to take out of every answer, and a number to add to the others.
    without: int | None = None
    shift: int = 0

    def text(self, text: str) -> str:
        adds = self.before_space if text.startswith(" ") else self.before_word
        return " " + text if adds and text else text

    def answer(self, answer: Answer) -> Answer:
        if isinstance(answer, Failed):
            return answer
        return [id + self.shift for id in answer if id != self.without]


class Adjusted(Side):
    """A side as it would be without the differences that are known."""

    def __init__(self, side: Side) -> None:
        self._side, self.name, self.tokenizer = side, side.name, side.tokenizer
        self.matches_special, self.stated = side.matches_special, side.stated
        self.adjustments: list[Adjustment] = []

    def _text(self, text: str) -> str:
        for adjustment in self.adjustments:
            text = adjustment.text(text)
        return text

    def answers(self, texts: Sequence[str]) -> list[Answer]:
        answers = self._side.answers([self._text(text) for text in texts]) if texts else []
        for adjustment in self.adjustments:
            answers = [adjustment.answer(answer) for answer in answers]
        return answers

    @cached_property
    def own(self) -> OwnTokenizer | None:
        return self._side.own

    def pieces(self, text: str) -> list[str] | None:
        return self._side.pieces(self._text(text))
