"""Every file of a report, by name."""

import dataclasses
import json
from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from audit import playground
from audit.core.display import visible
from audit.report import csvs, grid, methods, page, paper
from audit.report.charts.drawing import Drawing
from audit.report.folder import PAGE, PAPER, PLAYGROUND, RUN
from audit.report.palette import Palette
from audit.report.result import Result


def without_page(result: Result) -> dict[str, bytes]:
    """The files that are the same with charts and without."""
    tables = [table for section in result.sections.values() for table in section.tables]
    figures = [chart for section in result.sections.values() for chart in section.charts]
    for names in (Counter(t.name for t in tables), Counter(chart.name for chart in figures)):
        if repeated := [name for name, uses in names.items() if uses > 1]:
            raise ValueError(f"two tables or two charts are named {repeated[0]!r}")

    made = {f"{table.name}.csv": csvs.encode(table.frame) for table in tables}
    made[PLAYGROUND] = playground.page().encode()

    grids = {t.name: grid.of_table(t, grid.shown_rows(t)) for t in tables if t.for_paper}
    if card := grid.scorecard(result):
        grids["scorecard"] = card
        cells = pd.DataFrame(card.rows, columns=[heading.label for heading in card.headings])
        made[f"{PAPER}/scorecard.csv"] = csvs.encode(cells)
    for name, shown in grids.items():
        if shown.rows:
            made[f"{PAPER}/{name}.tex"] = paper.latex(shown, name).encode()
            made[f"{PAPER}/{name}.md"] = paper.markdown(shown).encode()
    made[f"{PAPER}/methods.md"] = methods.markdown(result).encode()
    made[f"{PAPER}/signature.txt"] = (visible(result.run.get("signature", "")) + "\n").encode()
    return made


def whole(
    result: Result,
    others: Mapping[str, bytes],
    drawings: Mapping[str, Drawing],
    notices: Sequence[str],
) -> dict[str, bytes]:
    """The files of `without_page`, with the drawings, `run.json` and the page."""
    result = dataclasses.replace(result, warnings=[*result.warnings, *notices])
    palette = Palette(result.run.get("tokenizers", ()))
    made = dict(others)
    for name, drawing in drawings.items():
        made[f"{PAPER}/{name}.svg"] = drawing.svg
        made[f"{PAPER}/{name}.pdf"] = drawing.pdf
    run = {**result.run, "files": sorted([*made, PAGE, RUN])}
    made[RUN] = (json.dumps(run, indent=2) + "\n").encode()
    made[PAGE] = page.render(result, palette, drawings, made).encode()
    return made
