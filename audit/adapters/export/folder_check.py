"""Loading a folder as transformers will, before it is written."""

import json
from collections.abc import Mapping
from typing import Any

from audit.adapters import hard_cases, runtime
from audit.adapters.runtime import MODEL_CONFIG, Files
from audit.core.display import in_quotes
from audit.core.errors import AuditError
from audit.core.tokenizer import Tokenizer

#: Beside some models' `config.json`, transformers overrules the stated class, and its own class
#: builds a pipeline in place of the file's. With this in `tokenizer_config.json`, every class
#: takes `tokenizer.json` as it is. It lets no code run: only the caller's argument can do that.
KEEPS_THE_FILE = {"trust_remote_code": True}
_SAMPLED_TOKENS = 1000


def _texts(tokenizer: Tokenizer) -> list[str]:
    """The hard cases, a sample of the tokens, and the last ones, which may be new."""
    listed = [token.decode(errors="ignore") for token in tokenizer.vocabulary.ordinary.values()]
    step = max(1, len(listed) // _SAMPLED_TOKENS)
    return [*hard_cases.listed(), *listed[::step], *listed[-_SAMPLED_TOKENS:]]


def checked(written: Files, saved: Tokenizer) -> Files:
    """The files in a form that gives the ids of `saved`, alone and beside its model's config."""
    config = saved.model_config
    beside = {MODEL_CONFIG: json.dumps(config).encode()} if config else {}
    texts = _texts(saved)
    encoded = saved.encode_batch(texts)
    expected = {text: encoded[row].tolist() for row, text in enumerate(texts)}
    with runtime.loaded("the new folder", {**written, **beside}) as tokenizer:
        if type(tokenizer).__name__ == runtime.LOADED_GENERIC_CLASS:
            _compare(tokenizer, saved, expected)
            return written
    written = runtime.with_settings(written, **KEEPS_THE_FILE)
    for given in (written, written | beside):
        with runtime.loaded("the new folder", given) as tokenizer:
            _compare(tokenizer, saved, expected)
    return written


def _compare(tokenizer: Any, saved: Tokenizer, expected: Mapping[str, list[int]]) -> None:
    plain = tokenizer(list(expected), add_special_tokens=False, split_special_tokens=True)
    found = list(zip(expected.items(), plain["input_ids"], strict=True))
    for name, id in saved.vocabulary.special.items():
        found.append(((name, [id]), [tokenizer.convert_tokens_to_ids(name)]))
    if wrong := [(text, ours, theirs) for (text, ours), theirs in found if ours != theirs]:
        text, ours, theirs = min(wrong, key=lambda case: len(case[0]))
        raise AuditError(
            f"{saved.name} cannot be written as a folder that transformers reads right: "
            f"{in_quotes(text[:60].encode())} is {ours[:12]}, and its class "
            f"{type(tokenizer).__name__} would give {theirs[:12]}.\n"
            "Start from the tokenizer's own file, without the configs of its folder."
        )
