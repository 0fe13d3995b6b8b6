"""Rows of cells, from CSV or a spreadsheet: the header below any title, and the records."""

import re
import shlex
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from typing import IO, Any

from audit.core import limits
from audit.core.display import plural
from audit.core.errors import AuditError, choose, library_errors
from audit.corpora import prose
from audit.corpora.file import File
from audit.corpora.languages import describe, is_well_known
from audit.corpora.options import Reading, each_of
from audit.corpora.table import Record, Table

#: Whether these cells name the columns that the caller needs.
IsHeader = Callable[[Sequence[str]], bool]
#: Each row's place and cells.
Rows = Iterator[tuple[int, list[str]]]

HEAD_ROWS, _CELL_BYTES = 60, 8
_FILLED_CELL = re.compile(rb'\br="([A-Z]{1,3})(\d{1,9})"[^<>]{0,200}(?<!/)>\s{0,200}<(?!/)')


def trimmed(cells: Iterable[str]) -> list[str]:
    """A row as it would read as a header: stripped, and without the empty cells at its end."""
    row = [cell.strip() for cell in cells]
    return row[: max((at for at, cell in enumerate(row, 1) if cell), default=0)]


def _misfit(rows: list[list[str]], place: int, is_header: IsHeader) -> tuple[int, bool]:
    """How badly a row does as the header. A title is narrower than its table, or set apart."""
    row, after = rows[place], rows[place + 1 : place + 3]
    below = Counter(len(other) for other in rows[place + 1 :] if other)
    is_narrow = len(row) < max(below, key=below.__getitem__, default=0)
    is_named = is_header(row) and not (len(after) == 2 and not after[0] and is_header(after[1]))
    if len(row) == 1:
        return (1, False) if is_named and not is_narrow else (2, True)
    # A row in the middle of a table, or a lone column's text, may read `English, Polish`.
    is_inside = place > 1 and all(len(other) >= len(row) for other in rows[place - 2 : place])
    is_text = place > 0 and 2 * below[1] > below.total()
    return (0 if is_named and not is_inside and not is_text else 2), is_narrow


def find_header(rows: list[list[str]], is_header: IsHeader) -> tuple[tuple[int, bool], int]:
    """The misfit and the place of the best header among these trimmed rows."""
    places = (place for place, row in enumerate(rows) if row)
    return min(((_misfit(rows, at, is_header), at) for at in places), default=((3, True), 0))


def table(origin: str, format: str, unit: str, skipped: int, rows: Callable[[], Rows]) -> Table:
    """`rows` start with the header."""
    _, written = next(rows(), (0, []))
    header = [cell.strip() for cell in written] if unit == "row" else trimmed(written)

    def records(_columns: Sequence[str]) -> Iterator[Record]:
        gaps: list[Record] = []
        for place, cells in islice(rows(), 1, None):
            if not any(map(str.strip, cells)):
                gaps += [(place, {})] * (len(header) == 1)  # in a lone column, an empty cell
            elif cells != written or len(header) == 1:  # files that were joined repeat the header
                yield from gaps
                yield place, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
                gaps = []

    above = f"Above the header, and so not read: {plural(skipped, unit)} of {origin}."
    return Table(origin, format, unit, header, records, (above,) * bool(skipped))


def _sheet_rows(sheet: Any, start: int = 0) -> Rows:
    for place, row in islice(enumerate(sheet.iter_rows(), 1), start, None):
        yield place, [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in row]


def _cells_spanned(sheet: bytes) -> int:
    """From the first cell to the last that holds a value. A cell that only has a style is empty."""
    rows, columns = 0, set[bytes]()
    for cell in _FILLED_CELL.finditer(sheet):
        rows = max(rows, int(cell[2]))
        columns.add(cell[1])
    numbers = (reduce(lambda number, c: 26 * number + c % 32, letters, 0) for letters in columns)
    return rows * max(numbers, default=0)


def _sizes(stored: IO[bytes]) -> Iterator[int]:
    """Of the file, of its content, and of each sheet's rectangle, which the library holds whole."""
    yield stored.seek(0, 2)
    if zipfile.is_zipfile(stored):
        book = zipfile.ZipFile(stored)
        yield sum(part.file_size for part in book.infolist())
        sheets = (book.read(name) for name in book.namelist() if "worksheets/" in name)
        yield from (_CELL_BYTES * _cells_spanned(sheet) for sheet in sheets)


def _as_notes(sheet: Any, origin: str) -> Table:
    """A sheet that is no table: each cell with words is a text."""

    def records(_columns: Sequence[str]) -> Iterator[Record]:
        for place, cells in _sheet_rows(sheet):
            yield from ((place, {"text": text}) for text in cells if prose.is_text([text]))

    return Table(
        origin, "the cells of a sheet", "row", ["text"], records, name=sheet.name, is_extra=True
    )


def _as_table(sheet: Any, origin: str, is_header: IsHeader) -> Table:
    head = [trimmed(cells) for _, cells in islice(_sheet_rows(sheet), HEAD_ROWS)]
    _, place = find_header(head, is_header)
    skipped = sum(map(bool, head[:place]))
    return table(origin, "a sheet", "row", skipped, partial(_sheet_rows, sheet, place))


def _sheets(file: File) -> dict[str, Any]:
    from python_calamine import CalamineWorkbook

    damage = library_errors(f"cannot read {file.name} as a spreadsheet", "Save it as CSV.")
    with file.opened(unpack=False) as stored, damage:
        if any(size > limits.WORKBOOK_BYTES for size in _sizes(stored)):
            limit = f"{limits.WORKBOOK_BYTES // limits.MIB} MiB, the limit for a spreadsheet"
            raise AuditError(f"{file.name} unpacks to over {limit}.\nSave it as CSV.")
        stored.seek(0)
        book = CalamineWorkbook.from_filelike(stored)
        return {s.name: s for s in map(book.get_sheet_by_name, book.sheet_names) if s.start}


def workbook(file: File, reading: Reading, is_header: IsHeader) -> list[Table]:
    """The sheets that are stated, or else all."""
    sheets = _sheets(file)
    tables = {n: _as_table(sheet, f"{file.name} [{n}]", is_header) for n, sheet in sheets.items()}
    if stated := each_of(reading.sheet):
        return [choose("sheet", name, tables) for name in dict.fromkeys(stated)]
    tables = {name: own for name, own in tables.items() if name not in reading.exclude}
    headed = [name for name, own in tables.items() if is_header(own.columns)]
    # Sheets named `HR` and `IT` are no languages, unless English stands beside them.
    by_language = any(describe(name).code == "eng" for name in tables)
    found = []
    for name, own in tables.items():
        if name in headed or not headed:
            found.append(own._replace(name=name) if by_language and is_well_known(name) else own)
        elif reading.text_column:
            continue  # it has none of the columns that were asked for
        elif sum(map(prose.is_prose, own.values(own.columns).values())) > 1:
            raise AuditError(
                f"{own.origin} has columns of text under no heading that we know.\n"
                f"Give it a header like that of {headed[0]!r}, or leave it out with --exclude "
                f"{shlex.quote(name)}."
            )
        elif (notes := _as_notes(sheets[name], own.origin)).sample(()):
            found.append(notes)
    return found
