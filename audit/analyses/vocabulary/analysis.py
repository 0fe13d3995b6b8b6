"""Vocabularies compared on the bytes of their tokens."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from audit.analyses.base import Analysis, Results, Row, Study, table_of
from audit.analyses.vocabulary import merges
from audit.core.segments import Batch
from audit.core.spans import Integers
from audit.core.tally import Sums, Tally, ratio, total
from audit.core.tokenizer import Tokenizer
from audit.vocabulary import makeup
from audit.vocabulary.columns.packed import Packed

_GAP = -1
_NO_MERGES = {"reason": "it is not a BPE that our encoder can run"}
_SHIFT = ("id_shift", "ids_shifted")
_OVERLAP = ("tokenizer_a", "tokenizer_b", "shared", "jaccard", "only_a", "only_b", "ids_changed")


class Profile(Tally):
    """All that the tables need of one vocabulary."""

    #: The ordinary tokens, by id.
    tokens: Packed
    distinct: int
    #: The id and the bytes of each special token, and of the unknown token.
    special: tuple[tuple[int, bytes], ...]
    #: For each facet, how many distinct tokens are in each class.
    classes: dict[str, Integers]


class Probed(Tally):
    profile: Profile
    tree: merges.Tree | None


class Vocabularies(Analysis[Sums, Probed]):
    def collect(self, batch: Batch) -> Sums:
        return batch.id_counts

    def probe(self, tokenizer: Tokenizer) -> Probed:
        return Probed(profile(tokenizer), merges.Tree.of(tokenizer))

    def finish(self, study: Study[Sums, Probed]) -> Results:
        usage = [
            {"tokenizer": name, "reason": ""}
            | (own.tree.usage(total(study.tallies[name].values())) if own.tree else _NO_MERGES)
            for name, own in study.probes.items()
        ]
        found = tables({name: own.profile for name, own in study.probes.items()})
        whole = ("merge_tokens", "corpus_tokens")
        return Results(found | {"merge_usage": table_of(usage, merges.COLUMNS, whole)})


def profile(tokenizer: Tokenizer) -> Profile:
    vocabulary = tokenizer.vocabulary
    distinct = list(set(vocabulary.ordinary.values()) - {b""})
    apart = {id for id in (*vocabulary.special.values(), vocabulary.unknown) if id is not None}
    special = tuple((id, tokenizer.token_bytes(id)) for id in sorted(apart))
    return Profile(Packed.by_id(vocabulary), len(distinct), special, makeup.count(distinct))


def tables(profiles: Mapping[str, Profile]) -> dict[str, pd.DataFrame]:
    """The tables of an audit, which `tokaudit compare` prints too."""
    sizes = pd.DataFrame(
        [(name, len(p.tokens), p.distinct, len(p.special)) for name, p in profiles.items()],
        columns=["tokenizer", "vocab_size", "tokens", "special_tokens"],
    )
    return {"vocabulary": sizes, "overlap": _overlap(profiles), "makeup": _makeup(profiles)}


def _makeup(profiles: Mapping[str, Profile]) -> pd.DataFrame:
    rows = [
        (name, facet, label, count, count / profile.distinct)
        for name, profile in profiles.items()
        for facet, labels in makeup.FACETS.items()
        for label, count in zip(labels, profile.classes[facet].tolist(), strict=True)
        if count
    ]
    frame = pd.DataFrame(rows, columns=["tokenizer", "facet", "class", "tokens", "share"])
    return frame.astype({"tokens": "int64", "share": "float64"})


def _overlap(profiles: Mapping[str, Profile]) -> pd.DataFrame:
    """One row for each pair, in the order given."""
    # Each token gets a number that stands for the same bytes in every vocabulary.
    numbers = {b"": _GAP}
    by_id = {
        name: np.fromiter((numbers.setdefault(t, len(numbers)) for t in profile.tokens), np.int64)
        for name, profile in profiles.items()
    }
    rows = []
    for a, b in combinations(by_id, 2):
        row = {"tokenizer_a": a, "tokenizer_b": b} | _pair(by_id[a], by_id[b], len(numbers))
        differing = set(profiles[a].special) ^ set(profiles[b].special)
        row["special_changed"] = len({token for _, token in differing})
        if differing and row["relation"] == "identical":
            row["relation"] = "other_special"
        rows.append(row)
    return table_of(rows, [*_OVERLAP, *_SHIFT, "relation", "special_changed"], whole=_SHIFT)


def _id_of(by_id: Integers, numbers: int) -> Integers:
    """The highest id of each number. A byte fallback can spell the same bytes as a later token."""
    ids, used = np.full(numbers, _GAP, np.int64), np.flatnonzero(by_id != _GAP)
    np.maximum.at(ids, by_id[used], used)
    return ids


def _pair(a: Integers, b: Integers, numbers: int) -> Row:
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
    row = {
        "shared": shared,
        "jaccard": ratio(shared, shared + only_a + only_b),
        "only_a": only_a,
        "only_b": only_b,
        "ids_changed": int(moved.sum()),
        "relation": next(relation for relation, true in relations.items() if true),
    }
    if moved.any():
        shifts, counts = np.unique(ids_b[moved] - ids_a[moved], return_counts=True)
        row |= {"id_shift": int(shifts[counts.argmax()]), "ids_shifted": int(counts.max())}
    return row
