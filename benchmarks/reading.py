"""The readers of corpora: how their time grows, and how well they tell translations."""

import gc
import json
import random
import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from audit.core import memory
from audit.core.errors import AuditError
from audit.core.limits import STRINGS_BYTES
from audit.core.progress import Progress
from audit.corpora import chats_of, entries_of
from audit.corpora.alignment.translations import look_like_translations
from benchmarks.bench import Bench, markdown

_SIZES = (2_000, 20_000)
Saved = Callable[[range], str]


class _Silent(Progress):
    def warn(self, message: str) -> None:
        pass


def _text(number: int) -> str:
    return f"Boat number {number} leaves the north harbour at noon."


def _each(before: str, entry: str, after: str = "") -> Saved:
    return lambda numbers: before + "".join(entry.format(n, _text(n)) for n in numbers) + after


def _lines(records: Iterable[Any]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def _said(number: int) -> dict[str, str]:
    return {"role": "assistant" if number % 2 else "user", "content": _text(number)}


def _tree(numbers: range) -> str:
    """One conversation, in which each message has two replies."""
    nodes = {
        n: {"parent": (n - 1) // 2, "message": _said((n + 1).bit_length() - 1)} for n in numbers
    }
    return json.dumps({"mapping": nodes})


_UNIT = '<trans-unit id="{0}"><source>{1}</source><target>{1}</target></trans-unit>\n'
#: By each file's name, what it holds for these texts.
STRINGS: dict[str, Saved] = {
    "pl.json": lambda numbers: json.dumps({f"k{n}": {"a": _text(n)} for n in numbers}, indent=1),
    "pl.yml": _each("pl:\n", "  k{0}: {1}\n"),
    "pl.po": _each("", 'msgid "{1}"\nmsgstr "{1}"\n\n'),
    "pl.xlf": _each("<xliff><file>", _UNIT, "</file></xliff>"),
    "strings.xml": _each("<resources>", '<string name="k{0}">{1}</string>\n', "</resources>"),
    "pl.properties": _each("", "k{0} = {1}\n"),
}
TABLES: dict[str, Saved] = {
    "cells.ipynb": lambda numbers: json.dumps({"cells": [{"source": _text(n)} for n in numbers]}),
    "lists.jsonl": lambda numbers: _lines({"text": [_text(n)] * 2} for n in numbers),
}
LOGS: dict[str, Saved] = {
    "requests.jsonl": lambda numbers: _lines(
        {"request": {"messages": [_said(0)]}, "response": {"choices": [{"text": _text(n)}]}}
        for n in numbers
    ),
    "alpaca.json": lambda numbers: json.dumps(
        [{"instruction": _text(n), "output": _text(-n)} for n in numbers]
    ),
    "pairs.jsonl": lambda numbers: _lines(
        {"prompt": _text(n), "chosen": _text(1), "rejected": _text(2)} for n in numbers
    ),
    "transcript.jsonl": lambda numbers: _lines(
        {"uuid": n + 1, "parentUuid": n, "message": _said(n)} for n in numbers
    ),
    "tree.json": _tree,
}


def _write(path: Path, numbers: range) -> None:
    if path.suffix != ".xlsx":
        path.write_text((STRINGS | TABLES | LOGS)[path.name](numbers), "utf-8")
        return
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    for start in numbers[::500]:
        sheet = book.create_sheet()
        for row in [("en", "pl"), *((_text(n), _text(n)) for n in range(start, start + 500))]:
            sheet.append(row)
    book.save(path)


def _seconds(path: Path) -> float:
    read = chats_of if path.name in LOGS else entries_of
    gc.collect()
    start = time.process_time()
    for _ in read([path], progress=_Silent()):
        pass
    return time.process_time() - start


def _refusal(path: Path) -> float:
    """Of a file that goes on past its limit."""
    start = STRINGS[path.name](range(10))
    path.write_text(start[: len(start) // 2] + " " * STRINGS_BYTES, "utf-8")
    began = time.process_time()
    with suppress(AuditError):
        _seconds(path)
        return float("inf")
    return time.process_time() - began


def translations(bench: Bench) -> str:
    """The check's constants were chosen on FLORES dev, so this measures on devtest."""
    paths = sorted((bench.flores / "devtest").iterdir())
    texts = {path.stem: path.read_text("utf-8").split("\n")[:-1] for path in paths}
    english, choose, rows = texts.pop("eng_Latn"), random.Random(0).randrange, []
    for size in (3, 5, 10, 20, 50, 1000):
        true, false = [], []
        for own in list(texts.values()) * 3:
            start = choose(len(english) - size + 1)
            other = (start + choose(1, len(english))) % len(english)
            for verdicts, at in ((true, start), (false, other)):
                pairs = zip(english[start : start + size], (own * 2)[at:], strict=False)
                verdicts.append(look_like_translations(pairs))
        shares = [own.count(kind) / len(own) for own in (true, false) for kind in (True, None)]
        rows.append([f"{size:,}", *(f"{share:.1%}" for share in shares)])
    headings = ["Lines", "Translations: premium", "stopped", "Unrelated: premium", "stopped"]
    return markdown(headings, rows)


def run(bench: Bench) -> str:
    memory.collect_seldom()  # as the command does
    rows, refusals = [], []
    for name in [*STRINGS, *TABLES, "sheets.xlsx", *LOGS]:
        paths = [bench.scratch / str(size) / name for size in _SIZES]
        for path, size in zip(paths, _SIZES, strict=True):
            path.parent.mkdir(exist_ok=True)
            _write(path, range(size))
        _seconds(paths[0])
        turns = [list(map(_seconds, paths)) for _ in range(bench.runs)]
        small, large = map(statistics.median, zip(*turns, strict=True))
        rows.append([f"`{name}`", f"{small:.3f} s", f"{large:.3f} s", f"{large / small:.1f}×"])
        if name in STRINGS:
            refusals.append(_refusal(paths[0]))
    headings = ["File", *(f"{size:,} texts" for size in _SIZES), "Growth"]
    refused = f"A file of strings past its limit is refused in {max(refusals):.2f} s."
    return f"Reading, in CPU time:\n\n{markdown(headings, rows)}\n\n{refused}"
