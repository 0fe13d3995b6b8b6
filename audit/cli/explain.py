"""`tokaudit explain`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from audit.cli import arguments, terminal
from audit.core.display import in_quotes, plural, token_text

if TYPE_CHECKING:
    from audit.core.tokenizer import Tokenizer
    from audit.exploring.explain import Explanation, Piece


def command(
    given: Annotated[
        list[str],
        typer.Argument(
            metavar="SPEC... TEXT",
            help="One or more tokenizers, then the text. After a lone SPEC, standard input.",
        ),
    ],
    file: Annotated[Path | None, typer.Option(help="Explain this file in place of TEXT.")] = None,
    pattern: arguments.Pattern = None,
    as_json: arguments.AsJson = False,
) -> None:
    """Show how a text is split and merged, or several tokenizers' tokens side by side."""
    from audit.adapters.load import load_each
    from audit.core.tokenizer import well_formed
    from audit.exploring.explain import explain

    specs, typed = (given, None) if file or len(given) == 1 else (given[:-1], given[-1])
    tokenizers = load_each(specs, pattern=pattern)
    text = well_formed(arguments.text_from(typed, file))
    if as_json:
        described = [_described(explain(tokenizer, text)) for tokenizer in tokenizers]
        print(json.dumps({"version": 1, "text": text, "tokenizers": described}))
    elif len(tokenizers) == 1:
        _print_steps(explain(tokenizers[0], text))
    else:
        shown = [each.show(text) for each in tokenizers]
        rows = ((one.tokenizer, f"{len(one.ids):,}", terminal.tokens(one.tokens)) for one in shown)
        terminal.table(["Tokenizer", ">Tokens", ""], rows)


def _spelled(tokenizer: "Tokenizer", ids: Sequence[int]) -> dict[str, Any]:
    tokens = [tokenizer.token_bytes(id) for id in ids]
    texts, hexes = [token_text(token) for token in tokens], [token.hex() for token in tokens]
    return {"ids": ids, "count": len(ids), "tokens": texts, "token_hex": hexes}


def _described(explanation: "Explanation") -> dict[str, Any]:
    tokenizer = explanation.tokenizer

    def described(piece: "Piece") -> dict[str, Any]:
        steps = [
            {"merge": step.merge, "rank": step.rank}
            | {"left": token_text(step.left), "right": token_text(step.right)}
            | _spelled(tokenizer, step.ids)
            for step in piece.steps
        ]
        start = _spelled(tokenizer, piece.symbols)
        way = {"text": piece.text, "start": start, "steps": steps, "looked_up": piece.looked_up}
        return way | _spelled(tokenizer, piece.ids)

    pieces = explanation.pieces
    return (
        {"tokenizer": tokenizer.name}
        | _spelled(tokenizer, explanation.ids)
        | {"pieces": None if pieces is None else [described(piece) for piece in pieces]}
        | {"reason": explanation.reason}
    )


def _print_steps(explanation: "Explanation") -> None:
    spell = explanation.tokenizer.token_bytes

    def state(ids: Sequence[int]) -> list[str | Text]:
        return [str(len(ids)), terminal.tokens(map(spell, ids))]

    def line(label: str, tokens: Text) -> None:
        terminal.out.print(Text.assemble((label, "bold"), tokens), soft_wrap=True)

    if explanation.pieces is None:
        name = explanation.tokenizer.name
        terminal.say(f"The merges of {name} cannot be shown: {explanation.reason}.")
    else:
        line("Split: ", terminal.tokens(piece.text.encode() for piece in explanation.pieces))
    for piece in {piece.text: piece for piece in explanation.pieces or ()}.values():
        rows: list[list[str | Text]] = [["", "", "", *state(piece.symbols)]]
        for step in piece.steps:
            pair = f"{in_quotes(step.left)} + {in_quotes(step.right)}"
            rows.append([str(step.merge), str(step.rank), pair, *state(step.ids)])
        if piece.looked_up:
            rows.append(["", "", "looked up whole", *state(piece.ids)])
        terminal.say("\n" + in_quotes(piece.text.encode()), style="bold")
        terminal.table([">Merge", ">Rank", "Joins", ">Tokens", ""], rows)
    terminal.say()
    line(f"{plural(len(explanation.ids), 'token')}: ", terminal.tokens(map(spell, explanation.ids)))
    line("Ids: ", Text(" ".join(map(str, explanation.ids))))
