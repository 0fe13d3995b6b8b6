"""Spreadsheets."""

import zipfile
from datetime import datetime

from openpyxl import Workbook

from audit.core import limits
from tests.corpora.reading import read, refusal, write
from tests.corpora.samples import BOTH, SHEET, workbook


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
    assert (content.texts, content.corpus.extras) == (BOTH | {"Notes": ["Draft"]}, {"Notes"})
    assert all(phrase in content.left for phrase in ("1 row", "Segment, ts", "(unnamed)"))
    numbers = workbook(A=[["text"], ["A year"], [2026], [1.5], ["Two words"]])
    assert read(write(tmp_path, {"x.xlsx": numbers})).texts["x"][1:3] == ["2026", "1.5"]


def test_every_sheet_is_read_unless_some_are_named(tmp_path):
    path = write(tmp_path, {"x.xlsx": workbook(A=SHEET[:2], B=SHEET, C=[SHEET[0], SHEET[3]])})
    assert read(path).texts == {name: [t[0], *t, t[2]] for name, t in BOTH.items()}
    assert read(path, sheet="B").texts == read(path, exclude=["A", "C"]).texts == BOTH
    assert read(path, sheet=["A", "C"]).texts == {name: t[::2] for name, t in BOTH.items()}


def test_a_sheet_for_each_language_is_aligned_by_key(tmp_path):
    rows = {name: list(zip("abc", texts, strict=True)) for name, texts in BOTH.items()}
    sheets = {"en": [("key", "text"), *rows["en"]], "pl": [("key", "text"), *rows["pl"][::-1]]}
    assert read(write(tmp_path, {"x.xlsx": workbook(**sheets)})).everything == read(BOTH).everything


def test_a_sheet_of_one_text_column_stands_beside_the_translations(tmp_path):
    content = read(write(tmp_path, {"x.xlsx": workbook(A=SHEET, B=[["text"], ["More words"]])}))
    assert (content.corpus.extras, content.texts) == ({"x"}, BOTH | {"x": ["More words"]})


def test_a_sheet_of_text_without_a_known_header_stops_the_run(tmp_path):
    path = write(tmp_path, {"x.xlsx": workbook(A=SHEET, **{"To do": SHEET[1:]})})
    assert "--exclude 'To do'" in refusal(path)
    assert read(path, exclude=["To do"]).texts == BOTH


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
