"""Writing a BPE vocabulary for other libraries. What they would encode differently is refused."""

import base64
import itertools
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from audit.adapters.export import scored_json
from audit.bpe.encode.pipeline import Pipeline, nfc
from audit.bpe.encode.vocabulary import BpeVocabulary, UnsupportedError
from audit.bpe.split import dialects, patterns
from audit.core import files, spelling

#: `FILE.json` states the pattern and the special tokens of the rank file `FILE`.
SIDECAR_SUFFIX = ".json"
#: The content of each file to write, by what is added to the path.
Files = dict[str, bytes]
#: Spells out bytes, after GPT-2's split.
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}


def usual_format(path: Path) -> str | None:
    """What other libraries expect in a file of this name."""
    name = path.name.lower()
    if name.endswith("tokenizer.json"):
        return "huggingface"
    return "tiktoken" if name.endswith(".tiktoken") or name == "tiktoken.model" else None


def write(path: files.PathLike, contents: Files) -> None:
    """Write all of the files or none."""
    files.check_writable(path := files.user_path(path))
    with ExitStack() as written:
        for suffix, content in contents.items():
            written.enter_context(files.replacing(f"{path}{suffix}")).write_bytes(content)


def _portable_pattern(bpe: BpeVocabulary) -> str:
    pattern = patterns.RESPELLED.get(bpe.pattern, bpe.pattern)
    if reason := dialects.obstacle(pattern):
        raise UnsupportedError(f"in its split pattern, {reason}")
    return pattern


def _ids(bpe: BpeVocabulary) -> dict[bytes, int]:
    """The id of each ordinary token of a byte-level vocabulary that has one split."""
    if bpe.unseen_from is not None:
        raise UnsupportedError("its base symbols are characters, and the format needs bytes")
    if bpe.pipeline:
        _refuse_extra_steps(bpe.pipeline)
    ids = {token: id for id, token in bpe.vocabulary.ordinary.items()}
    if len(ids) < len(bpe.vocabulary.ordinary):
        raise UnsupportedError("two of its merges give the same bytes")
    return ids


def _refuse_extra_steps(pipeline: Pipeline) -> None:
    """Only special tokens and NFC may come before the split, and the tokens in one pass."""
    first, normalizers, second, splits = pipeline
    finds_special = any(token.special for token in second.values())
    if splits or normalizers not in ([], [nfc]) or (normalizers and finds_special):
        raise UnsupportedError("it normalizes, cuts or adds to the text before its last split")
    for text, token in (first | second).items():
        if not token.special or token.lstrip or token.rstrip:
            raise UnsupportedError(f"its added token {text!r} is not special, or takes spaces")
    for early, late in itertools.product(first, second):
        if early in late or any(early.startswith(late[at:]) for at in range(1, len(late))):
            raise UnsupportedError(f"it finds {early!r} before {late!r}, which can overlap it")


def _normalizes(bpe: BpeVocabulary) -> bool:
    return bool(bpe.pipeline and bpe.pipeline.normalizers)


def _is_piece(bpe: BpeVocabulary, token: bytes | None) -> bool:
    text = (token or b"").decode(errors="replace")
    return bpe.pieces(text) == [text]


def _refuse_other_ranks(bpe: BpeVocabulary, ranks: dict[bytes, int]) -> None:
    """Ranks give the ids of a merge list if it has the merges that they imply, in their order.

    It may list more ways to make a token: the parts of those never come to stand side by side.
    """
    if lacking := [byte for byte in range(256) if bytes([byte]) not in ranks]:
        raise UnsupportedError(f"it has no ordinary token for the byte 0x{lacking[0]:02X}")
    implied = BpeVocabulary.of_ranks(ranks, bpe.pattern).merges
    unreached = {id for token, id in ranks.items() if len(token) > 1 and token not in bpe.whole}
    unreached -= {id for _, id in implied.values()}
    unreached |= {id for pair, (_, id) in implied.items() if pair not in bpe.merges}
    if unreached:
        raise UnsupportedError(f"its merges never reach token {min(unreached)}, and ranks would")
    if any(a > b for a, b in itertools.pairwise(bpe.merges[pair] for pair in implied)):
        raise UnsupportedError("its merges are not in the order of their ids, as ranks are")
    made = {id for _, id in bpe.merges.values()}
    made |= {id for token, id in bpe.whole.items() if token not in ranks and _is_piece(bpe, token)}
    if special := made - bpe.vocabulary.ordinary.keys():
        raise UnsupportedError(f"plain text can give its special token {min(special)}")
    for short, long in itertools.pairwise(sorted(bpe.vocabulary.special)):
        if long.startswith(short):
            raise UnsupportedError(f"tiktoken may find the token {short!r} where {long!r} stands")


def tiktoken(bpe: BpeVocabulary) -> Files:
    """A rank file, and beside it the pattern and the special tokens."""
    ids, pattern = _ids(bpe), bpe.pattern
    if bpe.listed_merges is not None:
        pattern = _portable_pattern(bpe)
        _refuse_other_ranks(bpe, ids)
    ranks = b"".join(b"%s %d\n" % (base64.b64encode(t) or b"=", id) for t, id in ids.items())
    stated = {
        # A reader of version 1 would pass over the normalizer.
        **({"version": 2, "normalizer": "NFC"} if _normalizes(bpe) else {"version": 1}),
        # tiktoken drops what its pattern does not match.
        "pattern": dialects.covering(pattern) if bpe.keep_gaps else pattern,
        "special_tokens": dict(bpe.vocabulary.special),
        "sha256": files.sha256(ranks),
    }
    return {"": ranks, SIDECAR_SUFFIX: json.dumps(stated, indent=2).encode() + b"\n"}


def _model(bpe: BpeVocabulary, ids: dict[bytes, int]) -> dict[str, Any]:
    """The `model` of a `tokenizer.json`."""
    spelled = {id: spelling.spell(token) for token, id in ids.items()}
    vocab, special = {token: id for id, token in spelled.items()}, bpe.vocabulary.special
    if clash := next((name for name in special if name in vocab), None):
        raise UnsupportedError(f"its special token {clash!r} is spelled like token {vocab[clash]}")
    if shared := [a for a, b in itertools.pairwise(sorted(special.values())) if a == b]:
        raise UnsupportedError(f"two of its special tokens have the id {shared[0]}")
    pairs = sorted(bpe.merges, key=bpe.merges.__getitem__)
    model = {"type": "BPE", "vocab": vocab, "merges": [[spelled[a], spelled[b]] for a, b in pairs]}
    # The library ignores an added token's id: it takes the id in `vocab`, or else the next one.
    if [*spelled, *special.values()] != list(range(len(spelled) + len(special))):
        vocab.update(special)
    # The lookup of whole pieces matters only if merging cannot reach some token.
    if bpe.whole and (bpe.listed_merges is not None or len(pairs) + 256 < len(ids)):
        for name in special:
            if name in vocab and _is_piece(bpe, spelling.unspell(name)):
                raise UnsupportedError(f"plain text would give its special token {name!r}")
        return model | {"ignore_merges": True}
    return model


def split_by(pattern: str, drops_gaps: bool = False) -> dict[str, Any]:
    """The pre-tokenizer of a byte-level vocabulary with this split."""
    steps = [scored_json.split_step(pattern, drops_gaps), _BYTES | {"use_regex": False}]
    return {"type": "Sequence", "pretokenizers": steps}


def _byte_level(bpe: BpeVocabulary) -> dict[str, Any]:
    ids, pattern = _ids(bpe), _portable_pattern(bpe)
    drops = not bpe.keep_gaps and pattern not in patterns.KNOWN
    return {
        "normalizer": {"type": "NFC"} if _normalizes(bpe) else None,
        "pre_tokenizer": _BYTES if pattern == patterns.NAMED["gpt2"] else split_by(pattern, drops),
        "decoder": _BYTES,
        "model": _model(bpe, ids),
    }


def huggingface(bpe: BpeVocabulary) -> Files:
    """A `tokenizer.json` in the format of tokenizers 0.23, which 1.x also reads."""
    components = scored_json.components(bpe, bpe.fallback) if bpe.fallback else _byte_level(bpe)
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": id, "content": name, **flags, "special": True}
            for name, id in bpe.vocabulary.special.items()
        ],
        "post_processor": None,
        **components,
    }
    return {"": json.dumps(document, ensure_ascii=False).encode() + b"\n"}
