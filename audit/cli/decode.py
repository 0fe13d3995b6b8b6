"""`tokaudit decode`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from audit.cli import arguments
from audit.core import files
from audit.core.display import visible
from audit.core.errors import AuditError


def command(
    spec: arguments.Spec,
    ids: Annotated[
        list[str] | None,
        typer.Argument(help="As `encode` prints them; by default, from standard input."),
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Read the ids from this file.")] = None,
    engine: arguments.Engine = "official",
    pattern: arguments.Pattern = None,
) -> None:
    """Print the text of token ids."""
    from audit.adapters.load import load

    numbers = _parse(arguments.text_from(" ".join(ids) if ids else None, file, "IDS"))
    text = load(spec, engine=engine, pattern=pattern).decode(numbers)
    if sys.stdout.isatty():
        print(visible(text, keep="\n\t"))
    else:
        sys.stdout.buffer.write(text.encode())


def _parse(text: str) -> list[int]:
    if text.lstrip().startswith("{"):
        text = str(files.parse_json(text, "the input").get("ids"))
    words = re.findall(r"[^\s,\[\]]+", text)
    for word in words:
        if not re.fullmatch(r"[0-9]{1,12}", word):
            raise AuditError(
                f"{word[:40]!r} is not a token id.\nGive whole numbers, as `encode` prints them."
            )
    return [int(word) for word in words]
