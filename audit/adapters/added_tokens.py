"""Putting into a `tokenizer.json` what only its folder's configs hold: tokens, and a space."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from audit.adapters import tokenizer_json
from audit.adapters.folder import ModelFolder
from audit.adapters.loaded import reading
from audit.adapters.tokenizer_json import Json
from audit.core import files
from audit.core.tokenizer import Source, StatedToken

_LIST = re.compile(rb'"added_tokens"\s*:\s*(?=\[)')


def merged(source: Source, folder: ModelFolder) -> Source:
    """`source` itself if it lacks none, so that its checksum stays that of the file."""
    stated = {token.content for token in (*folder.added_tokens, *folder.special_tokens)}
    # These classes put the config's setting in place of the file's.
    is_spaced = folder.tokenizer_class.reads in ("gpt2", "neox") and (
        folder.settings.get("add_prefix_space") is True
    )
    if not is_spaced and (not stated or stated <= _listed(source.content)):
        return source
    document = files.parse_json(files.decode(source.content, source.name), source.name)
    with reading(source.name):
        is_changed = add(document, folder)
        level = document.get("pre_tokenizer") or {}
        if is_spaced and level.get("type") == "ByteLevel" and not level["add_prefix_space"]:
            level["add_prefix_space"] = is_changed = True
    return replace(source, content=dump(document)) if is_changed else source


def _listed(content: bytes) -> set[str]:
    """The file's own added tokens, found without parsing its vocabulary. Empty if in doubt."""
    with suppress(KeyError, RecursionError, TypeError, ValueError):
        if found := _LIST.search(content):
            tokens, _ = json.JSONDecoder().raw_decode(content[found.end() :].decode())
            return {token["content"] for token in tokens}
    return set()


def add(document: Json, folder: ModelFolder, defaults: Iterable[str] = ()) -> bool:
    """Add the tokens as transformers does: in their order, each at the id it has or the next free.

    A special token that is only named, or is among `defaults`, is marked if the vocabulary has it.
    If not, transformers would make up an id that the model never saw, so it is left for `lint`.
    """
    vocab = document["model"]["vocab"]
    is_unigram = isinstance(vocab, list)
    spelled = {id: row[0] for id, row in enumerate(vocab)} if is_unigram else {}
    spelled = spelled or {id: token for token, id in vocab.items()}
    named = [*folder.special_tokens, *(StatedToken(-1, text, special=True) for text in defaults)]
    held = set(spelled.values())
    own = document.get("added_tokens") or []
    seen, new = {token["content"] for token in own}, []
    for token in [*folder.added_tokens, *(token for token in named if token.content in held)]:
        if token.content not in seen:
            seen.add(token.content)
            new.append(token._asdict())
    document["added_tokens"] = [*own, *new]
    ids = {t["content"]: id for id, t in tokenizer_json.added_tokens(document, spelled).items()}
    for fields in new:
        fields["id"] = ids.get(fields["content"], fields["id"])
    return bool(new)


def dump(document: Json, indent: int | None = None) -> bytes:
    text = json.dumps(document, ensure_ascii=False, indent=indent)
    return text.encode(errors="backslashreplace") + b"\n"
