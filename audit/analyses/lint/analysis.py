"""Lint as an analysis, and the order of its checks."""

from collections.abc import Collection, Iterator, Mapping
from typing import Self

from audit.adapters.folder import ModelFolder
from audit.adapters.loaded import reading
from audit.analyses.base import Analysis, Results, Spec, Study, table_of
from audit.analyses.glitch.checkpoint import Checkpoint
from audit.analyses.lint import (
    added,
    chat,
    configs,
    coverage,
    embeddings,
    files,
    habits,
    pipeline,
    round_trip,
)
from audit.analyses.lint.findings import Finding, Findings
from audit.analyses.lint.linted import Linted
from audit.analyses.lint.model import Model
from audit.core.segments import Corpus
from audit.core.tally import Tally
from audit.core.tokenizer import Tokenizer

_COLUMNS = ("tokenizer", "code", "level", "message", "token_ids", "example", "fix")


def in_vocabulary(linted: Linted) -> Iterator[Finding]:
    """What the vocabulary's own file shows."""
    with reading(linted.source.name):
        for check in (pipeline, round_trip, added, coverage, habits):
            yield from check.findings(linted)


def in_model(linted: Linted, checkpoint: Checkpoint | None) -> Iterator[Finding]:
    """What the files around it show."""
    with reading(linted.source.name):
        model = Model(linted)
        chats, failures = chat.chats(model)
        yield from [*failures, *configs.findings(model), *files.findings(linted)]
        for each in chats:
            yield from chat.findings(model, each)
        if checkpoint is not None:
            yield from embeddings.findings(model, chats, checkpoint)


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
            around = in_model(Linted(tokenizer), checkpoints.get(name))
            for found in Findings.of(name, [*study.probes[name].findings, *around]).findings:
                ids = " ".join(map(str, found.token_ids))
                rows.append(vars(found) | {"tokenizer": name, "token_ids": ids})
        return Results({"lint": table_of(rows, _COLUMNS, whole=())})
