"""Vocabularies compared on the bytes of their ordinary tokens."""

from collections.abc import Mapping
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from audit.analyses.vocabulary import makeup
from audit.core.display import plural
from audit.core.tokenizer import Tokenizer

_GAP = -1
_LEADING_SCRIPTS = 6
_OVERLAP_COLUMNS = {
    **dict.fromkeys(("tokenizer_a", "tokenizer_b"), "object"),
    "shared": "int64",
    "jaccard": "float64",
    **dict.fromkeys(("only_a", "only_b", "ids_changed"), "int64"),
    **dict.fromkeys(("id_shift", "ids_shifted"), "Int64"),
    "relation": "object",
}


def profile(tokenizer: Tokenizer) -> Any:
    """All that the tables need of one vocabulary, in a form that is cheap to send and store."""
    vocabulary = tokenizer.vocabulary
    ordinary = {id: token for id, token in vocabulary.ordinary.items() if token}
    distinct = list(set(ordinary.values()))
    return {
        "ids": np.fromiter(ordinary, np.int32, len(ordinary)),
        "lengths": np.fromiter(map(len, ordinary.values()), np.int32, len(ordinary)),
        "bytes": b"".join(ordinary.values()),
        "vocab_size": len(vocabulary.tokens),
        "distinct": len(distinct),
        "special": len({*vocabulary.special.values(), vocabulary.unknown} - {None}),
        "makeup": makeup.count(distinct),
    }


def sizes(profiles: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        [(name, p["vocab_size"], p["distinct"], p["special"]) for name, p in profiles.items()],
        columns=["tokenizer", "vocab_size", "tokens", "special_tokens"],
    )


def composition(profiles: Mapping[str, Any]) -> pd.DataFrame:
    rows = [
        (name, facet, label, count, count / profile["distinct"])
        for name, profile in profiles.items()
        for facet, labels in makeup.FACETS.items()
        for label, count in zip(labels, profile["makeup"][facet].tolist(), strict=True)
        if count
    ]
    frame = pd.DataFrame(rows, columns=["tokenizer", "facet", "class", "tokens", "share"])
    return frame.astype({"tokens": "int64", "share": "float64"})


def folded(composition: pd.DataFrame, facet: str) -> pd.DataFrame:
    """Shares of one facet, by class and tokenizer, with the minor scripts taken together."""
    rows = composition[composition["facet"] == facet]
    labels, order = rows["class"], list(makeup.FACETS[facet])
    if facet == "script":
        rest = [makeup.OTHER_SCRIPT, makeup.NO_SCRIPT]
        weights = rows[~labels.isin(rest)].groupby("class")["share"].sum()
        order = [*weights.nlargest(_LEADING_SCRIPTS).index, *rest]
        labels = labels.where(labels.isin(order), makeup.OTHER_SCRIPT)
    shares = rows.groupby([labels, "tokenizer"])["share"].sum().unstack(fill_value=0)
    present = [label for label in order if label in shares.index]
    return pd.DataFrame(shares).loc[present, list(rows["tokenizer"].unique())]


def overlap(profiles: Mapping[str, Any]) -> pd.DataFrame:
    """One row for each pair, in the order given."""
    numbers: dict[bytes, int] = {}
    tables = {name: _numbered(profile, numbers) for name, profile in profiles.items()}
    rows = [
        {"tokenizer_a": a, "tokenizer_b": b} | _pair(tables[a], tables[b], len(numbers))
        for a, b in combinations(tables, 2)
    ]
    return pd.DataFrame(rows, columns=list(_OVERLAP_COLUMNS)).astype(_OVERLAP_COLUMNS)


def _numbered(profile: Any, numbers: dict[bytes, int]) -> NDArray[np.int64]:
    """For each id, a number that stands for the same bytes in every vocabulary."""
    joined, spans = profile["bytes"], pairwise([0, *profile["lengths"].cumsum().tolist()])
    table = np.full(profile["vocab_size"], _GAP, np.int64)
    table[profile["ids"]] = [numbers.setdefault(joined[i:j], len(numbers)) for i, j in spans]
    return table


def _id_of(table: NDArray[np.int64], numbers: int) -> NDArray[np.int64]:
    """The highest id of each number. A byte fallback can spell the same bytes as a later token."""
    ids, used = np.full(numbers, _GAP, np.int64), np.flatnonzero(table != _GAP)
    np.maximum.at(ids, table[used], used)
    return ids


def _pair(a: NDArray[np.int64], b: NDArray[np.int64], numbers: int) -> dict[str, Any]:
    ids_a, ids_b = _id_of(a, numbers), _id_of(b, numbers)
    in_a, in_b = ids_a != _GAP, ids_b != _GAP
    moved = in_a & in_b
    shared, only_a, only_b = (int(mask.sum()) for mask in (moved, in_a & ~in_b, in_b & ~in_a))
    common = a[: len(b)]
    kept = common[(common == b[: len(a)]) & (common != _GAP)]
    moved[kept] = False
    holds = (len(kept) == (a != _GAP).sum(), len(kept) == (b != _GAP).sum())
    relations = {
        "identical": all(holds),
        "b_extends_a": holds[0],
        "a_extends_b": holds[1],
        "same_tokens": not only_a and not only_b,
        "different": True,
    }
    union = shared + only_a + only_b
    row = {
        "shared": shared,
        "jaccard": shared / union if union else None,
        "only_a": only_a,
        "only_b": only_b,
        "ids_changed": int(moved.sum()),
        "relation": next(relation for relation, true in relations.items() if true),
    }
    if moved.any():
        shifts, counts = np.unique(ids_b[moved] - ids_a[moved], return_counts=True)
        row |= {"id_shift": int(shifts[counts.argmax()]), "ids_shifted": int(counts.max())}
    return row


def sentence(pair: Mapping[Any, Any]) -> str:
    """One row of `overlap` in words."""
    a, b, shared = pair["tokenizer_a"], pair["tokenizer_b"], plural(pair["shared"], "token")
    match pair["relation"]:
        case "identical":
            return f"{a} and {b} hold the same {shared} under the same ids."
        case "b_extends_a":
            return f"{b} extends {a}: all {shared} keep their ids, and it adds {pair['only_b']:,}."
        case "a_extends_b":
            return f"{a} extends {b}: all {shared} keep their ids, and it adds {pair['only_a']:,}."
        case "same_tokens":
            return f"{a} and {b} hold the same {shared}, {pair['ids_changed']:,} under other ids."
    either = pair["shared"] + pair["only_a"] + pair["only_b"]
    return (
        f"{a} and {b} share {shared} of the {either:,} in either, "
        f"{pair['ids_changed']:,} of them under different ids."
    )
