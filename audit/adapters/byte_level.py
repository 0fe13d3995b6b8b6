"""Byte-level BPE `tokenizer.json` files, encoded by us exactly as tokenizers 0.23 does."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from audit.adapters import tokenizer_json
from audit.adapters.huggingface import Described
from audit.adapters.ranks import damaged
from audit.adapters.tokenizer_json import Json
from audit.bpe import dialects, patterns, split, unicode
from audit.bpe.encoder import OwnTokenizer, Parts, any_of
from audit.bpe.rules import Rules
from audit.core import limits, spelling
from audit.core.errors import AuditError

#: One step before the last split: a stretch of text to the parts that it becomes.
Step = Callable[[str], Parts | list[str]]
#: The id and the description of each added token, by the text that stands for it.
Added = dict[str, tuple[int, Json]]

# `Digits` asks Rust, whose Unicode is a version later than that of the split patterns.
_LATER_NUMBERS = [*range(0x11DE0, 0x11DEA), *range(0x16FF4, 0x16FF7)]


class _UnsupportedError(Exception):
    """Its argument names a component that we cannot reproduce."""


@cache
def _numbers(individually: bool) -> re.Pattern[str]:
    codes = [*np.flatnonzero(unicode.class_table() == unicode.NUMBER).tolist(), *_LATER_NUMBERS]
    every, basic = "".join(map(chr, codes)), "".join(chr(c) for c in codes if c <= 0xFFFF)
    # `re` is fast only at finding characters up to U+FFFF, so the others are checked afterwards.
    first = f"[{basic}\U00010000-\U0010ffff](?<=[{every}])"
    return re.compile(f"({first})" if individually else f"({first}[{every}]*)")


@cache
def _spaces() -> str:
    return "".join(map(chr, np.flatnonzero(unicode.class_table() == unicode.SPACE)))


def _nfc(text: str) -> list[str]:
    if unicodedata.is_normalized("NFC", text):
        return [text]
    return [unicode.normalized_in_9().sub(lambda run: unicodedata.normalize("NFC", run[0]), text)]


def _prefix_space(text: str) -> list[str]:
    return [text if text.startswith(" ") else " " + text]


def _cut_at_added(
    tokens: Added, finder: re.Pattern[str], allowed: frozenset[str], text: str
) -> Parts:
    """A special token that is not allowed stays text, but hides the added tokens inside it."""
    parts: Parts = []
    done = 0
    for match in finder.finditer(text):
        (id, token), (start, end) = tokens[match[0]], match.span()
        if token.get("special") and token["content"] not in allowed:
            continue
        before = text[done:start]
        parts += [before.rstrip(_spaces()) if token.get("lstrip") else before, id]
        done = end
        while token.get("rstrip") and done < len(text) and text[done] in _spaces():
            done += 1
    return [*parts, text[done:]]


def _normalizers(document: Json) -> list[Step]:
    kinds = [step["type"] for step in tokenizer_json.steps(document.get("normalizer"))]
    if other := next((kind for kind in kinds if kind != "NFC"), None):
        raise _UnsupportedError(f"the normalizer {other}")
    return [_nfc] if kinds else []


def _pattern_of(step: Json) -> str:
    pattern = step["pattern"].get("Regex")
    if pattern is None:
        raise _UnsupportedError("a Split at a fixed string")
    if pattern in patterns.RESPELLED:
        # To tokenizers, the last + of {1,3}+ repeats the group and does not make it possessive.
        repeats = "{1,3}+" in pattern
        pattern = patterns.resolve("cl100k", "free") if repeats else patterns.RESPELLED[pattern]
    split.compiled(pattern)
    if reason := dialects.obstacle(pattern):
        raise _UnsupportedError(f"a Split pattern where {reason}")
    way = step["behavior"], bool(step.get("invert"))
    if way[0] != "Isolated" and not (way == ("Removed", True) and pattern in patterns.KNOWN):
        raise _UnsupportedError(f"a Split with the behavior {step['behavior']}")
    return str(pattern)


def _splits(document: Json) -> Iterator[Step | str]:
    """The pre-tokenizer in order, with each split as its pattern."""
    steps = tokenizer_json.steps(document.get("pre_tokenizer"))
    kinds = [step["type"] for step in steps]
    if other := next((k for k in kinds if k not in ("Digits", "Split", "ByteLevel")), None):
        raise _UnsupportedError(f"the pre-tokenizer {other}")
    if "ByteLevel" not in kinds:
        raise _UnsupportedError("BPE over characters, without the pre-tokenizer ByteLevel")
    for step in steps[: kinds.index("ByteLevel")]:
        is_digits = step["type"] == "Digits"
        yield _numbers(bool(step["individual_digits"])).split if is_digits else _pattern_of(step)
    level, *later = steps[kinds.index("ByteLevel") :]
    if later:
        raise _UnsupportedError(f"the pre-tokenizer {later[0]['type']} after ByteLevel")
    if level["add_prefix_space"]:
        yield _prefix_space
    if level.get("use_regex", True):
        yield patterns.NAMED["gpt2"]


def _rules(model: Json, pattern: str, name: str) -> Rules:
    for option in ("continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise _UnsupportedError(f"the option {option}")
    vocab = model["vocab"]
    spelled = {bytes([byte]): chr(code) for byte, code in spelling.STAND_IN.items()}
    symbols = {byte: vocab[token] for byte, token in spelled.items() if token in vocab}
    for option in ("unk_token", "byte_fallback"):
        if len(symbols) < 256 and model.get(option) not in (None, False):
            raise _UnsupportedError(f"the option {option} for the bytes that it lacks")
    merges = {}
    for rank, merge in enumerate(model["merges"]):
        if isinstance(merge, str) and merge.startswith("#version"):
            continue
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        try:
            merges[vocab[left], vocab[right]] = rank, vocab[left + right]
        except KeyError as error:
            raise damaged(name, f"merge {rank + 1:,} needs the token {error}") from None
    if len(model["merges"]) > limits.TOKEN_ID:
        raise _UnsupportedError(f"more than {limits.TOKEN_ID:,} merges")
    tokens = vocab.items() if model.get("ignore_merges") else ()
    whole = {piece: id for token, id in tokens if (piece := spelling.unspell(token))}
    return Rules(pattern, symbols, merges, whole)


class _Pipeline(NamedTuple):
    #: Those matched before normalization, and those matched after it.
    added: tuple[Added, Added]
    normalizers: list[Step]
    splits: list[Step]
    rules: Rules


def _pipeline(document: Json, name: str) -> _Pipeline:
    model = document["model"]
    if model["type"] != "BPE":
        raise _UnsupportedError(f"the model {model['type']}")
    normalizers, splits = _normalizers(document), list(_splits(document))
    last = splits.pop() if splits and isinstance(splits[-1], str) else patterns.NAMED["none"]
    earlier = [partial(split.pieces, s) if isinstance(s, str) else s for s in splits]
    pipeline = _Pipeline(({}, {}), normalizers, earlier, _rules(model, str(last), name))
    spelled = {id: token for token, id in model["vocab"].items()}
    for id, token in tokenizer_json.added_tokens(document, spelled).items():
        text, normalized = token["content"], bool(token.get("normalized"))
        if token.get("single_word"):
            raise _UnsupportedError(f"the option single_word of the added token {text!r}")
        text = _nfc(text)[0] if normalized and normalizers else text
        if text in pipeline.added[normalized]:
            raise _UnsupportedError(f"two added tokens that both normalize to {text!r}")
        pipeline.added[normalized][text] = id, token
    return pipeline


class OwnByteLevel(Described, OwnTokenizer):
    """`rules` is the last split and the merges. `_cutter` does all that comes before them."""

    @cached_property
    def _pipeline(self) -> _Pipeline:
        document = tokenizer_json.in_older_format(tokenizer_json.read(self.source), self.name)
        try:
            with tokenizer_json.reading(self.name):
                return _pipeline(document, self.name)
        except _UnsupportedError as component:
            raise AuditError(
                f"our encoder cannot reproduce {self.name}, which uses {component}.\n"
                "Use the official engine."
            ) from None

    @cached_property
    def rules(self) -> Rules:
        rules = self._pipeline.rules
        _ = self.vocabulary  # refuses ids that the kernels could not hold
        return rules

    def _cutter(self, allowed: frozenset[str]) -> Callable[[str], Parts] | None:
        def matching(tokens: Added) -> list[Step]:
            active = any(
                not t.get("special") or t["content"] in allowed for _, t in tokens.values()
            )
            return (
                [partial(_cut_at_added, tokens, any_of(frozenset(tokens)), allowed)]
                if active
                else []
            )

        (as_given, as_normalized), normalizers, splits, _ = self._pipeline
        steps = [*matching(as_given), *normalizers, *matching(as_normalized), *splits]

        def cut(text: str) -> Parts:
            parts: Parts = [text]
            for step in steps:
                parts = [
                    new
                    for part in parts
                    if part != ""
                    for new in (step(part) if isinstance(part, str) else [part])
                ]
            return parts

        return cut if steps else None
