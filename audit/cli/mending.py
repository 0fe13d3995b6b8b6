"""What `extend`, `prune` and `sweep` share: their flags, and the summary of the first two."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from audit.cli import reading, terminal
from audit.cli.arguments import option

if TYPE_CHECKING:
    from audit.building.held_out import Corpora
    from audit.building.mending import Summary

Output = Annotated[Path, option("FOLDER", "Where the new tokenizer goes.", "-o", "--output")]
Protect = Annotated[
    list[str] | None, option("A,B", "Keep these languages token for token.", "--protect")
]
MendSplit = Annotated[
    bool, typer.Option("--mend-split", help="Stop the split cutting the new scripts at marks.")
]
HeldOut = Annotated[
    list[str] | None,
    option("CORPUS", "Measure on this, and set none of the training text aside.", "--held-out"),
]
HeldOutSplit = Annotated[
    str | None, option("NAME", "The split of the held-out corpus.", "--held-out-split")
]


def corpora(
    paths: list[str] | None,
    specs: list[str] | None,
    flags: reading.Flags,
    held_out: list[str] | None,
    held_out_split: str | None,
) -> "Corpora":
    from audit.building.held_out import Corpora
    from audit.corpora import Reading

    sources = reading.sources(paths, specs)
    return Corpora(sources, Reading.model_validate(flags), held_out or (), held_out_split)


def show(summary: "Summary", output: Path) -> None:
    old, new = summary.before.vocab_size, summary.after.vocab_size
    terminal.say(f"\n{output}: {summary.before.name} with {new:,} ids in place of {old:,}.", "bold")
    if summary.held_out.pairs:
        _show_costs(summary)
    else:
        terminal.say("Nothing was measured: the training text has all of the held-out text.")
        terminal.say("For figures, give other text with --held-out.\n")
    terminal.bullets([*summary.notes, "Resize a model with embedding_map.csv, then train it."])


def _show_costs(summary: "Summary") -> None:
    from audit.core.tally import ratio

    headings, rows = ["Language", ">Tokens before", ">after", ">Change"], []
    if summary.floors:
        headings.append(">Floor")
    if summary.held_out.reference:
        headings += [">Premium before", ">after"]
    for name, language in summary.held_out.languages.items():
        old, new = summary.old_costs[name], summary.new_costs[name]
        change = ratio(new.tokens, old.tokens) - 1
        row = [language.name, f"{old.tokens:,}", f"{new.tokens:,}", f"{change:+.1%}"]
        if summary.floors:
            row.append(f"{summary.floors[name].tokens:,}")
        if summary.held_out.reference:
            row += ["" if math.isnan(c.premium) else f"{c.premium:.2f}" for c in (old, new)]
        rows.append(row)
    terminal.say()
    terminal.table(headings, rows)
    where = summary.held_out.title
    if summary.is_trial:
        where += (
            ", with a trial that was made without them. The result is made from all of the text"
        )
    terminal.say(f"Measured on {where}.\n", "dim")
