"""What vocabularies are made of: their tokens counted by script, length and kind.

Two ids with the same bytes, such as `<0x41>` and `A`, count as one token.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from audit.core.spans import Integers
from audit.vocabulary.columns.characters import NAMED_SCRIPTS, SCRIPTS, Kind
from audit.vocabulary.columns.packed import numbered
from audit.vocabulary.table import Role, Table

# The most bytes of each class of length but the last.
_LONGEST = (1, 2, 3, 4, 6, 8, 12, 16)

#: The classes of each facet, in the order in which they are shown.
FACETS = {
    "script": SCRIPTS,
    "length": ("1", "2", "3", "4", "5 to 6", "7 to 8", "9 to 12", "13 to 16", "17 or more"),
    "kind": tuple(kind.name.lower().replace("_", " ") for kind in Kind),
}


def frames(tables: Mapping[str, Table]) -> dict[str, pd.DataFrame]:
    """The tables `vocabulary` and `makeup`."""
    sizes, rows = [], []
    for name, table in tables.items():
        ids = _distinct(table)
        sizes.append((name, len(table), len(ids), int((table.roles == Role.SPECIAL).sum())))
        classes: dict[str, NDArray[np.integer]] = {
            "script": table.classes.script[ids],
            "length": np.searchsorted(_LONGEST, table.tokens.lengths[ids]),
            "kind": table.classes.kind[ids],
        }
        for facet, labels in FACETS.items():
            for place, count in enumerate(np.bincount(classes[facet]).tolist()):
                if count:
                    rows.append((name, facet, labels[place], count, count / len(ids)))
    makeup = pd.DataFrame(rows, columns=["tokenizer", "facet", "class", "tokens", "share"])
    return {
        "vocabulary": pd.DataFrame(
            sizes, columns=["tokenizer", "vocab_size", "tokens", "special_tokens"]
        ),
        "makeup": makeup.astype({"tokens": "int64", "share": "float64"}),
    }


def by_script(table: Table) -> dict[str, int]:
    """How many ids each of the named scripts has."""
    counts = np.bincount(table.classes.script, minlength=len(SCRIPTS)).tolist()
    return dict(zip(NAMED_SCRIPTS, counts, strict=False))


def _distinct(table: Table) -> Integers:
    """One id for each distinct ordinary token."""
    ids, (numbers,) = table.counted_ids, numbered([table.tokens])
    return ids[np.unique(numbers[ids], return_index=True)[1]]
