"""Whether a model's weights have a trained row for each token that matters."""

from collections.abc import Iterator, Sequence

from audit.adapters.runtime import CONFIG
from audit.linting import chat, configs
from audit.linting.findings import ERROR, WARNING, Finding, finding, quoted
from audit.linting.model import Model, post_processed
from audit.vocabulary.weights import untrained
from audit.vocabulary.weights.checkpoint import Checkpoint


def findings(model: Model, chats: Sequence[chat.Chat], checkpoint: Checkpoint) -> Iterator[Finding]:
    linted = model.linted
    matrix = min(filter(None, (checkpoint.input, checkpoint.output)), key=lambda own: own.rows)
    said = f"The number of rows of {matrix.name} in {checkpoint.name} is"
    yield from configs.without_rows(model, matrix.rows, said)

    named = [*configs.named_tokens(model, CONFIG), *model.folder.named_tokens.items()]
    uses = {
        linted.ids[text]: f"the configs name as {key}" for key, text in named if text in linted.ids
    }
    roles = [stated for stated in model.stated_ids if stated.setting.endswith("_token_id")]
    uses |= {id: f"{file} names as {setting}" for file, setting, id in roles}
    for each in chats:
        listed = (
            id for text, id in linted.matched.items() if text.strip() and text in each.template
        )
        uses |= dict.fromkeys(listed, "the chat template can write")
    # A model reads or writes these in every text, while padding is masked and may stay untrained.
    needed = {id: "the post-processor adds" for _, id, _ in post_processed(linted)}
    for each in chats:
        written = set(chat.encode(model, each.whole + each.answered))
        needed |= dict.fromkeys(written & {*linted.matched.values()}, "the chat template writes")
    uses |= needed
    ids = sorted(id for id in uses if id < matrix.rows and linted.name_of(id) is not None)
    for id, evidence in untrained.untrained(linted.tokenizer, checkpoint, ids).items():
        name = linted.name_of(id) or ""
        message = f"{quoted(name)}, which {uses[id]}, looks untrained: {evidence}."
        yield finding("untrained-token", message, [id], name, ERROR if id in needed else WARNING)
