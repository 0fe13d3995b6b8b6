"""How a text becomes its tokens: the pieces of the split, then each merge in turn."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from audit import adapters
from audit.bpe.encode import reference
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.core.errors import AuditError
from audit.core.tokenizer import Tokenizer

# Each step lists the whole piece, so the output grows with the square of its length.
_LONGEST_PIECE = 1000


@dataclass(frozen=True)
class Step:
    #: The merge's place among all of the vocabulary's merges, from 1.
    merge: int
    #: Its priority as the file has it: the token's id in a rank file, else its place from 0.
    #: SentencePiece has scores, and there it is the number of higher ones.
    rank: int
    left: bytes
    right: bytes
    #: The piece after this step.
    ids: list[int]


@dataclass(frozen=True)
class Piece:
    text: str
    symbols: list[int]
    steps: list[Step]
    ids: list[int]

    @property
    def looked_up(self) -> bool:
        """Whether it is a token that its merges do not reach, and was taken whole."""
        return self.ids != (self.steps[-1].ids if self.steps else self.symbols)


@dataclass(frozen=True)
class Explanation:
    tokenizer: Tokenizer
    ids: list[int]
    #: `None` where the merges cannot be shown, and `reason` then says why.
    pieces: list[Piece] | None = None
    reason: str | None = None


def explain(tokenizer: Tokenizer, text: str) -> Explanation:
    """The ids are always the tokenizer's own. Steps are shown only if they end in those ids."""
    ids = tokenizer.encode(text)
    try:
        own = adapters.own_engine(tokenizer)
    except AuditError:
        return Explanation(tokenizer, ids, reason="it is not a BPE that our encoder reproduces")
    parts = own.pieces(text)
    if any(isinstance(part, str) and len(part.encode()) > _LONGEST_PIECE for part in parts):
        reason = f"a piece of this text is over {_LONGEST_PIECE:,} bytes long"
        return Explanation(tokenizer, ids, reason=reason)
    number = _merge_numbers(own.bpe)
    pieces = [
        _piece(part, own.bpe, number)
        if isinstance(part, str)
        else Piece(own.token_bytes(part).decode(errors="replace"), [part], [], [part])
        for part in parts
    ]
    if [id for piece in pieces for id in piece.ids] != ids:
        reason = "our encoder gives other ids for this text, and `tokaudit verify` can say why"
        return Explanation(tokenizer, ids, reason=reason)
    return Explanation(tokenizer, ids, pieces)


def _merge_numbers(bpe: BpeVocabulary) -> Callable[[int], int]:
    if bpe.listed_merges is not None:
        return lambda rank: rank + 1
    ranks = sorted(rank for token, rank in bpe.whole.items() if len(token) > 1)
    return lambda rank: bisect_left(ranks, rank) + 1


def _piece(text: str, bpe: BpeVocabulary, number: Callable[[int], int]) -> Piece:
    symbols = bpe.base_ids(text)
    ids, steps = dict(enumerate(symbols)), []
    for merge in reference.merges_applied(symbols, bpe.rule):
        ids[merge.left] = merge.id
        del ids[merge.right]
        (left, right), after = map(bpe.token, merge.pair), bpe.spelled(list(ids.values()))
        steps.append(Step(number(merge.rank), merge.rank, left, right, after))
    return Piece(text, bpe.spelled(symbols), steps, bpe.encode_piece(text))
