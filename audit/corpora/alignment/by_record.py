"""Aligning tables by id or by row, through a temporary SQLite file so that memory stays flat."""

import sqlite3
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any

from audit.core.display import visible
from audit.core.errors import AuditError, library_errors
from audit.corpora.alignment.shards import Track, size_of
from audit.corpora.file import is_blank
from audit.corpora.parts import Part
from audit.corpora.selection import Selection

OR_UNALIGNED = "or pass --unaligned to measure without premiums."
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE ordinals (kind TEXT, key TEXT, number INTEGER, PRIMARY KEY (kind, key)) WITHOUT ROWID;
CREATE TABLE blocks (number INTEGER PRIMARY KEY, document INTEGER);
CREATE TABLE texts (language TEXT, number INT, place TEXT, text TEXT, UNIQUE (language, number));
"""
_ADVICE = "Free some space, point TMPDIR at a larger disk, or pass --unaligned."
_disk_errors = partial(library_errors, "cannot align the table in a temporary file", _ADVICE)


class UnalignedError(AuditError):
    """Texts that were taken for translations do not match."""


class Spool:
    """The selected texts by language and segment number. Names without ids join `extras`."""

    def __init__(self, parts: Sequence[Part], selection: Selection, extras: set[str]) -> None:
        # SQLite unlinks a nameless database at once, so even a killed run leaves nothing behind.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._run, self._selection, self.extras = self._database.execute, selection, extras
        self.by_id = all(part.layout and part.layout.id for part in parts)
        self.is_wide = all(part.layout and part.layout.wide for part in parts)
        self._ordinals, self.counts, self._lengths, self._sizes = (Counter[str]() for _ in range(4))
        #: By key and language: how many rows the files of one name have.
        self.rows: dict[str, Counter[str]] = defaultdict(Counter)
        self._origins = {name: name for name in selection.names}
        with _disk_errors():
            self._database.executescript(_SCHEMA)
            for part in parts:
                self._add(part)
        self.ids = self._ordinals["id"]

    def _ordinal(self, kind: str, key: str) -> int:
        """Ids, and documents, are numbered in the order that they first come."""
        query = "SELECT number FROM ordinals WHERE kind = ? AND key = ?"
        if known := self._run(query, (kind, key)).fetchone():
            return int(known[0])
        self._run("INSERT INTO ordinals VALUES (?, ?, ?)", (kind, key, self._ordinals[kind]))
        self._ordinals[kind] += 1
        return self._ordinals[kind] - 1

    def _add(self, part: Part) -> None:
        selection, wanted = self._selection, set(self._selection.names)
        where = f"{visible(part.origin)}, {part.layout.table.unit if part.layout else 'line'}"
        if self.is_wide:  # tables may differ in their languages, and still their rows must match
            rows = max(self.counts.values(), default=0)
            self.counts = Counter({**self.counts, **dict.fromkeys(part.names, rows)})
        for language, text, place, _, id, document in part.found():
            if self.by_id and not id and not is_blank(text):
                if selection.describe(language).code or language == selection.reference:
                    cause = "this text has no 'id', so it cannot be aligned"
                    raise UnalignedError(f"{where} {place:,}: {cause}.\nFill it in, {OR_UNALIGNED}")
                self.extras.add(language)
            if language in self.extras or (self.by_id and not id):
                continue
            number = self._ordinal("id", id) if self.by_id else self.counts[language]
            self.counts[language] += 1
            self.rows[part.member.key][language] += 1
            # A segment is in the first document given for it. Without one, it is its own.
            query = "SELECT 1 FROM blocks WHERE number = ?"
            if part.layout and part.layout.document and not self._run(query, (number,)).fetchone():
                block = self._ordinal("document", document or f" {number}")
                self._run("INSERT INTO blocks VALUES (?, ?)", (number, block))
            if language not in wanted:
                continue
            row = (language, number, f"{where} {place:,}", text)
            if not self._run("INSERT OR IGNORE INTO texts VALUES (?, ?, ?, ?)", row).rowcount:
                query = "SELECT place FROM texts WHERE language = ? AND number = ?"
                raise UnalignedError(
                    f"{row[2]}: {language!r} has the id {id[:60]!r} twice (see "
                    f"{self._run(query, row[:2]).fetchone()[0]}).\nRemove the duplicate, name "
                    f"another column with --id-column, {OR_UNALIGNED}"
                )
            self._origins[language] = part.origin
            self._sizes[language] += size_of(text)
            if not is_blank(text) and number >= self._lengths[language]:
                self._lengths[language] = number + 1

    def apart_from(self, reference: str) -> set[str]:
        """The names that have no id in common with this one or, without ids, another length."""
        if not self.by_id:
            return {name for name in self._sizes if self.counts[name] != self.counts[reference]}
        query = """SELECT DISTINCT language FROM texts
            WHERE number IN (SELECT number FROM texts WHERE language = ?)"""
        return set(self._sizes) - {name for (name,) in self._run(query, (reference,))}

    def _in_order(self, query: str, *parameters: str) -> Iterator[Any]:
        done = 0
        with _disk_errors():
            for number, value in self._run(f"{query} ORDER BY number", parameters):
                yield from (*repeat("", number - done), value)
                done = number + 1

    def blocks(self) -> Iterator[int]:
        return (block or 0 for block in self._in_order("SELECT number, document FROM blocks"))

    def track(self, name: str) -> Track:
        texts = partial(self._in_order, "SELECT number, text FROM texts WHERE language = ?", name)
        padded = self.ids if self.by_id else self.counts[name]
        return Track(self._origins[name], self._lengths[name], padded, self._sizes[name], texts)
