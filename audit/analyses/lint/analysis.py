"""Lint as an analysis, and the order of its checks."""

import dataclasses
import operator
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
    habits,
    pipeline,
    round_trip,
    runtime,
    split_fit,
    twins,
    words,
)
from audit.analyses.lint.findings import NOTE, Finding, Findings
from audit.analyses.lint.linted import Linted
from audit.analyses.lint.model import Model
from audit.core.runtime import TOKENIZER
from audit.core.segments import Corpus
from audit.core.tally import Tally
from audit.core.tokenizer import Tokenizer

_COLUMNS = ("tokenizer", "code", "level", "message", "token_ids", "example", "fix")


def in_vocabulary(linted: Linted) -> Iterator[Finding]:
    """What the vocabulary's own file shows."""
    with reading(linted.source.name):
        for check in (pipeline, round_trip, added, words, coverage, habits):
            yield from check.findings(linted)
        yield from split_fit.without_effect(linted)


def in_stored_file(linted: Linted, known: Collection[Finding]) -> Iterator[Finding]:
    """The faults that transformers hides, as its class builds a pipeline of its own."""
    if (stored := linted.stored) is None or not stored.file:
        return
    decoders = ([step["type"] for step in each.steps("decoder")] for each in (linted, stored))
    is_alike = operator.eq(*decoders) and not runtime.disagreement(linted)
    seen = {(found.code, found.level) for found in known}
    for found in pipeline.findings(stored) if is_alike else in_vocabulary(stored):
        if found.level != NOTE and (found.code, found.level) not in seen:
            message = f"{found.message} This is so where {TOKENIZER} is read without transformers."
            yield dataclasses.replace(found, message=message)


def in_model(linted: Linted, checkpoint: Checkpoint | None) -> Iterator[Finding]:
    """What the files around it show."""
    with reading(linted.source.name):
        model = Model(linted)
        chats, failures = chat.chats(model)
        yield from [*failures, *configs.findings(model), *runtime.findings(model)]
        if linted.source.folder is not None:
            yield from twins.findings(linted)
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
            linted, own = Linted(tokenizer), study.probes[name].findings
            around = [*in_model(linted, checkpoints.get(name)), *in_stored_file(linted, own)]
            for found in Findings.of(name, [*own, *around]).findings:
                ids = " ".join(map(str, found.token_ids))
                rows.append(vars(found) | {"tokenizer": name, "token_ids": ids})
        return Results({"lint": table_of(rows, _COLUMNS, whole=())})
