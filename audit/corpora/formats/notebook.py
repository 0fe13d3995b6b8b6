"""Jupyter notebooks: the source of each cell is a text. Outputs and attachments are not read."""

from collections.abc import Iterator

from audit.core.errors import AuditError
from audit.corpora.file import TextFile
from audit.corpora.formats import json
from audit.corpora.table import Layout, Record, Table

FORMAT = "the cells of a notebook, without their outputs"


def _cells(text: TextFile) -> Iterator[Record]:
    for _, notebook in json.records(text, ""):
        try:
            # Before version 4 of the format, cells stood in worksheets, and code was `input`.
            sheets = notebook.get("worksheets", [notebook])
            cells = [cell for sheet in sheets for cell in sheet["cells"]]
            sources = ["".join(cell.get("source") or cell.get("input") or "") for cell in cells]
        except (AttributeError, KeyError, TypeError):
            raise AuditError(
                f"{text.file.name} has no cells as Jupyter writes them.\n"
                "Pass --unit file to measure it as it stands, or leave it out with --exclude."
            ) from None
        yield from ((at, {"source": source}) for at, source in enumerate(sources, 1) if source)


def layout(text: TextFile, name: str) -> Layout:
    table = Table(text.file.name, FORMAT, "cell", ["source"], lambda _: _cells(text))
    return Layout(table, {name: "source"})
