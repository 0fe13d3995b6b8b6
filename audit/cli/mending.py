"""What `extend`, `prune` and `sweep --from` share: their flags, and the summary."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from audit.cli import terminal
from audit.cli.arguments import option

if TYPE_CHECKING:
    from audit.building.summary import Summary

Output = Annotated[Path, option("FOLDER", "Where the new tokenizer goes.", "-o", "--output")]
Protect = Annotated[
    list[str] | None, option("A,B", "Keep these languages token for token.", "--protect")
]
MendSplit = Annotated[
    bool, typer.Option("--mend-split", help="Stop the split cutting the new scripts at marks.")
]


def show(summary: "Summary", output: Path) -> None:
    old, new = summary.before.vocab_size, summary.after.vocab_size
    terminal.say(f"\n{output}: {summary.before.name} with {new:,} ids in place of {old:,}.", "bold")
    if summary.held_out.parts:
        _show_costs(summary)
    else:
        terminal.say("Nothing was measured: the training text has all of the held-out text.")
        terminal.say("For figures, give other text with --held-out.\n")
    terminal.bullets([*summary.notes, "Resize a model with embedding_map.csv, then train it."])


def _show_costs(summary: "Summary") -> None:
    from audit.core.tally import ratio

    has_premiums, rows = summary.held_out.reference is not None, []
    for name, language in summary.held_out.languages.items():
        before, after, floor = (
            summary.old_costs[name],
            summary.new_costs[name],
            summary.floors.get(name),
        )
        row = [language.name, f"{before.tokens:,}", f"{after.tokens:,}"]
        row.append(f"{ratio(after.tokens, before.tokens) - 1:+.1%}")
        row += [f"{floor.tokens:,}"] if floor else []
        premiums = ("" if math.isnan(c.premium) else f"{c.premium:.2f}" for c in (before, after))
        rows.append([*row, *premiums] if has_premiums else row)
    headings = [
        "Language",
        ">Tokens before",
        ">after",
        ">Change",
        *[">Floor"] * bool(summary.floors),
    ]
    terminal.say()
    terminal.table(headings + [">Premium before", ">after"] * has_premiums, rows)
    trial = ", with a trial that was made without them. The result is made from all of the text"
    terminal.say(f"Measured on {summary.measured_on}{trial * summary.is_trial}.\n", "dim")
