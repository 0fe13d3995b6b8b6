"""Training for several languages: by weights, and parity-aware."""

import json
import random

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit.adapters.model import Model
from audit.bpe.train import reference, ties, trainer
from audit.bpe.train.recipe import Recipe
from audit.core import spelling
from audit.core.errors import AuditError
from tests.bpe.hard import cramped
from tests.bpe.test_trainer import corpora, options
from tests.support import flores, shared


def merges(model):
    return [(merge.left, merge.right) for merge in model.merges]


def merges_of_tokenizers(texts, steer, recipe):
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
    if recipe.over_bytes:
        theirs.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    else:  # with no pre-tokenizer, this trainer would cut at white space
        theirs.pre_tokenizer = tokenizers.pre_tokenizers.Split("never", "isolated")
    tokenizers.trainers.ParityBpeTrainer(
        num_merges=recipe.merges, min_frequency=recipe.min_frequency, show_progress=False
    ).train_from_iterator(
        theirs, list(texts.values()), dev_iterators=steer and [steer[name] for name in texts]
    )
    read = spelling.unspell if recipe.over_bytes else str.encode
    return [tuple(map(read, merge)) for merge in json.loads(theirs.to_str())["model"]["merges"]]


@pytest.mark.parametrize("name", ["base", "no_dev"])
def test_the_published_parity_merges_and_totals(name):
    case = json.loads(shared("cases/training/parity-bpe.json").read_text())["cases"][name]
    texts = {language: flores(language, "dev")[:300] for language in case["dev_tokens_after"]}
    steer = {language: flores(language)[:100] for language in texts}
    recipe = Recipe(250, split="gpt2")
    model = Model(recipe, trainer.train_parity(texts, steer if case["dev_set"] else None, recipe))
    assert [[left.hex(), right.hex()] for left, right in merges(model)] == case["merges"]
    totals = {language: len(model.encode_batch(own).ids) for language, own in steer.items()}
    assert totals == case["dev_tokens_after"]


def test_parity_equals_tokenizers_on_random_corpora():
    ran_out = 0
    for seed in range(120):
        rng = random.Random(seed)

        def lines(letters, most, rng=rng):
            sizes = [rng.randint(1, 16) for _ in range(rng.randint(1, most))]
            return ["".join(rng.choices(letters, k=size)) for size in sizes]

        scripts = rng.choices(
            ["a", "ab ", "abc\n ~", "aé中😀 ", "b\0\x7f\xad!"], k=rng.randint(1, 5)
        )
        texts = {str(i): lines(letters, rng.choice([1, 9])) for i, letters in enumerate(scripts)}
        steer = {str(i): lines(letters + "z", 3) for i, letters in enumerate(scripts)}
        steer = rng.choice([steer, steer, None, dict.fromkeys(texts, ("ab ab",))])
        kind = rng.choice(
            [{"split": "gpt2"}, {"split": "gpt2"}, {"base": "chars", "split": "none"}]
        )
        recipe = Recipe(rng.choice([10, 200]), min_frequency=rng.choice([0, 1, 2]), **kind)
        ours = merges(Model(recipe, trainer.train_parity(texts, steer, recipe)))
        assert ours == merges_of_tokenizers(texts, steer, recipe), seed
        ran_out += len(ours) < recipe.merges
    assert 20 < ran_out < 100


@pytest.mark.slow
def test_parity_equals_tokenizers_on_six_languages():
    names = ["eng_Latn", "zho_Hans", "amh_Ethi", "tam_Taml", "rus_Cyrl", "fra_Latn"]
    texts = {name: flores(name, "dev")[: 150 if name != "amh_Ethi" else 5] for name in names}
    steer, recipe = {name: flores(name)[:60] for name in names}, Recipe(2500, split="gpt2")
    ours = merges(Model(recipe, trainer.train_parity(texts, steer, recipe, jobs=2)))
    assert ours == merges_of_tokenizers(texts, steer, recipe)


@settings(max_examples=60)
@given(own=st.lists(corpora, min_size=1, max_size=4), options=options, steers=st.booleans())
def test_parity_equals_its_twin(own, options, steers):
    steer = [["ab", *texts[:1], *own[0][1:2]] for texts in own] * steers
    texts, recipe = dict(enumerate(own)), Recipe(**options)
    with cramped(3):
        learned = trainer.train_parity(texts, dict(enumerate(steer)) or None, recipe)
    assert learned == reference.train_parity(own, steer, recipe)


@pytest.mark.parametrize("steer", [{"en": ["a"]}, {"en": ["a"], "pl": [""]}])
def test_a_language_without_steering_text_is_refused(steer):
    with pytest.raises(AuditError, match="no steering text for pl"):
        trainer.train_parity({"en": ["ab"], "pl": ["cd"]}, steer, Recipe(merges=1))


@settings(max_examples=40)
@given(
    own=st.lists(st.tuples(corpora, st.integers(0, 3)), max_size=3),
    options=options,
    rule=st.sampled_from(list(ties.RULES)),
)
def test_a_whole_weight_repeats_the_text(own, options, rule):
    texts = {"plain": ["abab"]} | {str(i): lines for i, (lines, _) in enumerate(own)}
    weights = {"plain": 1} | {str(i): n for i, (_, n) in enumerate(own) if n}
    recipe = Recipe(ties=rule, **options)
    repeated = ["abab", *(line for lines, n in own for line in lines * n)]
    assert trainer.train_weighted(texts, weights, recipe) == reference.train(repeated, recipe)


def test_fractions_of_a_weight():
    texts, weights = (
        {"a": ["ab"] * 5, "c": ["cd"] * 2, "e": ["ef"] * 3},
        {"a": 0.3, "c": 1, "e": 0.001},
    )

    def counts(**options):
        recipe = Recipe(merges=9, **options)
        model = Model(recipe, trainer.train_weighted(texts, weights, recipe))
        return [(merge.left, merge.count) for merge in model.merges]

    assert counts() == [(b"c", 2), (b"a", 2), (b"e", 1)]
    assert counts(min_frequency=2) == [(b"c", 2)]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"pl": 2}, "pl"),
        ({"en": 0}, "every weight is 0"),
        *(
            ({"en": weight}, "the weight of en")
            for weight in (-1, 1e-9, 1e9, float("nan"), float("inf"), "2", True, None)
        ),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(AuditError, match=message):
        audit.train({"en": ["ab"]}, weights=weights, merges=1)


def test_weights_that_would_overflow_a_count_are_refused():
    texts = {"a": ["a " * 200_000], "b": ["b"]}
    with pytest.raises(AuditError, match="too far apart"):
        trainer.train_weighted(texts, {"a": 1e6, "b": 1e-6}, Recipe(merges=1))
