"""Making every file of a report, and writing them."""

import dataclasses
import json
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from audit.core import files, memory
from audit.core.display import plural, visible
from audit.core.errors import AuditWarning
from audit.report import csvs, grid, methods, page, paper, paths, playground
from audit.report.charts import drawing as charts
from audit.report.folder import PAGE, PAPER, PLAYGROUND, RUN, check_writable, publish
from audit.report.report import Report

_UNDRAWN = (
    "The report has all its tables, but no charts yet. Reload this page once the audit has "
    "ended. If it was stopped or ran out of memory, run it again."
)


def write(report: Report, folder: files.PathLike) -> Path:
    """Write the report of `report`, and return the path of its page.

    It is published whole before any chart is drawn, and again with its charts, so that nothing
    that happens in drawing can cost the tables.
    """
    check_writable(folder)
    path = files.user_path(folder)
    run, report = report.run, paths.without_paths(report)
    figures = [chart for section in report.sections.values() for chart in section.charts]
    made = _without_page(report)
    to_come = [f"{PAPER}/{chart.name}.{kind}" for chart in figures for kind in ("svg", "pdf")]
    publish(_whole(report, run, made, {}, [_UNDRAWN] if figures else []), path, to_come)
    if figures:
        try:
            drawings, failures = charts.draw(figures, report.palette)
            notices = [
                f"The report has all its tables, but lacks {plural(count, 'chart')}: {cause}."
                for cause, count in Counter(failures.values()).items()
            ]
            publish(_whole(report, run, made, drawings, notices), path)
        except MemoryError:
            notices = [f"The report has all its tables, but no charts: {memory.message()}"]
        for notice in notices:
            warnings.warn(notice, AuditWarning, stacklevel=3)
    return path / PAGE


def _without_page(report: Report) -> dict[str, bytes]:
    """The files that are the same with charts and without."""
    tables = [table for section in report.sections.values() for table in section.tables]
    figures = [chart for section in report.sections.values() for chart in section.charts]
    for names in (Counter(t.name for t in tables), Counter(chart.name for chart in figures)):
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


def _whole(
    report: Report,
    run: Mapping[str, object],
    others: Mapping[str, bytes],
    drawings: Mapping[str, charts.Drawing],
    notices: Sequence[str],
) -> dict[str, bytes]:
    """The files of `_without_page`, with the drawings, `run` as `run.json`, and the page."""
    report = dataclasses.replace(report, warnings=[*report.warnings, *notices])
    made = dict(others)
    for name, drawing in drawings.items():
        made[f"{PAPER}/{name}.svg"] = drawing.svg
        made[f"{PAPER}/{name}.pdf"] = drawing.pdf
    tables = [Path(name).stem for name in others if name.endswith(".tex")]
    drawn = [c for s in report.sections.values() for c in s.charts if c.name in drawings]
    made[f"{PAPER}/all.tex"] = paper.document(methods.paragraph(report), tables, drawn).encode()
    run = {**run, "files": sorted([*made, PAGE, RUN])}
    made[RUN] = (json.dumps(run, indent=2) + "\n").encode()
    made[PAGE] = page.render(report, drawings, made).encode()
    return made
