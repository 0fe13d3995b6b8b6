"""Tables as the page holds them, with what its search and its filter by script need."""

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from audit.corpora.languages import aliases, script_name
from audit.report import grid
from audit.report.palette import Palette
from audit.report.report import Report
from audit.report.section import Ranking, Table

#: The CSV has the rest.
MOST_CELLS = 50_000
_LOST = "loses text"
_RANKED_COLUMNS = (
    *("tokenizer", "language", "language_name", "script", "relative_cost", "rank", "lossy"),
    *("premium", "premium_low", "premium_high"),
)
# The costs, over the cheapest, at which a cell's shade deepens.
_SHADES = (1.1, 1.25, 1.5, 2, 3, 5)


def search_terms(code: str, shown: str) -> str:
    """What else finds a language's row: its codes, then after a bar the names that it lacks."""
    codes, names = aliases(code)
    lacking = [name for name in names if name not in shown]
    return " ".join([code, *codes]) + "".join(f"|{name}" for name in lacking)


class Listing(NamedTuple):
    grid: grid.Grid
    #: For each row, its script, and the `search_terms` of its language.
    scripts: Sequence[str]
    terms: Sequence[str]


def listing(table: Table, report: Report, palette: Palette) -> Listing:
    frame = grid.shown_rows(table).head(MOST_CELLS // len(table.shown))

    def texts(column: str) -> list[str]:
        values = frame[column].tolist() if column in frame else [""] * len(frame)
        return [value if isinstance(value, str) else "" for value in values]

    codes, scripts = texts("language"), texts("script")
    if "script" not in frame:
        script_of = _scripts_by_language(report)
        scripts = [script_of.get(code, "") for code in codes]
    scripts = list(map(script_name, scripts))
    short = {
        column: list(map(palette.short, texts(column)))
        for column in {"tokenizer", "tokenizer_a", "tokenizer_b"} & set(frame)
    }
    made = grid.of_table(table, frame.assign(script=scripts, **short))
    if "lossy" in frame:
        rows = [
            list(map(_of_lossy_row, row, table.shown, made.headings)) if is_lossy else row
            for row, is_lossy in zip(made.rows, frame.lossy, strict=True)
        ]
        made = replace(made, rows=rows)
    return Listing(made, scripts, list(map(search_terms, codes, texts("language_name"))))


def _of_lossy_row(cell: str, column: str, heading: grid.Heading) -> str:
    """Dropping text is no bargain, so only the loss is shown of such a row's figures."""
    if column == "tokens":
        return _LOST
    return grid.MISSING if heading.kind == "number" and column != "loss" else cell


def _scripts_by_language(report: Report) -> dict[str, str]:
    frames = [s.ranking.frame for s in report.sections.values() if s.ranking]
    known = [frame[["language", "script"]].dropna() for frame in frames if len(frame)]
    return {language: script for frame in known for language, script in frame.to_numpy()}


class Standing(NamedTuple):
    """One tokenizer in one language."""

    text: str = grid.MISSING
    rank: int | None = None
    cost: float | None = None
    lossy: bool = False
    shade: int = 0
    #: With its interval, where the corpus has them.
    premium: str = ""


class MatrixRow(NamedTuple):
    name: str
    terms: str
    script: str
    featured: bool
    standings: Sequence[Standing]


class Matrix(NamedTuple):
    """A `Ranking` with a row for each language, the featured ones first."""

    tokenizers: Sequence[str]
    languages: Sequence[MatrixRow]
    #: The CSV that holds these ranks, if one of the section's does.
    csv: str


def matrix(ranking: Ranking, tables: Sequence[Table]) -> Matrix:
    cells: dict[str, dict[str, dict[Any, Any]]] = {}
    for row in ranking.frame.filter(_RANKED_COLUMNS).to_dict("records"):
        known = {name: value for name, value in row.items() if not pd.isna(value)}
        cells.setdefault(row["language"], {})[row["tokenizer"]] = known
    tokenizers = list(dict.fromkeys(name for own in cells.values() for name in own))
    featured = [code for code in dict.fromkeys(ranking.featured) if code in cells]

    def row_of(code: str) -> MatrixRow:
        first = next(iter(cells[code].values()))
        name, script = first.get("language_name") or code, script_name(first.get("script", ""))
        standings = [_standing(cells[code].get(tokenizer, {})) for tokenizer in tokenizers]
        return MatrixRow(name, search_terms(code, name), script, code in featured, standings)

    others = sorted(
        map(row_of, cells.keys() - featured), key=lambda x: (x.name.casefold(), x.terms)
    )
    sources = (t.name + ".csv" for t in tables if {"tokenizer", "language", "rank"} <= set(t.frame))
    return Matrix(tokenizers, [*map(row_of, featured), *others], next(sources, ""))


def _standing(row: Mapping[str, Any]) -> Standing:
    if row.get("lossy"):
        return Standing(_LOST, lossy=True)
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
