import json
import subprocess
import sys
from functools import cache

import pytest
import tiktoken

from audit.adapters import ranks
from audit.cli import prices
from audit.core import batches
from audit.core.errors import AuditError
from audit.core.progress import Silent
from audit.corpora import Reading
from audit.counting.count import Prices, count_tokens
from tests.loopback import unreachable
from tests.support import (
    MBERT,
    ROOT,
    SMOLLM,
    T5,
    assert_refused,
    available,
    shared,
    tokaudit,
    tokenizer,
)


@cache
def official(name="r50k_base"):
    bpe = ranks.parse(tokenizer(name).source)
    return tiktoken.Encoding(
        name, pat_str=bpe.pattern, mergeable_ranks=bpe.whole, special_tokens=bpe.vocabulary.special
    )


def direct(*texts, name="r50k_base"):
    return sum(len(official(name).encode_ordinary(text)) for text in texts)


def rows(*arguments, **options):
    done = tokaudit("count", *arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["rows"]


def counted(spec, texts, folder, jobs=1):
    """The rows and the warnings, for texts by group."""
    sources = []
    for group, own in texts.items():
        (folder / f"{group}.txt").write_text("".join(own), "utf-8")
        sources.append(f"{group}={folder / group}.txt")
    free, reading = Prices(None, {}), Reading(unit="line" if jobs > 1 else "file", unaligned=True)
    options = {"template": False, "replay": False, "engine": "official", "pattern": None}
    return count_tokens(
        sources, reading, available(spec), free, free, jobs=jobs, progress=Silent(), **options
    )


def test_this_repository_equals_a_direct_tiktoken_loop():
    official("cl100k_base")
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if listed.returncode:
        pytest.skip("this is no git checkout")
    paths = (ROOT / name for name in listed.stdout.split("\0"))
    contents = [path.read_bytes() for path in paths if path.is_file()]
    texts = [content.decode() for content in contents if content and b"\0" not in content]
    found = rows(".", "--unit", "file", "-t", "cl100k_base", cwd=ROOT)  # notebooks too
    assert [sum(row[key] for row in found) for key in ("texts", "bytes", "tokens")] == [
        len(texts),
        len("".join(texts).encode()),
        direct(*texts, name="cl100k_base"),
    ]
    assert len(found) > 3


def test_a_chat_log_is_priced_by_role():
    official()
    found = rows(shared("cases/inputs/chat.jsonl"), "--price", "r50k_base=2.5")
    by_role = {row["group"]: row for row in found}
    assert [by_role[role]["tokens"] for role in ("system", "user", "assistant")] == [6, 29, 17]
    assert len(found) == 4  # the tool call, and no total
    assert by_role["system"] == {
        "tokenizer": "r50k_base",
        "group": "system",
        "texts": 1,
        "bytes": 25,
        "tokens": 6,
        "cost": pytest.approx(0.000015),
    }


PIPED = "żółw <|endoftext|>\n\n    indented\n"


@pytest.mark.parametrize(
    ("arguments", "texts"),
    [([], [PIPED]), (["-", "--unit", "line"], ["żółw <|endoftext|>", "    indented"])],
)
def test_standard_input_is_counted_and_special_text_is_plain(arguments, texts):
    expected = (len(texts), len("".join(texts).encode()), direct(*texts), None)
    (row,) = rows(*arguments, "-t", "r50k_base", input=PIPED)
    assert (row["texts"], row["bytes"], row["tokens"], row["cost"]) == expected


def test_the_table_has_totals_and_a_cost_for_each_price(tmp_path):
    official(), official("p50k_base")
    done = tokaudit(
        *("count", shared("cases/inputs/segment-numbers.csv"), "-t", "r50k_base"),
        *("-t", "p50k_base", "--price", "1000", "--price", "p50k_base=2000"),
        cwd=tmp_path,
    )
    lines = [line.split() for line in done.stdout.splitlines()]
    assert lines[0] == ["Group", "Texts", "Bytes", "r50k_base", "Cost", "p50k_base", "Cost"]
    assert [[line[0], *line[3:]] for line in lines[1:]] == [
        ["Polish", "60", "0.060", "60", "0.120"],
        ["English", "21", "0.021", "21", "0.042"],
        ["Total", "81", "0.081", "81", "0.162"],
    ]
    assert not list(tmp_path.iterdir())


def test_a_table_too_wide_for_the_screen_is_cut_between_tokenizers():
    official(), official("p50k_base")
    arguments = ["-t", "r50k_base", "-t", "p50k_base", "--price", "1e9"]
    done = tokaudit("count", *arguments, input=" a" * 1234, env={"COLUMNS": 60})
    assert [line.split() for line in done.stdout.splitlines() if line.startswith("Total")] == [
        ["Total", "1", "2,468", "1,234", "1,234,000.00"],
        ["Total", "1,234", "1,234,000.00"],
    ]


def test_many_cores_count_as_one_does(monkeypatch, tmp_path):
    monkeypatch.setattr(batches, "_TEXTS", 7)
    texts = {
        group: [f"text {n**3} ż" for n in range(size)] for group, size in (("b", 66), ("a", 34))
    }
    lines = {group: [f"{text}\n" for text in own] for group, own in texts.items()}
    found, _ = counted("r50k_base", lines, tmp_path, jobs=2)
    assert [(row.group, row.texts, row.tokens) for row in found] == [
        (group, len(own), direct(*own)) for group, own in texts.items()
    ]


@pytest.mark.parametrize(
    ("spec", "text", "loss"),
    [
        (MBERT, "ሰላም", 1),
        (SMOLLM, "abc\x04", 0.25),
        (T5, "a\n\tb", 0.5),
        (T5, "The ﬁne house.", 0),
        (MBERT, "The house, again.", 0),
        ("mistral-v1", "ሰላም\n\t", 0),
    ],
)
def test_lost_text_is_told(spec, text, loss, tmp_path):
    found, warnings = counted(spec, {"odd": [text], "plain": ["a cat"]}, tmp_path)
    assert {row.group: row.loss for row in found} == {"odd": loss, "plain": 0}
    assert len(warnings) == (loss > 0)
    assert all(f"{loss:.0%} of odd." in warning for warning in warnings)


def test_a_lossy_tokenizer_is_marked_in_the_table():
    tokenizer(MBERT)
    done = tokaudit("count", "-t", MBERT, input="ሰላም")
    assert f"{MBERT}*" in done.stdout
    assert f"warning: {MBERT} loses text" in done.stderr


def test_a_usual_tokenizer_that_cannot_be_fetched_is_left_out(request, tmp_path):
    (tmp_path / "llama3").write_bytes(tokenizer("llama3").source.content)
    request.getfixturevalue("empty_cache")
    tokaudit("fetch", "--from", tmp_path / "llama3", check=True)
    with unreachable() as url:
        env = {"HTTPS_PROXY": url, "https_proxy": url, "NO_PROXY": "", "no_proxy": ""}
        done = tokaudit("count", "--json", input="Hello", env=env)
        assert_refused(tokaudit("count", "-t", "o200k_base", input="Hello", env=env), "o200k_base")
    assert [row["tokenizer"] for row in json.loads(done.stdout)["rows"]] == ["llama3"]
    assert "warning: o200k_base is left out" in done.stderr


def test_it_imports_nothing_heavy(tmp_path):
    official()
    (tmp_path / "a.py").write_text("print(1)\n")
    command = [sys.executable, "-X", "importtime", "-m", "audit", "count", "-t", "r50k_base"]
    done = subprocess.run([*command, tmp_path], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "tiktoken" in imported
    assert not {"pandas", "numba", "pyarrow", "altair", "datasets", "loky"} & imported


@pytest.mark.parametrize(
    ("arguments", "phrases"),
    [
        (["-t", "r50k_base", "--price", "llama3=1"], ["llama3, which is not counted", "-t llama3"]),
        (["--price", "claude-sonnet-4-5=3"], ["no public tokenizer"]),
        (["gone.txt", "-t", "r50k_base"], ["gone.txt"]),
    ],
)
def test_bad_input_gets_one_message(arguments, phrases):
    official()
    done = tokaudit("count", *arguments, "--json", input="text")
    assert_refused(done, *phrases)
    assert done.stdout == ""


def test_prices_are_for_all_or_for_one():
    assert prices.parse(None) == (None, {})
    assert prices.parse(["0", "a=2.5", "b=c.json = 1e1", "a=2.50"]) == (
        0,
        {"a": 2.5, "b=c.json": 10},
    )


@pytest.mark.parametrize(
    "values",
    [
        *([value] for value in ("", "$2", "2,5", "a", "a=", "=2", "a=-1", "nan", "inf", "a=1,b=2")),
        *(["1", "2"], ["a=1", "a=2"]),
    ],
)
def test_a_price_that_is_malformed_or_contradicted_is_refused(values):
    with pytest.raises(AuditError, match="--price"):
        prices.parse(values)


def test_an_empty_file_has_no_tokens_to_warn_of(tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    (tmp_path / "__init__.py").touch()
    done = tokaudit("count", ".", "-t", "r50k_base", "--json", cwd=tmp_path)
    assert [row["texts"] for row in json.loads(done.stdout)["rows"]] == [1]
    assert json.loads(done.stdout)["warnings"] == []
