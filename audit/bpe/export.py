"""A model in the files of other libraries. What they would encode differently is refused."""

import base64
import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from audit.bpe import dialects, patterns
from audit.core import files, limits, spelling
from audit.core.errors import AuditError

if TYPE_CHECKING:
    from audit.bpe.model import Model

SIDECAR_VERSION = 1
#: The content of each file to write.
Files = dict[Path, bytes]


def sidecar_of(path: Path) -> Path:
    """The file that states what the rank file at `path` cannot."""
    return path.with_name(path.name + ".json")


def _refusal(format: str, reason: str, remedy: str) -> AuditError:
    return AuditError(
        f"the {format} format cannot express this model: {reason}.\n"
        f"{remedy}, or save it in the tokaudit format."
    )


def _shared_pattern(model: "Model", format: str) -> str:
    pattern = patterns.RESPELLED.get(model.recipe.pattern, model.recipe.pattern)
    if reason := dialects.obstacle(pattern):
        raise _refusal(format, f"in its split pattern, {reason}", "Train with a named split")
    return pattern


def _tokens(model: "Model", format: str) -> list[bytes]:
    """The tokens that are not special, by id."""
    if not model.recipe.over_bytes:
        reason = "its base symbols are characters, and an unseen one would have no id"
        raise _refusal(format, reason, "Train over bytes")
    tokens = list(model.vocabulary.ordinary.values())
    if len(set(tokens)) < len(tokens):
        raise _refusal(format, "two of its merges give the same bytes", "Train it again")
    return tokens


def _readable(content: bytes, format: str) -> bytes:
    if len(content) > limits.VOCABULARY_FILE_BYTES:
        reason = f"the file would be over {limits.VOCABULARY_FILE_BYTES // limits.MIB} MiB"
        raise _refusal(format, reason, "Train with a longest token")
    return content


def tiktoken(model: "Model", path: Path) -> Files:
    """A rank file, and beside it the pattern and the special tokens."""
    tokens, pattern = _tokens(model, "tiktoken"), _shared_pattern(model, "tiktoken")
    # Ranks imply the same merges as the list does if every token's bytes merge into that token.
    for id, token in enumerate(tokens[256:], 256):
        if model.compiled.merged(token).tolist() != [id]:
            reason = f"its merges never reach token {id}, and ranks would"
            raise _refusal("tiktoken", reason, "Train it again")
    for short, long in itertools.pairwise(sorted(model.special)):
        if long.startswith(short):
            reason = f"tiktoken may find the special token {short!r} where {long!r} stands"
            raise _refusal("tiktoken", reason, "Rename one of them")
    ranks = b"".join(b"%s %d\n" % (base64.b64encode(token), id) for id, token in enumerate(tokens))
    stated = {
        "version": SIDECAR_VERSION,
        "pattern": dialects.covering(pattern),  # tiktoken drops what its pattern does not match
        "special_tokens": model.special,
        "sha256": files.sha256(ranks),
    }
    sidecar = json.dumps(stated, indent=2).encode() + b"\n"
    return {path: _readable(ranks, "tiktoken"), sidecar_of(path): sidecar}


def huggingface(model: "Model", path: Path) -> Files:
    """A `tokenizer.json` in the format of tokenizers 0.23, which 1.x also reads."""
    spelled = [spelling.spell(token) for token in _tokens(model, "huggingface")]
    pattern = _shared_pattern(model, "huggingface")
    vocab = {token: id for id, token in enumerate(spelled)}
    if clash := next((name for name in model.special if name in vocab), None):
        reason = f"the special token {clash!r} is spelled like token {vocab[clash]}"
        raise _refusal("huggingface", reason, "Rename it")
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    splitter: dict[str, Any] = level | {"use_regex": True}
    if pattern != patterns.NAMED["gpt2"]:
        split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
        steps = [split | {"invert": False}, level | {"use_regex": False}]
        splitter = {"type": "Sequence", "pretokenizers": steps}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": id, "content": name, **flags, "special": True}
            for name, id in model.special.items()
        ],
        "normalizer": None,
        "pre_tokenizer": splitter,
        "post_processor": None,
        "decoder": level | {"use_regex": True},
        "model": {
            "type": "BPE",
            "vocab": vocab,
            "merges": [[spelled[s.left_id], spelled[s.right_id]] for s in model.learned.steps],
        },
    }
    content = json.dumps(document, ensure_ascii=False).encode() + b"\n"
    return {path: _readable(content, "huggingface")}


def tokaudit(model: "Model", path: Path) -> Files:
    return {path: model.source.content}


FORMATS = {"tokaudit": tokaudit, "huggingface": huggingface, "tiktoken": tiktoken}
