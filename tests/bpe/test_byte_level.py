"""Our encoder on `tokenizer.json` files, against tokenizers 0.23, whose Unicode data it follows."""

import json
import unicodedata
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit import adapters
from audit.adapters.export import formats
from audit.bpe.split import patterns
from audit.core.tokenizer import Source
from tests.bpe.hard import (
    CONTEXTS,
    class_edges,
    hard_texts,
    in_context,
    in_runs,
    mismatches,
    real_text,
    shuffled_texts,
)
from tests.support import DATA, GPT2, MBERT, PYTHIA, SMOLLM, T5, encode_cases, tokenizer
from tests.unicode_tables import EVERY_CHARACTER

EACH_MODEL = pytest.mark.parametrize("spec", [GPT2, PYTHIA, SMOLLM])
LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
# Where the Unicode of Python, of NFC in tokenizers and of its `Digits` part ways.
VERSION_TRAPS = ["x\u0345\u1df6\u0334", "\U00011935\U00011930", "a\u07fd\u0301", "!\U00016ff4!"]


def against_tokenizers(spec, texts, **options):
    return mismatches(tokenizer(spec, "own"), tokenizer(spec), texts, **options)


@EACH_MODEL
def test_a_sample_of_every_kind_of_text_matches_tokenizers(spec):
    texts = [*(case["text"] for case in encode_cases()), *VERSION_TRAPS, *real_text(1009)]
    texts += [text for context in CONTEXTS for text in in_context(context, 4999)]
    assert against_tokenizers(spec, texts) == []


@settings(max_examples=40)
@given(
    spec=st.sampled_from([GPT2, PYTHIA, SMOLLM]),
    texts=hard_texts,
    allowed=st.sampled_from([(), "all"]),
)
def test_hard_strings_match_tokenizers(spec, texts, allowed):
    assert against_tokenizers(spec, texts, allowed_special=allowed) == []


@pytest.mark.slow
@EACH_MODEL
def test_real_text_and_every_token_match_tokenizers(spec):
    tokens = tokenizer(spec).vocabulary.ordinary.values()
    texts = [*real_text(211), *(token.decode("utf-8", "replace") for token in tokens)]
    assert against_tokenizers(spec, texts) == []


@pytest.mark.slow
@pytest.mark.parametrize(("spec", "context"), [(PYTHIA, "x\u0345_\u0334"), (SMOLLM, "  _")])
def test_characters_are_normalized_and_split_as_by_tokenizers(spec, context):
    """Most code points are ideographs, syllables or unassigned, and a sample does for those."""
    texts = [context.replace("_", c) for c in [*EVERY_CHARACTER[:0x3400], *EVERY_CHARACTER[::61]]]
    texts += [context.replace("_", c) for c in EVERY_CHARACTER[0x3400:0x20000] if not c.isalpha()]
    texts += [context.replace("_", c) for c in class_edges()]
    texts += [
        unicodedata.normalize("NFD", c) for c in EVERY_CHARACTER if unicodedata.decomposition(c)
    ]
    assert against_tokenizers(spec, in_runs(texts)) == []


@pytest.mark.slow
def test_punctuation_is_that_of_tokenizers():
    source = variant(**before_level({"type": "Punctuation", "behavior": "Removed"}))
    texts = [EVERY_CHARACTER[:0x20000]]
    assert mismatches(adapters.build(source, "own"), adapters.build(source), texts) == []


@cache
def exported():
    model = audit.train(shuffled_texts(1000), merges=900, split="none")
    return formats.huggingface(model.bpe)[""]


def variant(model=None, **changes):
    document = json.loads(exported()) | changes
    document["model"] |= model(document["model"]) if callable(model) else model or {}
    return Source("variant", "huggingface", json.dumps(document).encode())


def before_level(*steps, **level):
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [*steps, LEVEL | level]}}


def split_at(pattern, behavior="Isolated", invert=False):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}


def added(*contents, **flags):
    unset = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    return [{"id": 0, "content": content, **unset, **flags} for content in contents]


def without_nul(model):
    vocab = {token: id for token, id in model["vocab"].items() if token != "Ā"}
    return {"vocab": vocab, "merges": [], "unk_token": "a"}


DEEPSEEK_V3 = [
    r"\p{N}{1,3}",
    "[一-龥\u3040-ゟ゠-ヿ]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]
FALCON = [
    {"type": "Punctuation", "behavior": "Contiguous"},
    LEVEL | {"use_regex": True},
    {"type": "Digits", "individual_digits": False},
    split_at("[0-9][0-9][0-9]"),
]
VARIANTS = {
    "DeepSeek V3": before_level(*map(split_at, DEEPSEEK_V3)),
    "BLOOM": before_level(split_at(" ?[^(\\s|[.,!?…。，、।۔،])]+")),
    "Falcon": {"pre_tokenizer": {"type": "Sequence", "pretokenizers": FALCON}},
    **{
        f"{behavior} {invert}": before_level(split_at(r"[\s!e]|(?=\d)", behavior, invert))
        for behavior in ("Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext")
        for invert in (False, True)
    },
    **{
        kind: before_level({"type": kind})
        for kind in ("Punctuation", "Whitespace", "WhitespaceSplit", "BertPreTokenizer")
    },
    "delimiter": before_level({"type": "CharDelimiterSplit", "delimiter": "."}),
    "fixed string": before_level(split_at("") | {"pattern": {"String": "."}}),
    "unknown bytes": {"model": without_nul},
    "no split": before_level(),
    "prefix space": before_level(add_prefix_space=True, use_regex=True),
    "prefix space on each piece": before_level(split_at(r"\p{L}+"), add_prefix_space=True),
    "runs of digits": before_level({"type": "Digits", "individual_digits": False}),
    "two splits": before_level(split_at(r"\p{N}{1,3}"), use_regex=True),
    "inverted": before_level(split_at(patterns.NAMED["llama3"], "Removed", True)),
    "inverted and isolated": before_level(split_at(r"\s+", invert=True)),
    **{f"respelled {n}": before_level(split_at(p)) for n, p in enumerate(patterns.RESPELLED)},
    "whole pieces first": {"model": lambda m: {"ignore_merges": True, "merges": m["merges"][::2]}},
    "merges reversed": {"model": lambda m: {"merges": m["merges"][::-1]}},
    "merges listed twice": {"model": lambda m: {"merges": m["merges"] + m["merges"][:99:3]}},
    "merges as strings": {"model": lambda m: {"merges": list(map(" ".join, m["merges"]))}},
    "stripping": {
        "added_tokens": added("<s>", lstrip=True, special=True) + added("HTTP", "/", rstrip=True)
    },
    "stripping at spaces": {
        "added_tokens": added("!", "  ", rstrip=True) + added("_", lstrip=True)
    },
    "hidden by a special": {
        "added_tokens": added("<|endoftext|>", special=True) + added("end", "<|")
    },
    "normalized or not": {
        "normalizer": {"type": "NFC"},
        "added_tokens": added("e\u0301", "  ", normalized=True) + added("E", " \n"),
    },
}


@pytest.mark.parametrize("name", VARIANTS)
def test_each_component_that_we_take_on_matches_tokenizers(name):
    source = variant(**VARIANTS[name])
    ours, theirs = adapters.build(source, "own"), adapters.build(source)
    texts = [*shuffled_texts(400, seed=1), "1231231 123", "e\u0301 é", "!    x", "! \n \n"]
    for allowed in ((), "all") if "added_tokens" in VARIANTS[name] else ("all",):
        assert mismatches(ours, theirs, texts, allowed_special=allowed) == []


@pytest.mark.parametrize(
    ("changes", "component"),
    [
        ({"normalizer": {"type": "Lowercase"}}, "the normalizer Lowercase"),
        (before_level({"type": "UnicodeScripts"}), "the pre-tokenizer UnicodeScripts"),
        (before_level(split_at(r"(.)\1")), "a Split pattern with the syntax at"),
        ({"model": {"end_of_word_suffix": "</w>"}}, "end_of_word_suffix"),
        ({"model": lambda m: without_nul(m) | {"unk_token": "<none>"}}, "unk_token"),
        ({"added_tokens": added("word", single_word=True)}, "single_word"),
        ({"model": {"merges": [["a", "nothing"]]}}, "merge 1 needs the token 'anothing'"),
        ({"model": {"merges": ["a b c"]}}, "damaged"),
    ],
)
def test_any_other_component_is_refused_by_name(changes, component):
    with pytest.raises(audit.AuditError, match=component):
        adapters.build(variant(**changes), "own").encode("")


@pytest.mark.parametrize(("spec", "model"), [(T5, "Unigram"), (MBERT, "WordPiece")])
def test_other_models_are_refused_by_name(spec, model):
    with pytest.raises(audit.AuditError, match=f"cannot reproduce .* the model {model}"):
        adapters.build(tokenizer(spec).source, "own").encode("")


def test_the_format_of_tokenizers_1_is_read():
    ours, theirs = (audit.load(DATA / "tokenizers-1.0.json", engine=e) for e in ("own", "official"))
    assert mismatches(ours, theirs, ["ab ab!", " ab", "ba"]) == []
