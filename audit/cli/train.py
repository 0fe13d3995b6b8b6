"""`tokaudit train`."""

from pathlib import Path
from typing import Annotated

import typer

from audit.cli import arguments, reading, terminal
from audit.core import files
from audit.core.display import plural


@reading.with_flags()
def command(
    output: Annotated[Path, typer.Option("-o", "--output", help="Where the model goes.")],
    paths: reading.Paths = None,
    vocab_size: Annotated[int | None, typer.Option(help="Stop at this many tokens.")] = None,
    merges: Annotated[int | None, typer.Option(help="Stop after this many merges.")] = None,
    min_frequency: Annotated[int, typer.Option(help="Stop when no pair is this frequent.")] = 1,
    base: Annotated[str, typer.Option(help="bytes or chars.")] = "bytes",
    split: Annotated[
        str, typer.Option(help="gpt2, cl100k, o200k, llama3, tekken, words, none or a pattern.")
    ] = "gpt2",
    ties: Annotated[
        str,
        typer.Option(
            help="first-seen, huggingface, rustbpe, sentencepiece, subword-nmt or random."
        ),
    ] = "first-seen",
    seed: Annotated[int, typer.Option(help="For random ties.")] = 0,
    digits: Annotated[
        str | None,
        typer.Option(help="free, single, left3 or right3; by default, as the split has."),
    ] = None,
    max_token_length: Annotated[
        int | None, typer.Option(help="The longest token, in base symbols.")
    ] = None,
    special_token: Annotated[
        list[str] | None, typer.Option(help="A special token; repeat for more.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="tokaudit (the default), huggingface or tiktoken.")
    ] = None,
    jobs: arguments.Jobs = None,
    scheduler: arguments.Scheduler = None,
    corpora: reading.Corpora = None,
    *,
    flags: reading.Flags,
) -> None:
    """Train a BPE model on files or any other corpus."""
    from audit.api.tokenizers import train_to_file
    from audit.bpe.export import usual_format
    from audit.bpe.recipe import Recipe

    recipe = Recipe(
        merges=merges,
        vocab_size=vocab_size,
        min_frequency=min_frequency,
        base=base,
        split=split,
        ties=ties,
        digits=digits,
        max_token_length=max_token_length,
        special_tokens=tuple(special_token or ()),
        seed=seed,
    )
    sources = reading.sources(paths, corpora)
    files.check_writable(output)
    progress = terminal.Bars()
    if format is None and (usual := usual_format(output)):
        progress.warn(
            f"{output} will be in tokaudit's own format, which other libraries do not read.\n"
            f"For theirs, pass --format {usual}."
        )
    format = format or "tokaudit"
    how = reading.unaligned(flags)
    model = train_to_file(sources, how, recipe, output, format, jobs, scheduler, progress)
    learned = len(model.merges)
    if learned < (merges or 0) or model.vocab_size < (vocab_size or 0):
        progress.warn(
            f"training stopped after {plural(learned, 'merge')}: no pair was left to merge."
        )
    tied = sum(merge.tied > 0 for merge in model.merges)
    terminal.say(
        f"{output}: {plural(model.vocab_size, 'token')} from {plural(learned, 'merge')}, "
        f"{tied:,} of them decided by a tie."
    )
