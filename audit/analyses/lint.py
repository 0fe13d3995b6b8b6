"""Lint as an analysis: each tokenizer's findings in one table."""

from collections.abc import Collection, Mapping
from typing import Self

from audit.adapters.folder import ModelFolder
from audit.analyses.base import Analysis, Results, Spec, Study, table_of
from audit.core.segments import Corpus
from audit.core.tally import Tally
from audit.core.tokenizer import Tokenizer
from audit.linting.checks import in_model, in_stored_file, in_vocabulary
from audit.linting.findings import Finding, Findings
from audit.linting.linted import Linted
from audit.vocabulary.weights.checkpoint import Checkpoint

_COLUMNS = ("tokenizer", "code", "level", "message", "token_ids", "example", "fix")


class Probed(Tally):
    findings: tuple[Finding, ...]


class Lint(Analysis[None, Probed]):
    """The folder is read afresh in `finish`, as a tokenizer's cache key does not cover it."""

    finishing_options = ("weights",)

    #: The hub id, folder or safetensors file of a model that uses one of the tokenizers.
    weights: Spec | None = None

    def settled(self, audited: Collection[str], missing: Collection[str]) -> Self:
        pinned = self.weights and Checkpoint(self.weights).pinned
        return self.model_copy(update={"weights": pinned})

    def check(self, tokenizers: Mapping[str, Tokenizer], corpus: Corpus) -> None:
        self._checkpoints(tokenizers)

    def reads_files(self, tokenizers: Mapping[str, Tokenizer]) -> bool:
        """A hub model's files are those of its commit, but a folder's may have been edited."""
        sources = (tokenizer.source for tokenizer in tokenizers.values())
        return self.weights is not None or any(
            s.folder and (not s.commit or ModelFolder(s.folder).may_be_partial) for s in sources
        )

    def _checkpoints(self, tokenizers: Mapping[str, Tokenizer]) -> dict[str, Checkpoint]:
        if self.weights is None:
            return {}
        checkpoint = Checkpoint(self.weights)
        return dict.fromkeys(checkpoint.owners(tokenizers), checkpoint)

    def probe(self, tokenizer: Tokenizer) -> Probed:
        return Probed(tuple(in_vocabulary(Linted(tokenizer))))

    def finish(self, study: Study[None, Probed]) -> Results:
        checkpoints, rows = self._checkpoints(study.tokenizers), []
        for name, tokenizer in study.tokenizers.items():
            linted, own = Linted(tokenizer), study.probes[name].findings
            around = [*in_model(linted, checkpoints.get(name)), *in_stored_file(linted, own)]
            for found in Findings.of(name, [*own, *around]).findings:
                ids = " ".join(map(str, found.token_ids))
                rows.append(vars(found) | {"tokenizer": name, "token_ids": ids})
        return Results({"lint": table_of(rows, _COLUMNS, whole=())})
