"""The files of a folder that `AutoTokenizer` loads, around a `tokenizer.json`.

`apply_chat_template` skips the post-processor, and a rendered chat that is encoded later does not.
So both ways give one BOS only if the template writes it and the post-processor does not.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from audit.adapters import hard_cases, runtime
from audit.adapters.runtime import CONFIG, GENERATION_CONFIG, MODEL_CONFIG, TOKENIZER, Files
from audit.bpe.encode.pipeline import any_of
from audit.chat.template import ChatTemplate, FailedChatError, RefusedChatError
from audit.core.display import in_quotes
from audit.core.errors import AuditError, nearest
from audit.core.tokenizer import Roles, Tokenizer

_SAMPLED_TOKENS = 1000
_WRITES_BOS = "{{ bos_token }}{# Every chat starts with it. #}\n"
_TURNS = {"system": "Speak of owls", "user": "Do owls hoot", "assistant": "Some owls do"}


class Kept(NamedTuple):
    """What a tokenizer's present folder states. Roles that are given take its place."""

    config: Mapping[str, Any] = {}
    templates: Mapping[str, str] = {}
    #: Which of `bos` and `eos` a text gets, where the file has no post-processor to say so.
    adds: Collection[str] = ()


def contents(tokenizer_json: bytes, roles: Roles, kept: Kept) -> dict[str, bytes]:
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
        "tokenizer_class": runtime.GENERIC_CLASS,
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
        template = templates.get("default") or next(iter(templates.values()))
        chats = _chats(template, named)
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
    return {TOKENIZER: as_json(document, None), CONFIG: as_json(config), **written}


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


def checked(written: Files, saved: Tokenizer) -> Files:
    """The files in a form that gives the ids of `saved`, alone and beside its model's config."""
    config = saved.model_config
    beside = {MODEL_CONFIG: json.dumps(config).encode()} if config else {}
    with runtime.loaded("the new folder", {**written, **beside}) as tokenizer:
        if type(tokenizer).__name__ == runtime.LOADED_GENERIC_CLASS:
            _compare(tokenizer, saved)
            return written
    written = runtime.with_settings(written, **runtime.KEEPS_THE_FILE)
    for given in (written, written | beside):
        with runtime.loaded("the new folder", given) as tokenizer:
            _compare(tokenizer, saved)
    return written


def _compare(tokenizer: Any, saved: Tokenizer) -> None:
    """On the hard cases, a sample of the tokens, the last ones, which may be new, and specials."""
    tokens = [token.decode(errors="ignore") for token in saved.vocabulary.ordinary.values()]
    step = max(1, len(tokens) // _SAMPLED_TOKENS)
    texts = [*hard_cases.listed(), *tokens[::step], *tokens[-_SAMPLED_TOKENS:]]
    encoded = saved.encode_batch(texts)
    plain = tokenizer(texts, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    found = [(text, encoded[row].tolist(), plain[row]) for row, text in enumerate(texts)]
    for name, id in saved.vocabulary.special.items():
        found.append((name, [id], [tokenizer.convert_tokens_to_ids(name)]))
    if wrong := [(text, ours, theirs) for text, ours, theirs in found if ours != theirs]:
        text, ours, theirs = min(wrong, key=lambda case: len(case[0]))
        raise AuditError(
            f"{saved.name} cannot be written as a folder that transformers reads right: "
            f"{in_quotes(text[:60].encode())} is {ours[:12]}, and its class "
            f"{type(tokenizer).__name__} would give {theirs[:12]}.\n"
            "Start from the tokenizer's own file, without the configs of its folder."
        )
