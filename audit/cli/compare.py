"""`tokaudit compare`."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from audit.cli import arguments, reading, terminal
from audit.core.display import plural

if TYPE_CHECKING:
    import pandas as pd


@reading.with_flags()
def command(
    specs: Annotated[list[str], typer.Argument(metavar="A B [C...]", help="Two or more SPECs.")],
    corpus: reading.Corpora = None,
    pattern: arguments.Pattern = None,
    top: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many tokens and words to list.")
    ] = 10,
    as_json: arguments.AsJson = False,
    *,
    flags: reading.Flags,
) -> None:
    """Compare vocabularies on token bytes, across formats."""
    from audit.exploring.compare import compare

    reading.refuse_without_corpus(flags, corpus)
    how = reading.unaligned(flags)
    found = compare(specs, corpus or (), how, pattern, top, terminal.Bars())
    if as_json:
        plain = {n: f.astype(object).where(f.notna(), None) for n, f in found.items()}
        same_ids = bool((found["overlap"]["relation"] == "identical").all())
        tables = {name: table.to_dict("records") for name, table in plain.items()}
        print(json.dumps({"version": 1, "same_ids": same_ids} | tables))
        return
    _print_vocabularies(found)
    if corpus:
        _print_cuts(found)


def _print_vocabularies(found: Mapping[str, "pd.DataFrame"]) -> None:
    from audit.report.sections import vocabulary

    sizes, pairs = found["vocabulary"], found["overlap"].to_dict("records")
    for pair in pairs:
        terminal.say(vocabulary.sentence(pair), style="bold")
        jaccard = 1 if pair["jaccard"] == 1 else min(pair["jaccard"], 0.999)  # never round up to 1
        lines = [
            f"Jaccard {jaccard:.3f}, with {pair['only_a']:,} only in "
            f"{pair['tokenizer_a']} and {pair['only_b']:,} only in {pair['tokenizer_b']}."
        ]
        # Between unrelated vocabularies, the commonest shift is chance.
        if pair["ids_changed"] and pair["ids_shifted"] * 2 > pair["ids_changed"]:
            lines.append(f"Ids are shifted by {pair['id_shift']:+,} for {pair['ids_shifted']:,}.")
        terminal.bullets(lines)
        terminal.say()
    labels = {"vocab_size": "Ids", "tokens": "Ordinary tokens", "special_tokens": "Special tokens"}
    rows = [[label, *(f"{n:,}" for n in sizes[column])] for column, label in labels.items()]
    for facet, folded in vocabulary.folded(found["makeup"]).items():
        rows.append(["By length in bytes" if facet == "length" else f"By {facet}"])
        for label, shares in folded.iterrows():
            rows.append([f"  {label}", *(f"{share:.1%}" for share in shares)])
    terminal.table(["", *(f">{name}" for name in sizes["tokenizer"])], rows)
    for name, only in found["only"].groupby("tokenizer", sort=False):
        terminal.say(f"\nOnly in {name}, by lowest id:", style="bold")
        terminal.say(" ".join(f'"{token}"' for token in only["token"]))


def _print_cuts(found: Mapping[str, "pd.DataFrame"]) -> None:
    words = found["words"]
    for pair in found["cuts"].to_dict("records"):
        a, b, compared = pair["tokenizer_a"], pair["tokenizer_b"], pair["segments_compared"]
        terminal.say(f"\n{a} and {b} on {plural(pair['segments'], 'segment')}", style="bold")
        lines = [f"Tokens: {pair['tokens_a']:,} and {pair['tokens_b']:,}."]
        if pair["cuts_either"]:
            lines.append(
                f"They share {pair['cut_agreement']:.1%} of their token boundaries, and "
                f"cut {pair['segments_same']:,} of {plural(compared, 'segment')} alike."
            )
        if left_out := pair["segments"] - compared:
            lines.append(
                f"Cuts were not compared in {plural(left_out, 'segment')}, where one of the two "
                "changes or loses text."
            )
        terminal.bullets(lines)
        rows = words[(words["tokenizer_a"] == a) & (words["tokenizer_b"] == b)].to_dict("records")
        if rows:
            terminal.table(
                ["Word", ">Count", a, b, ">Difference"],
                (
                    (r["word"], f"{r['count']:,}", r["cut_a"], r["cut_b"], f"{r['difference']:+,}")
                    for r in rows
                ),
            )
