"""`vocab.json` with `merges.txt`, and `vocab.txt`, as the `tokenizer.json` that they stand for.

These files hold no pipeline. In transformers it comes from the tokenizer's class and its config.
"""

import re
import unicodedata
import warnings
from collections.abc import Mapping
from typing import Any

from audit.adapters import classes
from audit.adapters.classes import TokenizerClass
from audit.adapters.folder import CONFIG, ModelFolder
from audit.adapters.loaded import damaged
from audit.adapters.tokenizer_json import Json
from audit.bpe import patterns, split
from audit.core import spelling
from audit.core.errors import AuditError, AuditWarning

#: How the names of a vocabulary and its merges end. The second pair is OpenAI's.
_PAIRS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))
_CLIP_WORDS = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
_END_OF_WORD = "</w>"
_LINE_END = re.compile(r"\r\n?|\n")
#: A vocabulary that was trained under another split has far more tokens that GPT-2's would cut.
_STRAY_SHARE = 0.002


def pair_of(name: str) -> tuple[str, str] | None:
    """The names of the vocabulary and of its merges, given either."""
    for vocab, merges in _PAIRS:
        for ending in (vocab, merges):
            if name.endswith(ending):
                return name.removesuffix(ending) + vocab, name.removesuffix(ending) + merges
    return None


def is_word_list(name: str, content: bytes) -> bool:
    return name.endswith("vocab.txt") or b"[UNK]" in content[: 1 << 16].splitlines()


def byte_level(
    name: str, vocab: Any, merges: str, folder: ModelFolder, pattern: str | None
) -> tuple[Json, TokenizerClass]:
    """The document, and the class that it follows. `pattern` replaces that class's split."""
    if not isinstance(vocab, dict) or not all(type(id) is int for id in vocab.values()):
        raise damaged(name, "its vocabulary is not a JSON object of tokens and their ids")
    pairs = _merges(name, merges, vocab)
    kind = folder.tokenizer_class
    if kind.reads not in ("gpt2", "neox", "qwen2", "clip"):
        kind = _evident_class(name, vocab, pairs, kind, pattern)
    level = {"type": "ByteLevel", "trim_offsets": True, "use_regex": True}
    model = {"type": "BPE", "vocab": vocab, "merges": pairs}
    normalizer: Json | None = {"type": "NFC"} if kind.reads != "gpt2" else None
    decoder = level | {"add_prefix_space": True}
    level["add_prefix_space"] = kind.reads != "clip" and _flag(folder, "add_prefix_space", False)
    steps = [level]
    if pattern is None and kind.reads == "qwen2":
        pattern = patterns.resolve("llama3", "single")
    if pattern:
        steps = [_split(pattern, "Isolated"), level | {"use_regex": False}]
    if kind.reads == "clip":
        unknown = (kind.named_tokens | folder.named_tokens)["unk_token"]
        model |= {"end_of_word_suffix": _END_OF_WORD, "unk_token": unknown}
        spaces = {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}
        words = {"type": "Replace", "pattern": {"String": _END_OF_WORD}, "content": " "}
        lower = {"type": "Lowercase"}
        normalizer = {"type": "Sequence", "normalizers": [normalizer, spaces, lower]}
        decoder = {"type": "Sequence", "decoders": [decoder, words]}
        steps = steps if pattern else [_split(_CLIP_WORDS, "Removed"), level]
    splitter = steps[0] if len(steps) == 1 else {"type": "Sequence", "pretokenizers": steps}
    return _document(normalizer, splitter, model, decoder), kind


def _split(pattern: str, behavior: str) -> Json:
    # tokenizers reads the possessive counts of OpenAI's own spelling as repeats.
    expression = {"Regex": patterns.RESPELLED.get(pattern, pattern)}
    inverts = behavior == "Removed"
    return {"type": "Split", "pattern": expression, "behavior": behavior, "invert": inverts}


def _merges(name: str, text: str, vocab: Mapping[str, int]) -> list[list[str]]:
    pairs = []
    for number, line in enumerate(_LINE_END.split(text), 1):
        if not line.strip() or line.startswith("#version"):
            continue
        if len(pair := line.strip(" \t").split(" ")) != 2:
            raise damaged(name, f"line {number:,} of its merges is not two tokens")
        if lacking := [token for token in (*pair, "".join(pair)) if token not in vocab]:
            raise damaged(name, f"line {number:,} of its merges needs the token {lacking[0]!r:.40}")
        pairs.append(pair)
    if not pairs and (token := next((t for t in vocab if len(t) == 2), None)):
        raise damaged(name, f"its list of merges is empty, so no text gives a token like {token!r}")
    return pairs


def _evident_class(
    name: str,
    vocab: Mapping[str, int],
    pairs: list[list[str]],
    stated: TokenizerClass,
    pattern: str | None,
) -> TokenizerClass:
    """The class of a folder that names none of ours, if its tokens leave no doubt."""
    known = classes.known()
    made = [left + right for left, right in pairs]
    ends_words = any(token.endswith(_END_OF_WORD) for token in made)
    if ends_words and "<|startoftext|>" in vocab and not stated.name:
        return known["CLIP"]
    if ends_words or "Ġ" not in vocab or None in map(spelling.unspell, made):
        raise AuditError(
            f"{name} is not byte-level BPE, and its files do not say how it cuts text.\n"
            "Give the model's tokenizer.json: transformers writes one with save_pretrained."
        )
    if pattern is None and (stated.name or not _fits_gpt2(made)):
        cause = f"tokaudit does not know its class, {stated.name}"
        raise AuditError(
            f"{name} holds no split pattern, and a guess could give wrong ids: "
            f"{cause if stated.name else 'its tokens rule out that of GPT-2'}.\n"
            f"Put the model's {CONFIG} beside it, give its tokenizer.json, or state the split with "
            "--pattern (pattern= in Python)."
        )
    return known["Roberta" if {"<s>", "</s>"} <= vocab.keys() else "GPT2"]


def _fits_gpt2(tokens: list[str]) -> bool:
    texts = ((spelling.unspell(token) or b"").decode(errors="ignore") for token in tokens)
    cut = (len(split.pieces(patterns.NAMED["gpt2"], text)) > 1 for text in texts if text.strip())
    # 'r, 'v and 'l may be made on the way to a whole contraction.
    return sum(cut) <= 3 + _STRAY_SHARE * len(tokens)


def word_piece(name: str, text: str, folder: ModelFolder) -> tuple[Json, TokenizerClass]:
    """The document for a list of one token to a line, and the class that it follows."""
    kind = folder.tokenizer_class if folder.tokenizer_class.name else classes.known()["Bert"]
    if kind.reads != "bert" or not _flag(folder, "do_basic_tokenize", True):
        cause = "do_basic_tokenize is off" if kind.reads == "bert" else f"its class is {kind.name}"
        raise AuditError(
            f"{name} does not cut text as BERT does: {cause}.\nGive the model's tokenizer.json."
        )
    lines = _LINE_END.sub("\n", text).removesuffix("\n").split("\n")
    vocab = {line.rstrip(): id for id, line in enumerate(lines)}
    unknown = (kind.named_tokens | folder.named_tokens)["unk_token"]
    if unknown not in vocab:
        raise AuditError(
            f"{name} is not a WordPiece vocabulary: it has no line {unknown}.\n"
            f"If its unknown token is another, state unk_token in a {CONFIG} beside it."
        )
    strips = folder.settings.get("strip_accents")
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": _flag(folder, "tokenize_chinese_chars", True),
        "strip_accents": None if strips is None else _flag(folder, "strip_accents", False),
        "lowercase": _lowercases(name, vocab, folder),
    }
    model: Json = {"type": "WordPiece", "unk_token": unknown, "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 100, "vocab": vocab}
    decoder = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    return _document(normalizer, {"type": "BertPreTokenizer"}, model, decoder), kind


def _lowercases(name: str, vocab: Mapping[str, int], folder: ModelFolder) -> bool:
    """What the config states, or else the one reading under which text reaches the tokens."""
    if "do_lower_case" in folder.settings:
        return _flag(folder, "do_lower_case", True)
    words = [word for token in vocab if (word := token.removeprefix("##")).isalpha()]
    cased = [word for word in words if word.lower() != word.upper()]
    has_capitals = sum(word != word.lower() for word in cased) > _STRAY_SHARE * len(cased)
    has_accents = any(not unicodedata.is_normalized("NFD", word) for word in cased)
    way_out = f'State "do_lower_case": true or false in a {CONFIG} beside it.'
    if has_accents and not has_capitals and folder.settings.get("strip_accents") is None:
        raise AuditError(
            f"{name} does not say whether text is lowercased and loses its accents, and its tokens "
            f'have accents but no capitals.\n{way_out} "strip_accents" goes there too.'
        )
    if has_capitals or not folder.tokenizer_class.name:  # transformers' default is to lowercase
        reading = "is not: its tokens have" if has_capitals else "is: its tokens have no"
        notice = f"{name} does not say whether text is lowercased. Here it {reading} capitals."
        warnings.warn(f"{notice} {way_out}", AuditWarning, stacklevel=2)
    return not has_capitals


def _flag(folder: ModelFolder, key: str, default: bool) -> bool:
    stated = folder.settings.get(key, default)
    if stated is not None and not isinstance(stated, bool):
        raise AuditError(f"{key} in {CONFIG} is {stated!r:.40}.\nMake it true or false.")
    return bool(stated)


def _document(normalizer: Json | None, pre_tokenizer: Json, model: Json, decoder: Json) -> Json:
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": None,
        "decoder": decoder,
        "model": model,
    }
