import itertools
import json
import math
import tomllib
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import audit
from audit.analyses.glitch import Glitch, evidence
from audit.core import cache as results_cache
from audit.core import versions
from audit.exploring import scan
from audit.report.sections import glitch as report
from audit.vocabulary.columns import characters, lineage, reach
from audit.vocabulary.columns import signals as score
from audit.vocabulary.columns.packed import Packed
from audit.vocabulary.examined import Examined
from tests.support import MBERT, PYTHIA, ROOT, T5, XLMR, available, flores, shared, tokenizer

slow = pytest.mark.slow
# As in the docs: the size of each published list, and its recall with and without word lists.
RECALLS = {
    "gpt2": (25, 23, 23),
    "solidgold": (117, 92, 76),
    "olmo2": (76, 53, 48),
    "llama3": (75, 70, 62),
    "o200k": (50, 49, 49),
    "qwen2": (46, 43, 40),
}


def run(tokenizers, texts, **options):
    options = {"analyses": ["glitch"], "jobs": 1} | options
    return audit.run(tokenizers=tokenizers, corpus={"eng": texts}, **options)


def published(name):
    return json.loads(shared(f"cases/glitch/{name}.json").read_text())


@cache
def examined(spec):
    return Examined.of(tokenizer(spec), use_words=True)


@cache
def r50k():
    return run(available("r50k_base"), ["Plain words, and  SolidGoldMagikarp twice."] * 2)


def unreachable(spec):
    tok = tokenizer(spec)
    flaws = [flaw for flaw in reach.flaws(tok) if flaw.kind == "unreachable"]
    return {tok.token_bytes(flaw.id).decode(): flaw for flaw in flaws}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("r50k_base", [0, 216, 13]),
        ("cl100k_base", [0, 645, 13]),
        ("o200k_base", [12, 1434, 13]),
        (PYTHIA, [221, 369, 0]),
    ],
)
def test_structural_counts(spec, expected):
    kinds = Counter(flaw.kind for flaw in reach.flaws(tokenizer(spec)))
    assert [kinds["unreachable"], kinds["partial"], kinds["unused_byte"]] == expected


def test_a_context_can_give_what_its_own_text_does_not():
    flaws = unreachable("o200k_base")
    assert flaws[" I'"].id in tokenizer("o200k_base").encode(" I'M")
    assert all(flaw.in_context for flaw in flaws.values())


def test_added_tokens_hide_the_runs_of_spaces_that_training_made():
    flaw = unreachable(PYTHIA)["  "]
    assert flaw.in_context is False
    assert "token 50276" in flaw.reason


def test_word_marks_are_not_flaws():
    assert set(unreachable(T5)) == {" ", " Its", " mes"}
    # A fallback byte is unreachable exactly where its character has a token of its own.
    mistral = tokenizer("mistral-v1")
    lost = {flaw.id for flaw in unreachable("mistral-v1").values() if not flaw.in_context}
    assert len(lost) > 90
    assert lost <= mistral.vocabulary.byte_fallback


@slow
@pytest.mark.parametrize(("spec", "count"), [(XLMR, 10), (MBERT, 7025), ("mistral-v1", 138)])
def test_no_token_that_real_text_gives_is_said_to_be_out_of_reach(spec, count):
    tok = tokenizer(spec)
    lost = [flaw.id for flaw in reach.flaws(tok) if flaw.in_context is False]
    languages = [path.stem for path in shared("data/flores200_dataset/devtest").iterdir()]
    ids = tok.encode_batch([text for name in languages for text in flores(name)[:100]]).ids
    assert len(lost) == count
    assert not np.isin(ids, lost).any()


def test_a_mark_at_the_end_of_words_is_no_flaw(tmp_path):
    tokens = ["a", "b", "q", "a</w>", "b</w>", "q</w>", "ab", "ab</w>", "ba</w>"]
    model = {
        "type": "BPE",
        "vocab": {token: id for id, token in enumerate(tokens)},
        "merges": ["a b", "a b</w>"],
        "end_of_word_suffix": "</w>",
    }
    document = {"version": "1.0", "model": model, "pre_tokenizer": {"type": "Whitespace"}}
    (tmp_path / "tokenizer.json").write_text(json.dumps(document))
    assert set(unreachable(str(tmp_path))) == {"ba "}


def recall(listed):
    spec = listed["tokenizer"]
    full = examined(str(shared(spec)) if spec.endswith(".gguf") else spec)
    plain = replace(full, signals=replace(full.signals, word=np.zeros_like(full.signals.word)))
    tops = [one.candidates(np.zeros_like(full.tokens.lengths)).ids for one in (full, plain)]
    assert len(tops[0]) <= 0.02 * len(full.tokens) + 1
    return (len(listed["ids"]), *(int(np.isin(top, listed["ids"]).sum()) for top in tops))


def documented(figures):
    return "| {} | {} | {} |\n".format(*figures) in (ROOT / "docs/analyses.md").read_text("utf-8")


@pytest.mark.parametrize("name", RECALLS)
def test_the_recalls_on_the_lists_of_the_tuning(name):
    assert recall(published(name)) == RECALLS[name]
    assert documented(RECALLS[name])


@slow
def test_the_recalls_on_unseen_lists_are_the_stated_ones():
    """For measuring only. Choose no signal or weight by these lists, or by what is missed."""
    paths = shared("cases/glitch-unseen").glob("*.json")
    rows = [recall(json.loads(path.read_text())) for path in paths]
    total = tuple(map(sum, zip(*rows, strict=True)))
    assert total == (report.UNSEEN_LISTED, report.UNSEEN_FOUND[True], report.UNSEEN_FOUND[False])
    assert all(map(documented, [*rows, total]))


@slow
@pytest.mark.parametrize(
    ("words", "recalls"), [(True, [23, 92, 53, 71, 49, 43]), (False, [23, 76, 48, 63, 49, 40])]
)
def test_the_recalls_hold_on_the_default_corpus(words, recalls):
    specs = available("r50k_base", "cl100k_base", "llama3", "o200k_base", "qwen2")
    table = audit.run(specs, "udhr", ["glitch"], glitch={"words": words}, jobs=1).tables["glitch"]
    for listed, recall in zip(map(published, RECALLS), recalls, strict=True):
        rows = table[(table.tokenizer == listed["tokenizer"]) & (table.evidence == "vocabulary")]
        assert rows.token_id.isin(listed["ids"]).sum() == recall


def test_what_characters_say():
    texts = ["天天中彩票", " 天天app彩票", "뛩", "가", "𨚕", "😀", "𝐀", "龘", "龘a", " ประเทศ", "é"]
    tokens = [text.encode() for text in texts]
    for signal, expected in {
        characters.are_phrases: ["天天中彩票"],
        characters.are_rare: ["뛩", "𨚕"],
        characters.have_long_letters: [" ประเทศ"],
    }.items():
        assert list(itertools.compress(texts, signal(tokens))) == expected


def test_surprise_matches_the_plain_twin():
    tokens = list(tokenizer("r50k_base").vocabulary.ordinary.values())[:21_000]

    def trigrams(token):
        padded = (None, None, *token)
        return [padded[at : at + 3] for at in range(len(token))]

    def counted(grams):
        return Counter(grams) + Counter(gram[:2] for gram in grams)

    everywhere, expected = counted([gram for token in tokens for gram in trigrams(token)]), []
    for token in tokens[::7]:
        own = counted(trigrams(token))
        odds = [
            (everywhere[g[:2]] - own[g[:2]] + 256 * 0.05) / (everywhere[g] - own[g] + 0.05)
            for g in trigrams(token)
        ]
        expected.append(sum(max(math.log2(x) - score.FREE_BITS, 0) for x in odds))
    assert score.surprise(Packed.of(tokens))[::7] == pytest.approx(expected)


@pytest.mark.parametrize("base", ["bytes", "chars"])
def test_parents_are_the_merges_that_training_made(base):
    model = audit.train(flores("rus_Cyrl")[:200] + ["aaaaaaa ==== ="] * 9, merges=500, base=base)
    tokens = Packed.of(list(model.vocabulary.tokens))
    found = lineage.parents(tokens, over_bytes=base == "bytes").tolist()
    assert found[-500:] == [[merge.left_id, merge.right_id] for merge in model.merges]
    assert {tuple(pair) for pair in found[:-500]} == {(lineage.BASE, lineage.BASE)}


@pytest.mark.parametrize("spec", ["r50k_base", pytest.param("llama3", marks=slow)])
def test_the_encoder_and_the_hashes_find_the_same_parents(spec):
    vocabulary = tokenizer(spec).vocabulary
    tokens = Packed.of(vocabulary.tokens[: min(vocabulary.special.values())])
    assert lineage.parents(tokens, True).tolist() == lineage.by_hashes(tokens, True).tolist()


def test_llama3_has_588_tokens_that_no_merge_builds():
    signals = examined("llama3").signals
    assert signals.unbuilt.sum() == 588
    assert 100827 in signals.ids[signals.unbuilt]


def test_a_vocabulary_that_is_no_bpe_gets_no_merge_signals():
    result = run(available(T5), ["text"])
    assert not result.tables["glitch"].reason.str.contains("merge").any()
    assert any("no history of merges" in note for note in result.sections["glitch"].notes)


@pytest.mark.parametrize("use_words", [True, False])
@pytest.mark.parametrize("lines", [1, 1012])
def test_a_planted_token_comes_out_on_top(use_words, lines):
    model = audit.train(flores("eng_Latn", "dev") + [" petertodd"] * 200, vocab_size=2000)
    table = run([model], flores("eng_Latn")[:lines], glitch={"words": use_words}).tables["glitch"]
    assert (
        " petertodd" in table[(table.evidence == "vocabulary") & (table["rank"] <= 3)].token.values
    )


def test_the_table():
    table = r50k().tables["glitch"]
    assert table.evidence.value_counts().to_dict() == {"vocabulary": 1005, "structure": 229}
    for _, rows in table.groupby("evidence"):
        assert rows["rank"].tolist() == list(range(1, len(rows) + 1))
    assert table[table.evidence == "vocabulary"].score.is_monotonic_decreasing
    assert table.reason.str.len().min() > 20
    tok = tokenizer("r50k_base")
    assert list(map(bytes.fromhex, table.token_hex)) == list(map(tok.token_bytes, table.token_id))
    rows = table.set_index("token")
    assert rows.family["GoldMagikarp"] == rows.family[" SolidGoldMagikarp"] == " SolidGoldMagikarp"
    assert rows.corpus_count[[" SolidGoldMagikarp", "GoldMagikarp"]].tolist() == [2, 0]
    assert "a step to “ RandomRedditorWithNo”, 1 merge later" in rows.reason[" RandomRedditor"]


def test_rarity_puts_every_token_in_one_band():
    counts = {" cat": 1, " dog": 9, " cow": 10, " hen": 99, " pig": 100}
    text = "".join(word * count for word, count in counts.items())
    rarity = run(available("r50k_base"), [text]).tables["glitch_rarity"]
    assert rarity.tokens.tolist() == [50_256 - 5, 2, 2, 1]
    assert rarity.share.sum() == pytest.approx(1)


def test_token_text_is_safe():
    table = r50k().tables["glitch"]
    assert {r"\xff", r"\xe2\x80", r"\u200b\u200b"} <= set(table.token)
    assert all(map(str.isprintable, [*table.token, *table.reason, *table.family.dropna()]))


def test_the_report_says_candidate_and_gives_the_recall():
    section = r50k().sections["glitch"]
    assert "candidates" in section.findings[0]
    assert "88 of 156" in section.notes[0]


def test_the_word_lists_are_no_extra_and_only_the_option_turns_them_off():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert any(requirement.startswith("wordfreq") for requirement in project["dependencies"])
    plain = run(available("r50k_base"), ["text"], glitch={"words": False})
    assert "97 of 156" in plain.sections["glitch"].notes[0]
    ids = published("solidgold")["ids"]
    assert [one.tables["glitch"].token_id.isin(ids).sum() for one in (r50k(), plain)] == [92, 76]


def test_a_token_that_the_corpus_uses_falls():
    found, id = examined("r50k_base"), 43453

    def rank(count):
        counts = np.zeros_like(found.tokens.lengths)
        counts[id] = count
        return [*found.candidates(counts).ids.tolist(), id].index(id)

    assert rank(0) < rank(10) < rank(1000) < rank(10**6) == found.listed


def test_the_corpus_can_prove_a_token_reachable():
    flaw = unreachable(PYTHIA)["  "].seen()
    assert flaw.in_context
    assert flaw.reason.endswith("but the corpus gives it")


def test_families_follow_starts_and_ends():
    tokens = dict(enumerate([b"reportprint", b"embedreportprint", b"embed", b"port", b"other"]))
    assert evidence.families(tokens) == {0: 1, 1: 1, 2: 1, 3: 3, 4: 4}


def test_the_docs_example_of_a_scan():
    flag = scan.flags(tokenizer("r50k_base"), Glitch())[43453]
    assert flag.reason.startswith("candidate 6: 62 bits of surprise")


def test_the_cache_key_holds_the_version_of_the_word_lists(monkeypatch):
    def key(version):
        monkeypatch.setitem(versions.libraries(), "wordfreq", version)
        return results_cache.key("glitch")

    monkeypatch.setattr(versions, "counting", versions.counting.__wrapped__)
    assert key("3.1.1") == key("3.1.1") != key("3.2")


def test_shard_size_changes_nothing():
    texts = flores("eng_Latn")[:200]
    model = audit.train(texts[:100], merges=300)
    whole, sharded = (run([model], texts, shard_bytes=size).tables for size in (10**8, 2000))
    for name, frame in whole.items():
        pd.testing.assert_frame_equal(frame, sharded[name])


@pytest.mark.parametrize(
    ("texts", "options"),
    [
        (["abab"], {"merges": 0}),
        (["abab"], {"merges": 0, "base": "chars"}),
        (["abab é"], {"merges": 2, "base": "chars"}),
        (["x" * 5000], {"merges": 12, "split": "none"}),
    ],
)
def test_odd_models_and_unseen_characters(texts, options, tmp_path):
    result = run([audit.train(texts, **options)], ["abab z😀"])
    assert result.tables["glitch_summary"].unreachable.tolist() == [0]
    assert result.write(tmp_path).exists()
