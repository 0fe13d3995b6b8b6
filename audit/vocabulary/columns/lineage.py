"""What each token is merged from: by the order of the ids, and by the tokenizer's own merges."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from audit import adapters
from audit.bpe.train import pruning
from audit.core.errors import AuditError
from audit.core.spans import Integers
from audit.core.tally import Tally
from audit.core.tokenizer import Tokenizer

#: In place of a parent: the token is a base symbol, or the merges stop short of it.
BASE, UNBUILT = -1, -2


def parents(tokens: Sequence[bytes], over_bytes: bool) -> NDArray[np.int32]:
    """For each token, the ids of the two that its last merge joins, or `BASE` or `UNBUILT`.

    The rule is tiktoken's: the adjacent pair whose joined bytes have the lowest id merges first.
    That needs no list of merges, so the tokens of any format are read as a rank file, by our
    encoder. Merging starts from bytes, or else from characters.
    """
    from audit.bpe.encode import merge_table

    symbols = [bytes([byte]) for byte in range(256)]
    if not over_bytes:
        # The encoder starts from bytes, so the lowest ranks put each character together.
        text = b" ".join(tokens).decode(errors="ignore")
        characters = [character.encode() for character in sorted(set(text))]
        symbols += [each[:size] for each in characters for size in range(2, len(each) + 1)]
    distinct = dict.fromkeys(filter(None, [*symbols, *tokens]))
    ranks = dict(zip(distinct, range(len(distinct)), strict=True))
    # An empty token is given the rank of a byte, which has no parents either.
    rank_of = np.array([ranks.get(token, 0) for token in tokens], np.int64)

    # A rank that several ids have stands for the lowest. A symbol that is no token has no id.
    id_of, spelled = np.full(len(ranks), UNBUILT, np.int32), np.flatnonzero(list(map(len, tokens)))
    held, first = np.unique(rank_of[spelled], return_index=True)
    id_of[held] = spelled[first]

    implied = merge_table.implied_by(ranks)
    by_rank = np.full((len(ranks), 2), UNBUILT, np.int32)
    by_rank[implied[:, 2]] = id_of[implied[:, :2]]
    by_rank[(by_rank == UNBUILT).any(axis=1)] = UNBUILT
    by_rank[: len(set(symbols))] = BASE
    return by_rank[rank_of]


class Merges(Tally):
    """A graph, whose edge `i` leads from `tokens[i]` to `parts[i]`, one of its parts.

    Special and added tokens have no parts.
    """

    tokens: Integers
    parts: Integers
    #: The tokens that only the lookup of whole pieces gives. They may have more than two parts.
    looked_up: Integers


def merges(tokenizer: Tokenizer, get_parents: Callable[[], NDArray[np.int32]]) -> Merges | None:
    try:
        bpe = adapters.own_engine(tokenizer).bpe
    except AuditError:
        return None
    if bpe.listed_merges is None:
        # A rank file's merges are its tokens' parents, if every token has them.
        pairs = get_parents()
        merged = np.flatnonzero(pairs[:, 0] >= 0)
        if len(merged) + len(bpe.symbols) == len(bpe.whole):
            merged = np.setdiff1d(merged, list(bpe.vocabulary.added)).astype(np.int64)
            return Merges(merged.repeat(2), pairs[merged].ravel().astype(np.int64), merged[:0])
    vocabulary = bpe.vocabulary
    apart = {*vocabulary.special.values(), *vocabulary.added, vocabulary.unknown}
    built = {id: parts for id, parts in pruning.parts(bpe).items() if id not in apart}
    return Merges(
        np.array([id for id, parts in built.items() for _ in parts], np.int64),
        np.array([part for parts in built.values() for part in parts], np.int64),
        np.array([id for id, parts in built.items() if tuple(parts) not in bpe.merges], np.int64),
    )
