"""The part of a table that the page holds, with what its search and filter need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from audit.corpora.languages import aliases, script_name
from audit.report import grid
from audit.report.palette import Palette
from audit.report.report import Report
from audit.report.section import Table

#: The CSV has the rest.
MOST_CELLS = 50_000
LOST = "loses text"


@dataclass(frozen=True)
class Listing:
    grid: grid.Grid
    #: For each row, its script, and the `search_terms` of its language.
    scripts: Sequence[str]
    codes: Sequence[str]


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
    codes = list(map(search_terms, codes, texts("language_name")))
    short = {
        column: list(map(palette.short, texts(column)))
        for column in {"tokenizer", "tokenizer_a", "tokenizer_b"} & set(frame)
    }
    made = grid.of_table(table, frame.assign(script=scripts, **short))
    if "lossy" in frame:
        rows = zip(made.rows, frame.lossy, strict=True)
        made = replace(
            made, rows=[_lost(row, made, table) if lossy else row for row, lossy in rows]
        )
    return Listing(made, scripts, codes)


def _lost(row: Sequence[str], made: grid.Grid, table: Table) -> list[str]:
    """Dropping text is no bargain, so only the loss is shown of such a row's figures."""
    cells = zip(row, made.headings, table.shown, strict=True)
    return [
        LOST if name == "tokens" else grid.MISSING if h.kind == "number" and name != "loss" else c
        for c, h, name in cells
    ]


def _scripts_by_language(report: Report) -> dict[str, str]:
    frames = [s.ranking.frame for s in report.sections.values() if s.ranking]
    known = [frame[["language", "script"]].dropna() for frame in frames if len(frame)]
    return {language: script for frame in known for language, script in frame.to_numpy()}


def search_terms(code: str, shown: str) -> str:
    """What else finds a language's row: its codes, then after a bar the names that it lacks."""
    codes, names = aliases(code)
    lacking = [name for name in names if name not in shown]
    return " ".join([code, *codes]) + "".join(f"|{name}" for name in lacking)
