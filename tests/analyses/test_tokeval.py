"""The measures that we share with TokEval: its published figures, and sums done by hand."""

import json
import math
import re

import pytest

import audit
from tests.support import available, flores, shared

SPECS = ["openai-community/gpt2", "llama3", "google-bert/bert-base-uncased"]


@pytest.mark.parametrize("spec", SPECS)
def test_the_published_figures(spec):
    case = json.loads(shared("cases/tokeval.json").read_bytes())
    names = {name: name.replace("cmn_Hani", "zho_Hans") for name in case["protocol"]["languages"]}
    corpus = {
        name: [re.sub(" +", " ", line).strip() for line in flores(code, "dev")[:250]]
        for name, code in names.items()
    }
    tables = audit.run(available(spec), corpus, ["fertility", "vocabulary"], jobs=1).tables
    expected, (row,) = case["tokenizers"][spec], tables["fertility_compression"].itertuples()
    found = {
        "bytes_per_token": round(row.bytes_per_token, 3),
        "tokens_per_line": round(row.tokens_per_segment, 1),
        "gini_per_byte": round(row.gini_per_byte, 4),
        "gini_per_line": round(row.gini_per_segment, 4),
        "utf8_complete": round(1 - row.cut_character_rate, 3),
    }
    assert found == {name: expected[name] for name in found}
    by_language = tables["fertility"].set_index("language").bytes_per_token.round(2)
    assert by_language.to_dict() == expected["bytes_per_token_by_language"]
    (usage,) = tables["merge_usage"].to_dict("records")
    if (shares := expected["merge_usage"]) is None:
        assert math.isnan(usage["active"])
        assert "not a BPE" in usage["reason"]
    else:
        assert usage["merge_tokens"] == shares.pop("merge_tokens")
        assert {name: round(100 * usage[name], 2) for name in shares} == shares


def test_merge_usage_by_hand():
    model = audit.train(["abc", "abc", "xy"], merges=3)  # ab, abc, xy
    tables = audit.run([model], {"eng": ["abc"]}, ["vocabulary"], jobs=1).tables
    (row,) = tables["merge_usage"].itertuples()
    assert (row.merge_tokens, row.active, row.rare) == (3, 1 / 3, 0)
    assert (row.uncommon, row.unseen, row.scaffold) == (1 / 3, 1 / 3, 1 / 3)


def test_split_characters_by_hand():
    model = audit.train(["é", "é", "\u0800", "\u0801"], merges=2)  # é, and two bytes of U+0800
    corpus = {"eng": ["aé\u0800😀", "ñ", ""], "pol": ["ab", "é", "ż"]}
    table = audit.run([model], corpus, ["fertility"], jobs=1).tables["fertility"]
    assert table.split_character_rate.tolist() == [3 / 5, 0]


def test_bigram_entropy_by_hand():
    # a is followed by b, b, b and c; b by a, a and a; c by too few.
    corpus = {"eng": ["ababab", "bac", "ca"], "pol": ["x", "y", "z"]}
    table = audit.run([audit.train("ab", merges=0)], corpus, ["entropy"], jobs=1).tables["entropy"]
    english, polish = table.itertuples()
    bits = -(0.75 * math.log2(0.75) + 0.25 * math.log2(0.25))
    assert (english.bigrams, english.bigrams_scored) == (8, 7)
    assert english.bigram_entropy == pytest.approx(4 * bits / 7)
    assert english.bigram_bits == pytest.approx(4 * bits / 8)
    assert math.isnan(polish.bigram_entropy)
    assert polish.reason


def test_shards_change_none_of_them():
    corpus = {name: flores(name)[:120] for name in ("eng_Latn", "tam_Taml", "pol_Latn")}
    specs, names = available("r50k_base", "mistral-v1"), ["fertility", "entropy", "vocabulary"]
    one, two = (
        audit.run(specs, corpus, names, sample_bytes=30_000, shard_bytes=size, jobs=1).tables
        for size in (None, 20_000)
    )
    assert [name for name in one if not one[name].equals(two[name])] == []
    assert 0 < one["entropy"].segments.max() < 120
