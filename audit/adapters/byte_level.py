"""Reading a byte-level BPE `tokenizer.json` for our encoder, as tokenizers 0.23 understands it."""

from collections.abc import Iterator
from functools import partial

from audit.adapters import tokenizer_json
from audit.adapters.loaded import damaged
from audit.adapters.tokenizer_json import Json
from audit.bpe import dialects, patterns, pipeline, split
from audit.bpe.pipeline import Added, AddedToken, Cut, Pipeline
from audit.bpe.reference import MergeList
from audit.bpe.vocabulary import BpeVocabulary, UnsupportedError
from audit.core import limits, spelling
from audit.core.tokenizer import Tokenizer


def _normalizers(document: Json) -> list[Cut]:
    kinds = [step["type"] for step in tokenizer_json.steps(document.get("normalizer"))]
    if other := next((kind for kind in kinds if kind != "NFC"), None):
        raise UnsupportedError(f"the normalizer {other}")
    return [pipeline.nfc] if kinds else []


def _pattern_of(step: Json) -> str:
    pattern = step["pattern"].get("Regex")
    if pattern is None:
        raise UnsupportedError("a Split at a fixed string")
    if pattern in patterns.RESPELLED:
        # To tokenizers, the last + of {1,3}+ repeats the group and does not make it possessive.
        repeats = "{1,3}+" in pattern
        pattern = patterns.resolve("cl100k", "free") if repeats else patterns.RESPELLED[pattern]
    split.compiled(pattern)
    if reason := dialects.obstacle(pattern):
        raise UnsupportedError(f"a Split pattern where {reason}")
    way = step["behavior"], bool(step.get("invert"))
    if way[0] != "Isolated" and not (way == ("Removed", True) and pattern in patterns.KNOWN):
        raise UnsupportedError(f"a Split with the behavior {step['behavior']}")
    return str(pattern)


def _splits(document: Json) -> Iterator[Cut | str]:
    """The pre-tokenizer in order, with each split as its pattern."""
    steps = tokenizer_json.steps(document.get("pre_tokenizer"))
    kinds = [step["type"] for step in steps]
    if other := next((k for k in kinds if k not in ("Digits", "Split", "ByteLevel")), None):
        raise UnsupportedError(f"the pre-tokenizer {other}")
    if "ByteLevel" not in kinds:
        raise UnsupportedError("BPE over characters, without the pre-tokenizer ByteLevel")
    for step in steps[: kinds.index("ByteLevel")]:
        is_digits = step["type"] == "Digits"
        yield pipeline.digits(bool(step["individual_digits"])) if is_digits else _pattern_of(step)
    level, *later = steps[kinds.index("ByteLevel") :]
    if later:
        raise UnsupportedError(f"the pre-tokenizer {later[0]['type']} after ByteLevel")
    if level["add_prefix_space"]:
        yield pipeline.prefix_space
    if level.get("use_regex", True):
        yield patterns.NAMED["gpt2"]


def _symbols(model: Json) -> dict[bytes, int]:
    for option in ("continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise UnsupportedError(f"the option {option}")
    vocab = model["vocab"]
    spelled = {bytes([byte]): chr(code) for byte, code in spelling.STAND_IN.items()}
    symbols = {byte: vocab[token] for byte, token in spelled.items() if token in vocab}
    for option in ("unk_token", "byte_fallback"):
        if len(symbols) < 256 and model.get(option) not in (None, False):
            raise UnsupportedError(f"the option {option} for the bytes that it lacks")
    return symbols


def _merges(model: Json, name: str) -> MergeList:
    vocab, merges = model["vocab"], {}
    for rank, merge in enumerate(model["merges"]):
        if isinstance(merge, str) and merge.startswith("#version"):
            continue
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        try:
            merges[vocab[left], vocab[right]] = rank, vocab[left + right]
        except KeyError as error:
            raise damaged(name, f"merge {rank + 1:,} needs the token {error}") from None
    if len(model["merges"]) > limits.TOKEN_ID:
        raise UnsupportedError(f"more than {limits.TOKEN_ID:,} merges")
    return merges


def _added(document: Json, normalizes: bool) -> tuple[Added, Added]:
    """The added tokens that are matched before normalization, and those matched after it."""
    added: tuple[Added, Added] = {}, {}
    spelled = {id: token for token, id in document["model"]["vocab"].items()}
    for id, token in tokenizer_json.added_tokens(document, spelled).items():
        text, normalized = token["content"], bool(token.get("normalized"))
        if token.get("single_word"):
            raise UnsupportedError(f"the option single_word of the added token {text!r}")
        text = pipeline.nfc(text)[0] if normalized and normalizes else text
        if text in added[normalized]:
            raise UnsupportedError(f"two added tokens that both normalize to {text!r}")
        flags = (bool(token.get(flag)) for flag in ("special", "lstrip", "rstrip"))
        added[normalized][text] = AddedToken(id, token["content"], *flags)
    return added


def read(document: Json, tokenizer: Tokenizer) -> BpeVocabulary:
    """Raises `UnsupportedError` with the first component that our encoder lacks."""
    model = document["model"]
    if model["type"] != "BPE":
        raise UnsupportedError(f"the model {model['type']}")
    normalizers, splits = _normalizers(document), list(_splits(document))
    last = splits.pop() if splits and isinstance(splits[-1], str) else patterns.NAMED["none"]
    earlier = [partial(split.pieces, s) if isinstance(s, str) else s for s in splits]
    symbols, merges = _symbols(model), _merges(model, tokenizer.name)
    tokens = model["vocab"].items() if model.get("ignore_merges") else ()
    whole = {piece: id for token, id in tokens if (piece := spelling.unspell(token))}
    as_given, as_normalized = _added(document, bool(normalizers))
    steps = Pipeline(as_given, normalizers, as_normalized, earlier)
    return BpeVocabulary(tokenizer.vocabulary, str(last), symbols, merges, whole, pipeline=steps)
