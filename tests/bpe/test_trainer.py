import itertools
import json
from collections import Counter
from contextlib import contextmanager

import pytest
import rustbpe
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken import _educational

import audit
from audit.bpe.split import patterns, scan, splitter
from audit.bpe.train import compiled, reference, ties, trainer, words
from audit.bpe.train.recipe import Recipe
from audit.core import limits, spelling
from audit.core.progress import Progress
from tests.bpe.hard import cramped, shuffled_texts
from tests.support import flores

GPT2 = patterns.NAMED["gpt2"]
THREE_SCRIPTS = pytest.mark.parametrize("language", ["eng_Latn", "hin_Deva", "zho_Hans"])

_letters = st.sampled_from(["a", "ab", "abc ", "a\0 ", "aé中😀 ", "ab12 \n"])
corpora = _letters.flatmap(lambda letters: st.lists(st.text(letters, max_size=40), max_size=8))
options = st.fixed_dictionaries(
    {
        "merges": st.sampled_from([0, 3, 20, 200]),
        "base": st.sampled_from(["bytes", "chars"]),
        "split": st.sampled_from(["gpt2", "o200k", "words", "none", "[ab]+"]),
        "min_frequency": st.sampled_from([1, 1, 0, 2, 3]),
        "max_token_length": st.sampled_from([None, None, 1, 3, 9]),
        "seed": st.sampled_from([0, 1, 2**70]),
    }
)


def assert_equals_reference(texts, recipe, floor):
    with cramped(floor):
        assert trainer.train(texts, recipe) == reference.train(texts, recipe)


@pytest.mark.parametrize("rule", ties.RULES)
@settings(max_examples=30)
@given(texts=corpora, options=options, floor=st.sampled_from([0, 3, 100]))
def test_random_corpora_give_the_references_merges(rule, texts, options, floor):
    assert_equals_reference(texts + texts[::3], Recipe(ties=rule, **options), floor)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ties.RULES)
@settings(max_examples=200)
@given(texts=corpora, options=options, floor=st.sampled_from([0, 3, 100]))
def test_many_random_corpora_give_the_references_merges(rule, texts, options, floor):
    assert_equals_reference(texts + texts[::3], Recipe(ties=rule, **options), floor)


@pytest.mark.parametrize("rule", ties.RULES)
@pytest.mark.parametrize("base", ["bytes", "chars"])
def test_ties_between_tokens_with_a_long_common_start(rule, base):
    stems = ["internationalisé", "internationalisé\0", "internationalizé"]
    texts = [stem + end for stem in stems for end in ("a", "b", "ab", "中", "\0")] + stems * 3
    assert_equals_reference(texts, Recipe(merges=99, ties=rule, base=base, split="none"), 0)


def spelled_merges(texts, count, rule):
    model = audit.train(texts, merges=count, ties=rule, split="gpt2")
    return [(merge.left, merge.right) for merge in model.merges]


def merges_of_tokenizers(texts, count):
    level = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
    theirs.pre_tokenizer = level
    settings = {"initial_alphabet": level.alphabet(), "show_progress": False}
    theirs.train_from_iterator(
        texts, tokenizers.trainers.BpeTrainer(vocab_size=256 + count, **settings)
    )
    listed = json.loads(theirs.to_str())["model"]["merges"]
    return [tuple(map(spelling.unspell, merge)) for merge in listed]


@THREE_SCRIPTS
def test_merge_for_merge_with_tokenizers(language):
    texts = flores(language)
    assert spelled_merges(texts, 3000, "huggingface") == merges_of_tokenizers(texts, 3000)


@THREE_SCRIPTS
def test_merge_for_merge_with_rustbpe(language):
    texts, theirs = flores(language), rustbpe.Tokenizer()
    theirs.train_from_iterator(iter(texts), 256 + 2000, pattern=GPT2)
    tokens = [bytes(t) for t, _ in sorted(theirs.get_mergeable_ranks(), key=lambda row: row[1])]
    assert [a + b for a, b in spelled_merges(texts, 2000, "rustbpe")] == tokens[256:]


@THREE_SCRIPTS
def test_merge_for_merge_with_tiktokens_teaching_trainer(language):
    text = "\n".join(flores(language)[:12])
    tokens = list(_educational.bpe_train(text, 256 + 150, GPT2, visualise=None))
    assert [a + b for a, b in spelled_merges([text], 150, "first-seen")] == tokens[256:]


@pytest.mark.parametrize(("rule", "step"), [("first-seen", 16), ("rustbpe", 156)])
def test_a_wrong_tie_rule_fails_the_comparison(rule, step):
    texts = flores("eng_Latn", "dev")
    both = zip(spelled_merges(texts, 200, rule), merges_of_tokenizers(texts, 200), strict=True)
    assert next(n for n, (ours, theirs) in enumerate(both, 1) if ours != theirs) == step


@pytest.mark.parametrize("pattern", ["gpt2", r"\S+"])
def test_the_result_does_not_depend_on_jobs(pattern, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_BYTES", 5000)
    texts = [text for code in ("eng_Latn", "rus_Cyrl", "tha_Thai") for text in flores(code)[:300]]
    one, four = (audit.train(iter(texts), merges=2000, split=pattern, jobs=n) for n in (1, 4))
    assert one.learned == four.learned


def test_one_long_text_among_short_ones_keeps_its_turn():
    texts = ["ab " * 100_000, "cd " * (6 * scan.BLOCK_BYTES) + "x", "ef"]
    counted = words.of_texts(texts, GPT2, 2, lambda _: None).counts()
    assert list(counted) == [b"ab", b" ab", b" ", b"cd", b" cd", b" x", b"ef"]


def test_words_are_counted_in_first_seen_order():
    texts = [text.encode("utf-8", "replace").decode() for text in shuffled_texts(5000)]
    expected = Counter(word.encode() for text in texts for word in splitter.pieces(GPT2, text))
    assert list(trainer.count_words(texts, Recipe(1, split="gpt2")).items()) == list(
        expected.items()
    )
    assert trainer.count_words([], Recipe(merges=1)) == {}


@pytest.mark.parametrize("base", ["bytes", "chars"])
def test_counts_of_shards_give_the_model_of_the_whole(base):
    texts, recipe = shuffled_texts(900), Recipe(merges=500, base=base)
    shards = [trainer.count_words(texts[i : i + 300], recipe).items() for i in (0, 300, 600)]
    learned = trainer.train_on_counts(itertools.chain(*shards), recipe)
    assert learned == trainer.train(texts, recipe)


def test_counts_of_petabytes_do_not_overflow():
    learned = trainer.train_on_counts([(b"aaa", 10**15), (b"ab", 10**15 + 1)], Recipe(merges=9))
    assert [step.frequency for step in learned.steps] == [2 * 10**15, 10**15 + 1, 10**15]


def test_too_many_distinct_words_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "DISTINCT_WORD_BYTES", 1 << 20)
    assert audit.train(["the same words"] * 200_000, merges=1).merges
    with pytest.raises(audit.AuditError, match="distinct words"):
        audit.train(map(str, range(200_000)), merges=1, split="gpt2")


def test_options_beyond_any_machine_word_are_harmless():
    assert audit.train(["abab"], min_frequency=10**30).merges == []
    assert len(audit.train(["abab"], merges=10**30, max_token_length=10**30).merges) == 2


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_text_that_is_no_string_is_refused(jobs):
    with pytest.raises(audit.AuditError, match="must be a str"):
        audit.train(["text", b"bytes"], merges=1, jobs=jobs)


@pytest.mark.parametrize(
    ("digits", "expected"),
    [("single", "1 2 3 4 5"), ("left3", "123 45"), ("right3", "12 345"), ("free", "12345")],
)
def test_digit_handling(digits, expected):
    model = audit.train(["12345"], merges=99, digits=digits)
    assert [model.decode([id]) for id in model.encode("12345")] == expected.split()


def test_progress_adds_up_to_the_texts_and_the_merges(monkeypatch):
    stages = {}

    class Recorder(Progress):
        @contextmanager
        def stage(self, title, total=None):
            yield stages.setdefault((title, total), []).append

    monkeypatch.setattr(compiled, "STRIDE", 1000)
    trainer.train(shuffled_texts(500), Recipe(merges=300), progress=Recorder())
    totals = {stage: sum(steps) for stage, steps in stages.items()}
    assert totals == {("Counting words", None): 500, ("Learning merges", 300): 300}
    assert max(stages["Learning merges", 300]) < 30
