"""Second ways to two of OpenAI's files. The checksum proves that the bytes come out the same."""

import base64
from collections.abc import Callable
from pathlib import Path

from audit.catalog import entries, hub
from audit.catalog.entries import Entry
from audit.core import files, spelling
from audit.core.errors import UnavailableError

Fetch = Callable[[Entry], Path]

_END_OF_TEXT = 50256


def _line(token: bytes, rank: int) -> bytes:
    return b"%s %d\n" % (base64.b64encode(token), rank)


def _from_gpt2(_fetch: Fetch) -> bytes:
    """r50k_base is GPT-2's vocabulary without its one special token."""
    path = hub.first_file("openai-community/gpt2", ["vocab.json"])
    by_id = sorted((id, spelled) for spelled, id in files.read_json(path).items())
    return b"".join(_line(spelling.unspell(s) or b"", id) for id, s in by_id if id < _END_OF_TEXT)


def _from_r50k(fetch: Fetch) -> bytes:
    """p50k_base is r50k_base, then runs of 2 to 25 spaces."""
    try:
        r50k = files.read_bytes(fetch(entries.vocabularies()["r50k_base"]))
    except UnavailableError:
        raise UnavailableError("r50k_base, from which it can be rebuilt, is missing too") from None
    return r50k + b"".join(_line(b" " * run, _END_OF_TEXT + run - 1) for run in range(2, 26))


RECIPES = {"from-gpt2": _from_gpt2, "from-r50k": _from_r50k}


def supplier(recipe: str, fetch: Fetch) -> Callable[[Entry, Path], None]:
    def write(_entry: Entry, target: Path) -> None:
        target.write_bytes(RECIPES[recipe](fetch))

    return write
