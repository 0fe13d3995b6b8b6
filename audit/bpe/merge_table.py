"""The kernels' hash table of merges, filled from a merge list or from the ranks of a rank file."""

import itertools
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from audit.bpe import scan, unicode
from audit.bpe.kernels import merge
from audit.bpe.kernels.table import LOW_HALF
from audit.bpe.reference import MergeList


def _base_ids(
    symbols: Mapping[bytes, int], unseen_from: int | None, drops: bool = False
) -> NDArray[np.int32]:
    if unseen_from is None:
        return np.array([symbols.get(bytes([byte]), -1) for byte in range(256)], np.int32)
    ids = np.arange(unseen_from, unseen_from + unicode.CODE_POINTS, dtype=np.int32)
    if drops:
        ids[:] = -1
    ids[[ord(symbol.decode()) for symbol in symbols]] = list(symbols.values())
    return ids


def of_list(
    listed: MergeList, symbols: Mapping[bytes, int], unseen_from: int | None, drops: bool = False
) -> merge.Merges:
    base_ids = _base_ids(symbols, unseen_from, drops)
    table = merge.new_merges(base_ids, unseen_from is None, len(listed))
    rows = [(*pair, *result) for pair, result in listed.items()]
    merge.add_listed(table, np.array(rows, np.int64).ravel())
    return table


def of_ranks(ranks: Mapping[bytes, int]) -> merge.Merges:
    table = merge.new_merges(_base_ids(ranks, None), True, len(ranks))
    tokens = sorted(ranks, key=len)
    text, cuts = scan.Pieces.of(tokens)
    ids = np.fromiter(map(ranks.__getitem__, tokens), np.int64, len(tokens))
    chain = merge.new_chain(len(tokens[-1]))
    stops = np.searchsorted(cuts, np.arange(0, cuts[-1], scan.BLOCK_BYTES)).tolist()
    for first, last in itertools.pairwise([*stops, len(tokens)]):
        merge.add_ranked(table, chain, text, cuts[first : last + 1], ids[first:last])
    return table


def implied_by(ranks: Mapping[bytes, int]) -> MergeList:
    """One merge for each token that merging can reach, in order. Its rank is the token's id."""
    pairs, merges = of_ranks(ranks).buckets.reshape(-1, 2, merge.BUCKET // 2).swapaxes(0, 1)
    ids, pairs = merges[merges != 0] & LOW_HALF, pairs[merges != 0]
    order = np.argsort(ids)
    left, right, made = (part[order].tolist() for part in (pairs >> 32, pairs & LOW_HALF, ids))
    return dict(zip(zip(left, right, strict=True), zip(made, made, strict=True), strict=True))
