"""Files that people bring. The same three sentences have known totals under r50k_base."""

import io
import json
import zipfile
from datetime import datetime

import pytest
from openpyxl import Workbook

from audit.core import files, limits
from tests.corpora.reading import entries, read, refusal, tokens, write
from tests.corpora.test_tables import as_parquet, delimited, jsonl
from tests.support import flores, shared

EN = [
    "The harbour opens at six.",
    "Boats leave in pairs, twelve at most.",
    "Nobody fishes on Sunday.",
]
PL = [
    "Port otwiera się o szóstej.",
    "Łodzie wypływają parami, najwyżej dwanaście.",
    "W niedzielę nikt nie łowi.",
]
BOTH = {"en": EN, "pl": PL}
PAIRS = [{"en": en, "pl": pl} for en, pl in zip(EN, PL, strict=True)]


def case(name):
    return shared(f"cases/inputs/{name}")


@pytest.mark.parametrize(
    ("name", "options", "expected", "left"),
    [
        ("segment-numbers.csv", {}, {"English": 21, "Polish": 60}, "Segment"),
        ("timestamp-column.csv", {}, {"en": 21, "pl": 60}, ": ts."),
        ("opus", {}, {"en": 21, "pl": 60}, "Harbour.en-pl.ids"),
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
        ("pl.po", ["gettext", "--read-as text"]),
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


@pytest.mark.parametrize(
    ("language", "encoding"),
    [("pol_Latn", "cp1250"), ("deu_Latn", "latin-1"), ("zho_Hans", "gbk"), ("jpn_Jpan", "sjis")],
)
def test_a_short_file_in_a_legacy_encoding_is_never_taken_for_utf16(language, encoding):
    saved = [line.encode(encoding, "ignore") + b"\n" for line in flores(language)[:200]]
    assert {files.encoding_of(content) for content in saved} == {"utf_8"}
    assert files.encoding_of(b"\x1b[0m\x1b[1m") == "utf_8"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", range(4))
def test_an_encoding_is_known_wherever_the_head_is_cut(encoding, shift):
    text = "a" * shift + "\n" + "Hello 😀 世界, 😀😀 again.\n" * 40_000
    assert text.encode(encoding).decode(files.encoding_of(text.encode(encoding), "cp1250")) == text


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
    assert (list(content.texts), "taken for Bribri" in content.left) == (["en", "bzd"], True)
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
        ("x.xlf", "<file>b</file>\n", "XLF"),
        ("x.yaml", "a: b\n", "YAML"),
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
    ("content", "path", "expected"),
    [
        (jsonl({"a": {"b": {"c": en}}} for en in EN), "a.b.c", {"x": EN}),
        (jsonl({"out": [{"t": en}, {"t": "no"}]} for en in EN), "out.0.t", {"x": EN}),
        (
            json.dumps({"data": [{"qs": [{"q": en}]} for en in EN]}, indent=2),
            "data.qs.q",
            {"x": EN},
        ),
        (jsonl([{"texts": EN[:2]}, {"texts": EN[2:]}]), "texts", {"x": EN}),
        (json.dumps(BOTH, indent=2), "en,pl", BOTH),
        (jsonl({"title": pair} for pair in PAIRS), "title.en,title.pl", BOTH),
    ],
)
def test_a_dotted_path_reaches_into_objects_and_lists(tmp_path, content, path, expected):
    assert read(write(tmp_path, {"x.json": content}), text_column=path).texts == expected


def test_dotted_paths_name_any_column_of_parquet_too(tmp_path):
    rows = [
        {"a": {"b": t}, "m": {"l": name, "n": n}} for name in BOTH for n, t in enumerate(BOTH[name])
    ]
    path = write(tmp_path, {"x.parquet": as_parquet(rows)})
    content = read(path, text_column="a.b", language_column="m.l", id_column="m.n")
    assert (content.corpus.reference, content.texts) == ("en", BOTH)


def test_lists_of_unequal_length_are_not_aligned(tmp_path):
    path = write(tmp_path, {"x.json": json.dumps({"en": EN, "pl": PL[:2]})})
    assert "differ in length" in refusal(path, text_column="en,pl")


@pytest.mark.parametrize("indent", [None, 1])
def test_json_values_may_straddle_what_is_read_at_once(tmp_path, indent):
    texts = [f"text {n} " + 'ż"\\' * (n * 37 % 5000) for n in range(150)]
    path = write(
        tmp_path,
        {"x.json": json.dumps([{"n": [1.5, None, True], "text": t} for t in texts], indent=indent)},
    )
    assert read(path, [1 << 20]).texts == {"x": texts}
    path.write_bytes(path.read_bytes()[:-1])
    assert "ends inside its array" in refusal(path)


TURNS = [("user", EN[0]), ("assistant", PL[0]), ("user", EN[1])]
MESSAGES = [{"role": role, "content": text} for role, text in TURNS]
NODES = {t: {"message": {"author": {"role": r}, "content": {"parts": [t]}}} for r, t in TURNS}
CHATS = {
    "messages.jsonl": jsonl([{"messages": MESSAGES[:2]}, {"messages": MESSAGES[2:]}]),
    "sharegpt.json": json.dumps([{"conversations": [{"from": r, "value": t} for r, t in TURNS]}]),
    "one.json": json.dumps({"messages": MESSAGES}, indent=2),
    "array.json": json.dumps(MESSAGES, indent=2),
    "lists.jsonl": jsonl([MESSAGES[:2], MESSAGES[2:]]),
    "turns.csv": delimited(MESSAGES),
    "parts.jsonl": jsonl(
        [
            {
                "messages": [
                    {"role": r.title(), "content": [{"type": "text", "text": t}]} for r, t in TURNS
                ]
            }
        ]
    ),
    "titled.csv": delimited([{"Role": r.title(), "Message": t} for r, t in TURNS]),
    "cells.csv": delimited([{"chat": json.dumps(MESSAGES)}]),
    "nested.jsonl": jsonl({"message": message} for message in MESSAGES),
    "request.jsonl": jsonl([{"body": {"messages": MESSAGES}}]),
    "twice.json": json.dumps(
        [{"log": [{"sender": r, "text": t, "content": [t]} for r, t in TURNS]}]
    ),
    "tree.json": json.dumps([{"mapping": {"root": {"message": None}} | NODES}]),
    "table.parquet": as_parquet([{"conversation": MESSAGES}]),
}


@pytest.mark.parametrize("name", CHATS)
def test_a_chat_is_grouped_by_role(tmp_path, name):
    content = read(write(tmp_path, {name: CHATS[name]}))
    assert content.texts == {"user": EN[:2], "assistant": PL[:1]}
    assert (content.corpus.reference, content.left) == (None, "")
    assert [e.text for e in entries(tmp_path / name, languages=["assistant"])] == PL[:1]


def test_all_that_a_chat_holds_is_counted_or_named(tmp_path):
    call = {"type": "tool_use", "name": "tide", "input": {"day": 7, "at": "Łeba"}}
    messages = [
        {"role": "user", "name": "ann", "content": [{"type": "image_url", "image_url": {}}]},
        {"role": "bot", "reasoning_content": "Hm.", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "content": "Low."}]},
    ]
    record = {
        "system": "Be brief.",
        "tools": [{"name": "tide"}],
        "model": "m",
        "messages": messages,
    }
    content = read(path := write(tmp_path, {"x.jsonl": jsonl([record])}))
    assert content.texts == {
        "system": ["Be brief."],
        "tool definitions": ['{"name":"tide"}'],
        "reasoning": ["Hm."],
        "tool call": ["tide", '{"day":7,"at":"Łeba"}'],
        "tool": ["Low."],
    }
    assert all(name in content.left for name in ("'image_url' (1)", "'name' (1)", "'model' (1)"))
    assert entries(path)[2][2:] == (str(path), 1, "messages.1.reasoning_content")


@pytest.mark.parametrize(
    ("record", "phrase"),
    [
        ({"prompt": "a"}, "no messages, from line 1,201, whose keys are prompt"),
        ({"messages": [{"content": "a"}]}, "no messages, from line 1,201"),
        ({"messages": MESSAGES, "response": "a"}, "'response' (1)"),
    ],
)
def test_an_odd_chat_record_is_named_wherever_it_comes(tmp_path, record, phrase):
    path = write(tmp_path, {"x.jsonl": jsonl([*[{"messages": MESSAGES}] * 1200, record])})
    assert phrase in read(path, [1 << 20]).left


@pytest.mark.parametrize(
    ("record", "columns", "texts"),
    [
        ({"messages": MESSAGES, "text": "All in one."}, "messages", 3),
        ({"chosen": MESSAGES, "rejected": MESSAGES[:1]}, "chosen,rejected", 4),
    ],
)
def test_a_chat_with_two_readings_names_a_flag_that_works(tmp_path, record, columns, texts):
    path = write(tmp_path, {"x.jsonl": jsonl([record])})
    assert f"--text-column {columns} for" in refusal(path)
    assert len(entries(path, text_column=columns)) == texts


def test_a_tools_words_are_counted_under_any_key(tmp_path):
    calls = [{"name": "a", "args": {"b": 1}}, {"type": "custom", "custom": {"input": "c"}}]
    messages = [
        {"role": "assistant", "tool_calls": calls},
        {"type": "function_call_output", "output": "d"},
        {"role": "tool", "content": {"text": "e", "f": 1.5}},
    ]
    content = read(
        write(tmp_path, {"x.jsonl": jsonl([{"body": {"system": "g", "input": messages}}])})
    )
    assert content.texts == {
        "system": ["g"],
        "tool call": ["a", '{"b":1}', "c"],
        "tool": ["d", '{"text":"e","f":1.5}'],
    }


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


def workbook(**sheets):
    book, out = Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


SHEET = [["en", "pl"], *(list(pair.values()) for pair in PAIRS)]


def test_a_workbook_reads_like_its_csv(tmp_path):
    rows = [[None, n, datetime(2026, 1, n), *row, "?"] for n, row in enumerate(SHEET[1:], 1)]
    titled = [
        [],
        ["Harbour rules"],
        [],
        [None, "Segment", "ts", "EN ", "pl"],
        *rows[:1],
        [],
        *rows[1:],
    ]
    content = read(write(tmp_path, {"x.XLSX": workbook(Notes=[["Draft"]], Texts=titled)}))
    assert content.texts == BOTH
    assert all(phrase in content.left for phrase in ("1 row", "Segment, ts", "(unnamed)", "Notes"))
    numbers = workbook(A=[["text"], ["A year"], [2026], [1.5], ["Two words"]])
    assert read(write(tmp_path, {"x.xlsx": numbers})).texts["x"][1:3] == ["2026", "1.5"]


def test_two_sheets_of_text_are_two_readings(tmp_path):
    path = write(tmp_path, {"x.xlsx": workbook(Old=SHEET[:2], New=SHEET)})
    assert "Old and New.\nName the sheet to read with --sheet" in refusal(path)
    assert read(path, sheet="New").texts == BOTH


def test_a_workbook_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", limits.MIB)
    with zipfile.ZipFile(path := tmp_path / "x.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2 * limits.MIB)
    assert "over 1 MiB" in refusal(path)


def test_a_workbook_with_one_far_cell_is_refused_unread(tmp_path):
    book = Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "far"
    book.save(path := tmp_path / "x.xlsx")
    assert "Save it as CSV" in refusal(path)


def tmx(*units):
    variants = ("".join(f'<tuv xml:lang="{n}"><seg>{t}</seg></tuv>' for n, t in u) for u in units)
    return f"<tmx><header/><body>{''.join(f'<tu>{v}</tu>' for v in variants)}</body></tmx>"


@pytest.mark.parametrize("name", ["x.tmx", "x.xml"])
def test_a_translation_memory_is_read_without_its_codes(tmp_path, name):
    marked = "<bpt>&lt;b></bpt>Fish <hi>&amp; chips</hi><ept>&lt;/b></ept>."
    memory = tmx([("EN-US", marked), ("pl", "Ryba.")], [("de", "Ja"), ("en-us", "Yes")])
    content = read(write(tmp_path, {name: memory.encode("utf-16")}))
    assert content.numbered == {
        "en-US": {0: "Fish & chips.", 1: "Yes"},
        "pl": {0: "Ryba."},
        "de": {1: "Ja"},
    }
    assert "unit 1" in refusal(write(tmp_path, {name: tmx([("en", "a"), ("en", "b")])}))
    assert "not valid TMX" in refusal(write(tmp_path, {name: memory[:-9]}))
