"""A GGUF file's metadata, as the files of a model folder would state it."""

from typing import Any

from audit.adapters.gguf import model, splits
from audit.adapters.runtime import CONFIG, GENERATION_CONFIG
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


def _added(file: model.Model) -> tuple[bool, bool]:
    """Whether llama.cpp puts a token before a text, and after it."""
    if file.style == model.WORDPIECE:  # whatever the file says
        return True, True
    split = splits.named().get(file.split)
    usual = split.add_bos if split else file.style == model.SENTENCEPIECE
    adds_bos = file.flag("add_bos_token", usual) or file.split in model.GEMMA_SPLITS
    return adds_bos, file.flag("add_eos_token", file.style == model.UNIGRAM)


def configs(source: Source) -> dict[str, dict[str, Any]]:
    """The content of `tokenizer_config.json` and `generation_config.json`, by those names."""
    file = model.read(source)
    adds = dict(zip(("bos", "eos"), _added(file), strict=True))
    config: dict[str, Any] = {f"add_{name}_token": is_added for name, is_added in adds.items()}
    roles = _ROLES | {"eos": "seperator"} if file.style == model.WORDPIECE else _ROLES
    for name, role in roles.items():
        # The defaults beside a merge list are Falcon's ids, which name nothing in other files.
        has_default = adds.get(name) or file.style not in model.MERGING
        if (id := file.id_of(role) if has_default else file.stated_id(role)) is not None:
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
        CONFIG: config,
        GENERATION_CONFIG: {"eos_token_id": sorted(file.stops)},
    }
