"""Whether a folder gives the same ids whoever reads it: transformers, or a reader of one file."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from audit import adapters
from audit.adapters import runtime, vocabulary_files
from audit.adapters.folder import ModelFolder
from audit.adapters.loaded import DamagedError
from audit.adapters.runtime import CONFIG, GENERIC_CLASS, LOADED_GENERIC_CLASS, TOKENIZER, Files
from audit.core import files
from audit.core.display import listing, plural
from audit.core.errors import AuditError, UnavailableError, first_line
from audit.linting import disagreement
from audit.linting.disagreement import Disagreement
from audit.linting.findings import WARNING, Finding, finding, quoted
from audit.linting.linted import Linted
from audit.linting.model import SAVE_AGAIN, LintedModel

_STEPS = {"normalizer": "normalizer", "pre_tokenizer": "pre-tokenizer"}


def findings(model: LintedModel) -> Iterator[Finding]:
    if model.source.runtime is not None:
        yield from _in_transformers(model, model.source.runtime.file)
    if model.source.folder is not None:
        yield from _other_files(model)


def _in_transformers(model: LintedModel, file: str) -> Iterator[Finding]:
    """Where transformers makes something else of a folder than its vocabulary `file` says."""
    given = vocabulary_files.runtime_files(model.folder)
    for name in given:
        path = model.folder.file(name) if name.endswith(".json") else None
        if path and files.read_bytes(path).startswith(files.BYTE_ORDER_MARKS):
            message = f"{name} starts with a byte order mark, so transformers cannot read it."
            yield finding(
                "runtime-mismatch", message, fix="Save it as UTF-8 with no byte order mark."
            )
    if model.stored and (found := model.disagreement):
        code, cause, fix = _cause(model, given, model.stored, found)
        ours, stored = found.ids
        message = (
            f"transformers gives {ours[:12]} for {quoted(found.text)}, and {file} alone gives "
            f"{stored[:12]}. {cause}"
        )
        yield finding(code, message, ours + stored, found.text, found.level, fix)


def _cause(
    model: LintedModel, given: Files, stored: Linted, found: Disagreement
) -> tuple[str, str, str | None]:
    """The finding's code, the cause in words, and the fix if it is not the code's usual one."""
    config = model.folder.json(CONFIG)
    for name, id in model.matched.items():
        is_the_same = model.added.get(id) == stored.added.get(id)
        if stored.file and not is_the_same and id in found.ids[0] + found.ids[1]:
            how = "give it other flags than the file" if name in stored.matched else "add it"
            cause = f"The cause is the token {quoted(name)}: the configs {how}."
            return "runtime-mismatch", cause, SAVE_AGAIN
    for key, value in config.items():
        if isinstance(value, bool) and _agrees_with(model, given, found, **{key: not value}):
            setting = f'"{key}": {json.dumps(value)}'
            return "runtime-mismatch", f"The cause is {setting} in {CONFIG}.", None
    loaded = model.folder.settings["tokenizer_class"]
    if not stored.file or loaded == LOADED_GENERIC_CLASS:
        fix = f"Add a {TOKENIZER} for which `tokaudit verify` finds no difference from this file."
        cause = f"The cause is its conversion of that file, by the class {loaded}."
        return "runtime-mismatch", cause, fix
    stated = config.get("tokenizer_class") or model.config.get("tokenizer_class")
    origin = f"tokenizer_class in {CONFIG if 'tokenizer_class' in config else 'config.json'}"
    if str(stated).removesuffix("Fast") != loaded:
        origin = f"model_type {quoted(str(model.config.get('model_type')))} in config.json"
    replaced = [name for part, name in _STEPS.items() if model.steps(part) != stored.steps(part)]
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


def _agrees_with(model: LintedModel, given: Files, found: Disagreement, **settings: object) -> bool:
    """Whether transformers gives the file's ids once the config has these settings."""
    changed = runtime.with_settings(given, **settings)
    with suppress(AuditError):
        answer = runtime.ask(model.source.name, changed)
        other = Linted(adapters.build(replace(model.source, content=answer.content)))
        return other.encode([found.text], found.matches_special)[0] == found.ids[1]
    return False


def _other_files(model: LintedModel) -> Iterator[Finding]:
    """Each other vocabulary file of the folder, against the one that transformers reads."""
    source, folder = model.source, ModelFolder(model.source.folder)
    if folder.may_be_partial:
        message = "The hub is out of reach, so only the files that were fetched before are checked."
        yield finding("unread-files", message)
    names = [name for name in vocabulary_files.among(folder.names()) if not name.endswith(".gguf")]
    first = source.runtime.file if source.runtime else next(iter(names), None)
    for name in names:
        if name == first or (path := folder.file(name)) is None:
            continue
        try:
            read = vocabulary_files.Request(name, source.pattern, alone=False).file(path, folder)
            other = Linted(adapters.build(replace(read, folder=None)))
        except (DamagedError, UnavailableError) as error:
            message = f"Another vocabulary file cannot be compared: {first_line(error)}."
            yield finding(
                "slow-fast-mismatch", message, level=WARNING, fix="Mend that file, or remove it."
            )
        except AuditError:
            continue  # it is no tokenizer on its own, as a rank file without its pattern
        else:
            # A pair or a word list has no pipeline but that of the folder's class.
            ours = model.stored if model.stored and not read.runtime else model
            yield from _compared(ours, other, f"{first} and {name}")


def _compared(ours: Linted, other: Linted, both: str) -> Iterator[Finding]:
    shift = disagreement.id_shift(ours, other)
    apart = {*ours.matched.values(), *(id + shift for id in other.matched.values())}
    mine = ours.vocabulary.ordinary
    theirs = {id + shift: token for id, token in other.vocabulary.ordinary.items()}
    ids = [id for id in {*mine, *theirs} - apart if mine.get(id) != theirs.get(id)]
    if not shift:
        ids += [id for name, id in ours.matched.items() if other.matched.get(name, id) != id]
    if ids:
        names = [ours.name(min(ids)), other.name(min(ids) - shift)]
        one, two = (quoted(name) if name else "no token" for name in names)
        message = (
            f"{both} hold other tokens under {plural(len(ids), 'id')}: {min(ids)} is {one} in the "
            f"first, and {two} in the second."
        )
        yield finding(
            "slow-fast-mismatch", message, sorted(ids), ours.texts.get(min(ids), names[0])
        )
    elif found := disagreement.find(ours, other):
        a, b = found.ids
        message = f"{both} give other ids for {quoted(found.text)}: {a[:12]} and {b[:12]}."
        yield finding("slow-fast-mismatch", message, a + b, found.text, found.level)
