"""Whether a token is a common word in any language, by the lists of wordfreq."""

import itertools
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray


def _hashes(words: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, words), np.int64)


@cache
def _known() -> NDArray[np.int64]:
    """The sorted hashes of 1.4 million words, which as a set would take ten times the memory."""
    import wordfreq

    # Unlike `get_frequency_list`, `read_cBpack` does not keep each list for good.
    lists = map(wordfreq.read_cBpack, wordfreq.available_languages("small").values())
    return np.sort(np.concatenate([_hashes(itertools.chain(*bands)) for bands in lists]))


def are_words(tokens: Iterable[bytes]) -> NDArray[np.bool_]:
    hashes = _hashes(token.decode("utf-8", "replace").strip().lower() for token in tokens)
    order, found = np.argsort(hashes), np.empty(len(hashes), np.bool_)  # in order, memory is near
    found[order] = _known().take(_known().searchsorted(hashes[order]), mode="clip") == hashes[order]
    return found
