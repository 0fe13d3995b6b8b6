"""One plan for every command: all the text that was given is read, or the run stops."""

import json
import re

import pandas as pd
import pytest

import audit
from audit.core import limits
from audit.corpora import Reading, entries_of, open_corpus
from tests.cli.test_reading import ARGUMENTS, COMMANDS, folder, run  # noqa: F401
from tests.corpora.reading import entries, read, refusal, write
from tests.corpora.test_folders import laid_out, lines
from tests.corpora.test_inputs import BOTH, EN, PAIRS, PL
from tests.corpora.test_strings import totals
from tests.corpora.test_tables import as_parquet, delimited, jsonl
from tests.corpora.test_workbooks import SHEET, workbook
from tests.counting.test_count_chats import run as count
from tests.support import DATA, MBERT, T5, available, flores, tokenizer


def counted(path, spec="cl100k_base"):
    return {row.group: row.tokens for row in count(path, spec)[0]}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("two-sheets.xlsx", {"en": 28, "pl": 52}),
        ("styled-empty-cell.xlsx", {"en": 2, "pl": 5}),
        ("list-column.parquet", {"list-column": 40}),
        ("notebook.ipynb", {".ipynb": 14}),
    ],
)
def test_each_known_file_gives_its_right_value(name, expected):
    assert counted(DATA / "files" / name) == totals(entries(DATA / "files" / name)) == expected


def test_a_heading_that_comes_twice_is_named():
    assert "the columns 'pl' and 'pl'" in refusal(DATA / "files/heading-twice.csv")


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a", "a.log", "in/a.txt", "in/en.txt"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_count_is_of_the_whole_file_whatever_its_name(tmp_path, name, ending):
    text = ("The harbour opens at six" + ending * 2) * 50
    write(tmp_path, {name: text})
    found = counted(tmp_path / name.partition("/")[0])
    assert list(found.values()) == [len(tokenizer("cl100k_base").encode(text))]


@pytest.mark.parametrize("spec", ["r50k_base", "o200k_base", "mistral-v1", T5, MBERT])
def test_a_file_past_the_limit_is_counted_as_if_it_were_held(tmp_path, monkeypatch, spec):
    available(spec)
    ends = [".\n", "\r\n", "\n\n\n    ", " \n/", "\n"]
    sentences = [*flores("eng_Latn")[:400], *flores("zho_Hans")[:200]]
    text = "".join(line + ends[at % len(ends)] for at, line in enumerate(sentences))
    path = write(tmp_path, {"a.txt": text})
    [whole] = count(path, spec)[0]
    monkeypatch.setattr(limits, "SEGMENT_BYTES", 64_000)
    assert len(entries(path, for_total=True)) > 20
    [cut] = count(path, spec)[0]
    assert cut[:5] == whole[:5]
    assert all(phrase in refusal(path, unit="file") for phrase in ("a.txt is over", "--unit line"))


def test_a_file_with_a_million_spaces_is_counted(tmp_path):
    write(tmp_path, {"a.py": "x = 1\n", "pad.js": " " * 1_280_000})
    # cl100k_base has a token of 128 spaces.
    assert counted(tmp_path) == {".js": 10_000, ".py": 5}


def test_a_total_has_every_split_and_all_that_lies_beside_them(tmp_path):
    beside = {"README.md": "# Boats\n", "notes/a.txt": "one\n", "run.log": "It ran well\n"}
    beside["a.srt"] = "1\n00:00:01,000 --> 00:00:02,000\nAhoy\n"
    saved = laid_out("{1}/{0}.txt", ["train", "test"]) | beside
    found = entries(write(tmp_path, saved), for_total=True)
    assert sorted(entry.text for entry in found) == sorted(saved.values())
    assert read(tmp_path, split="train,test").texts["pl"] == PL


@pytest.mark.parametrize("name", ["a.py", "a.elm", "Makefile", "script"])
def test_a_source_file_keeps_its_line_ends_under_every_command(tmp_path, name):
    path = write(tmp_path, {name: "#!/bin/sh\nif x:\n    y\n"})
    assert [entry.text for entry in entries(path)] == [path.read_text()]
    assert list(read(path).texts.values()) == [[path.read_text()]]


def test_a_notebook_in_a_repository_is_its_cells(tmp_path):
    cells = [{"source": ["a = 1\n", "b"], "outputs": [{"text": "c"}]}, {"source": ""}]
    notebook = json.dumps({"cells": cells})
    write(tmp_path, {"a.py": "d\n", "b.IPYNB": notebook.encode("utf-16"), "c.ipynb": ""})
    assert read(tmp_path).texts == {".py": ["d\n"], ".ipynb": ["a = 1\nb"]}
    assert read(tmp_path, unit="file").texts[".ipynb"] == [notebook]
    assert "d.ipynb has no cells" in refusal(write(tmp_path, {"d.ipynb": "{}"}))


@pytest.mark.parametrize("saved", [jsonl, as_parquet])
def test_lists_in_the_columns_of_languages_are_aligned_item_by_item(tmp_path, saved):
    rows = [{"en": EN[:2], "pl": PL[:2]}, {"en": [], "pl": None}, {"en": EN[2:], "pl": PL[2:]}]
    name = "x.jsonl" if saved is jsonl else "x.parquet"
    assert read(write(tmp_path, {name: saved(rows)})).everything == read(BOTH).everything


def test_a_column_of_sentences_is_not_passed_over(tmp_path):
    rows = [
        {"source": en, "pl": pl, "de": pl, "comment": en} for en, pl in zip(EN, PL, strict=True)
    ]
    path = write(tmp_path, {"x.csv": delimited(rows)})
    assert "--text-column pl,de,source to measure it too, or --exclude source" in refusal(path)
    assert list(read(path, exclude=["source"], reference="pl").texts) == ["pl", "de"]


def test_text_under_a_late_key_is_not_passed_over(tmp_path):
    path = write(
        tmp_path, {"x.jsonl": jsonl([*[{"text": EN[0]}] * 1200, {"text": "a", "b": EN[1]}])}
    )
    assert all(phrase in refusal(path) for phrase in ("line 1,201", "--exclude b"))
    assert len(entries(path, exclude=["b"])) == 1201


def test_a_second_header_is_no_text(tmp_path):
    rows = [{"en": "English", "pl": "Polish"}, *PAIRS]
    assert read(write(tmp_path, {"x.csv": delimited(rows)})).texts == BOTH


def test_files_given_one_by_one_are_aligned_if_they_match(tmp_path):
    write(tmp_path, {"a.txt": lines(EN), "b.txt": lines(PL), "c.txt": "a\n", "d.py": "b\n"})
    a, b, c, d = sorted(tmp_path.iterdir())
    assert read([f"en={a}", f"pl={b}"]).everything == read(BOTH).everything
    unequal = read([f"en={a}", f"pl={c}"])
    assert (unequal.corpus.reference, unequal.texts) == (None, {"en": EN, "pl": ["a"]})
    mixed = read([f"en={a}", f"pl={b}", f"code={d}"])
    assert (mixed.corpus.extras, mixed.texts) == ({"code"}, BOTH | {"code": ["b\n"]})
    assert read([a, c]).texts == {"a": EN, "c": ["a"]}


def test_several_corpora_are_joined_with_their_pairs_intact(tmp_path):
    texts, table = write(tmp_path / "a", laid_out("{}.txt")), tmp_path / "b.csv"
    table.write_text(delimited(PAIRS[1:]), "utf-8")
    content = read([texts, table, f"more={table}"], languages=["pl"])
    assert (content.corpus.reference, content.corpus.extras) == ("en", {"more"})
    assert content.numbered["en"] == dict(enumerate(EN + EN[1:]))
    assert content.numbered["pl"] == dict(enumerate(PL + PL[1:]))
    assert sorted(content.texts["more"]) == sorted(EN[1:] + PL[1:])
    assert "some of the text in pl translates en" in refusal([texts, texts / "pl.txt"])
    assert "no language 'de'" in refusal([texts, table], reference="de")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_reads_each_corpus_and_takes_a_name(folder, name):  # noqa: F811
    write(folder, {"a.txt": "One cat.\n", "b.txt": "Two cats.\n", "c.py": "cats = 3\n"})
    (folder / "budget.toml").write_text("[budgets]\nno_lossy_language = true")
    done = run(name, *ARGUMENTS[name], "-c", "a.txt", "-c", "b.txt", "-c", "code=c.py")
    assert done.exit_code == 0
    assert all(
        re.search(read, done.stderr)
        for read in (r"a\.txt and b\.txt|a \(1\), b", r"c\.py|code \(1")
    )


def test_an_audit_of_several_corpora_repeats(folder):  # noqa: F811
    write(folder, {"a.txt": lines(EN), "b.txt": lines(PL)})
    run("audit", *ARGUMENTS["audit"], "-c", "en=a.txt", "-c", "pl=b.txt", "-o", "first")
    run("audit", "--config", "first/run.json", "--jobs", 1, "-o", "again")
    first, again = (pd.read_csv(f"{name}/fertility.csv") for name in ("first", "again"))
    assert first.equals(again)
    assert first.premium.max() == pytest.approx(len("".join(PL).encode()) / len("".join(EN)))


def test_repeated_flags_add_up_or_are_refused(folder):  # noqa: F811
    def groups(*flags):
        rows = json.loads(run("count", "x.xlsx", "-t", "t", "--json", *flags).stdout)["rows"]
        return {row["group"]: row["texts"] for row in rows}

    write(folder, {"x.xlsx": workbook(A=SHEET[:2], B=SHEET, **{"C, D": SHEET[:3]})})
    assert groups("--sheet", "A", "--sheet", "C, D") == {"en": 3, "pl": 3}
    assert groups("--text-column", "en", "--text-column", "pl") == {"en": 6, "pl": 6}
    with pytest.raises(audit.AuditError, match="--unit is given as 'line' and as 'file'"):
        groups("--unit", "line", "--unit", "file")


def side_by_side(english, polish):
    return {
        "lines": {"en.txt": lines(english), "pl.txt": lines(polish)},
        "columns": {
            "x.csv": delimited([{"en": a, "pl": b} for a, b in zip(english, polish, strict=True)])
        },
        "tables": {
            f"{name}.jsonl": jsonl({"id": at, "text": text} for at, text in enumerate(texts))
            for name, texts in (("en", english), ("pl", polish))
        },
    }


@pytest.mark.parametrize("size", [12, 40, 400])
@pytest.mark.parametrize("layout", ["lines", "columns", "tables"])
def test_only_translations_get_a_premium(tmp_path, layout, size):
    english, polish = flores("eng_Latn")[:size], flores("pol_Latn")
    path = write(tmp_path, side_by_side(english, polish[:size])[layout])
    assert read(path, [1 << 20]).corpus.reference == "en"
    for start in (1, 500):
        write(tmp_path, side_by_side(english, polish[start : start + size])[layout])
        content = read(path, [1 << 20])
        assert (content.corpus.reference, len(content.texts["pl"])) == (None, size)
        assert "pass --aligned" in content.taken
    assert read(path, [1 << 20], aligned=True).corpus.reference == "en"


def test_lines_that_cannot_tell_stop_and_name_both_readings(tmp_path):
    english = ["The harbour opens at six every day.", "Boats leave in pairs, twelve at most."]
    polish = [
        "Mój kot lubi spać na oknie w kuchni.",
        "Jutro kupię chleb, masło i trochę sera na nasze niedzielne śniadanie.",
    ]
    write(tmp_path, side_by_side(english, polish)["lines"])
    assert "--aligned if they do, or --unaligned" in refusal(tmp_path)
    assert read(tmp_path, aligned=True).corpus.reference == "en"
    assert read(tmp_path, unaligned=True).corpus.reference is None


def test_one_unrelated_language_takes_no_premium_from_the_others():
    texts = {"en": flores("eng_Latn")[:30], "ja": flores("jpn_Jpan")[:30]}
    texts["pl"] = flores("pol_Latn")[30:60]
    table = audit.run(available("r50k_base"), texts, ["fertility"], jobs=1).tables["fertility"]
    assert dict(zip(table.language, table.premium.notna(), strict=True)) == {
        "en": True,
        "ja": True,
        "pl": False,
    }


@pytest.mark.parametrize(
    ("code", "name"),
    [("de", "deu_1996"), ("ta", "tam"), ("zh", "cmn_hans"), ("el", "ell_monotonic")],
)
def test_a_code_picks_one_translation_to_train_and_to_test_on(code, name):
    reading = Reading(languages=[code])
    assert {entry.language for entry in entries_of(["udhr"], reading, for_training=True)} == {name}
    held_out = open_corpus("udhr", reading, for_training=True)
    assert {part.language for shard in held_out.shards(1 << 20) for part in shard.parts} == {
        "eng",
        name,
    }
    assert len({entry.language for entry in entries_of(["udhr"], reading)}) > 1
