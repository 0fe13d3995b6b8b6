"""`tokaudit sweep`."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from audit.cli import arguments, held_out, mending, reading, terminal, training
from audit.cli.arguments import option
from audit.core import limits
from audit.core.errors import AuditError

if TYPE_CHECKING:
    from audit.building.sweep_sections import Sweep

#: The parameters that the command for one size does without.
_OF_THE_SWEEP = ("sizes", "base", "output", "examples")
_OF_MEASURING = ("measure_on", "measure_split")


@reading.with_flags()
@training.with_flags
def command(
    context: typer.Context,
    output: Annotated[Path, option("FOLDER", "Where the report goes.", "-o", "--output")],
    sizes: Annotated[
        list[str], option("N,N", "Vocabulary sizes or, with --from, numbers of tokens to add.")
    ],
    paths: reading.Paths = None,
    corpora: reading.Corpora = None,
    base: Annotated[
        str | None, option("SPEC", "Extend this tokenizer, and train none from nothing.", "--from")
    ] = None,
    pattern: arguments.Pattern = None,
    protect: mending.Protect = None,
    mend_split: mending.MendSplit = False,
    measure_on: held_out.Corpora = None,
    measure_split: held_out.Split = None,
    examples: arguments.Examples = False,
    jobs: arguments.Jobs = None,
    scheduler: arguments.Scheduler = None,
    *,
    shape: training.Shape,
    flags: reading.Flags,
) -> None:
    """Train once, and report what each vocabulary size costs on held-out text."""
    from audit.building import sweep
    from audit.building.mend_command import FromBase
    from audit.core.limits import job_count

    wanted = _sizes(sizes)
    how: sweep.FromNothing | FromBase
    if base is None:
        of_extend = {"--protect": protect, "--mend-split": mend_split, "--pattern": pattern}
        if stray := [flag for flag, value in of_extend.items() if value]:
            raise AuditError(f"{stray[0]} is for extending a tokenizer.\nName one with --from.")
        recipe = shape.recipe(vocab_size=wanted[-1])
        how = sweep.FromNothing(recipe, shape.steer, shape.steer_split, scheduler)
    elif stray := shape.given + ["--scheduler"] * bool(scheduler):
        raise AuditError(
            f"{stray[0]} is for training from nothing, and --from extends {base} as it is.\n"
            "Leave out one of them."
        )
    else:
        how = FromBase(base, pattern, arguments.listed(protect) or (), mend_split)

    def making(size: int) -> list[str]:
        if base is None:
            shared = _given(context, (*_OF_THE_SWEEP, *_OF_MEASURING))
            return [
                "tokaudit",
                "train",
                *shared,
                "--vocab-size",
                str(size),
                "-o",
                f"model-{size}.json",
            ]
        shared = _given(context, _OF_THE_SWEEP)
        return ["tokaudit", "extend", base, *shared, "--add", str(size), "-o", f"extended-{size}"]

    text = held_out.text(paths, corpora, flags, measure_on, measure_split)
    own = ["tokaudit", "sweep", *_given(context, ())]
    if isinstance(how, sweep.FromNothing) and "--split" not in shape.given:
        own += ["--split", how.recipe.split]  # so that it repeats whatever the default becomes
    commands = sweep.Commands(own, making, output)
    sweep.check_folder(output)
    progress = terminal.Bars()
    swept, result = sweep.run(text, wanted, how, commands, examples, job_count(jobs), progress)
    with progress.stage("Writing the report"):
        page = result.write(output)
    _show(swept)
    terminal.say()
    terminal.bullets(result.findings)
    following = result.run["next"]
    terminal.say(f"\n{following['title']}:")
    terminal.say(f"  {following['command']}", style="bold")
    terminal.say(following["note"], style="dim")
    terminal.say(f"\nReport: {page}", style="bold")


def _sizes(stated: list[str]) -> list[int]:
    items = arguments.listed(stated) or [""]
    # The 000 of "32,000" is no size.
    if odd := [item for item in items if not re.fullmatch(r"0|[1-9][0-9]{0,17}", item)]:
        raise AuditError(
            f"--sizes has {odd[0][:20]!r}, which is not a size.\n"
            "Write each number in full, with commas only between them: --sizes 8000,16000,32000."
        )
    sizes = sorted(set(map(int, items)))
    if not sizes[-1]:
        raise AuditError("--sizes has only 0, so there is nothing to train.\nAdd a larger size.")
    if len(sizes) > limits.SWEEP_SIZES:
        raise AuditError(
            f"--sizes has {len(sizes):,} sizes, and the limit is {limits.SWEEP_SIZES}.\n"
            "Give fewer, such as each twice the one before."
        )
    return sizes


def _given(context: typer.Context, without: Collection[str]) -> list[str]:
    """The arguments that the user gave, spelled so that each reads back as the same."""
    words = []
    for parameter in context.command.params:
        value = context.params.get(str(parameter.name))
        if parameter.name in without or value is None or value is False:
            continue
        flag = parameter.opts[0] if parameter.param_type_name == "option" else None
        for item in value if isinstance(value, list | tuple) else [value]:
            if flag is None:
                words.append(f"./{item}" if item.startswith("-") else item)
            else:
                words += [flag] if item is True else [flag, str(item)]
    return words


def _show(swept: "Sweep") -> None:
    """A column for each size: the tokens, the premiums, and the learned tokens."""
    curves, sizes = swept.measured.curves, swept.measured.sizes
    by_language = [curves[curves.language == name] for name in swept.featured]
    rows = []
    for title, column, format in (
        ("Held-out tokens", "tokens", ",d"),
        ("Premium", "premium", ".2f"),
    ):
        filled = [own for own in by_language if own[column].notna().all()]
        if column == "premium":
            filled = [own for own in filled if own.language.iloc[0] != swept.held_out.reference]
        rows += [[title]] * bool(filled)
        for own in filled:
            values = [*own[column], *[own[f"floor_{column}"].iloc[-1]] * swept.has_floor]
            rows.append([f"  {own.language_name.iloc[0]}", *(f"{v:{format}}" for v in values)])
    rows.append(["Learned tokens"])
    for title, column in (("too rare to learn", "too_rare"), ("pair seen once", "seen_once")):
        rows.append([f"  {title}", *(f"{count:,}" for count in sizes[column])])
    headings = [
        swept.unit,
        *(f">{size:,}" for size in sizes["size"]),
        *[">Floor"] * swept.has_floor,
    ]
    terminal.say()
    terminal.table(headings, rows)
    if more := len(swept.languages) - len(by_language):
        terminal.say(f"The report has {more:,} more languages.", style="dim")
