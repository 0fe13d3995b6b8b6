"""Where transformers makes something else of a folder than its vocabulary file says, and why."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from audit import adapters
from audit.adapters import runtime, vocabulary_files
from audit.adapters.runtime import CONFIG, GENERIC_CLASS, LOADED_GENERIC_CLASS, TOKENIZER, Files
from audit.core import files
from audit.core.display import listing
from audit.core.errors import AuditError
from audit.linting import twins
from audit.linting.findings import Finding, finding, quoted
from audit.linting.linted import Linted
from audit.linting.model import Model
from audit.linting.twins import Disagreement

_CODE = "runtime-mismatch"
_STEPS = {"normalizer": "normalizer", "pre_tokenizer": "pre-tokenizer"}


def findings(model: Model) -> Iterator[Finding]:
    linted = model.linted
    if (asked := linted.source.runtime) is None:
        return
    given = vocabulary_files.runtime_files(model.folder)
    for name in given:
        path = model.folder.file(name)
        if path and name.endswith(".json") and _is_marked(files.read_bytes(path)):
            message = f"{name} starts with a byte order mark, so transformers cannot read it."
            yield finding(_CODE, message, fix="Save it as UTF-8 with no byte order mark.")
    if linted.stored and (found := disagreement(linted)):
        code, cause, fix = _cause(model, given, linted.stored, found)
        ours, stored = found.ids
        message = (
            f"transformers gives {ours[:12]} for {quoted(found.text)}, and {asked.file} alone "
            f"gives {stored[:12]}. {cause}"
        )
        yield finding(code, message, ours + stored, found.text, found.level, fix)


def _is_marked(content: bytes) -> bool:
    return content.startswith(files.BYTE_ORDER_MARKS)


@lru_cache(maxsize=1)
def disagreement(linted: Linted) -> Disagreement | None:
    if (stored := linted.stored) is None or linted.source.runtime is None:
        return None
    is_generic = linted.source.runtime.settings["tokenizer_class"] == LOADED_GENERIC_CLASS
    ours, theirs = ((each.added, each.steps(*_STEPS)) for each in (linted, stored))
    if is_generic and stored.file and ours == theirs:  # it is the same file
        return None
    return twins.disagreement(linted, stored)


def _cause(
    model: Model, given: Files, stored: Linted, found: Disagreement
) -> tuple[str, str, str | None]:
    """The finding's code, the cause in words, and the fix if it is not the code's usual one."""
    linted, config = model.linted, model.folder.json(CONFIG)
    for name, id in linted.matched.items():
        is_the_same = linted.added.get(id) == stored.added.get(id)
        if stored.file and not is_the_same and id in found.ids[0] + found.ids[1]:
            how = "give it other flags than the file" if name in stored.matched else "add it"
            fix = "Load the folder with transformers, and save it again."
            return _CODE, f"The cause is the token {quoted(name)}: the configs {how}.", fix
    for key, value in config.items():
        if isinstance(value, bool) and _agrees_with(model, given, found, **{key: not value}):
            setting = f'"{key}": {json.dumps(value)}'
            return _CODE, f"The cause is {setting} in {CONFIG}.", None
    loaded = model.folder.settings["tokenizer_class"]
    if not stored.file or loaded == LOADED_GENERIC_CLASS:
        fix = f"Add a {TOKENIZER} for which `tokaudit verify` finds no difference from this file."
        return _CODE, f"The cause is its conversion of that file, by the class {loaded}.", fix
    stated = config.get("tokenizer_class") or model.config.get("tokenizer_class")
    origin = f"tokenizer_class in {CONFIG if 'tokenizer_class' in config else 'config.json'}"
    if str(stated).removesuffix("Fast") != loaded:
        origin = f"model_type {quoted(str(model.config.get('model_type')))} in config.json"
    replaced = [name for part, name in _STEPS.items() if linted.steps(part) != stored.steps(part)]
    cause = (
        f"The cause is {origin}: the class {loaded} puts its own {listing(replaced or ['model'])} "
        "in place of the file's."
    )
    if _agrees_with(model, given, found, tokenizer_class=GENERIC_CLASS):
        return "tokenizer-class", cause, None
    fix = (
        f'If the file is right, set "trust_remote_code": true in {CONFIG}. There it runs no code, '
        "and makes every class take the file as it is."
    )
    return "tokenizer-class", cause, fix


def _agrees_with(model: Model, given: Files, found: Disagreement, **settings: object) -> bool:
    """Whether transformers gives the file's ids once the config has these settings."""
    source = model.linted.source
    changed = runtime.with_settings(given, **settings)
    with suppress(AuditError):
        answer = runtime.ask(source.name, changed)
        other = Linted(adapters.build(replace(source, content=answer.content)))
        return other.encode([found.text], found.matches_special)[0] == found.ids[1]
    return False
