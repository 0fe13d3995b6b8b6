"""Only texts that look like translations get a premium."""

import pytest

import audit
from tests.corpora.reading import read, refusal, write
from tests.corpora.samples import delimited, jsonl, lines
from tests.support import available, flores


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
