"""Vocabulary files with no class that says how text is cut: which class transformers is to use."""

import json
import re
import unicodedata
from collections.abc import Collection

from audit.adapters import runtime
from audit.adapters.export.formats import split_by
from audit.adapters.loaded import damaged, no_split, reading
from audit.adapters.runtime import (
    CONFIG,
    GENERIC_CLASS,
    MODEL_CONFIG,
    Answer,
    Files,
    NeedsCodeError,
)
from audit.bpe.split import patterns, splitter
from audit.core import files, spelling
from audit.core.errors import AuditError

VOCAB, MERGES, WORDS, RANKS = "vocab.json", "merges.txt", "vocab.txt", "tiktoken.model"
#: What a model's folder or repository may call its tokenizer, best first.
USUAL_NAMES = (
    *(runtime.TOKENIZER, "tekken.json"),
    *("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", RANKS),
    *(VOCAB, WORDS, "spm.model", "sentencepiece.model"),
)
#: How the names of a vocabulary and its merges end. The second pair is OpenAI's.
_PAIRS = ((VOCAB, MERGES), ("encoder.json", "vocab.bpe"))
#: A vocabulary has a few tokens that go against its own rule, but no more than this share.
_STRAY_SHARE = 0.002


def pair_of(name: str) -> tuple[str, str] | None:
    """The names of the vocabulary and of its merges, given either."""
    for vocab, merges in _PAIRS:
        for ending in (vocab, merges):
            if name.endswith(ending):
                return name.removesuffix(ending) + vocab, name.removesuffix(ending) + merges
    return None


def is_word_list(name: str, content: bytes) -> bool:
    return name.endswith(WORDS) or b"[UNK]" in content[: 1 << 16].splitlines()


def ask(name: str, given: Files, repository: str, pattern: str | None, alone: bool) -> Answer:
    """`runtime.ask`, helped by `pattern` or the tokens where no file holds a whole tokenizer."""
    vocabularies = [f for f in given if f in USUAL_NAMES and (f != VOCAB or MERGES in given)]
    if vocabularies == [VOCAB] and not re.search(rb"(?m)^(?!#version).", given[MERGES]):
        raise damaged(name, "its list of merges is empty")
    if vocabularies not in ([VOCAB], [RANKS]):
        pattern = None
    if pattern is not None and alone:
        return _with_pattern(name, given, patterns.resolve(pattern))
    try:
        return runtime.ask(name, given, repository)
    except AuditError as error:
        if pattern is not None:
            return _with_pattern(name, given, patterns.resolve(pattern))
        if vocabularies not in ([VOCAB], [WORDS]):
            raise
        if isinstance(error, NeedsCodeError) or _selects_a_class(given):
            advice = "Give the model's tokenizer.json or, for a vocab.json, a --pattern."
            raise AuditError(f"{error}\n{advice}") from None
    return _with_evident_class(name, given)


def _selects_a_class(given: Files) -> bool:
    """Whether the configs say how text is cut, which the generic class does not."""
    stated = json.loads(given.get(CONFIG, b"{}")).get("tokenizer_class")
    is_generic = stated in (None, GENERIC_CLASS, runtime.LOADED_GENERIC_CLASS)
    return not is_generic or "model_type" in json.loads(given.get(MODEL_CONFIG, b"{}"))


def _with_evident_class(name: str, given: Files) -> Answer:
    """The answer under the one class that the tokens allow."""
    if VOCAB not in given:
        lowercases = json.loads(given.get(CONFIG, b"{}")).get("do_lower_case")
        if lowercases is None:
            lowercases = _lowercases(name, files.decode(given[WORDS], name).split())
        return _ask_as(name, given, "BertTokenizer", do_lower_case=lowercases)
    with reading(name):
        tokens = json.loads(given[VOCAB]).keys()
    if "<|startoftext|>" in tokens and any(token.endswith("</w>") for token in tokens):
        return _ask_as(name, given, "CLIPTokenizer")
    if "Ġ" not in tokens or not _fits_gpt2(files.decode(given[MERGES], name)):
        raise no_split(f"{name} holds no split pattern, its tokens rule out that of GPT-2")
    if {"<s>", "</s>", "<pad>", "<mask>", "<unk>"} <= tokens:
        return _ask_as(name, given, "RobertaTokenizer")
    return _as_gpt2(name, given)


def _with_pattern(name: str, given: Files, pattern: str) -> Answer:
    """The answer for a rank file or a byte-level pair, with `pattern` as its split."""
    answer = _ask_as(name, given, GENERIC_CLASS) if RANKS in given else _as_gpt2(name, given)
    document = json.loads(answer.content)
    # tokenizers reads the possessive counts of OpenAI's own spelling as repeats.
    document["pre_tokenizer"] = split_by(patterns.RESPELLED.get(pattern, pattern))
    return answer._replace(content=json.dumps(document, ensure_ascii=False).encode())


def _as_gpt2(name: str, given: Files) -> Answer:
    """The class would add GPT-2's special token to a vocabulary that lacks it."""
    stated = json.loads(given.get(CONFIG, b"{}"))
    lacking = () if b'"<|endoftext|>"' in given[VOCAB] else ("bos_token", "eos_token", "unk_token")
    return _ask_as(name, given, "GPT2Tokenizer", **{role: stated.get(role) for role in lacking})


def _ask_as(name: str, given: Files, tokenizer_class: str, **settings: object) -> Answer:
    alone = {file: content for file, content in given.items() if file != MODEL_CONFIG}
    stated = runtime.with_settings(alone, tokenizer_class=tokenizer_class, auto_map={}, **settings)
    return runtime.ask(name, stated)


def _fits_gpt2(merges: str) -> bool:
    lines = [line for line in merges.splitlines() if not line.startswith("#version")]
    tokens = (spelling.unspell(line.replace(" ", "")) or b"" for line in lines)
    texts = (token.decode(errors="ignore") for token in tokens)
    cut = (len(splitter.pieces(patterns.NAMED["gpt2"], text)) > 1 for text in texts if text.strip())
    # 'r, 'v and 'l may be made on the way to a whole contraction.
    return sum(cut) <= 3 + _STRAY_SHARE * len(lines)


def _lowercases(name: str, tokens: Collection[str]) -> bool:
    """The one reading under which text reaches the tokens."""
    words = [word for token in tokens if (word := token.removeprefix("##")).isalpha()]
    cased = [word for word in words if word.lower() != word.upper()]
    has_capitals = sum(word != word.lower() for word in cased) > _STRAY_SHARE * len(cased)
    if not has_capitals and any(not unicodedata.is_normalized("NFD", word) for word in cased):
        raise AuditError(
            f"{name} does not say whether text is lowercased and loses its accents, and its tokens "
            f'have accents but no capitals.\nState "do_lower_case": true or false in a {CONFIG} '
            'beside it. "strip_accents" goes there too.'
        )
    return not has_capitals
