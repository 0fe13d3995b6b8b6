"""Which two tokens each token is merged from, worked out from the vocabulary alone.

Every token is encoded at once, by tiktoken's rule: the adjacent pair whose joined bytes have the
lowest id merges first. A symbol is known by a polynomial hash of its bytes, since the hash of two
joined symbols follows from theirs.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from audit.core.spans import Integers
from audit.vocabulary.columns.packed import Packed

#: In place of a parent: the token is a base symbol, or the merges stop short of it.
BASE, UNBUILT = -1, -2

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_NO_TOKEN = np.iinfo(np.int64).max


class _HashIndex:
    """Finds a token's position by the hash of its bytes."""

    def __init__(self, tokens: Packed) -> None:
        self.powers = np.cumprod(np.r_[np.uint64(1), np.full(tokens.lengths.max(), _MULTIPLIER)])
        hashes, first = np.unique(
            np.concatenate([self.hashes(part) for part in tokens.parts()]), return_index=True
        )
        self._index, self._positions = pd.Index(hashes), np.r_[first, _NO_TOKEN]

    def hashes(self, symbols: Packed) -> NDArray[np.uint64]:
        after = np.repeat(symbols.offsets[1:] - 1, symbols.lengths) - np.arange(len(symbols.data))
        return np.add.reduceat((symbols.data + np.uint64(1)) * self.powers[after], symbols.starts)

    def find(self, hashes: NDArray[np.uint64]) -> Integers:
        positions: Integers = self._positions[self._index.get_indexer(pd.Index(hashes))]
        return positions


def _parents(tokens: Packed, index: _HashIndex, over_bytes: bool) -> Integers:
    """The arrays `owner`, `hashes` and `sizes` hold the symbols of the tokens still merging."""
    opens = over_bytes | (tokens.data & 0xC0 != 0x80)
    opens[tokens.starts] = True
    starts = np.flatnonzero(opens)
    owner = np.searchsorted(tokens.starts, starts, "right") - 1
    symbols = Packed(tokens.data, np.r_[starts, len(opens)])
    hashes, sizes = index.hashes(symbols), symbols.lengths
    found = np.full((len(tokens), 2), BASE)
    while len(owner):
        heads = np.flatnonzero(np.diff(owner, prepend=-1))
        counts = np.diff(heads, append=len(owner))
        joined = hashes * index.powers[np.roll(sizes, -1)] + np.roll(hashes, -1)
        ranks = index.find(joined)
        ranks[heads + counts - 1] = _NO_TOKEN
        lowest = np.minimum.reduceat(ranks, heads)

        last = heads[counts == 2]
        found[owner[last]] = np.c_[index.find(hashes[last]), index.find(hashes[last + 1])]
        found[owner[heads[(counts > 2) & (lowest == _NO_TOKEN)]]] = UNBUILT
        going = np.repeat((counts > 2) & (lowest != _NO_TOKEN), counts)
        best = np.flatnonzero(going & (ranks == np.repeat(lowest, counts)))
        best = best[np.diff(owner[best], prepend=-1) > 0]
        hashes[best], sizes[best] = joined[best], sizes[best] + sizes[best + 1]
        going[best + 1] = False
        owner, hashes, sizes = owner[going], hashes[going], sizes[going]
    found[(found == _NO_TOKEN).any(axis=1)] = UNBUILT
    return found


def parents(tokens: Packed, over_bytes: bool) -> Integers:
    """For each token, the positions of the two that its last merge joins, or `BASE` or `UNBUILT`.

    No token may be empty. Merging starts from bytes, or else from characters.
    """
    positions = dict(zip(tokens, range(len(tokens)), strict=True))
    if over_bytes and len(positions) == len(tokens) and (tokens.lengths == 1).sum() == 256:
        return _by_the_encoder(positions, tokens.lengths)
    return by_hashes(tokens, over_bytes)


def _by_the_encoder(ranks: Mapping[bytes, int], lengths: Integers) -> Integers:
    """Several times faster, for tokens that would make a rank file."""
    from audit.bpe.encode import merge_table

    merges, found = merge_table.implied_by(ranks), np.full((len(ranks), 2), UNBUILT)
    found[lengths == 1], found[merges[:, 2]] = BASE, merges[:, :2]
    return found


def by_hashes(tokens: Packed, over_bytes: bool) -> Integers:
    index = _HashIndex(tokens)
    return np.concatenate([_parents(part, index, over_bytes) for part in tokens.parts()])
