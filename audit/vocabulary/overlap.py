"""Vocabularies compared on the bytes of their ordinary tokens."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from audit.core.display import token_text
from audit.core.spans import Integers
from audit.vocabulary.columns.packed import numbered
from audit.vocabulary.table import Role, Table

_ABSENT = -1
_COLUMNS = (
    *("tokenizer_a", "tokenizer_b", "relation", "shared", "jaccard", "only_a", "only_b"),
    *("ids_changed", "id_shift", "ids_shifted", "special_changed"),
)


def _numbers(tables: Mapping[str, Table]) -> tuple[dict[str, Integers], int]:
    """By id, a number that stands for the same bytes in all of the tables; and how many there are.

    An id that is no ordinary token's is `_ABSENT`.
    """
    everything, found = numbered([table.tokens for table in tables.values()]), {}
    for (name, table), numbers in zip(tables.items(), everything, strict=True):
        found[name], ids = np.full(len(table), _ABSENT), table.counted_ids
        found[name][ids] = numbers[ids]
    return found, max(numbers.max(initial=0) for numbers in everything) + 1


def pairs(tables: Mapping[str, Table]) -> pd.DataFrame:
    """The table `overlap`, with a row for each pair in the order given."""
    numbers, size = _numbers(tables)
    special = {
        name: {(id, table.tokens[id]) for id in np.flatnonzero(table.roles == Role.SPECIAL)}
        for name, table in tables.items()
    }
    rows = []
    for a, b in combinations(tables, 2):
        row = {"tokenizer_a": a, "tokenizer_b": b} | _pair(numbers[a], numbers[b], size)
        row["special_changed"] = len({token for _, token in special[a] ^ special[b]})
        if row["special_changed"] and row["relation"] == "identical":
            row["relation"] = "other_special"
        rows.append(row)
    frame = pd.DataFrame(rows, columns=list(_COLUMNS))
    return frame.astype({"id_shift": "Int64", "ids_shifted": "Int64"})


def _id_of(numbers: Integers, size: int) -> Integers:
    """The highest id of each number. A byte fallback can spell the same bytes as a later token."""
    ids, used = np.full(size, _ABSENT), np.flatnonzero(numbers != _ABSENT)
    np.maximum.at(ids, numbers[used], used)
    return ids


def _pair(a: Integers, b: Integers, size: int) -> dict[str, Any]:
    ids_a, ids_b = _id_of(a, size), _id_of(b, size)
    in_a, in_b = ids_a != _ABSENT, ids_b != _ABSENT
    shared, either = int((in_a & in_b).sum()), int((in_a | in_b).sum())
    # The tokens that have the same id on both sides, and the shared ones that have none.
    common = a[: len(b)]
    kept = common[(common == b[: len(a)]) & (common != _ABSENT)]
    is_moved = in_a & in_b
    is_moved[kept] = False
    keeps_a, keeps_b = (len(kept) == (side != _ABSENT).sum() for side in (a, b))
    # The first that holds is the relation.
    relations = {
        "identical": keeps_a and keeps_b,
        "b_extends_a": keeps_a,
        "a_extends_b": keeps_b,
        "same_tokens": shared == either,
        "different": True,
    }
    row = {
        "relation": next(relation for relation, holds in relations.items() if holds),
        "shared": shared,
        "jaccard": shared / either if either else np.nan,
        "only_a": int(in_a.sum()) - shared,
        "only_b": int(in_b.sum()) - shared,
        "ids_changed": int(is_moved.sum()),
    }
    if is_moved.any():
        shifts, counts = np.unique(ids_b[is_moved] - ids_a[is_moved], return_counts=True)
        row |= {"id_shift": int(shifts[counts.argmax()]), "ids_shifted": int(counts.max())}
    return row


def only_in(tables: Mapping[str, Table], top: int) -> pd.DataFrame:
    """For each vocabulary, the `top` tokens of lowest id that none of the others holds."""
    numbers, size = _numbers(tables)
    holders = np.sum([_id_of(own, size) != _ABSENT for own in numbers.values()], axis=0)
    rows = []
    for name, table in tables.items():
        ids = table.counted_ids
        for id in ids[holders[numbers[name][ids]] == 1][:top].tolist():
            rows.append((name, id, token_text(table.tokens[id]), table.tokens[id].hex()))
    return pd.DataFrame(rows, columns=["tokenizer", "token_id", "token", "token_hex"])
