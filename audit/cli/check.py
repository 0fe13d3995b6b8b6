"""`tokaudit check`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from audit.cli import arguments, reading, terminal
from audit.cli.arguments import option
from audit.core.display import plural


@reading.with_flags()
def command(
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="The budgets, in TOML.")] = Path(
        "budget.toml"
    ),
    tokenizers: arguments.Tokenizers = None,
    corpus: reading.Corpora = None,
    baseline: Annotated[
        Path | None, option("FOLDER", "An earlier audit to regress against.")
    ] = None,
    jobs: arguments.Jobs = None,
    as_json: arguments.AsJson = False,
    *,
    flags: reading.Flags,
) -> None:
    """Hold tokenizers to budgets and to a baseline. Exit 1 if any is broken.

    Options take the place of the file's own settings.
    """
    from audit.audits.budgets.check import check

    given = flags | {"tokenizers": tokenizers, "corpus": corpus}
    outcomes = check(file, baseline, jobs, terminal.Bars(), **given)
    broken = sum(not outcome.held for outcome in outcomes)
    if as_json:
        listed = [outcome._asdict() for outcome in outcomes]
        print(json.dumps({"version": 1, "passed": not broken, "checks": listed}))
    else:
        # What broke comes last, where a CI log is read first.
        for name, limit, held, detail in sorted(outcomes, key=lambda outcome: not outcome.held):
            line = f"{'ok    ' if held else 'BROKEN'}  {name}: {limit}: {detail}"
            terminal.say(line, style=None if held else "red")
        checks = plural(len(outcomes), "check")
        terminal.say(f"\n{broken:,} of {checks} broke." if broken else f"\n{checks} held.", "bold")
    if broken:
        raise typer.Exit(1)
