"""BPE over characters, as SentencePiece has it: what becomes of a character that is no token."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from audit.core.tokenizer import Encoded

#: How SentencePiece writes a space. In our pieces and symbols it is a space again.
MARK = "▁"


@dataclass(frozen=True)
class Fallback:
    """A character that is left over after merging becomes its bytes, or else the unknown token.

    With neither, it is dropped before merging, as tokenizers does.
    """

    #: The id of each byte that such a character can hold.
    byte_ids: Mapping[int, int] = field(default_factory=dict)
    unknown: int | None = None
    #: Whether unknown tokens in a row become one.
    fuses: bool = False

    @property
    def drops(self) -> bool:
        return not self.byte_ids and self.unknown is None

    def spell(self, ids: Iterable[int], unseen_from: int) -> list[int]:
        spelled: list[int] = []
        was_unseen = False
        for id in ids:
            if id < unseen_from:
                spelled.append(id)
            elif self.byte_ids:
                spelled += [self.byte_ids[byte] for byte in chr(id - unseen_from).encode()]
            elif self.unknown is not None and not (self.fuses and was_unseen):
                spelled.append(self.unknown)
            was_unseen = id >= unseen_from
        return spelled

    def spell_all(self, encoded: Encoded, unseen_from: int) -> Encoded:
        """`spell` for each of many texts."""
        places = np.flatnonzero(encoded.ids >= unseen_from)
        if not len(places):
            return encoded
        if self.byte_ids:
            codes = (encoded.ids[places] - unseen_from).astype("<u4")
            sizes = 1 + (codes > 0x7F) + (codes > 0x7FF) + (codes > 0xFFFF)
            table = np.array([self.byte_ids.get(byte, 0) for byte in range(256)], np.uint32)
            spelled = table[np.frombuffer(codes.tobytes().decode("utf-32-le").encode(), np.uint8)]
        else:
            follows = (np.diff(places, prepend=-2) == 1) & ~np.isin(places, encoded.offsets)
            sizes = 1 - (follows & self.fuses)
            spelled = np.full(sizes.sum(), self.unknown, np.uint32)
        repeats = np.ones(len(encoded.ids), np.intp)
        repeats[places] = sizes
        ids = np.repeat(encoded.ids, repeats)
        ids[ids >= unseen_from] = spelled
        grown = np.r_[0, np.cumsum(sizes - 1)]
        return Encoded(ids, encoded.offsets + grown[np.searchsorted(places, encoded.offsets)])
