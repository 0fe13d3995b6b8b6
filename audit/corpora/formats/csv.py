"""CSV and TSV, read by `csv`. The separator is the one under which a row reads as a header."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from audit.core.display import plural
from audit.core.errors import AuditError, choose, first_line
from audit.corpora.file import TextFile, split_name
from audit.corpora.formats import grid
from audit.corpora.options import Reading
from audit.corpora.table import ROW_BYTES, Table

_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}
_HEAD_WIDTH, _QUOTING_ROWS = 100_000, 10_000


def cells_of(line: str, delimiter: str) -> list[str]:
    """One line read leniently, as a possible header."""
    with suppress(csv.Error):
        return grid.trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    return grid.trimmed(line.split(delimiter))


def _quoted(name: str, lines: Iterator[str], skipped: int, **dialect: Any) -> grid.Rows:
    csv.field_size_limit(max(csv.field_size_limit(), ROW_BYTES))
    reader, start = csv.reader((line + "\n" for line in lines), strict=True, **dialect), skipped + 1
    try:
        for cells in reader:
            yield start, cells
            start = skipped + reader.line_num + 1
    except csv.Error as error:
        raise AuditError(
            f"{name}, line {start:,}: this row cannot be read ({first_line(error)}).\nA text that "
            'starts with a quote must end with one, and have those inside doubled: "a ""b"" c". If '
            "quotes are just text here, pass --quoting none."
        ) from None


def _tabs_are_quoted(rows: Callable[[bool], grid.Rows]) -> bool:
    """A spreadsheet quotes the cells that need it, but to most scripts a quote is just text."""
    header, *plain = (cells for _, cells in islice(rows(False), _QUOTING_ROWS))
    cells = [cell for row in plain for cell in row if cell]
    quoted = set(filter(re.compile(r'"[^"]*(?:""[^"]*)*"').fullmatch, cells))
    if all(cell in quoted for cell in cells if '"' in cell):
        groups = [{c for row in plain for c in row[at : at + 1] if c} for at in range(len(header))]
        groups += [{c for c in cells if "," in c}, {c for c in quoted if '""' in c}]
        return any(group and group <= quoted for group in groups)
    if len(header) == 1 or any(len(row) != len(header) for row in plain if '"' in "".join(row)):
        with suppress(AuditError):  # the other quotes may enclose a tab or a line break
            return all(len(row) <= len(header) for _, row in islice(rows(True), _QUOTING_ROWS))
    return False


def _checked(name: str, rows: grid.Rows, width: int, is_ragged: bool) -> grid.Rows:
    previous = (0, width)
    for line, cells in rows:
        if any(map(str.strip, cells)):
            is_misfit = any(map(str.strip, cells[width:])) or len(cells) == 1 < width - 1
            # An editor may trim empty cells from a row's end, but two that add up are one row.
            is_half = 1 < previous[1] == width + 1 - len(cells) < width and not is_ragged
            if is_misfit or is_half:
                line, count = (line, len(cells)) if is_misfit else previous
                raise AuditError(
                    f"{name}, line {line:,}: this row has {plural(count, 'cell')} and the header "
                    f"has {width}.\nPut quotes around a text that holds the separator or a line "
                    "break, or pass --delimiter or --quoting."
                )
            previous = (line, len(cells))
        yield line, cells


def read(text: TextFile, reading: Reading, is_header: grid.IsHeader) -> Table:
    name, stated = text.file.name, reading.delimiter
    first = islice(text.lines(ROW_BYTES, "\n"), grid.HEAD_ROWS)
    ended = [line[:_HEAD_WIDTH] for line in first] or [""]
    head = [line.rstrip("\r") for line in ended]
    if head[0].startswith("```"):
        raise AuditError(f"{name}, line 1: this is a Markdown code fence.\nRemove both fences.")
    declared = re.match(r'(?i)"?sep=([,;|\t])', head[0])
    delimiters = declared[1] if declared else ",\t;|" if split_name(name)[1] == ".csv" else "\t,;|"
    delimiters = delimiters if stated is None else _NAMED.get(stated.lower(), stated)
    if stated is not None and not re.fullmatch(r'[^"\r\n]', delimiters):
        raise AuditError(f"the delimiter cannot be {stated!r}.\nGive one character, or `tab`.")
    fits = []
    for preference, delimiter in enumerate(delimiters):
        cells = [cells_of(line, delimiter) for line in head]
        misfit, place = grid.find_header(cells, is_header)
        fits.append((misfit, place, -len(cells[place]), preference, delimiter))
    _, skipped, negated_width, _, delimiter = min(fits)
    header, body = head[skipped], list(filter(None, head[skipped + 1 :]))
    # What the header shares with every row is no text: a space after each separator, spaces at the
    # end, and a CR, which saving with CRLF also puts before the line breaks inside cells.
    is_spaced = 0 < header.count(f"{delimiter} ") >= header.rstrip(f" {delimiter}").count(delimiter)
    padding = header[len(header.rstrip(" ")) :]
    padding *= all(line.endswith(padding) for line in body)
    end = "\r\n" if ended[skipped].endswith("\r") else "\n"

    def rows(is_quoted: bool) -> grid.Rows:
        below = islice(text.lines(ROW_BYTES, end), skipped, None)
        lines = (line.removesuffix(padding) for line in below)
        if is_quoted:
            return _quoted(name, lines, skipped, delimiter=delimiter, skipinitialspace=is_spaced)
        split = re.compile(re.escape(delimiter) + " ?" * is_spaced).split
        return enumerate((split(line.rstrip("\r")) for line in lines), skipped + 1)

    if reading.quoting:
        quoted = choose("quoting", reading.quoting, {"csv": True, "none": False})
    else:
        quoted = delimiter != "\t" or header[:1] in '"' or _tabs_are_quoted(rows)
    format = f"cells separated by {delimiter!r}, with quotes read as "
    format += "quoting (--quoting csv, not none)" if quoted else "text (--quoting none, not csv)"
    short = sum(line.count(delimiter) + 1 < -negated_width for line in body)
    shape = -negated_width, short > max(2, len(body) / 2)
    return grid.table(name, format, "line", skipped, lambda: _checked(name, rows(quoted), *shape))
