"""bpe.js against the Python trainer: every merge, count and tie."""

import itertools
import json
import random
import sys

import numpy as np
import pytest

import audit
from audit.adapters import model_file
from audit.bpe.split import patterns, splitter, unicode
from audit.bpe.train import ties
from audit.bpe.train.recipe import BASES
from audit.core.tokenizer import well_formed
from tests.report.playground import node
from tests.support import ROOT, encode_cases, flores, shared

CORPORA = {
    "prose": (ROOT / "audit/report/playground/sample.txt").read_text("utf-8"),
    "code": (
        "def parseHTTPHeader(line):\r\n\tif line[:4] == 'HTTP':  # IT'S 1234567\r\n\t\treturn "
        'None\r\n\r\n    path = "a/b//c\\n";\n    return {path: line[1000:2048]}  \n\n  '
    ),
    "emoji": "👩‍👩‍👧 👩‍💻 👨‍💻👩‍👩‍👦 🏳️‍🌈 👍🏽👍🏿 👍 🇵🇱🇵🇹🇵🇱 ❤️‍🔥 ❤️ 1️⃣2️⃣ 👨‍👩‍👧‍👦",
    "marks": "re\u0301sume\u0301 résumé \u0301e a\u0323\u0302 ậ किताब किताबें कि مُدَرِّس مَدْرَسَة น้ำ น้ำแข็ง",
    "cjk": "灯台の光が海を照らす。灯台守は毎晩、光を見る。\u3000灯塔的光照着海。등대 등불 𠮷野𠮷田",
    "no repetition": "".join(map(chr, [*range(0x7E, 0x20, -1), 0x20, *range(0x3B1, 0x3C9)])),
    # By UTF-16 unit the astral characters come before U+E000 to U+FFFF; by code point, after.
    "string order": "\uff21\uff22 \U00010400\U00010401 \ue000\uffff 😀\uff21 \uff21😀",
    "white space": (
        "\ufeffa\ufeffb a\x85b a\x1cb\x1f a\u180eb a\u200bb \xa0a\xa0\xad\u2028a\x0bb\x00\x00\x7f "
    ),
    "surrogates": "a\ud83d b\ude00 \ude00\ud83d a\ufffd \ud83d\ude00a\ud83d",
    # Letters and digits of Unicode 15.1, 16.0 and 17.0, where engines differ.
    "new characters": "a\U0002ebf0b a\u1c89b 1\U00010d402 \ua7ce's a\ua7ceb a\U000323b0b x'ſ X'Ll",
    "runs": "aaaaaaa aaaa aaa abababab ababa bbaabb no not oth ot",
    "object keys": "__proto__ constructor toString __proto__ 10 2 1",
    "one character": "a",
    "empty": "",
}
PROBE = " the unseen ж𝔘\ufeff aaaaa\ud83d"
TRICKY = [
    *"aabbAsStl'  \n\r\t/.12",
    *"\x1c\x85\xa0\xad\ufeff\u0301\u200dſǅʰ中\uff21٣\ua7ce😀\ud83d",
]


def everything(merges):
    return [
        {"merges": merges, "base": base, "split": name, "ties": rule}
        for base, name, rule in itertools.product(BASES, node.SPLITS, ties.LIBRARY_RULES)
    ]


def assert_same_runs(runs):
    jobs = [{"text": text, "options": opts, "probe": text[:200] + PROBE} for text, opts in runs]
    for job, answer in zip(jobs, node.run(jobs), strict=True):
        expected = node.python_model(job["text"], **job["options"])
        recipe, learned = model_file.parse(answer["file"].encode(), "bpe.js")
        assert (recipe, learned) == (expected.recipe, expected.learned), job
        assert answer["ids"] == expected.bpe.encode(job["probe"]), job
        assert answer["lengthBefore"] == len(expected.after(0).bpe.encode(job["text"])), job
        assert answer["lengthAfter"] == len(expected.bpe.encode(job["text"])), job


def assert_same_pieces(texts):
    jobs = [{"text": text, "split": name} for text in texts for name in node.SPLITS]
    for job, lengths in zip(jobs, node.run(jobs), strict=True):
        pieces = splitter.pieces(patterns.NAMED[job["split"]], well_formed(job["text"]))
        same = lengths == list(map(len, pieces))  # pytest would be slow to diff a million items
        assert same, (job["split"], job["text"][:200])


def random_text(rng, longest):
    return "".join(rng.choices(rng.sample(TRICKY, rng.randint(2, 12)), k=rng.randint(1, longest)))


@pytest.mark.parametrize("corpus", CORPORA)
def test_javascript_learns_what_python_learns(corpus):
    assert_same_runs([(CORPORA[corpus], options) for options in everything(merges=120)])


def test_the_corpora_tell_every_two_tie_rules_apart():
    runs = {
        rule: [
            node.python_model(text, merges=30, split="words", ties=rule).learned
            for text in CORPORA.values()
        ]
        for rule in ties.LIBRARY_RULES
    }
    assert all(a != b for a, b in itertools.combinations(runs.values(), 2))


def test_splits_match_on_hard_and_random_texts():
    rng = random.Random(0)
    hard = [case["text"] for case in encode_cases()]
    assert_same_pieces([*hard, *(random_text(rng, 30) for _ in range(500))])


def test_splits_hold_on_the_longest_runs_that_the_page_takes():
    assert_same_pieces(["a" * 1_000_000, " " * 999_999 + "x", "!" * 1_000_000, "😀" * 250_000])


def test_stages_are_the_model_after_each_merge():
    options = {"merges": 60, "base": "chars", "split": "words"}
    word = " lighthouse boats"
    (answer,) = node.run([{"text": CORPORA["prose"], "options": options, "probe": word}])
    model = node.python_model(CORPORA["prose"], **options)
    changes = {}
    for merge in range(61):
        changes.setdefault(tuple(model.after(merge).bpe.encode(word)), merge)
    assert answer["stages"] == [{"merge": at, "ids": list(ids)} for ids, at in changes.items()]


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"merges": -1}, "whole number"),
        ({}, "whole number"),
        ({"merges": 1, "ties": "constructor"}, "first-seen, huggingface"),
        ({"merges": 1, "split": "gpt3"}, "words, gpt2"),
        ({"merges": 1, "base": "bits"}, "bytes, chars"),
    ],
)
def test_bad_options_are_refused(options, phrase):
    assert phrase in node.run([{"text": "ab", "options": options}])[0]["error"]


def test_published_berry_run_is_reproduced():
    case = json.loads(shared("cases/berry.json").read_text())
    options = {"merges": 30} | {key: case[key] for key in ("base", "split", "ties")}
    (answer,) = node.run([{"text": case["corpus"], "options": options, "probe": " strawberry"}])
    file = json.loads(answer["file"])
    tokens, merges = list(file["alphabet"]), []
    for left, right, count, _ in file["merges"]:
        tokens.append(tokens[left] + tokens[right])
        merges.append([tokens[left], tokens[right], count, len(tokens)])
    assert merges == [list(merge.values()) for merge in case["merges"]]
    assert sum(tied > 0 for *_, tied in file["merges"]) == case["merges_decided_by_a_tie"]
    for step, count in case["strawberry_pieces_after"].items():
        assert len([s for s in answer["stages"] if s["merge"] <= int(step)][-1]["ids"]) == count
    assert_same_runs([(case["corpus"], options) for options in everything(merges=30)])


@pytest.mark.slow
def test_random_corpora():
    rng, choices = random.Random(0), everything(merges=60)
    assert_same_runs([(random_text(rng, 300), options) for options in choices * 6])


@pytest.mark.slow
def test_splits_match_at_every_edge_of_a_unicode_class():
    edges = np.flatnonzero(np.diff(unicode.class_table()))
    codes = sorted({*edges, *(edges + 1), *range(0, sys.maxunicode + 1, 61), sys.maxunicode})
    characters = [chr(code) for code in codes if not 0xD800 <= code <= 0xDFFF]
    # Between them, these neighbours tell each class of character from each other one.
    assert_same_pieces(
        ["".join(f"a{c}A{c}Aa!{c}!1{c}" for c in characters[n::16]) for n in range(16)]
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*have a count of one")
def test_long_runs_on_real_text_match_the_fast_trainer():
    texts = ["\n".join(flores(name))[:60_000] for name in ("eng_Latn", "hin_Deva", "zho_Hans")]
    choices = [options for options in everything(1000) if options["split"] in ("words", "gpt2")]
    jobs = [{"text": texts[n % 3], "options": options} for n, options in enumerate(choices)]
    for job, answer in zip(jobs, node.run(jobs), strict=True):
        expected = audit.train([job["text"]], jobs=1, **job["options"])
        assert model_file.parse(answer["file"].encode(), "bpe.js")[1] == expected.learned
