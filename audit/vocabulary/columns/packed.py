"""Many tokens in two arrays, which are quick to compute on, send and store."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from audit.core.spans import Integers, offsets
from audit.core.tally import Tally


class Packed(Tally):
    """Tokens with their bytes end to end. Token `i` is `data[offsets[i]:offsets[i + 1]]`."""

    data: NDArray[np.uint8]
    offsets: Integers

    @classmethod
    def of(cls, tokens: Sequence[bytes]) -> Self:
        return cls(np.frombuffer(b"".join(tokens), np.uint8), offsets(list(map(len, tokens))))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, id: int | np.integer) -> bytes:
        return self.data[self.offsets[id] : self.offsets[id + 1]].tobytes()

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    def select(self, ids: Integers) -> list[bytes]:
        joined = self.data.tobytes()
        spans = zip(self.offsets[ids].tolist(), self.offsets[ids + 1].tolist(), strict=True)
        return [joined[start:end] for start, end in spans]


def numbered(vocabularies: Sequence[Packed]) -> list[Integers]:
    """A number for each token, which stands for the same bytes in all of the vocabularies."""
    import pyarrow as pa

    arrays = [
        pa.Array.from_buffers(
            pa.large_binary(),
            len(each),
            [None, pa.py_buffer(each.offsets), pa.py_buffer(each.data)],
        )
        for each in vocabularies
    ]
    numbers = pa.concat_arrays(arrays).dictionary_encode().indices.to_numpy().astype(np.int64)
    return np.split(numbers, np.cumsum([len(each) for each in vocabularies])[:-1])
