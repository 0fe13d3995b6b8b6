"""What llama.cpp does to a text after it has found the special tokens, and before a BPE split."""

import re
from functools import partial

from audit.adapters.gguf import splits
from audit.adapters.gguf.model import WHITESPACE, Model
from audit.adapters.loaded import damaged
from audit.bpe.encode.characters import MARK
from audit.bpe.encode.pipeline import AtStart, Cut

#: Unicode's white space. Python's own also takes in four control characters.
SPACES = re.compile(r"[^\S\x1c-\x1f]+")


def lower(text: str) -> str:
    """Each character becomes one, whatever stands beside it."""
    return "".join(c if splits.too_new().match(c) else c.lower()[0] for c in text)


def _soprano(text: str) -> list[str]:
    return [lower(SPACES.sub(" ", text).replace("\u0130", "i\u0307"))]


def _nemotron(text: str) -> list[str]:
    return [text.replace("[\u200c", "[").replace("<\u200c", "<")]


def _marked(marks: tuple[str, ...], text: str) -> list[str]:
    return [text if text.startswith(marks) else MARK + text]


def steps(model: Model, split: str) -> list[Cut]:
    found: list[Cut] = []
    scheme = model.text("tokenizer.ggml.metaspace.prepend_scheme")
    if scheme == "first":
        found.append(AtStart(partial(_marked, (MARK, " ") if model.marks_spaces else (MARK,))))
    elif scheme not in ("", "never"):
        raise damaged(model.name, f"llama.cpp has no prepend_scheme {scheme[:60]!r} for BPE")
    if model.style == WHITESPACE:
        found.append(SPACES.split)
        if model.flag("normalizer.lowercase", split != "whitespace"):
            found.append(lambda text: [lower(text)])
    if split == "soprano":
        found.append(_soprano)
    if split == "nemotron-3.5-embed":
        found.append(_nemotron)
    return found
