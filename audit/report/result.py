"""The result of an audit."""

from pathlib import Path

from audit.core import memory
from audit.core.display import visible
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.report.report import Report


class Result(Report):
    """Tables and findings. `write` turns them into files."""

    def write(self, folder: PathLike) -> Path:
        """Write the report into `folder`, and return the path of its `index.html`.

        If a chart cannot be drawn, the rest is written, and a warning and the page say why.
        """
        try:
            from audit.report import contents

            return contents.write(self, folder)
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
