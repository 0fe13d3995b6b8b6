"""The flags that say how to read a corpus, which every command with a corpus takes."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from audit.cli import arguments
from audit.cli.arguments import Command, option
from audit.core.display import flag_of
from audit.core.errors import AuditError

if TYPE_CHECKING:
    from audit.corpora import Reading

#: The values that the user gave, by their names in `corpora.Reading`.
Flags = dict[str, Any]

Paths = Annotated[
    list[str] | None,
    typer.Argument(metavar="PATH", help="Files or folders, or - for standard input."),
]
Corpora = Annotated[
    list[str] | None,
    option(
        "CORPUS",
        "A catalog name, path, hf:DATASET or NAME=CORPUS; repeatable.",
        "-c",
        "--corpus",
    ),
]

#: The metavar and help of each field of `corpora.Reading`, which `--help` must not wait for.
_FLAGS = {
    "languages": ("A,B", "Read only these languages, roles or kinds of file."),
    "reference": ("LANG", "What premiums are relative to; by default, English."),
    "unaligned": ("", "The texts are not translations of each other."),
    "aligned": ("", "The texts are translations, even if they do not look it."),
    "exclude": ("NAME", "A file pattern, sheet, column or key to leave out; repeat for more."),
    "split": ("A,B", "The splits of FLORES or of a dataset."),
    "unit": ("line|file", "What one text is: a line or record, or a whole file."),
    "read_as": ("FORMAT", "Read files as text, csv, tsv, json, parquet, workbook, tmx or strings."),
    "encoding": ("NAME", "For files that are not Unicode, e.g. cp1250."),
    "delimiter": ("CHAR", "What separates a table's cells."),
    "quoting": ("csv|none", "Whether quotes around a cell are CSV's, or part of the text."),
    "sheet": ("NAME", "A sheet of a workbook; by default, all of them."),
    "text_column": ("A,B", "The columns or keys of text; data.text for a nested key."),
    "language_column": ("NAME", "The column that names each row's language."),
    "id_column": ("NAME", "The column that aligns rows."),
    "document_column": ("NAME", "The column that names each row's document."),
}


def _value(field: str, given: list[str] | bool | None) -> Any:
    """What a flag means when it is given once, or several times."""
    if not isinstance(given, list) or not given:
        return given
    if field == "languages":
        return arguments.listed(given)
    if field == "split":
        return ",".join(given)
    if field == "exclude" or (field in ("sheet", "text_column") and len(given) > 1):
        return given
    if len(set(given)) > 1:
        raise AuditError(
            f"{flag_of(field)} is given as {given[0]!r} and as {given[-1]!r}.\n"
            "Give it once. It holds for every corpus of the command."
        )
    return given[0]


def _option(field: str) -> Any:
    metavar, help = _FLAGS[field]
    flag = typer.Option(flag_of(field), metavar=metavar or None, help=help)
    return Annotated[list[str] | None if metavar else bool | None, flag]


def with_flags() -> Callable[[Command], Command]:
    """Give a command the reading flags, after its own. It gets them as its parameter `flags`."""
    return arguments.with_options(
        "flags",
        {field: _option(field) for field in _FLAGS},
        lambda given: {field: _value(field, value) for field, value in given.items()},
    )


def unaligned(flags: Flags) -> "Reading":
    """The reading of a command that takes each text on its own."""
    from audit.corpora import Reading

    return Reading.model_validate(flags | {"unaligned": True})


def refuse_without_corpus(flags: Flags, corpora: Sequence[str] | None) -> None:
    if flags and not corpora:
        raise AuditError(
            f"{flag_of(next(iter(flags)))} says how to read a corpus, and there is none.\n"
            "Give one with -c."
        )


def sources(paths: Sequence[str] | None, corpora: Sequence[str] | None) -> list[str | Path]:
    """What to read. A PATH that exists is that file or folder, even if the catalog has its name."""
    named = [Path(p) if p != "-" and os.path.lexists(p) else p for p in paths or ()]
    if not named and not corpora:
        raise AuditError("there is no text to read.\nGive a PATH or -c CORPUS, or - for a pipe.")
    return [*named, *(corpora or ())]
