"""What a training run is asked for, and what it learns."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

from audit.bpe.split import patterns, splitter
from audit.bpe.train import ties
from audit.core import limits
from audit.core.display import plural
from audit.core.errors import AuditError, choose
from audit.core.tokenizer import well_formed

BYTE_ALPHABET = tuple(bytes([byte]) for byte in range(256))
BASES = {"bytes": "the 256 bytes", "chars": "the characters of the training text"}
BALANCES = {"parity": "each merge goes to the language that needs the most tokens"}
_PARITY_TIES = "subword-nmt"


class Step(NamedTuple):
    """One merge as a pair of ids, with its count and how many other pairs had that count."""

    left_id: int
    right_id: int
    frequency: int
    tied: int


class Learned(NamedTuple):
    """The base symbols in id order, and the merges that give the ids after them."""

    alphabet: tuple[bytes, ...]
    steps: list[Step]


def _weight(name: object, weight: object) -> tuple[str, float]:
    if isinstance(weight, Real) and not isinstance(weight, bool) and 0 <= float(weight) < math.inf:
        return str(name), float(weight)
    raise AuditError(f"the weight of {name} must be a number of at least 0, not {weight!r}.")


@dataclass(frozen=True)
class Recipe:
    """The options of a training run. `audit.train` documents them.

    They are checked by hand, as every load of a model would otherwise wait for pydantic.
    """

    merges: int | None = None
    vocab_size: int | None = None
    min_frequency: int = 1
    base: str = "bytes"
    split: str = "o200k"
    ties: str = "first-seen"
    digits: str | None = None
    max_token_length: int | None = None
    special_tokens: tuple[str, ...] = ()
    seed: int = 0
    #: A record, not a choice: older model files were trained on their special tokens' text.
    cut_special_tokens: bool = True
    #: Each language's name, as the user gave it, and how many times its text counts.
    weights: tuple[tuple[str, float], ...] = ()
    balance: str | None = None

    def __post_init__(self) -> None:
        choose("base", self.base, BASES)
        choose("tie rule", self.ties, ties.RULES)
        splitter.compiled(self.pattern)
        least = {"merges": 0, "vocab_size": 1, "min_frequency": 0, "max_token_length": 1, "seed": 0}
        for name, lowest in least.items():
            value = getattr(self, name)
            if value is None and name not in ("min_frequency", "seed"):
                continue
            if isinstance(value, bool) or not isinstance(value, Integral) or value < lowest:
                raise AuditError(
                    f"{name} must be a whole number of at least {lowest}, not {value!r}."
                )
            object.__setattr__(self, name, int(value))
        if self.merges is not None and self.vocab_size is not None:
            raise AuditError("both a number of merges and a vocabulary size are set.\nGive one.")
        if self.merges is None and self.vocab_size is None and self.min_frequency <= 1:
            raise AuditError(
                "training needs a place to stop.\n"
                "Give --vocab-size, --merges or --min-frequency (in Python, vocab_size= and so on)."
            )
        special = self.special_tokens
        if not all(
            isinstance(token, str) and token == well_formed(token) != "" for token in special
        ):
            raise AuditError("each special token must be text, and not empty.")
        if len(set(special)) < len(special):
            raise AuditError("a special token is given twice.\nList each one once.")
        object.__setattr__(self, "cut_special_tokens", bool(self.cut_special_tokens and special))
        object.__setattr__(self, "weights", tuple(_weight(*pair) for pair in self.weights))
        if self.balance is not None:
            choose("balance", self.balance, BALANCES)
            if self.ties not in (Recipe.ties, _PARITY_TIES):
                raise AuditError("parity-aware training has its own tie rule.\nLeave out --ties.")
            object.__setattr__(self, "ties", _PARITY_TIES)
        if self.over_bytes:
            self.most_merges(len(BYTE_ALPHABET))  # too small a size is refused before any reading

    @property
    def pattern(self) -> str:
        return patterns.resolve(self.split, self.digits)

    @property
    def over_bytes(self) -> bool:
        return self.base == "bytes"

    def most_merges(self, alphabet_size: int) -> int:
        """How many merges may be learned. A vocabulary size includes the special tokens."""
        start = alphabet_size + len(self.special_tokens)
        room = limits.TOKEN_ID - start
        if self.vocab_size is None:
            return room if self.merges is None else min(self.merges, room)
        if self.vocab_size < start:
            raise AuditError(
                f"a vocabulary of {self.vocab_size:,} cannot hold the {plural(start, 'token')} "
                f"that training starts with.\nAsk for at least {start:,}."
            )
        return min(self.vocab_size - start, room)
