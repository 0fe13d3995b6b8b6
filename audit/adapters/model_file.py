"""Our model format: versioned JSON with merges as pairs of ids."""

import dataclasses
import json
import re
from typing import Any

from audit.bpe.train.recipe import BYTE_ALPHABET, Learned, Recipe, Step
from audit.core import files
from audit.core.errors import AuditError
from audit.core.tokenizer import well_formed

FORMAT = "tokaudit-bpe"
VERSION = 2


def recognise(content: bytes) -> bool:
    return re.search(rb'"format"\s*:\s*"%s"' % FORMAT.encode(), content) is not None


def dump(recipe: Recipe, learned: Learned) -> bytes:
    head = {
        "format": FORMAT,
        "version": VERSION,
        "options": dataclasses.asdict(recipe),
        "alphabet": None if recipe.over_bytes else b"".join(learned.alphabet).decode(),
    }
    fields = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in head.items())
    merges = ",\n".join(f"  {list(step)}" for step in learned.steps)
    return f'{{\n{fields} "merges": [\n{merges}\n ]\n}}\n'.encode()


def parse(content: bytes, name: str) -> tuple[Recipe, Learned]:
    document = files.parse_json(files.decode(content, name), name)
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise AuditError(
            f"{name} is in version {version} of the model format, and this tokaudit reads up to "
            f"version {VERSION}.\nUpgrade tokaudit."
        )
    try:
        if version not in range(1, VERSION + 1):
            raise ValueError("it states no known version")
        options = dict(document["options"])
        options.setdefault("split", "gpt2")
        options.setdefault("cut_special_tokens", False)
        options["special_tokens"] = tuple(options.get("special_tokens", ()))
        recipe = Recipe(**options)
        alphabet = BYTE_ALPHABET if recipe.over_bytes else _alphabet(document["alphabet"])
        return recipe, Learned(alphabet, _steps(document["merges"], len(alphabet)))
    except (AuditError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise AuditError(
            f"{name} is a damaged tokaudit model: {cause.rstrip('.')}.\n"
            "Restore it from a copy, or train it again."
        ) from None


def _alphabet(characters: Any) -> tuple[bytes, ...]:
    if characters != well_formed(characters) or len(set(characters)) < len(characters):
        raise ValueError("its alphabet is not a string of distinct characters")
    return tuple(character.encode() for character in characters)


def _steps(rows: Any, alphabet_size: int) -> list[Step]:
    if not isinstance(rows, list):
        raise ValueError("its merges are not a list")
    for number, row in enumerate(rows, 1):
        if len(row) != len(Step._fields) or any(type(n) is not int or n < 0 for n in row):
            raise ValueError(f"merge {number} is not four whole numbers")
        if max(row[:2]) >= alphabet_size + number - 1:
            raise ValueError(f"merge {number} uses a token that does not exist yet")
    if len({(row[0], row[1]) for row in rows}) < len(rows):
        raise ValueError("it lists one merge twice")
    return [Step(*row) for row in rows]
