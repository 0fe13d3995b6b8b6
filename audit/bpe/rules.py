"""A BPE vocabulary as an encoder needs it, whichever file or training run it came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from audit.bpe import reference, split
from audit.core.tokenizer import well_formed


@dataclass(frozen=True, eq=False)
class Rules:
    """How text becomes ids. `encode` is the definition that the fast encoder must match."""

    pattern: str
    #: The id of each base symbol. A byte that is not here is dropped, as tokenizers does.
    symbols: Mapping[bytes, int]
    #: (left id, right id) to (rank, merged id). `None` for a rank file, which merges by `whole`.
    merges: Mapping[tuple[int, int], tuple[int, int]] | None
    #: Pieces that are taken whole, before any merging.
    whole: Mapping[bytes, int]
    #: Set where base symbols are characters: an unseen one's id is this plus its code point.
    unseen_from: int | None = None
    #: Whether text that the pattern does not match is encoded. tiktoken drops it.
    keep_gaps: bool = True

    @classmethod
    def of_ranks(cls, ranks: Mapping[bytes, int], pattern: str) -> "Rules":
        symbols = {token: rank for token, rank in ranks.items() if len(token) == 1}
        return cls(pattern, symbols, None, ranks, keep_gaps=False)

    @cached_property
    def rule(self) -> reference.MergeRule:
        if (merges := self.merges) is None:
            return reference.rule_of_ranks(self.whole)
        return lambda left, right: merges.get((left, right))

    def pieces(self, text: str) -> list[str]:
        return split.pieces(self.pattern, well_formed(text), keep_gaps=self.keep_gaps)

    def base_ids(self, piece: str) -> list[int]:
        """A piece before any merge."""
        if self.unseen_from is not None:
            return [self.symbols.get(c.encode(), self.unseen_from + ord(c)) for c in piece]
        return [self.symbols[s] for s in reference.symbols_of(piece, True) if s in self.symbols]

    def encode_piece(self, piece: str) -> list[int]:
        # tiktoken looks the whole piece up first; Llama 3 has tokens that no merge reaches.
        if (id := self.whole.get(piece.encode())) is not None:
            return [id]
        return reference.merge(self.base_ids(piece), self.rule)

    def encode(self, text: str) -> list[int]:
        return [id for piece in self.pieces(text) for id in self.encode_piece(piece)]
