"""Linting one tokenizer."""

import os

from audit import adapters
from audit.adapters.load import load
from audit.adapters.loaded import ClashError
from audit.adapters.vocabulary_files import RefusedFolderError
from audit.core.errors import AuditError, first_line
from audit.core.files import PathLike
from audit.core.progress import QUIET, Progress
from audit.core.tokenizer import Tokenizer
from audit.linting.checks import in_model, in_stored_file, in_vocabulary
from audit.linting.findings import Findings, finding
from audit.linting.linted import Linted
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
    found = []
    try:
        with progress.stage("Loading the tokenizer"):
            linted = Linted(spec if isinstance(spec, Tokenizer) else load(spec, pattern=pattern))
    except RefusedFolderError as error:
        message = f"{first_line(error)}. The other findings are of its vocabulary file."
        fix = "Mend the config or the class that the message names."
        found.append(finding("runtime-mismatch", message, fix=fix))
        linted = Linted(adapters.build(error.alone))
    except ClashError as error:
        message = f"{first_line(error)}. Nothing else could be checked."
        return Findings(str(spec), [finding("id-clash", message, error.clashes)])
    with progress.stage("Checking the files around it"):
        found += list(in_model(linted, checkpoint))
    with progress.stage("Checking its vocabulary"):
        own = list(in_vocabulary(linted))
        return Findings.of(linted.source.name, [*found, *own, *in_stored_file(linted, own)])
