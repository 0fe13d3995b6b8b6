"""Linting one tokenizer, and the order of the checks."""

import dataclasses
import os
from collections.abc import Collection, Iterator

from audit import adapters
from audit.adapters.load import load
from audit.adapters.loaded import ClashError, reading
from audit.adapters.runtime import TOKENIZER
from audit.adapters.vocabulary_files import RefusedFolderError
from audit.core.errors import AuditError, first_line
from audit.core.files import PathLike
from audit.core.progress import QUIET, Progress
from audit.core.tokenizer import Tokenizer
from audit.linting import (
    added,
    chat,
    configs,
    coverage,
    embeddings,
    habits,
    pipeline,
    readers,
    round_trip,
    split_fit,
)
from audit.linting.findings import NOTE, Finding, Findings, finding
from audit.linting.linted import Linted
from audit.linting.model import LintedModel
from audit.vocabulary.weights.checkpoint import Checkpoint


def lint(
    spec: PathLike | Tokenizer,
    *,
    weights: PathLike | None = None,
    pattern: str | None = None,
    progress: Progress = QUIET,
) -> Findings:
    """Find the faults of a tokenizer and of its model's folder. No code of the model's is run.

    The result has `passed`, which is false after an error, and `findings`. With `weights`, a hub
    id, folder or safetensors file, the model's embeddings are checked too.
    """
    if not isinstance(weights, str | os.PathLike | None):
        raise AuditError(f"weights are given by a hub id or a path, not by {weights!r:.60}.")
    checkpoint = None if weights is None else Checkpoint(os.fspath(weights))
    found: list[Finding] = []
    try:
        with progress.stage("Loading the tokenizer"):
            model = LintedModel(
                spec if isinstance(spec, Tokenizer) else load(spec, pattern=pattern)
            )
    except RefusedFolderError as error:
        message = f"{first_line(error)}. The other findings are of its vocabulary file."
        fix = "Mend the config or the class that the message names."
        found.append(finding("runtime-mismatch", message, fix=fix))
        model = LintedModel(adapters.build(error.alone))
    except ClashError as error:
        message = f"{first_line(error)}. Nothing else could be checked."
        return Findings(str(spec), [finding("id-clash", message, error.clashes)])
    with progress.stage("Checking the files around it"):
        found += in_folder(model, checkpoint)
    with progress.stage("Checking its vocabulary"):
        own = list(in_vocabulary(model))
        return Findings.of(model.source.name, [*found, *own, *in_stored_file(model, own)])


def in_vocabulary(linted: Linted) -> Iterator[Finding]:
    """What the vocabulary's own file shows."""
    with reading(linted.source.name):
        for checks in (pipeline, round_trip, added, coverage, habits, split_fit):
            yield from checks.findings(linted)


def in_folder(model: LintedModel, checkpoint: Checkpoint | None = None) -> Iterator[Finding]:
    """What the files around it show."""
    with reading(model.source.name):
        chats, failures = chat.rendered(model)
        yield from [*failures, *configs.findings(model), *readers.findings(model)]
        for each in chats:
            yield from chat.findings(model, each)
        if checkpoint is not None:
            yield from embeddings.findings(model, chats, checkpoint.embeddings)


def in_stored_file(model: LintedModel, known: Collection[Finding]) -> Iterator[Finding]:
    """The faults that transformers hides, as its class builds a pipeline of its own."""
    if (stored := model.stored) is None or not stored.file:
        return
    is_alike = (
        model.step_types("decoder") == stored.step_types("decoder") and not model.disagreement
    )
    seen = {(found.code, found.level) for found in known}
    for found in pipeline.findings(stored) if is_alike else in_vocabulary(stored):
        if found.level != NOTE and (found.code, found.level) not in seen:
            message = f"{found.message} This is so where {TOKENIZER} is read without transformers."
            yield dataclasses.replace(found, message=message)
