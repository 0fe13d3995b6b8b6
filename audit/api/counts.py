"""Counting tokens: from SPECs and corpora to rows."""

from collections.abc import Mapping, Sequence

from audit import adapters, corpora
from audit.adapters import spec as specs
from audit.api.tokenizers import job_count
from audit.core.errors import AuditError, UnavailableError, choose
from audit.core.files import PathLike
from audit.core.progress import Progress
from audit.engine.job import Subject
from audit.tools import count

#: Few, as each takes a moment to load, and from two publishers, as one may be out of reach.
USUAL_TOKENIZERS = ("o200k_base", "llama3")


def count_tokens(
    sources: Sequence[PathLike],
    reading: corpora.Reading,
    tokenizers: Sequence[str],
    price: float | None,
    prices: Mapping[str, float],
    *,
    engine: str,
    pattern: str | None,
    jobs: int | None,
    progress: Progress,
) -> tuple[list[count.Row], list[str]]:
    """The rows, and the warnings about tokenizers, which `progress` has been given too.

    Without `tokenizers`, those that have a price of their own are counted, or else the usual ones.
    """
    choose("engine", engine, adapters.ENGINES)
    cores, named = job_count(jobs), list(dict.fromkeys(tokenizers or prices))
    if stray := [name for name in prices if name not in named]:
        raise AuditError(
            f"--price names {stray[0]}, which is not counted.\n"
            f"Add -t {stray[0]}, or give the price of one of: {', '.join(named)}."
        )
    subjects, warnings = [], []
    for name in named or USUAL_TOKENIZERS:
        try:
            subjects.append(Subject(specs.resolve(name, pattern, alone=len(named) == 1), engine))
        except UnavailableError as error:
            if named:
                raise
            warnings.append(f"{name} is left out: {error}")
    if not subjects:
        raise AuditError("\n".join(["there is no tokenizer to count with.", *warnings]))
    entries = corpora.entries_of(sources, reading, progress, prefers_files=True)
    for_all = {} if price is None else {subject.source.name: price for subject in subjects}
    rows = count.count(subjects, entries, {**for_all, **prices}, cores, progress)
    warnings += count.losses(rows)
    for warning in warnings:
        progress.warn(warning)
    return rows, warnings
