"""Loading a folder as transformers will, before it is written."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from audit.adapters import hard_cases, runtime
from audit.adapters.runtime import MODEL_CONFIG, Files
from audit.core.display import in_quotes
from audit.core.errors import AuditError

#: Beside some models' `config.json`, transformers overrules the stated class, and its own class
#: builds a pipeline in place of the file's. With this in `tokenizer_config.json`, every class
#: takes `tokenizer.json` as it is. It lets no code run: only the caller's argument can do that.
KEEPS_THE_FILE = {"trust_remote_code": True}
_SAMPLED_TOKENS = 1000


class Expected(NamedTuple):
    """What the tokenizer that is being saved gives."""

    name: str
    ids: Mapping[str, list[int]]
    special: Mapping[str, int]


def texts(tokens: Mapping[int, bytes]) -> list[str]:
    """The hard cases, a sample of the tokens, and the last ones, which may be new."""
    listed = [token.decode(errors="ignore") for token in tokens.values()]
    step = max(1, len(listed) // _SAMPLED_TOKENS)
    return [*hard_cases.listed(), *listed[::step], *listed[-_SAMPLED_TOKENS:]]


def checked(written: Files, expected: Expected, model_config: Mapping[str, Any]) -> Files:
    """The files in a form that gives the expected ids, alone and beside the model's config."""
    beside = {MODEL_CONFIG: json.dumps(model_config).encode()} if model_config else {}
    with runtime.loaded("the new folder", {**written, **beside}) as tokenizer:
        if type(tokenizer).__name__ == runtime.LOADED_GENERIC_CLASS:
            _compare(tokenizer, expected)
            return written
    written = runtime.with_settings(written, **KEEPS_THE_FILE)
    for given in (written, written | beside):
        with runtime.loaded("the new folder", given) as tokenizer:
            _compare(tokenizer, expected)
    return written


def _compare(tokenizer: Any, expected: Expected) -> None:
    plain = tokenizer(list(expected.ids), add_special_tokens=False, split_special_tokens=True)
    found = list(zip(expected.ids.items(), plain["input_ids"], strict=True))
    for name, id in expected.special.items():
        found.append(((name, [id]), [tokenizer.convert_tokens_to_ids(name)]))
    if wrong := [(text, ours, theirs) for (text, ours), theirs in found if ours != theirs]:
        text, ours, theirs = min(wrong, key=lambda case: len(case[0]))
        raise AuditError(
            f"{expected.name} cannot be written as a folder that transformers reads right: "
            f"{in_quotes(text[:60].encode())} is {ours[:12]}, and its class "
            f"{type(tokenizer).__name__} would give {theirs[:12]}.\n"
            "Start from the tokenizer's own file, without the configs of its folder."
        )
