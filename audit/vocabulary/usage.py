"""How a corpus uses the tokens that merges make, as TokEval 1.2.0 defines it."""

from typing import Any

import numpy as np

from audit.core.spans import Integers
from audit.core.tally import Sums
from audit.vocabulary.table import Role, Table

#: Emissions in a million tokens, from which a token is active, and rare.
ACTIVE, RARE = 5, 1
#: A scaffold token is emitted under this share of the times that it is built.
SURVIVAL = 0.1
SHARES = ("active", "rare", "uncommon", "unseen", "scaffold")


def usage(table: Table, counts: Sums) -> dict[str, Any]:
    """The `SHARES` of the merged tokens, or the `reason` why there are none.

    `counts` is how often the corpus gives each id.
    """
    if (merges := table.merges) is None:
        return {"reason": "it is not a BPE that our encoder can run"}
    # A model over characters gives those that it has not seen ids past its vocabulary.
    size = max(len(table), merges.parts.max(initial=0) + 1, counts.keys.max(initial=0) + 1)

    def to_parts(of_tokens: Integers) -> Integers:
        return np.bincount(merges.parts, of_tokens[merges.tokens], size).astype(np.int64)

    # With the lookup of whole pieces off, a token that no merge makes is emitted as its parts.
    emitted, looked_up = counts.dense(size), np.zeros(size, np.int64)
    looked_up[merges.looked_up] = emitted[merges.looked_up]
    emitted += to_parts(looked_up) - looked_up
    emitted[np.flatnonzero(np.isin(table.roles, [Role.ADDED, Role.SPECIAL]))] = 0
    built, generation = emitted.copy(), emitted
    while (generation := to_parts(generation)).any():
        built += generation

    merged, total = np.flatnonzero(np.bincount(merges.tokens)), int(emitted.sum())
    sizes = {"merge_tokens": len(merged), "corpus_tokens": total}
    if not len(merged):
        return sizes | {"reason": "no merges"}
    if not total:
        return sizes | {"reason": "the corpus gives no token"}
    emitted, built = emitted[merged], built[merged]
    is_active, is_emitted = (emitted * 10**6 >= least * total for least in (ACTIVE, RARE))
    return sizes | {
        "active": is_active.mean(),
        "rare": (is_emitted & ~is_active).mean(),
        "uncommon": (~is_emitted & (built > 0)).mean(),
        "unseen": (built == 0).mean(),
        "scaffold": (~is_active & (emitted < SURVIVAL * built)).mean(),
        "reason": "",
    }
