"""`tokaudit verify`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from audit.cli import arguments, reading, terminal
from audit.cli.arguments import option
from audit.core.display import in_quotes, plural, token_text
from audit.core.errors import AuditError

if TYPE_CHECKING:
    from audit.verifying.search import Difference
    from audit.verifying.verdict import Verdict


@reading.with_flags()
def command(
    context: typer.Context,
    spec: arguments.Spec,
    against: Annotated[
        str | None, option("SPEC", "A second tokenizer. By default, our encoder on SPEC.")
    ] = None,
    against_command: Annotated[
        str | None,
        option(
            "CMD", 'A shell command that answers each line {"text": "..."} with {"ids": [...]}.'
        ),
    ] = None,
    allow: Annotated[
        list[str] | None,
        option("CAUSE", "Accept a known cause, such as unicode-version. Can be repeated."),
    ] = None,
    corpus: reading.Corpora = None,
    pattern: arguments.Pattern = None,
    seed: Annotated[int, option("N", "For the generated strings.")] = 0,
    timeout: Annotated[float, option("SECONDS", "How long the command may stay silent.")] = 30,
    as_json: arguments.AsJson = False,
    *,
    flags: reading.Flags,
) -> None:
    """Check that two implementations encode and decode alike. Exit 1 if they do not."""
    from audit.verifying import ports
    from audit.verifying.verify import verify

    arguments.refuse_strays(context, "Put --against before the second tokenizer.")
    if against is not None and against_command is not None:
        raise AuditError("both --against and --against-command are given.\nGive one.")
    reading.refuse_without_corpus(flags, corpus)
    specs = [spec] if against is None else [spec, against]
    port = None if against_command is None else ports.of_command(against_command, timeout)
    how = reading.unaligned(flags)
    verdict = verify(specs, port, corpus or (), how, pattern, seed, allow or (), terminal.Bars())
    if as_json:
        print(json.dumps(_described(verdict)))
    else:
        _print(verdict)
    if not verdict.passed:
        raise typer.Exit(1)


def _described(verdict: "Verdict") -> dict[str, Any]:
    from audit.verifying.causes import as_flag

    differences = [
        {
            "text": found.text,
            "minimal": found.minimal,
            "found_in": found.found_in,
            "stage": found.cause.name,
            "cause": as_flag(found.cause.name),
            "allowed": found.cause.is_among(verdict.allowed),
            "evidence": found.cause.evidence,
            "ids": [trace.ids for trace in found.traces],
            "tokens": [[token_text(token) for token in trace.tokens] for trace in found.traces],
            "decoded": found.decoded,
        }
        for found in verdict.differences
    ]
    counts = ("agreed", "tokens", "differing", "decoded", "failures")
    kept = ("passed", "names", *counts, "first_failure", "notes")
    return {
        "version": 1,
        **{key: getattr(verdict, key) for key in kept},
        "differences": differences,
    }


def _print(verdict: "Verdict") -> None:
    terminal.say(verdict.summary, style="bold green" if verdict.passed else "bold red")
    if not verdict.differences:
        terminal.table(["Input", ">Texts"], [(k, f"{n:,}") for k, n in verdict.agreed.items()])
        if verdict.decoded:
            terminal.say(f"They also decode alike, on {plural(verdict.decoded, 'text')}.")
    for found in verdict.differences:
        _print_difference(found, found.cause.is_among(verdict.allowed))
    if verdict.differing:
        tried = plural(verdict.differing + sum(verdict.agreed.values()), "text")
        terminal.say(f"\nThe ids differ on {verdict.differing:,} of the {tried} tried.")
    if verdict.differences and verdict.first_failure:
        terminal.say(f"Also, {verdict.first_failure}.")
    terminal.bullets(verdict.notes)


def _print_difference(found: "Difference", is_allowed: bool) -> None:
    from audit.verifying.causes import as_flag, quoted
    from audit.verifying.in_use import SETTINGS

    heading = "Setting" if found.found_in == SETTINGS else "Likely stage"
    terminal.say(
        f"\n{heading}: {found.cause.name}{' (allowed)' if is_allowed else ''}", style="bold"
    )
    terminal.say(found.cause.evidence)
    if not is_allowed and not found.cause.is_total:
        terminal.say(f"To accept it, pass --allow {as_flag(found.cause.name)}.")
    if found.found_in == SETTINGS:
        return
    shrunk = "a minimal text" if found.minimal else "a text that may not be the shortest"
    terminal.say(f"Found among {found.found_in}, and shrunk to {shrunk}: {quoted(found.text)}")
    window = found.window
    terminal.table(
        ["", "Tokens" + (f" from number {window.start + 1:,}" if window.start else ""), "Ids"],
        [
            (trace.name, " ".join(map(in_quotes, trace.tokens[window])), str(trace.ids[window]))
            for trace in found.traces
        ],
    )
