"""`tokaudit scan`."""

import json
from typing import Annotated

import typer

from audit.cli import arguments, reading, terminal
from audit.cli.arguments import option
from audit.core.display import plural, token_text, visible


@reading.with_flags()
def command(
    spec: arguments.Spec,
    paths: reading.Paths = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Flag every candidate, not only the strongest.")
    ] = False,
    weights: Annotated[
        str | None, option("MODEL", "Judge by the embeddings of this hub id or folder.")
    ] = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Flag the tokens that this model cannot repeat.")
    ] = False,
    pattern: arguments.Pattern = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON object on each line.")
    ] = False,
    corpora: reading.Corpora = None,
    *,
    flags: reading.Flags,
) -> None:
    """List where glitch tokens and special-token text occur in files. Exit with 1 if any do."""
    from audit.adapters.load import load
    from audit.corpora import entries_of
    from audit.exploring import scan

    sources, how, bars = reading.sources(paths, corpora), reading.unaligned(flags), terminal.Bars()
    tokenizer, count = load(spec, pattern=pattern), 0
    entries = entries_of(sources, how, bars)
    flagged = scan.flags(tokenizer, weights, confirm, everything, bars)
    for entry, hit in scan.in_entries(tokenizer, flagged, entries):
        count, token = count + 1, token_text(hit.token)
        if as_json:
            spelled = {"token": token, "token_hex": hit.token.hex()}
            field = {"field": entry.column} if entry.column else {}
            print(json.dumps({"file": entry.file} | hit._asdict() | spelled | field))
        else:
            within = f" in {entry.column}:" if entry.column else ""
            place = visible(f"{entry.file}:{hit.line}:{hit.column}:{within}")
            print(f"{place} “{token}” (id {hit.token_id}, {hit.evidence}) {hit.reason}")
    sought = f"{plural(len(flagged), 'token')} and special-token text"
    terminal.err.print(f"{plural(count, 'finding')}, looking for {sought}.", soft_wrap=True)
    if count:
        raise typer.Exit(1)
