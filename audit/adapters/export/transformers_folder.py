"""The files of a folder that `AutoTokenizer` loads, around a `tokenizer.json`.

`apply_chat_template` skips the post-processor, and a rendered chat that is encoded later does not.
So both ways give one BOS only if the template writes it and the post-processor does not.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from audit.adapters.runtime import CONFIG, GENERATION_CONFIG, GENERIC_CLASS, TOKENIZER
from audit.bpe.encode.pipeline import any_of
from audit.chat.template import ChatTemplate, FailedChatError, RefusedChatError
from audit.core.errors import AuditError, nearest
from audit.core.tokenizer import FOLDER_FORMAT, Roles

FORMAT = FOLDER_FORMAT
_WRITES_BOS = "{{ bos_token }}{# Every chat starts with it. #}\n"
_TURNS = {"system": "Speak of owls", "user": "Do owls hoot", "assistant": "Some owls do"}


class Kept(NamedTuple):
    """What a tokenizer's present folder states. Roles that are given take its place."""

    config: Mapping[str, Any] = {}
    templates: Mapping[str, str] = {}
    #: Which of `bos` and `eos` a text gets, where the file has no post-processor to say so.
    adds: Collection[str] = ()


_NOTHING = Kept()


def contents(tokenizer_json: bytes, roles: Roles, kept: Kept = _NOTHING) -> dict[str, bytes]:
    """Each file by its name."""
    document, templates = json.loads(tokenizer_json), dict(kept.templates)
    special = {t["content"]: t["id"] for t in document.get("added_tokens", ()) if t["special"]}
    for role, token in roles.named_tokens.items():
        if token not in special:
            raise AuditError(
                f"the {role} {token!r} is not a special token of this tokenizer."
                f"{nearest(token, special)}\nName one that is, or train with it."
            )
    unknown = document["model"].get("unk_token")
    config = {
        # Any other class would put a pipeline of its own in place of the file's.
        "tokenizer_class": GENERIC_CLASS,
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
        **({"unk_token": unknown} if unknown in special else {}),
        **{k: v for k, v in kept.config.items() if not k.endswith("_token") or v in special},
        **roles.named_tokens,
    }
    named = {role: str(token) for role, token in config.items() if role.endswith("_token")}
    bos, written = named.get("bos_token"), {}
    has_bos = bos is not None and json.dumps(bos) in json.dumps(document.get("post_processor"))
    if not (roles.bos or "bos" in kept.adds or has_bos):
        bos = None
    if roles.chat_template is not None:
        templates = {"default": roles.chat_template}
    if templates and (roles.bos or roles.chat_template is not None):
        chats = _chats(
            template := templates.get("default") or next(iter(templates.values())), named
        )
        if bos:
            templates = {"default": _with_one_bos(template, chats, bos)}
            document["post_processor"] = None
        if (end := _turn_end(chats[0], special)) and end != (eos := named.get("eos_token")):
            stops = [special[token] for token in (eos, end) if token]
            written[GENERATION_CONFIG] = as_json({"eos_token_id": stops})
    elif (bos and not has_bos) or "eos" in kept.adds:
        eos = named.get("eos_token") if "eos" in kept.adds else None
        document["post_processor"] = _adding(bos, eos, special)
    for name, text in templates.items():
        file = "chat_template" if name == "default" else f"additional_chat_templates/{name}"
        written[f"{file}.jinja"] = text.encode()
    return {
        TOKENIZER: as_json(document, None),
        CONFIG: as_json(config),
        **written,
    }


def _chats(text: str, named: Mapping[str, str]) -> list[str]:
    """A short chat with and without a system turn, as far as the template takes them."""
    template, chats, errors = ChatTemplate(text, named, "the new folder"), [], []
    messages = [{"role": role, "content": content} for role, content in _TURNS.items()]
    for first in (1, 0):
        try:
            chats.append(template.render(messages[first:]))
        except (RefusedChatError, FailedChatError) as error:
            errors.append(error)
    if not chats:
        raise AuditError(f"{errors[0]}\nMend it, or name each token that it uses, as with --eos.")
    if _TURNS["user"] not in chats[0]:
        raise AuditError(
            "the chat template leaves the user's message out.\n"
            "Give the text of a Jinja template that goes through `messages`."
        )
    return chats


def _with_one_bos(template: str, chats: list[str], bos: str) -> str:
    starts = {(c.lstrip().startswith(bos), c.lstrip().startswith(2 * bos)) for c in chats}
    if starts == {(True, False)}:
        return template
    if starts == {(False, False)}:
        return _WRITES_BOS + template
    raise AuditError(
        f"the chat template starts a chat with {bos!r} twice, or starts only some chats with it.\n"
        "Write it once at the start, or leave it out and it is added."
    )


def _turn_end(chat: str, special: Mapping[str, int]) -> str | None:
    """The first special token after the assistant's reply."""
    tail = chat.partition(_TURNS["assistant"])[2]
    found = any_of(frozenset(special)).search(tail)
    return found[0] if found and special else None


def _adding(bos: str | None, eos: str | None, special: Mapping[str, int]) -> dict[str, Any]:
    def around(text: str, type_id: int) -> list[dict[str, Any]]:
        parts = [("SpecialToken", bos), ("Sequence", text), ("SpecialToken", eos)]
        return [{kind: {"id": name, "type_id": type_id}} for kind, name in parts if name]

    return {
        "type": "TemplateProcessing",
        "single": around("A", 0),
        "pair": around("A", 0) + around("B", 1),
        "special_tokens": {
            t: {"id": t, "ids": [special[t]], "tokens": [t]} for t in (bos, eos) if t
        },
    }


def as_json(document: Mapping[str, Any], indent: int | None = 2) -> bytes:
    text = json.dumps(document, ensure_ascii=False, indent=indent)
    return text.encode(errors="backslashreplace") + b"\n"
