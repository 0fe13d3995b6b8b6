"""`tokaudit prune`."""

from typing import Annotated

from audit.cli import arguments, held_out, mending, reading, terminal
from audit.cli.arguments import option


@reading.with_flags()
def command(
    spec: arguments.Spec,
    remove: Annotated[int, option("N", "How many tokens to remove.")],
    output: mending.Output,
    paths: reading.Paths = None,
    corpora: reading.Corpora = None,
    measure_on: held_out.Corpora = None,
    measure_split: held_out.Split = None,
    pattern: arguments.Pattern = None,
    jobs: arguments.Jobs = None,
    *,
    flags: reading.Flags,
) -> None:
    """Remove from a BPE tokenizer the tokens that a corpus needs least."""
    from audit.building import mend_command
    from audit.core.limits import job_count

    text = held_out.text(paths, corpora, flags, measure_on, measure_split)
    cores, progress = job_count(jobs), terminal.Bars()
    mending.show(mend_command.prune(text, spec, pattern, remove, output, cores, progress), output)
