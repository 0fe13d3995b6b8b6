"""The result of an audit, and making the files of its report."""

import dataclasses
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from audit.core import files, memory
from audit.core.display import plural, visible
from audit.core.errors import AuditError, AuditWarning
from audit.report import csvs, page, paper, paths, playground
from audit.report.charts import drawing
from audit.report.folder import PAGE, PAPER, PLAYGROUND, check_writable, publish
from audit.report.report import Report

_UNDRAWN = (
    "The report has all its tables, but no charts yet. Reload this page once the audit has "
    "ended. If it was stopped or ran out of memory, run it again."
)


class Result(Report):
    """Tables and findings. `write` turns them into files."""

    def write(self, folder: files.PathLike) -> Path:
        """Write the report into `folder`, and return the path of its `index.html`.

        If a chart cannot be drawn, the rest is written, and a warning and the page say why.
        """
        try:
            notices = _write(self, files.user_path(folder))
        except Exception as error:
            if memory.ran_out(error):
                raise AuditError(memory.message()) from error
            raise
        for notice in notices:
            warnings.warn(notice, AuditWarning, stacklevel=2)
        return files.user_path(folder) / PAGE

    def __repr__(self) -> str:
        lines = [f"<Result with the tables {', '.join(self.tables)}>", *self.findings]
        return "\n".join(map(visible, lines))

    def _repr_html_(self) -> str:
        return page.summary(self)


def _write(report: Report, folder: Path) -> list[str]:
    """Returns what to say of the charts that the report lacks.

    It is published whole before any chart is drawn, and again with its charts, so that nothing
    that happens in drawing can cost the tables.
    """
    run, report = report.run, paths.without_paths(report)
    charts = report.charts
    check_writable(folder, [f"{PAPER}/{c.name}.{kind}" for c in charts for kind in ("svg", "pdf")])
    tables = {f"{name}.csv": csvs.encode(frame) for name, frame in report.tables.items()}
    publish(_contents(report, tables, {}, [_UNDRAWN] if charts else []), run, folder)
    if not charts:
        return []
    try:
        drawings, failures = drawing.draw(charts, report.palette)
        notices = [
            f"The report has all its tables, but lacks {plural(count, 'chart')}: {cause}."
            for cause, count in Counter(failures.values()).items()
        ]
        publish(_contents(report, tables, drawings, notices), run, folder)
    except MemoryError:
        return [f"The report has all its tables, but no charts: {memory.message()}"]
    return notices


def _contents(
    report: Report,
    tables: Mapping[str, bytes],
    drawings: Mapping[str, drawing.Drawing],
    notices: Sequence[str],
) -> dict[str, bytes]:
    """Every file but `run.json`."""
    for_paper = paper.contents(report, [c for c in report.charts if c.name in drawings])
    for name, drawn in drawings.items():
        for_paper |= {f"{name}.svg": drawn.wide.encode(), f"{name}.pdf": drawn.pdf}
    made = {**tables, PLAYGROUND: playground.page().encode()}
    made |= {f"{PAPER}/{name}": content for name, content in for_paper.items()}
    report = dataclasses.replace(report, warnings=[*report.warnings, *notices])
    return made | {PAGE: page.render(report, drawings, made).encode()}
