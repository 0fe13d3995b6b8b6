"""`tokaudit encode`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from audit.cli import arguments, terminal
from audit.core.display import plural, token_text


def command(
    spec: arguments.Spec,
    text: Annotated[str | None, typer.Argument(help="By default, standard input.")] = None,
    file: Annotated[Path | None, typer.Option(help="Encode this whole file as one text.")] = None,
    engine: arguments.Engine = "official",
    pattern: arguments.Pattern = None,
    allow_special: Annotated[
        bool, typer.Option("--allow-special", help="Match special tokens in the text.")
    ] = False,
    as_json: arguments.AsJson = False,
) -> None:
    """Print the token ids of a text."""
    from audit.adapters.load import load

    text = arguments.text_from(text, file)
    tokenizer = load(spec, engine=engine, pattern=pattern)
    ids = tokenizer.encode(text, allowed_special="all" if allow_special else ())
    if as_json:
        tokens = [tokenizer.token_bytes(id) for id in ids]
        shown = {"tokens": list(map(token_text, tokens)), "token_hex": [t.hex() for t in tokens]}
        print(json.dumps({"ids": ids, "count": len(ids), "tokenizer": spec} | shown))
        return

    print(*ids)
    if terminal.out.is_terminal:
        terminal.out.print(terminal.tokens(map(tokenizer.token_bytes, ids)))
        terminal.say(plural(len(ids), "token"), style="dim")
