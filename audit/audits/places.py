"""Whose text a report may quote, and the file and line that stand for any other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from audit import corpora
from audit.analyses.base import PLACE
from audit.core.files import PathLike
from audit.core.progress import Silent
from audit.core.segments import Entry, digest
from audit.corpora import Reading
from audit.report import paths
from audit.report.section import Section, Table

#: A language in lower case, with the `digest` of a whole text or else a word to look for.
_Sought = tuple[str, bytes | str]


def short_names(run: Mapping[str, Any], earlier: Iterable[str]) -> dict[str, str]:
    """For the paths of an audit. `earlier` is the tokenizers of a run that it repeats.

    A tokenizer keeps a name such as `models/a.json`, which says nothing of this machine.
    """
    named = [*run["tokenizers"], *run["missing"], *earlier]
    found = [name for name in named if Path(name).anchor or name.startswith(("~", ".."))]
    found += [path for path in paths.existing(run["settings"].values()) if path not in named]
    return paths.short_names(found, taken=named)


def entries_again(
    specs: Sequence[PathLike], reading: Reading, reference: str | None
) -> Iterator[Entry]:
    """The same text again, with the place of each segment."""
    if reading.languages and reference:
        reading = reading.model_copy(update={"languages": (*reading.languages, reference)})
    yield from corpora.entries_of(specs, reading, Silent())


def with_places(sections: Mapping[str, Section], texts: Iterable[Entry]) -> dict[str, Section]:
    """The sections, with `file` and `line` for each table's `PLACE` column.

    This is done after the cache, which knows a corpus by its text and not by its files.
    """
    tables = [table for section in sections.values() for table in section.tables]
    places = _find({sought for table in tables for sought in _sought(table.frame)}, texts)

    def filled(table: Table) -> Table:
        if PLACE not in table.frame:
            return table
        found = [places.get(sought, (None, None)) for sought in _sought(table.frame)]
        frame = table.frame.drop(columns=PLACE)
        frame["file"] = pd.array([file for file, _ in found], "string")
        frame["line"] = pd.array([line for _, line in found], "Int64")
        hidden = () if frame.line.notna().any() else ("file", "line")
        shown = {name: column for name, column in table.shown.items() if name not in hidden}
        return replace(table, frame=frame, shown=shown)

    return {name: replace(s, tables=list(map(filled, s.tables))) for name, s in sections.items()}


def _sought(frame: pd.DataFrame) -> list[_Sought]:
    if PLACE not in frame:
        return []
    languages = frame["language" if "language" in frame else "first_language"]
    return [(str(name).lower(), text) for name, text in zip(languages, frame[PLACE], strict=True)]


def _find(sought: set[_Sought], texts: Iterable[Entry]) -> dict[_Sought, tuple[str, int]]:
    """Where each first stands. The texts are read only as far as is needed."""
    sought = {(language, text) for language, text in sought if isinstance(text, bytes | str)}
    words, places = defaultdict(list), dict[_Sought, tuple[str, int]]()
    for language, word in sought:
        if isinstance(word, str):
            words[language].append(word)
    for entry in texts if sought else ():
        language = entry.language.lower()
        if (whole := (language, digest(entry.text))) in sought:
            places.setdefault(whole, (entry.file, entry.line))
        for word in [word for word in words[language] if word in entry.text]:
            words[language].remove(word)
            # A line break in a cell or in a JSON string may be no line of the file.
            below = 0 if entry.column else entry.text.count("\n", 0, entry.text.index(word))
            places[language, word] = entry.file, entry.line + below
        if len(places) == len(sought):
            break
    return places
