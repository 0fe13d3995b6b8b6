"""Many tokens in two arrays, which are quick to compute on, send and store."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from audit.core.spans import Integers
from audit.core.tally import Tally
from audit.core.tokenizer import Vocabulary

_TOKENS_AT_ONCE = 20_000


class Packed(Tally):
    """Tokens with their bytes end to end. Token `i` is `data[offsets[i]:offsets[i + 1]]`."""

    data: NDArray[np.uint8]
    offsets: Integers

    @classmethod
    def of(cls, tokens: Sequence[bytes]) -> Self:
        return cls(np.frombuffer(b"".join(tokens), np.uint8), np.cumsum([0, *map(len, tokens)]))

    @classmethod
    def by_id(cls, vocabulary: Vocabulary) -> Self:
        """One token for each id, which is empty unless the id is an ordinary token's."""
        return cls.of([vocabulary.ordinary.get(id, b"") for id in range(len(vocabulary.tokens))])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, at: int) -> bytes:
        return self.data[self.offsets[at] : self.offsets[at + 1]].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        joined = self.data.tobytes()
        return (joined[start:end] for start, end in pairwise(self.offsets.tolist()))

    @property
    def starts(self) -> Integers:
        return self.offsets[:-1]

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    def parts(self) -> Iterator["Packed"]:
        """The same tokens in runs short enough that work on one takes little memory."""
        for first in range(0, len(self), _TOKENS_AT_ONCE):
            offsets = self.offsets[first : first + _TOKENS_AT_ONCE + 1]
            yield Packed(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])
