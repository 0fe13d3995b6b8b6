"""A `Ranking` as the page shows it: a row for each language, and a column for each tokenizer."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from audit.analyses.base import Row
from audit.corpora.languages import script_name
from audit.report.grid import MISSING
from audit.report.page_tables import search_terms
from audit.report.section import Ranking, Table

_COLUMNS = (
    *("tokenizer", "language", "language_name", "script", "relative_cost", "rank", "lossy"),
    *("premium", "premium_low", "premium_high"),
)
# The costs, over the cheapest, at which a cell's shade deepens.
_SHADES = (1.1, 1.25, 1.5, 2, 3, 5)


@dataclass(frozen=True)
class Standing:
    """One tokenizer in one language."""

    text: str = MISSING
    rank: int | None = None
    cost: float | None = None
    lossy: bool = False
    shade: int = 0
    #: With its interval, where the corpus has them.
    premium: str = ""


@dataclass(frozen=True)
class Language:
    #: Its `search_terms`.
    code: str
    name: str
    script: str
    featured: bool
    standings: Sequence[Standing]


@dataclass(frozen=True)
class Matrix:
    tokenizers: Sequence[str]
    #: The featured ones first.
    languages: Sequence[Language]
    #: The CSV that holds these ranks, if one of the section's does.
    csv: str


def matrix(ranking: Ranking, tables: Sequence[Table]) -> Matrix:
    rows: dict[str, dict[str, Row]] = {}
    for row in ranking.frame.filter(_COLUMNS).to_dict("records"):
        known = {name: value for name, value in row.items() if not pd.isna(value)}
        rows.setdefault(row["language"], {})[row["tokenizer"]] = known
    tokenizers = list(dict.fromkeys(name for cells in rows.values() for name in cells))
    featured = [code for code in dict.fromkeys(ranking.featured) if code in rows]

    def language(code: str) -> Language:
        first = next(iter(rows[code].values()))
        standings = [_standing(rows[code].get(name, {})) for name in tokenizers]
        name = first.get("language_name") or code
        script, terms = script_name(first.get("script", "")), search_terms(code, name)
        return Language(terms, name, script, code in featured, standings)

    others = sorted(
        map(language, rows.keys() - featured), key=lambda x: (x.name.casefold(), x.code)
    )
    sources = (t.name + ".csv" for t in tables if {"tokenizer", "language", "rank"} <= set(t.frame))
    return Matrix(tokenizers, [*map(language, featured), *others], next(sources, ""))


def _standing(row: Row) -> Standing:
    if row.get("lossy"):
        return Standing("loses text", lossy=True)
    if "rank" not in row or "relative_cost" not in row:
        return Standing()
    premium = f"{row['premium']:.2f}×" if "premium" in row else ""
    if premium and row.get("premium_low") != row.get("premium_high"):
        premium += f" ({row['premium_low']:.2f}–{row['premium_high']:.2f})"
    cost = row["relative_cost"]
    text = "fewest" if cost == 1 else f"+{cost - 1:,.{1 if cost < 1.01 else 0}%}"
    rank = int(row["rank"])
    shade = 0 if rank == 1 else bisect.bisect(_SHADES, cost)
    return Standing(text, rank, round(cost, 6), False, shade, premium)
