"""Whether a model's weights have a trained row for each token that matters."""

from collections.abc import Iterator, Sequence

from audit.adapters.runtime import CONFIG
from audit.linting import chat, configs
from audit.linting.findings import ERROR, WARNING, Finding, finding
from audit.linting.model import LintedModel
from audit.vocabulary.weights import untrained
from audit.vocabulary.weights.embeddings import Embeddings


def findings(
    model: LintedModel, chats: Sequence[chat.Chat], embeddings: Embeddings
) -> Iterator[Finding]:
    matrix = min(filter(None, (embeddings.input, embeddings.output)), key=lambda own: own.rows)
    said = f"The number of rows of {matrix.name} in {embeddings.model} is"
    yield from configs.without_rows(model, matrix.rows, said)

    needed = _always_used(model, chats)
    uses = _mentioned(model, chats) | needed
    ids = [id for id in uses if id < matrix.rows and model.has(id)]
    for id, evidence in untrained.among(model.table, embeddings.input, ids).items():
        message = f"{model.quoted(id)}, which {uses[id]}, looks untrained: {evidence}."
        level = ERROR if id in needed else WARNING
        yield finding("untrained-token", message, [id], model.name(id), level)


def _mentioned(model: LintedModel, chats: Sequence[chat.Chat]) -> dict[int, str]:
    """The tokens that the configs and templates name, each with how."""
    uses = {}
    for key, text in [*model.named_in(CONFIG), *model.folder.named_tokens.items()]:
        if text in model.ids:
            uses[model.ids[text]] = f"the configs name as {key}"
    for (file, setting), ids in model.stated_ids.items():
        if setting.endswith("_token_id"):
            uses |= dict.fromkeys(ids, f"{file} names as {setting}")
    for text, id in model.matched.items():
        if text.strip() and any(text in each.template for each in chats):
            uses[id] = "the chat template can write"
    return uses


def _always_used(model: LintedModel, chats: Sequence[chat.Chat]) -> dict[int, str]:
    """A model reads or writes these in every text. Padding is masked, and may stay untrained."""
    uses = {id: "the post-processor adds" for _, id, _ in model.post_processed()}
    for each in chats:
        written = set(chat.encode(model, each.whole + each.answered))
        uses |= dict.fromkeys(written & {*model.matched.values()}, "the chat template writes")
    return uses
