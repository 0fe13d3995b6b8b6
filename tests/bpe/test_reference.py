import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import audit
from audit.adapters.model import Model
from audit.bpe.train import reference
from audit.bpe.train.recipe import Recipe
from tests.support import DATA, shared, tokenizer


def plain(texts, **options):
    recipe = Recipe(**options)
    return Model(recipe, reference.train(texts, recipe))


TRAINERS = pytest.mark.parametrize("train", [plain, audit.train], ids=["reference", "public"])


def results(model):
    return [(merge.left + merge.right).decode() for merge in model.merges]


def pieces(model, text):
    return [model.token_bytes(id).decode() for id in model.encode(text)]


@TRAINERS
def test_published_berry_run_is_reproduced_in_full(train):
    case = json.loads(shared("cases/berry.json").read_text())
    options = {key: case[key] for key in ("base", "split", "ties")}
    model = train([case["corpus"]], merges=30, **options)

    assert model.after(0).vocab_size == case["starting_symbols"]
    assert len(set(model.bpe.pieces(case["corpus"]))) == case["distinct_words"]
    assert [
        {
            "left": merge.left.decode(),
            "right": merge.right.decode(),
            "count": merge.count,
            "vocab_size": model.after(number).vocab_size,
        }
        for number, merge in enumerate(model.merges, 1)
    ] == case["merges"]
    assert sum(merge.tied > 0 for merge in model.merges) == case["merges_decided_by_a_tie"]
    for step, count in case["strawberry_pieces_after"].items():
        assert len(model.after(int(step)).encode(" strawberry")) == count
    for fate in case["fates"]:
        assert pieces(model, fate["word"]) == fate["toy"]
        assert pieces(tokenizer("o200k_base"), fate["word"]) == fate["o200k_base"]


@TRAINERS
@pytest.mark.parametrize("base", ["bytes", "chars"])
@pytest.mark.parametrize(
    ("rule", "order"),
    [
        ("first-seen", "mn yz cd"),
        ("huggingface", "cd mn yz"),
        ("rustbpe", "cd mn yz"),
        ("sentencepiece", "cd mn yz"),
        ("subword-nmt", "yz mn cd"),
    ],
)
def test_each_tie_rule_takes_its_own_order(train, base, rule, order):
    assert results(train(["mn", "yz", "cd"], merges=3, ties=rule, base=base)) == order.split()


@TRAINERS
def test_huggingface_numbers_the_space_after_letters_and_rustbpe_before(train):
    assert results(train([" a", "zz"], merges=1, ties="huggingface")) == ["zz"]
    assert results(train(["zz", " a"], merges=1, ties="rustbpe")) == [" a"]


@TRAINERS
def test_first_seen_follows_the_corpus_as_now_segmented(train):
    assert results(train(["no", "not", "oth", "ot"], merges=4)) == ["ot", "no", "not", "oth"]


@TRAINERS
def test_overlapping_pairs_are_counted(train):
    assert train(["aaa"], merges=1).merges[0].count == 2


@TRAINERS
def test_training_stops_at_each_limit(train):
    texts = ["abc abc abd"]
    assert train(texts, vocab_size=258).vocab_size == 258
    assert results(train(texts, min_frequency=3)) == ["ab"]
    assert results(train(texts, merges=99)) == ["ab", "abc", " abc", " ab", " abd"]


def test_unseen_character_is_the_vocabulary_size_plus_its_code_point():
    model = audit.train(["abab"], merges=1, base="chars")
    assert model.encode("abz🍓") == [2, 3 + ord("z"), 3 + ord("🍓")]


@given(
    base=st.sampled_from(["bytes", "chars"]),
    split=st.sampled_from(["gpt2", "cl100k", "o200k", "words", "none", r"[ab]+"]),
    text=st.text(),
)
def test_any_text_round_trips(base, split, text):
    model = audit.train(["a banana, a bandana"], merges=6, base=base, split=split)
    assert model.decode(model.encode(text)) == text


def test_a_saved_model_loads_whole(tmp_path):
    model = audit.train(["żółw żółty"], merges=5, base="chars", special_tokens=["<end>"])
    model.save(tmp_path / "model.json")
    loaded = audit.load(tmp_path / "model.json")
    assert loaded.merges == model.merges
    assert loaded.encode("żółw<end>?", allowed_special="all") == model.encode(
        "żółw<end>?", allowed_special="all"
    )


def test_version_1_of_the_model_format_stays_readable():
    model = audit.load(DATA / "model-v1.json")
    assert results(model) == ["lo", "low", " low"]
    assert pieces(model, "low lower") == ["low", " low", "e", "r"]
    assert model.vocabulary.special == {"<end>": 11}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "a place to stop"),
        ({"merges": 1, "vocab_size": 300}, "Give one"),
        ({"merges": -1}, "at least 0"),
        ({"vocab_size": 100}, "at least 256"),
        ({"merges": 1, "ties": "hugingface"}, "Did you mean 'huggingface'"),
        ({"merges": 1, "split": "gtp2"}, "Did you mean 'gpt2'"),
        ({"merges": 1, "split": "(a"}, "does not compile"),
        ({"merges": 1, "jobs": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(audit.AuditError, match=message):
        audit.train(["text"], **options)
