"""What `extend`, `prune` and `sweep` share: their flags, and the summary of the first two."""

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
    if summary.old_costs:
        _show_costs(summary)
        if summary.floors:
            terminal.say(
                "Floor: the fewest tokens that any vocabulary with this split gives.", "dim"
            )
        trial = ", with a trial tokenizer that did not learn from them" if summary.is_trial else ""
        terminal.say(f"Measured on {summary.held_out.title}{trial}.\n", "dim")
    else:
        terminal.say("Nothing was measured: the training text has all of the held-out text.\n")
    terminal.bullets([*summary.notes, "Resize a model with embedding_map.csv, then train it."])


def _show_costs(summary: "Summary") -> None:
    headings = ["Language", ">Tokens before", ">after", ">Premium before", ">after"]
    if summary.floors:
        headings.insert(3, ">Floor")
    rows = []
    for name, language in summary.held_out.languages.items():
        costs = summary.old_costs[name], summary.new_costs[name]
        tokens = [f"{cost.tokens:,}" for cost in (*costs, summary.floors.get(name)) if cost]
        premiums = [f"{cost.premium:.2f}" if cost.reference else "" for cost in costs]
        rows.append([language.name, *tokens, *premiums])
    terminal.say()
    terminal.table(headings, rows)
