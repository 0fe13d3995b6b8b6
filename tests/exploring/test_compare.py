import json
import tracemalloc

import pytest

import audit
from audit import corpora
from audit.exploring import compare
from tests.support import GPT2, MBERT, assert_refused, available, tokaudit, tokenizer
from tests.verifying.conversions import write_ranks


@pytest.fixture
def pair(tmp_path):
    def made(name, *tokens):
        ranks = {token: id for id, token in enumerate([*(bytes([b]) for b in range(256)), *tokens])}
        return audit.load(write_ranks(tmp_path / f"{name}.tiktoken", ranks, "gpt2"))

    return {"a": made("a", b"ab", b"abc"), "b": made("b", b"bc")}


def on_texts(tokenizers, texts):
    corpus = corpora.open_corpus({"text": texts}, corpora.Reading(unaligned=True))
    return {n: f.to_dict("records") for n, f in compare.on_corpus(tokenizers, corpus, 5).items()}


@pytest.mark.slow
def test_r50k_and_gpt2_have_a_jaccard_of_1():
    done = tokaudit("compare", *available("r50k_base", GPT2), "--json")
    (row,) = json.loads(done.stdout)["overlap"]
    assert (row["jaccard"], row["shared"], row["relation"]) == (1.0, 50256, "identical")
    assert row["id_shift"] is None


def test_llama3_extends_cl100k():
    done = tokaudit("compare", *available("cl100k_base", "llama3"))
    assert done.returncode == 0
    assert "llama3 extends cl100k_base: all 100,256 tokens keep their ids" in done.stdout
    assert "27,744 only in llama3" in done.stdout


def test_special_tokens_count(tmp_path):
    ranks = {bytes([byte]): byte for byte in range(256)}
    a, same, swapped = (
        write_ranks(tmp_path / f"{place}.tiktoken", ranks, "gpt2", {"<s>": bos, "</s>": eos})
        for place, (bos, eos) in enumerate([(256, 257), (256, 257), (257, 256)])
    )
    assert json.loads(tokaudit("compare", a, same, "--json").stdout)["same_ids"] is True
    assert json.loads(tokaudit("compare", a, same, swapped, "--json").stdout)["same_ids"] is False
    said = " ".join(tokaudit("compare", a, swapped).stdout.split())
    assert "differ in 2 special tokens" in said
    assert "under the same ids" not in said


def test_cuts_and_words_by_hand(pair):
    # abc| |ab against a|bc| |a|b; then x|y twice; then abc against a|bc.
    found = on_texts(pair, ["abc ab", "xy", "abc"])
    (cuts,) = found["cuts"]
    assert (cuts["tokens_a"], cuts["tokens_b"], cuts["segments_same"]) == (6, 9, 1)
    assert (cuts["cuts_shared"], cuts["cuts_either"], cuts["cut_agreement"]) == (3, 6, 0.5)
    assert [(w["word"], w["count"], w["difference"], w["cut_b"]) for w in found["words"]] == [
        ("abc", 2, 2, "a|bc"),
        (" ab", 1, 1, " |a|b"),
    ]


@pytest.mark.slow
def test_added_spaces_are_looked_past_and_lost_text_is_left_out():
    tokenizers = {name: tokenizer(name) for name in ("r50k_base", MBERT)}
    found = on_texts(tokenizers, ["the cat, the dog", "\U0001f984\U0001f984 \u1230\u120b\u121d"])
    (cuts,) = found["cuts"]
    assert (cuts["segments"], cuts["segments_compared"], cuts["segments_same"]) == (2, 1, 1)
    assert found["words"] == []


@pytest.mark.slow
def test_the_command_on_a_corpus(pair, tmp_path):
    (tmp_path / "text.txt").write_text("abc ab\nxy\nabc\n")
    done = tokaudit("compare", pair["a"].name, pair["b"].name, "-c", tmp_path / "text.txt")
    assert "They share 50.0% of their token boundaries" in done.stdout
    assert '"ab" "abc"' in done.stdout


def test_one_tokenizer_is_refused():
    assert_refused(tokaudit("compare", "r50k_base"), "two or more")


def test_a_long_line_is_exact_and_takes_little_memory(pair):
    on_texts(pair, ["warm up"])
    repeats = 100_000
    line = "abc ab " * repeats
    tracemalloc.start()
    found = on_texts(pair, [line])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # abc| |ab| | against a|bc| |a|b| |, and the line's end is no cut.
    (cuts,) = found["cuts"]
    assert (cuts["cuts_shared"], cuts["cuts_either"]) == (4 * repeats - 1, 6 * repeats - 1)
    assert [(w["word"], w["count"]) for w in found["words"]] == [
        (" ab", repeats),
        (" abc", repeats - 1),
        ("abc", 1),
    ]
    assert peak < 40 * len(line)
