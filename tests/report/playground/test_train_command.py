"""The command that the page shows, run on the text that it saves, gives the page's model."""

import shlex

import pytest

import audit
from tests.report.playground.controls import (
    STORED,
    choose,
    downloaded,
    link_to,
    paste_over_all,
    settle,
)
from tests.support import tokaudit

PROSE = "  The keeper's light,\n\n\tthe 1234 boats \nżółw 灯台 حارس 👩‍💻\u2028the light\n\n"
CASES = {
    "CRLF": ("one two\r\ntwo one\r\n\r\nthree\rfour\r\n", 30, "bytes", "none", "huggingface"),
    "BOM": ("\ufeff\ufefflow lower\ufeff lowest", 20, "chars", "gpt2", "rustbpe"),
    "UTF-16's BOM": ("ÿþlow ï»¿lower\n", 20, "bytes", "words", "subword-nmt"),
    "JSON": ('{"text": "a b a"}\n{"text": "b a\\n"}\n', 40, "bytes", "cl100k", "sentencepiece"),
    "CSV": ('en,pl\ncat,kot\n"a dog","pies"\n', 25, "chars", "o200k", "first-seen"),
    "TSV": ("en\tpl\ncat\tkot\ndog\tpies\n", 5000, "chars", "none", "subword-nmt"),
    "HTML": ("<!doctype html>\n<p>a</p>\n<p>b</p>", 20, "chars", "words", "huggingface"),
    "bzip2's start": ("BZh91AY&SY and so on", 10, "bytes", "gpt2", "first-seen"),
    "zero bytes": ("a\0b\0a\0b\0 c\0", 10, "chars", "words", "rustbpe"),
    "no merges": (PROSE, 0, "chars", "words", "first-seen"),
    "many parts": (PROSE * 300, 60, "bytes", "o200k", "sentencepiece"),
}


def assert_same_model(page, folder):
    ours = audit.load(downloaded(page, "#download", folder / "page"))
    downloaded(page, "#download-text", folder)
    program, *arguments = shlex.split(page.inner_text("#command"))
    assert program == "tokaudit"
    done = tokaudit(*arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    theirs = audit.load(folder / arguments[-1])
    assert theirs.merges == ours.merges
    assert theirs.learned.alphabet == ours.learned.alphabet
    assert theirs.encode(PROSE) == ours.encode(PROSE)


def test_a_pasted_text_with_windows_line_ends(page, tmp_path):
    paste_over_all(page, PROSE.replace("\n", "\r\n"))
    settle(page)
    assert_same_model(page, tmp_path)
    assert (tmp_path / "playground-text.txt").read_bytes() == PROSE.encode()


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_texts_that_look_like_other_formats(open_page, case, tmp_path):
    settings = dict(zip(("text", "merges", "base", "split", "ties"), CASES[case], strict=True))
    with open_page(link_to(STORED | settings)) as seen:
        assert seen.page.is_hidden("#notice")
        assert_same_model(seen.page, tmp_path)


def test_the_command_follows_the_settings_and_is_not_shown_where_it_would_fail(page):
    choose(page, merges=7, ties="rustbpe")
    page.click("#copy-command")
    page.wait_for_selector("#command-note:has-text('copied')")
    assert page.evaluate("navigator.clipboard.readText()") == (
        "tokaudit train playground-text.txt --unit file --merges 7 --base chars --split o200k "
        "--ties rustbpe -o playground-model.json"
    )
    choose(page, text=" \n ")
    assert page.is_hidden("#command")
    assert "white space" in page.inner_text("#command-note")
