"""`tokaudit extend`."""

from typing import Annotated

from audit.cli import arguments, held_out, mending, reading, terminal
from audit.cli.arguments import option


@reading.with_flags()
def command(
    spec: arguments.Spec,
    add: Annotated[int, option("N", "How many tokens to add.")],
    output: mending.Output,
    paths: reading.Paths = None,
    corpora: reading.Corpora = None,
    protect: mending.Protect = None,
    mend_split: mending.MendSplit = False,
    measure_on: held_out.Corpora = None,
    measure_split: held_out.Split = None,
    pattern: arguments.Pattern = None,
    jobs: arguments.Jobs = None,
    *,
    flags: reading.Flags,
) -> None:
    """Add tokens to a BPE tokenizer for the languages of a corpus."""
    from audit.building import mend_command
    from audit.core.limits import job_count

    text = held_out.text(paths, corpora, flags, measure_on, measure_split)
    how = mend_command.FromBase(spec, pattern, arguments.listed(protect) or (), mend_split)
    summary = mend_command.extend(text, how, add, output, job_count(jobs), terminal.Bars())
    mending.show(summary, output)
