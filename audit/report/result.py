"""The result of an audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from audit.core import memory
from audit.core.display import visible
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.report.section import Section


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Tables and findings. `write` turns them into a report."""

    #: By analysis, in the report's order.
    sections: Mapping[str, Section]
    #: The content of `run.json`: settings, library versions and checksums.
    run: Mapping[str, Any]
    #: What is missing or was left out, and how to supply it. Shown above all else.
    warnings: Sequence[str] = field(default_factory=tuple)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {t.name: t.frame for section in self.sections.values() for t in section.tables}

    @property
    def findings(self) -> list[str]:
        """The headline findings, as plain sentences."""
        return [line for s in self.sections.values() for line in s.findings[: s.headlines]]

    def write(self, folder: PathLike) -> Path:
        """Write the report into `folder`, and return the path of its `index.html`.

        If a chart cannot be drawn, the rest is written, and a warning and the page say why.
        """
        try:
            from audit.report import folder as report_folder

            return report_folder.write(self, folder)
        except Exception as error:
            if memory.ran_out(error):
                raise AuditError(memory.message()) from error
            raise

    def __repr__(self) -> str:
        lines = [f"<Result with the tables {', '.join(self.tables)}>", *self.findings]
        return "\n".join(map(visible, lines))

    def _repr_html_(self) -> str:
        from audit.report import page

        return page.summary(self)
