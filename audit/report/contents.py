"""Making every file of a report, and writing them."""

import dataclasses
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from audit.core import files, memory
from audit.core.display import plural, visible
from audit.core.errors import AuditWarning
from audit.report import csvs, grid, methods, page, paper, paths, playground
from audit.report.charts import drawing
from audit.report.folder import PAGE, PAPER, PLAYGROUND, check_writable, publish
from audit.report.report import Report

_UNDRAWN = (
    "The report has all its tables, but no charts yet. Reload this page once the audit has "
    "ended. If it was stopped or ran out of memory, run it again."
)


def write(report: Report, folder: files.PathLike) -> Path:
    """Write the report, and return the path of its page.

    It is published whole before any chart is drawn, and again with its charts, so that nothing
    that happens in drawing can cost the tables.
    """
    run, report, path = report.run, paths.without_paths(report), files.user_path(folder)
    charts = report.charts
    check_writable(folder, [f"{PAPER}/{c.name}.{kind}" for c in charts for kind in ("svg", "pdf")])
    made = _without_charts(report)
    publish(_with_page(report, made, {}, [_UNDRAWN] if charts else []), run, path)
    if charts:
        try:
            drawings, failures = drawing.draw(charts, report.palette)
            notices = [
                f"The report has all its tables, but lacks {plural(count, 'chart')}: {cause}."
                for cause, count in Counter(failures.values()).items()
            ]
            publish(_with_page(report, made, drawings, notices), run, path)
        except MemoryError:
            notices = [f"The report has all its tables, but no charts: {memory.message()}"]
        for notice in notices:
            warnings.warn(notice, AuditWarning, stacklevel=3)
    return path / PAGE


def _without_charts(report: Report) -> dict[str, bytes]:
    """The files that are the same with charts and without."""
    tables = [table for section in report.sections.values() for table in section.tables]
    for names in (Counter(t.name for t in tables), Counter(c.name for c in report.charts)):
        if repeated := [name for name, uses in names.items() if uses > 1]:
            raise ValueError(f"two tables or two charts are named {repeated[0]!r}")

    made = {f"{table.name}.csv": csvs.encode(table.frame) for table in tables}
    made[PLAYGROUND] = playground.page().encode()

    for_paper = [t for t in tables if t.for_paper]
    for_paper += [t for section in report.sections.values() for t in section.paper_tables]
    grids = {t.name: grid.of_table(t, grid.shown_rows(t)) for t in for_paper}
    if card := grid.scorecard(report):
        grids["scorecard"] = card
        cells = pd.DataFrame(card.rows, columns=[heading.label for heading in card.headings])
        made[f"{PAPER}/scorecard.csv"] = csvs.encode(cells)
    for name, plain in grids.items():
        if plain.rows:
            shown = grid.marked(plain, report.palette)
            made[f"{PAPER}/{name}.tex"] = paper.latex(shown, name).encode()
            made[f"{PAPER}/{name}.md"] = paper.markdown(shown).encode()
    made[f"{PAPER}/methods.md"] = methods.markdown(report).encode()
    made[f"{PAPER}/references.bib"] = methods.bibtex(report).encode()
    made[f"{PAPER}/signature.txt"] = (visible(report.run.get("signature", "")) + "\n").encode()
    return made


def _with_page(
    report: Report,
    others: Mapping[str, bytes],
    drawings: Mapping[str, drawing.Drawing],
    notices: Sequence[str],
) -> dict[str, bytes]:
    """The files of `_without_charts`, with the drawings and the two documents that show them."""
    report = dataclasses.replace(report, warnings=[*report.warnings, *notices])
    made = dict(others)
    for name, drawn in drawings.items():
        made[f"{PAPER}/{name}.svg"] = drawn.wide.encode()
        made[f"{PAPER}/{name}.pdf"] = drawn.pdf
    tables = [Path(name).stem for name in others if name.endswith(".tex")]
    charts = [chart for chart in report.charts if chart.name in drawings]
    made[f"{PAPER}/all.tex"] = paper.document(methods.paragraph(report), tables, charts).encode()
    made[PAGE] = page.render(report, drawings, made).encode()
    return made
