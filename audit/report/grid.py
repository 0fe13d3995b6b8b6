"""Tables as people read them: formatted cells, for the page, LaTeX and Markdown alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from audit.report.palette import Palette
from audit.report.report import Report
from audit.report.section import Table

MISSING = "–"

_LEAST_P = 0.001
_BOOLEAN = (bool, np.bool_)
_NUMBER = (int, float, np.number)
_Kind = Literal["text", "number", "token"]


@dataclass(frozen=True)
class Heading:
    label: str
    kind: _Kind = "text"


@dataclass(frozen=True)
class Grid:
    title: str
    headings: Sequence[Heading]
    rows: Sequence[Sequence[str]]
    caption: str = ""


def shown_rows(table: Table) -> pd.DataFrame:
    return table.frame if table.rows is None else table.frame.iloc[list(table.rows)]


def of_table(table: Table, frame: pd.DataFrame) -> Grid:
    """These rows of `table`, in its shown columns."""
    headings, columns = [], []
    for name, column in table.shown.items():
        values = frame[name].tolist() if len(frame) else []
        kind: _Kind = "text"
        if column.format == "token":
            kind = "token"
        elif column.format or any(map(_is_number, values)):
            kind = "number"
        # A row with no reason or remark lacks nothing.
        missing = MISSING if kind == "number" else ""
        headings.append(Heading(column.label, kind))
        columns.append([missing if pd.isna(v) is True else _text(v, column.format) for v in values])
    return Grid(table.title, headings, list(zip(*columns, strict=True)), table.caption)


def marked(grid: Grid, palette: Palette) -> Grid:
    """With a mark on each tokenizer that loses or rewrites text, and the key in the caption."""

    def mark(text: str, kind: _Kind = "text") -> str:
        return text + palette.marks.get(text, "") if kind == "text" else text

    kinds = [heading.kind for heading in grid.headings]
    rows = [list(map(mark, row, kinds)) for row in grid.rows]
    headings = [Heading(mark(heading.label), heading.kind) for heading in grid.headings]
    key = palette.key([*(h.label for h in grid.headings), *(c for row in grid.rows for c in row)])
    return Grid(grid.title, headings, rows, f"{grid.caption} {key}".strip())


def _is_number(value: Any) -> bool:
    return isinstance(value, _NUMBER) and not isinstance(value, bool) and value == value


def _text(value: Any, spec: str) -> str:
    if isinstance(value, _BOOLEAN):
        return "yes" if value else "no"
    if spec == "token" or not _is_number(value):
        return str(value)
    if spec == "p":
        return "<0.001" if value < _LEAST_P else format(value, ".3f")
    # pandas holds whole numbers as floats once one of them is missing.
    if float(value).is_integer() and (not spec or spec.endswith("d")):
        return format(int(value), spec)
    text = format(value, spec.replace("d", ".0f") or ".4g")
    return re.sub(r"^[+-](?=[0.]+%?$)", "", text)  # what rounds to zero has no sign


def scorecard(report: Report) -> Grid | None:
    """One row for each tokenizer, with the columns that the analyses offer."""
    columns = [column for s in report.sections.values() for column in s.scorecard.items()]
    names = [*report.run.get("tokenizers", ()), *(name for _, cells in columns for name in cells)]
    if not (columns and names):
        return None
    headings = [Heading("Tokenizer"), *(Heading(label) for label, _ in columns)]
    rows = [
        [name, *(cells.get(name) or MISSING for _, cells in columns)]
        for name in dict.fromkeys(names)
    ]
    notes = (section.scorecard_note for section in report.sections.values())
    return Grid("Scorecard", headings, rows, " ".join(filter(None, notes)))
