"""A GGUF file's metadata, as the files of a model folder would state it."""

from typing import Any

from audit.adapters.gguf import model, splits
from audit.core.tokenizer import Source

_TEMPLATE = "tokenizer.chat_template"
#: transformers' name for each role. The format has the misspelling.
_ROLES = {
    "bos": "bos",
    "eos": "eos",
    "unk": "unknown",
    "pad": "padding",
    "sep": "seperator",
    "cls": "cls",
    "mask": "mask",
}


def configs(source: Source) -> dict[str, dict[str, Any]]:
    """The content of `tokenizer_config.json` and `generation_config.json`, by those names."""
    file = model.read(source)
    split = splits.named().get(file.split) if file.style == model.BYTE_LEVEL else None
    adds_bos = split.add_bos if split else file.style in (model.SENTENCEPIECE, model.WORDPIECE)
    config: dict[str, Any] = {
        # llama.cpp overrules the file for Gemma 4.
        "add_bos_token": file.flag("add_bos_token", adds_bos) or file.style == model.GEMMA4,
        "add_eos_token": file.flag("add_eos_token", file.style == model.UNIGRAM),
    }
    for name, role in _ROLES.items():
        # The byte-level style's defaults are Falcon's ids, which name nothing in other files.
        id = file.stated_id(role) if file.style == model.BYTE_LEVEL else file.id_of(role)
        if id is not None:
            config[f"{name}_token"] = file.spelled[id].decode(errors="replace")
    templates = [
        {"name": key[len(_TEMPLATE) + 1 :] or "default", "template": file.text(key)}
        for key in file.values
        if key == _TEMPLATE or key.startswith(f"{_TEMPLATE}.")
    ]
    if templates:
        is_single = [template["name"] for template in templates] == ["default"]
        config["chat_template"] = templates[0]["template"] if is_single else templates
    return {
        "tokenizer_config.json": config,
        "generation_config.json": {"eos_token_id": sorted(file.stops)},
    }
