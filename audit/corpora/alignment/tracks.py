"""Which texts translate each other: by line, by file name, by row or by id."""

import sqlite3
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import chain, count, islice, repeat
from typing import Any, NamedTuple

from audit.core.display import plural, visible
from audit.core.errors import AuditError, library_errors
from audit.core.segments import FEWEST_BLOCKS
from audit.corpora.file import is_blank
from audit.corpora.languages import Selection
from audit.corpora.plan import Part

_OR_UNALIGNED = "or pass --unaligned to measure without premiums."
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE ordinals (kind TEXT, key TEXT, number INTEGER, PRIMARY KEY (kind, key)) WITHOUT ROWID;
CREATE TABLE blocks (number INTEGER PRIMARY KEY, document INTEGER);
CREATE TABLE texts (language TEXT, number INT, place TEXT, text TEXT, UNIQUE (language, number));
"""
_DISK_ADVICE = "Free some space, point TMPDIR at a larger disk, or pass --unaligned."
_disk_errors = partial(library_errors, "cannot align the table in a temporary file", _DISK_ADVICE)


class UnalignedError(AuditError):
    """Texts that were taken for translations do not match."""


class Track(NamedTuple):
    """One language's texts in their order, with an empty one for each gap."""

    origin: str
    #: How many segments it has without the empty ones at its end, and with those that are meant.
    length: int
    padded_length: int
    size: int
    texts: Callable[[], Iterable[str]]
    #: Whether they are whole files, of which even one of white space is measured.
    is_whole: bool = False

    def first(self, length: int) -> Iterator[str]:
        return islice(chain(self.texts(), repeat("")), length)


class Alignment(NamedTuple):
    """It has no tracks if nothing could be aligned."""

    tracks: Mapping[str, Track] = {}
    #: The names that translate nothing.
    extras: Set[str] = frozenset()
    #: The document of each segment in their order, where that is known.
    blocks: Callable[[], Iterable[int]] | None = None


def size_of(text: str) -> int:
    return 1 + len(text.encode())


def _common_length(tracks: Mapping[str, Track], reference: str, unit: str) -> int:
    """How many segments there are. Empty ones at the end count only where all tracks have them."""
    base = tracks.get(reference) or next(iter(tracks.values()))
    longest = max([base, *tracks.values()], key=lambda track: track.length)
    for track in (base, *tracks.values()):
        is_padded = track.padded_length in (longest.length, longest.padded_length)
        if track.length < longest.length and not is_padded:
            odd = longest if track is base else track
            other = base if odd.length != base.length else longest
            remark = " Empty last lines do not count." if unit == "line" else ""
            raise UnalignedError(
                f"{odd.origin} has {plural(odd.length, unit)} and {other.origin} has "
                f"{other.length:,}, so they cannot be aligned.\nFix it, {_OR_UNALIGNED}{remark}"
            )
    return longest.length


def _track_of(part: Part) -> Track:
    length = size = number = 0
    for number, text in enumerate(part.texts(), 1):
        size += size_of(text)
        if part.is_whole or not is_blank(text):
            length = number
    # A file's empty last line may be a missing translation or just an editor's habit, so it cannot
    # be allowed to make up for a line that is missing further up.
    padded = number if isinstance(part.content, list) else length
    return Track(part.origin, length, padded, size, part.texts, part.is_whole)


def _joined(files: Mapping[str, Track], lengths: Mapping[str, int]) -> Track:
    """A language's files in the order of their keys, with gaps for those that it lacks."""

    def texts() -> Iterator[str]:
        for key, length in lengths.items():
            yield from files[key].first(length) if key in files else repeat("", length)

    first, size = next(iter(files.values())), sum(track.size for track in files.values())
    length = sum(lengths.values()) if any(track.length for track in files.values()) else 0
    return first._replace(length=length, size=size, texts=texts)


def by_line(parts: Sequence[Part], selection: Selection, reference: str) -> Alignment:
    """Files with the same key must be as long, unless the name of one is no language."""
    files: dict[str, dict[str, Track]] = defaultdict(dict)
    for part in parts:
        files[part.name][part.key] = _track_of(part)
    extras = set()
    if selection.describe(reference).code and (base := files[reference].get("")):
        for name in (name for name in files if not selection.describe(name).code):
            own = files[name].get("", base)
            if own.length != base.length and own.padded_length != base.padded_length:
                extras.add(name)
    files = {name: own for name, own in files.items() if name not in extras}
    lengths, unit = {}, "text" if isinstance(parts[0].content, list) else "line"
    for key in sorted({key for own in files.values() for key in own}):
        peers = {name: own[key] for name, own in files.items() if key in own}
        lengths[key] = _common_length(peers, reference, unit)

    def blocks() -> Iterator[int]:
        return chain.from_iterable(map(repeat, count(), lengths.values()))

    tracks = {name: _joined(own, lengths) for name, own in files.items()}
    # Fewer files are the parts of a corpus, not its documents.
    return Alignment(tracks, extras, blocks if len(lengths) >= FEWEST_BLOCKS else None)


class _Spool:
    """The texts of tables by language and number, in a temporary file so that memory stays flat."""

    def __init__(self, parts: Sequence[Part], selection: Selection, extras: set[str]) -> None:
        # SQLite unlinks a nameless database at once, so even a killed run leaves nothing behind.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._run, self._selection = self._database.execute, selection
        #: The names that are left out. Those that are no language and lack ids join them.
        self.extras = extras
        self.by_id = all(part.layout and part.layout.id for part in parts)
        self.is_wide = all(part.layout and part.layout.is_wide for part in parts)
        #: How many ids and documents there are, and how many rows each language has.
        self.distinct, self.counts = Counter[str](), Counter[str]()
        #: The same rows, by the key of their files.
        self.counts_by_key: dict[str, Counter[str]] = defaultdict(Counter)
        self._lengths, self._sizes = Counter[str](), Counter[str]()
        self._origins = {name: name for name in selection.names}
        with _disk_errors():
            self._database.executescript(_SCHEMA)
            for part in parts:
                self._add(part)

    def _ordinal(self, kind: str, key: str) -> int:
        """Ids, and documents, are numbered in the order that they first come."""
        query = "SELECT number FROM ordinals WHERE kind = ? AND key = ?"
        if known := self._run(query, (kind, key)).fetchone():
            return int(known[0])
        self._run("INSERT INTO ordinals VALUES (?, ?, ?)", (kind, key, self.distinct[kind]))
        self.distinct[kind] += 1
        return self.distinct[kind] - 1

    def _add(self, part: Part) -> None:
        where = f"{visible(part.origin)}, {part.layout.table.unit if part.layout else 'line'}"
        if self.is_wide:  # tables may differ in their languages, and still their rows must match
            rows = max(self.counts.values(), default=0)
            self.counts = Counter({**self.counts, **dict.fromkeys(part.names, rows)})
        for entry in part.entries():
            name, id, place = entry.language, entry.id, f"{where} {entry.line:,}"
            if self.by_id and not id and not is_blank(entry.text):
                if self._selection.describe(name).code or name == self._selection.reference:
                    cause = f"{place}: this text has no 'id', so it cannot be aligned"
                    raise UnalignedError(f"{cause}.\nFill it in, {_OR_UNALIGNED}")
                self.extras.add(name)
            if name in self.extras or (self.by_id and not id):
                continue
            number = self._ordinal("id", id) if self.by_id else self.counts[name]
            self.counts[name] += 1
            self.counts_by_key[part.key][name] += 1
            # A segment is in the first document given for it. Without one, it is its own.
            query = "SELECT 1 FROM blocks WHERE number = ?"
            if part.layout and part.layout.document and not self._run(query, (number,)).fetchone():
                block = self._ordinal("document", entry.document or f" {number}")
                self._run("INSERT INTO blocks VALUES (?, ?)", (number, block))
            if name in self._origins:
                self._origins[name] = part.origin
                self._insert(name, number, place, entry.text, id)

    def _insert(self, name: str, number: int, place: str, text: str, id: str) -> None:
        row = (name, number, place, text)
        if not self._run("INSERT OR IGNORE INTO texts VALUES (?, ?, ?, ?)", row).rowcount:
            query = "SELECT place FROM texts WHERE language = ? AND number = ?"
            [earlier] = self._run(query, (name, number)).fetchone()
            raise UnalignedError(
                f"{place}: {name!r} has the id {id[:60]!r} twice (see {earlier}).\n"
                f"Remove the duplicate, name another column with --id-column, {_OR_UNALIGNED}"
            )
        self._sizes[name] += size_of(text)
        if not is_blank(text) and number >= self._lengths[name]:
            self._lengths[name] = number + 1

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
        padded = self.distinct["id"] if self.by_id else self.counts[name]
        return Track(self._origins[name], self._lengths[name], padded, self._sizes[name], texts)


def by_record(parts: Sequence[Part], selection: Selection) -> Alignment:
    """By id if all tables have one, and else by row. Without a reference, they only number."""
    spool, reference = _Spool(parts, selection, set()), selection.reference
    if len(spool.counts) > 1 and spool.distinct["id"] == spool.counts.total():
        return Alignment()
    if reference and not spool.is_wide:
        spool.extras |= {n for n in spool.apart_from(reference) if not selection.describe(n).code}
    if spool.extras & set(spool.counts):  # their ids must leave no gaps in the other languages
        spool = _Spool(parts, selection, spool.extras)
    tracks = {name: spool.track(name) for name in selection.names if name not in spool.extras}
    if reference and not spool.is_wide and spool.counts:
        _common_length(tracks, reference, "row")
        for key, counts in spool.counts_by_key.items():
            if key and not spool.by_id and len(set(counts.values())) > 1:
                cause = f"the tables {key!r} differ in length"
                raise UnalignedError(f"{cause}.\nFix them, {_OR_UNALIGNED}")
    has_documents = any(part.layout and part.layout.document for part in parts)
    return Alignment(tracks, spool.extras, spool.blocks if has_documents else None)
