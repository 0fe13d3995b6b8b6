"""Second ways to two of OpenAI's files. The checksum proves that the bytes come out the same."""

import base64
from collections.abc import Callable
from pathlib import Path

from audit.catalog import entries, hub
from audit.catalog.entries import Entry
from audit.core import files, spelling
from audit.core.errors import UnavailableError

_END_OF_TEXT = 50256


def _line(token: bytes, rank: int) -> bytes:
    return b"%s %d\n" % (base64.b64encode(token), rank)


def write(fetch: Callable[[Entry], Path], entry: Entry, target: Path) -> None:
    if entry.rebuild == "from-gpt2":  # r50k_base is GPT-2's vocabulary without its special token
        vocab = files.read_json(hub.first_file("openai-community/gpt2", ["vocab.json"]))
        tokens = sorted(vocab, key=vocab.get)[:_END_OF_TEXT]
        lines = [_line(spelling.unspell(token) or b"", vocab[token]) for token in tokens]
    else:  # p50k_base is r50k_base, then runs of 2 to 25 spaces
        try:
            lines = [files.read_bytes(fetch(entries.vocabularies()["r50k_base"]))]
        except UnavailableError:
            raise UnavailableError(
                "r50k_base, from which it can be rebuilt, is missing too"
            ) from None
        lines += [_line(b" " * run, _END_OF_TEXT + run - 1) for run in range(2, 26)]
    target.write_bytes(b"".join(lines))
