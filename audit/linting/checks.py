"""The order of lint's checks."""

import dataclasses
import operator
from collections.abc import Collection, Iterator

from audit.adapters.loaded import reading
from audit.adapters.runtime import TOKENIZER
from audit.linting import (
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
from audit.linting.findings import NOTE, Finding
from audit.linting.linted import Linted
from audit.linting.model import Model
from audit.vocabulary.weights.checkpoint import Checkpoint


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
