"""How a corpus uses the tokens that merges make, as TokEval 1.2.0 defines it."""

import numpy as np

from audit import adapters
from audit.analyses.base import Row
from audit.bpe.train import pruning
from audit.core.errors import AuditError
from audit.core.spans import Integers
from audit.core.tally import Sums, Tally
from audit.core.tokenizer import Tokenizer

#: Emissions in a million tokens, from which a token is active, and rare.
ACTIVE, RARE = 5, 1
#: A scaffold token is emitted under this share of the times that it is built.
SURVIVAL = 0.1
SHARES = ("active", "rare", "uncommon", "unseen", "scaffold")
COLUMNS = ("tokenizer", "merge_tokens", *SHARES, "corpus_tokens", "reason")


class Tree(Tally):
    """Each edge leads from a token to one of its parts."""

    tokens: Integers
    parts: Integers
    #: The tokens that only the lookup of whole pieces gives.
    looked_up: Integers
    #: Special and added tokens, and the unknown one.
    apart: Integers

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "Tree | None":
        try:
            bpe = adapters.own_engine(tokenizer).bpe
        except AuditError:
            return None
        vocabulary = bpe.vocabulary
        apart = {*vocabulary.special.values(), *vocabulary.added, vocabulary.unknown} - {None}
        if bpe.listed_merges is None and len(bpe.implied) + len(bpe.symbols) == len(bpe.whole):
            merges = bpe.implied[~np.isin(bpe.implied[:, 2], np.array(list(apart)))]  # one to each
            edges = merges[:, 2].repeat(2), merges[:, :2].ravel()
            return cls(*edges, np.empty(0, np.int64), np.array(list(apart), np.int64))
        built = {id: parts for id, parts in pruning.parts(bpe).items() if id not in apart}
        looked_up = [id for id, parts in built.items() if tuple(parts) not in bpe.merges]
        tokens = [id for id, parts in built.items() for _ in parts]
        parts = [part for own in built.values() for part in own]
        return cls(*(np.array(list(ids), np.int64) for ids in (tokens, parts, looked_up, apart)))

    def _to_parts(self, counts: Integers) -> Integers:
        passed = np.bincount(self.parts, counts[self.tokens], len(counts))
        return passed.astype(np.int64)

    def usage(self, seen: Sums) -> Row:
        made = np.flatnonzero(np.bincount(self.tokens))
        size = 1 + max(ids.max(initial=0) for ids in (made, self.parts, self.apart, seen.keys))
        emitted, whole = seen.dense(size), np.zeros(size, np.int64)
        whole[self.looked_up] = emitted[self.looked_up]
        emitted += self._to_parts(whole) - whole
        emitted[self.apart] = 0
        built, level = emitted.copy(), emitted
        while (level := self._to_parts(level)).any():
            built += level
        found: Row = {"merge_tokens": len(made), "corpus_tokens": (total := int(emitted.sum()))}
        if not total or not len(made):
            return found | {"reason": "the corpus gives no token" if len(made) else "no merges"}
        emitted, built = emitted[made], built[made]
        is_active, is_often = (emitted * 10**6 >= least * total for least in (ACTIVE, RARE))
        shares = (
            *(is_active, is_often & ~is_active, ~is_often & (built > 0), built == 0),
            ~is_active & (emitted < SURVIVAL * built),
        )
        return found | {name: own.mean() for name, own in zip(SHARES, shares, strict=True)}
