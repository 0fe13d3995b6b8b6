"""The files of a folder that `AutoTokenizer` loads, around a `tokenizer.json`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from audit.core.errors import AuditError, nearest

FORMAT = "transformers"


@dataclass(frozen=True)
class Roles:
    """What a model needs beside the vocabulary. Each token is one of its special tokens."""

    bos: str | None = None
    eos: str | None = None
    pad: str | None = None
    #: The text of a Jinja template.
    chat_template: str | None = None

    @property
    def named_tokens(self) -> dict[str, str]:
        named = {"bos_token": self.bos, "eos_token": self.eos, "pad_token": self.pad}
        return {role: token for role, token in named.items() if token is not None}


def contents(tokenizer_json: bytes, roles: Roles = Roles()) -> dict[str, bytes]:
    """Each file by its name."""
    document = json.loads(tokenizer_json)
    special = {t["content"]: t["id"] for t in document.get("added_tokens", ()) if t["special"]}
    for role, token in roles.named_tokens.items():
        if token not in special:
            raise AuditError(
                f"the {role} {token!r} is not a special token of this tokenizer."
                f"{nearest(str(token), special)}\nName one that is, or train with it."
            )
    if roles.bos and roles.chat_template is None:
        document["post_processor"] = _adding(roles.bos, special[roles.bos])
    config = {
        # Any other class would put a pipeline of its own in place of the file's.
        "tokenizer_class": "PreTrainedTokenizerFast",
        **roles.named_tokens,
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
    }
    if unknown := document["model"].get("unk_token"):
        config["unk_token"] = unknown
    written = {"tokenizer.json": _json(document, None), "tokenizer_config.json": _json(config)}
    if roles.chat_template is not None:
        written["chat_template.jinja"] = roles.chat_template.encode()
    return written


def _adding(bos: str, id: int) -> dict[str, Any]:
    def text(name: str, type_id: int) -> dict[str, Any]:
        return {"Sequence": {"id": name, "type_id": type_id}}

    single = [{"SpecialToken": {"id": bos, "type_id": 0}}, text("A", 0)]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, text("B", 1)],
        "special_tokens": {bos: {"id": bos, "ids": [id], "tokens": [bos]}},
    }


def _json(document: Mapping[str, Any], indent: int | None = 2) -> bytes:
    return json.dumps(document, ensure_ascii=False, indent=indent).encode() + b"\n"
