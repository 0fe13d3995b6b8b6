"""`tokaudit train`."""

import re
from pathlib import Path
from typing import Annotated

from audit.cli import arguments, reading, terminal, training
from audit.cli.arguments import option
from audit.core.display import plural
from audit.core.errors import AuditError


@reading.with_flags()
@training.with_flags
def command(
    output: Annotated[
        str,
        option("PATH", "tokenizer.json, NAME.tiktoken, NAME.json or FOLDER/.", "-o", "--output"),
    ],
    paths: reading.Paths = None,
    corpora: Annotated[
        list[str] | None,
        option(
            "CORPUS",
            "A catalog name, hf:DATASET or PATH. NAME=CORPUS reads all of it as one language.",
            "-c",
            "--corpus",
        ),
    ] = None,
    vocab_size: Annotated[list[str] | None, option("N", "Stop at this many tokens.")] = None,
    merges: Annotated[list[str] | None, option("N", "Stop after this many merges.")] = None,
    format: Annotated[
        str | None,
        option("NAME", "tokaudit, transformers, huggingface or tiktoken; by default, as -o says."),
    ] = None,
    bos: Annotated[str | None, option("TOKEN", "For transformers: starts a text.", "--bos")] = None,
    eos: Annotated[str | None, option("TOKEN", "For transformers: ends a text.", "--eos")] = None,
    pad: Annotated[str | None, option("TOKEN", "For transformers: pads a batch.", "--pad")] = None,
    chat_template: Annotated[
        Path | None, option("FILE", "For transformers: a Jinja chat template.")
    ] = None,
    jobs: arguments.Jobs = None,
    scheduler: arguments.Scheduler = None,
    *,
    shape: training.Shape,
    flags: reading.Flags,
) -> None:
    """Train a BPE model on files or any other corpus."""
    from audit.adapters.model import format_for
    from audit.building.train_command import Output, read_template, train_to_file
    from audit.core.tokenizer import Roles

    # In `--vocab-size 8000 16000`, the second number arrives as a PATH.
    more = [path for path in paths or () if path.isdecimal() and not Path(path).exists()]
    roles = Roles(bos, eos, pad, read_template(chat_template) if chat_template else None)
    saved = Output(Path(output), format or format_for(output), roles)
    recipe = shape.recipe(
        vocab_size=_one("--vocab-size", vocab_size and vocab_size + more),
        merges=_one("--merges", merges),
        special=saved.special_tokens,
    )
    sources = reading.sources(paths, corpora)
    progress = terminal.Bars()
    how, steer = reading.unaligned(flags), (shape.steer, shape.steer_split)
    model = train_to_file(sources, how, recipe, steer, saved, jobs, scheduler, progress)
    tied = sum(merge.tied > 0 for merge in model.merges)
    terminal.say(
        f"{output}: {plural(model.vocab_size, 'token')} from {plural(len(model.merges), 'merge')}, "
        f"{tied:,} of them decided by a tie."
    )
    if saved.special_tokens:
        listed = ", ".join(f"{text} {id}" for text, id in model.special.items())
        terminal.say(f"Special tokens: {listed}.")


def _one(flag: str, values: list[str] | None) -> int | None:
    if not values:
        return None
    if len(values) == 1 and re.fullmatch(r"\d{1,3}(,000)+", values[0]):
        return int(values[0].replace(",", ""))
    sizes = re.split(r"[,;\s]+", " ".join(values).strip(",; "))
    try:
        numbers = list(map(int, sizes))
    except ValueError:
        raise AuditError(f"{flag} takes a whole number, not {' '.join(values)!r}.") from None
    if len(numbers) > 1:
        listed = ",".join(sizes) if flag == "--vocab-size" else "N,N,..."
        raise AuditError(
            f"{flag} has {len(numbers)} values, and train makes one model.\nGive one, without "
            f"commas, or compare sizes with `tokaudit sweep -c CORPUS --sizes {listed} -o FOLDER`."
        )
    return numbers[0]
