"""What a file is taken for. The same three sentences have known totals under r50k_base."""

import json

import pytest

from tests.corpora.reading import read, refusal, tokens, write
from tests.corpora.samples import BOTH, EN, PAIRS, PL, delimited, jsonl
from tests.support import shared


def case(name):
    return shared(f"cases/inputs/{name}")


@pytest.mark.parametrize(
    ("name", "options", "expected", "left"),
    [
        ("segment-numbers.csv", {}, {"English": 21, "Polish": 60}, "Segment"),
        ("timestamp-column.csv", {}, {"en": 21, "pl": 60}, ": ts."),
        ("opus", {}, {"en": 21, "pl": 60}, "Harbour.en-pl.ids"),
        ("pl.po", {}, {"en": 21, "pl": 60}, ""),
        ("pl.jl", {}, {"pl": 60}, ""),
        ("pl.jsonl.txt", {}, {"pl": 60}, ""),
        ("memory.tmx", {}, {"en": 21, "pl": 60}, ""),
        ("nested.jsonl", {"text_column": "data.text"}, {"nested": 60}, ""),
        ("chat.jsonl", {}, {"system": 6, "user": 29, "assistant": 17, "tool call": 7}, ""),
        ("text-beside-languages.csv", {"text_column": "text,pl,de", "reference": "text"},
         {"text": 21, "pl": 60, "de": 45}, ""),
    ],
)  # fmt: skip
def test_each_known_case_gives_its_right_value(name, options, expected, left):
    content = read(case(name), **options)
    assert tokens(content) == expected
    assert left in content.left
    assert bool(left) == bool(content.left)


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("text-beside-languages.csv", ["--text-column text ", "--text-column text,pl,de"]),
        ("mixed-keys.jsonl", ["line 2", "keys are: content"]),
        ("nested.jsonl", ["--text-column data.text"]),
    ],
)
def test_each_known_case_with_two_readings_gets_its_message(name, phrases):
    message = refusal(case(name))
    assert all(phrase in message for phrase in phrases)


@pytest.mark.parametrize(
    ("name", "taken"), [("quotes.tsv", "none"), ("quotes-one-more-row.tsv", "csv")]
)
def test_the_reading_of_quotes_is_told_and_can_be_stated(name, taken):
    first = {"none": '"Stop"', "csv": "Stop"}
    content = read(case(name))
    assert (content.texts["en"][0], f"--quoting {taken}," in content.taken) == (first[taken], True)
    assert {how: read(case(name), quoting=how).texts["en"][0] for how in first} == first


def test_a_lone_file_is_read_in_the_encoding_stated():
    assert read(case("zh-gbk.txt"), encoding="gbk").texts == {"zh-gbk": ["目录"]}


NOT_TEXT = {
    "ts": ["2026-03-01 10:00:00", "2026-03-02 10:00:00", "2026-03-03 10:00:00"],
    "TS": ["Mon, 02 Mar 2026 10:00 GMT", "Tue, 03 Mar 2026 10:00 GMT", "March 4, 2026 at 9:00 AM"],
    "id": ["0f8fad5b-d9cb", "7c9e6679-7425", "16fd2706-8baf"],
    "to": ["a@example.org", "b@example.org", "c@example.org"],
    "os": ["linux", "windows", "linux"],
    "br": ["main", "main", "topic"],
    "de": ["0.91", "0.88", "0.5"],
    "Sentence": ["1", "2", "3"],
    "Segment": ["seg-1", "seg-2", "seg-3"],
    "content": ["https://example.org/a", "https://example.org/b", "https://example.org/c"],
    "text": ["1.", "2.", "3."],
    "msg": ["all is well", "all is well", "a long time out"],
}


@pytest.mark.parametrize("heading", NOT_TEXT)
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_heading_alone_makes_no_text_and_no_language(tmp_path, heading, suffix):
    rows = [{heading: v, **pair} for v, pair in zip(NOT_TEXT[heading], PAIRS, strict=True)]
    content = read(
        write(tmp_path, {f"x.{suffix}": (delimited if suffix == "csv" else jsonl)(rows)})
    )
    assert content.texts == BOTH
    assert f"not measured: {heading}." in content.left


@pytest.mark.parametrize(
    ("table", "phrase"),
    [
        ("Segment,Score\n1,0.5\n2,0.7\n", "--text-column NAME"),
        ("ts,id\n2026-01-01,17\n", "--text-column NAME"),
        ("sci,note\nA first remark,And a second\n", "--text-column sci,note"),
        ("text,body\nA first remark,And a second\n", "--text-column text,body"),
    ],
)
def test_a_table_with_no_one_evident_text_is_refused(tmp_path, table, phrase):
    assert phrase in refusal(write(tmp_path, {"x.csv": table}))


def test_columns_beside_a_text_are_named_and_may_be_asked_for(tmp_path):
    rows = [{"from": "Ann Lee", "to": "Bo Chan", "body": en, "ner": "O O O"} for en in EN]
    content = read(write(tmp_path, {"mail.csv": delimited(rows)}))
    assert (content.texts, "from, to and ner" in content.left) == ({"mail": EN}, True)
    rows = [{"prompt": en, "completion": pl} for en, pl in zip(EN, PL, strict=True)]
    content = read(write(tmp_path, {"x.jsonl": jsonl(rows)}), text_column="prompt, completion")
    assert (content.corpus.reference, content.texts) == (None, {"prompt": EN, "completion": PL})


def test_an_obscure_code_is_a_language_only_beside_a_known_one(tmp_path):
    content = read(write(tmp_path, {"x.csv": delimited([{"en": en, "bzd": en} for en in EN])}))
    assert [content.corpus.describe(name).name for name in content.texts] == ["English", "Bribri"]
    assert read(write(tmp_path, {"ted.txt": "a\n"})).corpus.describe("ted").name == "ted"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.txt", jsonl(PAIRS)),
        ("x.log", json.dumps(PAIRS, indent=2)),
        ("x", "".join(json.dumps(pair, indent=1) for pair in PAIRS)),
        ("x.json", json.dumps(PAIRS, indent="\t").replace("\n", "\r\n")),
        ("x.json", json.dumps(PAIRS)),
        ("x.txt", delimited(PAIRS)),
        ("x.dat", delimited(PAIRS, delimiter=";")),
    ],
)
def test_a_table_is_known_under_any_name(tmp_path, name, content):
    path = write(tmp_path, {name: content})
    assert read(path).texts == BOTH
    assert "\n".join(read(path, read_as="text").texts["x"]).split() == content.split()


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("x.txt", '# A comment\nmsgid "a"\nmsgstr "b"\n', "gettext"),
        ("x.txt", '<?xml version="1.0"?>\n<a>b</a>\n', "XML"),
        ("x.resx", "<file>b</file>\n", "RESX"),
        ("x.txt", "1\r\n00:00:01,000 --> 00:00:02,000\r\nHello\r\n", "subtitles"),
        ("x.txt", "".join(f"{p['en']}\t{p['pl']}\n" for p in PAIRS), "tabs"),
        ("x.txt", "version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
        ("x.db", "SQLite format 3\0\x10\0\x01\x01\0\0\0\0", "binary"),
    ],
)
def test_structure_is_measured_as_text_only_on_request(tmp_path, name, content, phrase):
    path = write(tmp_path, {name: content})
    assert phrase in refusal(path)
    assert "--read-as text" in refusal(path)
    assert read(path, read_as="text").texts["x"] == content.replace("\r", "").rstrip("\n").split(
        "\n"
    )


@pytest.mark.parametrize(
    ("heading", "title"),
    [
        ("Portuguese (BR)", "Portuguese (Brazil)"),
        ("Chinese (Traditional)", "Chinese (Traditional)"),
        ("German (new)", "German (new)"),
        ("Polish (pl)", "Polish"),
        ("Target (pl)", "Polish"),
    ],
)
def test_a_bracket_after_a_language_is_no_other_language(tmp_path, heading, title):
    content = read(write(tmp_path, {"x.csv": delimited([{"en": EN[0], heading: PL[0]}])}))
    assert [content.corpus.describe(name).name for name in content.texts] == ["English", title]


def test_labels_of_source_code_are_no_languages(tmp_path):
    rows = [{"lang": name, "text": "a = b"} for name in ("py", "ts", "cs")]
    assert read(write(tmp_path, {"x.csv": delimited(rows)})).corpus.describe("ts").code == ""


def test_prose_with_commas_is_no_table(tmp_path):
    lines = ["He, she", "One, two", "Red, blue"]
    assert read(write(tmp_path, {"x.txt": "\n".join(lines)})).texts == {"x": lines}


def test_ids_number_a_tables_segments_even_without_a_reference(tmp_path):
    content = read(write(tmp_path, {"x.csv": "id,lang,text\n7,formal,a\n8,plain,b\n7,plain,c\n"}))
    assert content.numbered == {"formal": {0: "a"}, "plain": {0: "c", 1: "b"}}
