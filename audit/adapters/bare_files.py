"""Vocabulary files with no class that says how text is cut: which class transformers is to use."""

import json
import unicodedata
from collections.abc import Collection

from audit.adapters import runtime
from audit.adapters.export.scored_json import split_step
from audit.adapters.loaded import reading
from audit.adapters.runtime import CONFIG, GENERIC_CLASS, MODEL_CONFIG, Answer, Files
from audit.bpe.split import patterns, splitter
from audit.core import files, spelling
from audit.core.errors import AuditError

VOCAB, MERGES, WORDS, RANKS = "vocab.json", "merges.txt", "vocab.txt", "tiktoken.model"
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


def selects_a_class(given: Files) -> bool:
    """Whether the configs say how text is cut, which the generic class does not."""
    stated = json.loads(given.get(CONFIG, b"{}")).get("tokenizer_class")
    is_generic = stated in (None, GENERIC_CLASS, runtime.LOADED_GENERIC_CLASS)
    return not is_generic or "model_type" in json.loads(given.get(MODEL_CONFIG, b"{}"))


def with_evident_class(name: str, given: Files) -> Answer:
    """The answer under the one class that the tokens allow."""
    if VOCAB not in given:
        lowercases = json.loads(given.get(CONFIG, b"{}")).get("do_lower_case")
        if lowercases is None:
            lowercases = _lowercases(name, files.decode(given[WORDS], name).split())
        return _ask(name, given, "BertTokenizer", do_lower_case=lowercases)
    with reading(name):
        tokens = json.loads(given[VOCAB]).keys()
    if "<|startoftext|>" in tokens and any(token.endswith("</w>") for token in tokens):
        return _ask(name, given, "CLIPTokenizer")
    if "Ġ" not in tokens or not _fits_gpt2(files.decode(given[MERGES], name)):
        raise AuditError(
            f"{name} holds no split pattern, and a guess could give wrong ids: its tokens rule out "
            f"that of GPT-2.\nPut the model's {CONFIG} beside it, give its tokenizer.json, or "
            "state the split with --pattern (pattern= in Python)."
        )
    if {"<s>", "</s>", "<pad>", "<mask>", "<unk>"} <= tokens:
        return _ask(name, given, "RobertaTokenizer")
    return _as_gpt2(name, given)


def with_pattern(name: str, given: Files, pattern: str) -> Answer:
    """The answer for a rank file or a byte-level pair, with `pattern` as its split."""
    answer = _ask(name, given, GENERIC_CLASS) if RANKS in given else _as_gpt2(name, given)
    # tokenizers reads the possessive counts of OpenAI's own spelling as repeats.
    steps = [
        split_step(patterns.RESPELLED.get(pattern, pattern)),
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False},
    ]
    document = json.loads(answer.content)
    document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    return answer._replace(content=json.dumps(document, ensure_ascii=False).encode())


def _as_gpt2(name: str, given: Files) -> Answer:
    """The class would add GPT-2's special token to a vocabulary that lacks it."""
    stated = json.loads(given.get(CONFIG, b"{}"))
    lacking = () if b'"<|endoftext|>"' in given[VOCAB] else ("bos_token", "eos_token", "unk_token")
    return _ask(name, given, "GPT2Tokenizer", **{role: stated.get(role) for role in lacking})


def _ask(name: str, given: Files, tokenizer_class: str, **settings: object) -> Answer:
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
