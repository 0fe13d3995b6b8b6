"""`tokaudit lint`."""

import json
import textwrap
from collections import Counter
from typing import Annotated

import typer

from audit.cli import arguments, terminal
from audit.cli.arguments import option
from audit.core.display import in_quotes, listing, plural

_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}


def command(
    spec: arguments.Spec,
    weights: Annotated[
        str | None, option("MODEL", "Also check the embeddings of this hub id or folder.")
    ] = None,
    pattern: arguments.Pattern = None,
    as_json: arguments.AsJson = False,
) -> None:
    """Find what is broken in a tokenizer and its model's files. Exit with 1 on an error."""
    from audit.linting.lint import lint

    result = lint(spec, weights=weights, pattern=pattern, progress=terminal.Bars())
    if as_json:
        listed = [vars(found) for found in result.findings]
        about = {"version": 1, "tokenizer": result.tokenizer, "passed": result.passed}
        print(json.dumps(about | {"findings": listed}))
    else:
        counts = Counter(found.level for found in result.findings)
        levels = listing([plural(counts[level], level) for level in _STYLES])
        verdict, style = ("passes", "bold green") if result.passed else ("fails", "bold red")
        terminal.say(f"{result.tokenizer} {verdict}: {levels}.", style=style)
        for found in result.findings:
            terminal.say(f"\n{found.level}: {found.code}", style=_STYLES[found.level])
            details = [found.message]
            if found.example:
                details.append(f"Example: {in_quotes(found.example.encode(errors='replace'))}")
            if found.token_ids:
                details.append(f"Ids: {listing([str(id) for id in found.token_ids], 8)}")
            for text in [*details, f"Fix: {found.fix}"]:
                for line in textwrap.wrap(text, terminal.out.width - 2):
                    terminal.say(f"  {line}")
    if not result.passed:
        raise typer.Exit(1)
