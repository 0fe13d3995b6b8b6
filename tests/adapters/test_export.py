"""Exported models in the real libraries."""

import json

import pytest
import tiktoken
import tokenizers
from tiktoken.load import load_tiktoken_bpe

import audit
from audit.adapters.model import Model
from audit.bpe.split import patterns
from audit.bpe.train.recipe import BYTE_ALPHABET, Learned, Recipe, Step
from audit.core.tokenizer import well_formed
from tests.bpe.hard import mismatches, shuffled_texts

CORPUS = [*(text.replace(">", "") for text in shuffled_texts(600)), "1234567 12345 1234"]
TEXTS = [*map(well_formed, shuffled_texts(400, seed=1)), "1234567 12345 1234"]
SPECIAL = ["<|endoftext|>", "<s>"]
SPLITS = [
    *({"split": name} for name in patterns.NAMED),
    *({"split": "gpt2", "digits": digits} for digits in patterns.DIGITS),
    *({"split": name, "digits": "right3"} for name in ("cl100k", "o200k", "words", "none")),
    *({"split": pattern} for pattern in patterns.RESPELLED),
    {"split": r" ?\p{L}+|\p{N}{2}"},
]


@pytest.fixture(scope="module", params=SPLITS, ids=lambda o: " ".join(o.values())[:24])
def model(request):
    return audit.train(CORPUS, merges=400, special_tokens=SPECIAL, **request.param)


def our_ids(model):
    return [ids.tolist() for ids in model.encode_batch(TEXTS, allowed_special="all")]


def assert_loads_back(model, path):
    for allowed in ((), "all"):
        for engine in ("official", "own"):
            loaded = audit.load(path, engine=engine)
            assert mismatches(model, loaded, TEXTS, allowed_special=allowed) == []
    assert loaded.vocabulary.tokens == model.vocabulary.tokens
    assert loaded.vocabulary.special == model.special


def test_tiktoken_gives_our_ids(model, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    model.save(path := tmp_path / "model.tiktoken", format="tiktoken")
    stated = json.loads((tmp_path / "model.tiktoken.json").read_text())
    theirs = tiktoken.Encoding(
        "exported",
        pat_str=stated["pattern"],
        mergeable_ranks=load_tiktoken_bpe(str(path), stated["sha256"]),
        special_tokens=stated["special_tokens"],
    )
    assert [theirs.encode(text, allowed_special="all") for text in TEXTS] == our_ids(model)
    assert_loads_back(model, path)


def test_tokenizers_gives_our_ids(model, tmp_path):
    model.save(path := tmp_path / "tokenizer.json", format="huggingface")
    theirs = tokenizers.Tokenizer.from_file(str(path))
    ours = our_ids(model)
    assert [encoding.ids for encoding in theirs.encode_batch(TEXTS)] == ours
    assert [theirs.decode(ids, skip_special_tokens=False) for ids in ours] == TEXTS
    assert_loads_back(model, path)


def test_version_1_of_the_sidecar(tmp_path):
    audit.train(["abab"], merges=1, split="words", special_tokens="<e>").save(
        tmp_path / "m.tiktoken", "tiktoken"
    )
    assert (tmp_path / "m.tiktoken").read_bytes().endswith(b"/w== 255\nYWI= 256\n")
    assert json.loads((tmp_path / "m.tiktoken.json").read_text()) == {
        "version": 1,
        "pattern": r"\s*\S+|\s+",
        "special_tokens": {"<e>": 257},
        "sha256": audit.load(tmp_path / "m.tiktoken").source.sha256,
    }


@pytest.mark.parametrize(
    ("formats", "options", "reason"),
    [
        ("tiktoken huggingface", {"base": "chars"}, "base symbols are characters"),
        ("tiktoken huggingface", {"split": r"\w+"}, "engines differ on the syntax"),
        ("tiktoken huggingface", {"split": r"[ab]*"}, "empty match"),
        ("huggingface", {"special_tokens": ["a"]}, "spelled like token 97"),
        ("tiktoken", {"special_tokens": ["<e>x", "<f>", "<e>"]}, "'<e>' where '<e>x'"),
    ],
)
def test_what_a_format_cannot_express_is_refused(tmp_path, formats, options, reason):
    for format in formats.split():
        with pytest.raises(audit.AuditError, match=f"in the {format} format: .*{reason}"):
            audit.train(["abab"], merges=1, **options).save(tmp_path / "model", format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("last", "reason"), [([(97, 257)], "never reach"), ([(97, 257), (256, 99)], "same bytes")]
)
def test_merges_that_no_training_gives_are_refused(tmp_path, last, reason):
    steps = [Step(*pair, 1, 0) for pair in [(97, 98), (98, 99), *last]]
    with pytest.raises(audit.AuditError, match=reason):
        Model(Recipe(merges=9), Learned(BYTE_ALPHABET, steps)).save(tmp_path / "m", "tiktoken")


def test_a_sidecar_that_cannot_be_written_leaves_the_old_rank_file(tmp_path):
    (tmp_path / "m.tiktoken").write_text("old")
    (tmp_path / "m.tiktoken.json").mkdir()
    with pytest.raises(audit.AuditError, match=r"cannot write .*m\.tiktoken\.json"):
        audit.train(["abab"], merges=1).save(tmp_path / "m.tiktoken", "tiktoken")
    assert (tmp_path / "m.tiktoken").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2
