"""Loading and training tokenizers."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from audit import adapters
from audit.adapters import spec as specs
from audit.bpe import reference, trainer
from audit.bpe.model import Model
from audit.bpe.recipe import Recipe
from audit.core.batches import in_batches
from audit.core.errors import AuditError
from audit.core.files import PathLike, user_path
from audit.core.progress import Progress
from audit.core.segments import Entry
from audit.core.tokenizer import Tokenizer, one_or_many

if TYPE_CHECKING:
    from audit.corpora import Reading


def load(spec: PathLike, *, engine: str = "official", pattern: str | None = None) -> Tokenizer:
    """Load a tokenizer by catalog name, OpenAI model name, hub id or path.

    `engine="own"` encodes the same vocabulary with our encoder. `pattern` states the split of a
    rank file, which holds none: a name such as `cl100k`, or a regular expression.
    """
    return load_each([spec], engine, pattern)[0]


def load_each(
    named: Sequence[PathLike], engine: str = "official", pattern: str | None = None
) -> list[Tokenizer]:
    """Load tokenizers that share one `--pattern`."""
    loaded = []
    for spec in named:
        loaded.append(adapters.build(specs.resolve(spec, pattern, alone=len(named) == 1), engine))
        loaded[-1].encode("")  # a damaged file is reported here, not at first use
    return loaded


def train(
    texts: Iterable[str],
    *,
    merges: int | None = None,
    vocab_size: int | None = None,
    min_frequency: int = 1,
    base: str = "bytes",
    split: str = "gpt2",
    ties: str = "first-seen",
    digits: str | None = None,
    max_token_length: int | None = None,
    special_tokens: Iterable[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Model:
    """Train a BPE model on `texts`, each split on its own. One string is one text.

    Training stops at `merges` or `vocab_size`, or when no pair occurs `min_frequency` times.
    docs/bpe.md describes the other options.
    """
    if isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable):
        raise AuditError(f"train takes texts, not {type(texts).__name__}.\nGive a list of strings.")
    special = tuple(one_or_many(special_tokens, "special_tokens"))
    recipe = Recipe(
        merges,
        vocab_size,
        min_frequency,
        base,
        split,
        ties,
        digits,
        max_token_length,
        special,
        seed,
    )
    return trainer.train([texts] if isinstance(texts, str) else texts, recipe, job_count(jobs))


def train_to_file(
    sources: Sequence[PathLike],
    reading: "Reading",
    recipe: Recipe,
    output: Path,
    format: str,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Model:
    """Train on the texts of some corpora, in their order, and save the model."""
    from audit import corpora
    from audit.engine import schedule, words

    # What would fail after the training fails now, on a model with no merges.
    with tempfile.TemporaryDirectory() as folder:
        Model(recipe, reference.train([], recipe)).save(Path(folder) / "model", format)
    for source in sources:
        _refuse_to_overwrite(source, output)
    texts = _texts(corpora.entries_of(sources, reading, progress), output)
    if scheduler:
        pool = schedule.Workers(scheduler=scheduler).pool()
        counts = words.count(in_batches(texts), recipe, pool, progress)
        model = trainer.train_on_counts(counts, recipe, progress)
    else:
        model = trainer.train(texts, recipe, job_count(jobs), progress)
    model.save(output, format)
    return model


def _texts(entries: Iterable[Entry], output: Path) -> Iterator[str]:
    """Which files of a folder are trained on is known only as they are read."""
    file = None
    for entry in entries:
        if entry.file != file:
            _refuse_to_overwrite(file := entry.file, output)
        yield entry.text


def _refuse_to_overwrite(source: PathLike, output: Path) -> None:
    if os.path.realpath(user_path(source)) == os.path.realpath(user_path(output)):
        raise AuditError(f"{output} is one of the training files.\nChoose another -o.")


def job_count(jobs: int | None) -> int:
    """`jobs`, or by default every core that this process may use."""
    if jobs is None:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return len(cores) if cores else os.cpu_count() or 1
    if not isinstance(jobs, int) or jobs < 1:
        raise AuditError(f"jobs must be a whole number of at least 1, not {jobs!r}.")
    return jobs
