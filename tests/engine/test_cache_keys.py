"""A cache key holds what a count depends on, and nothing else."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from audit.analyses.base import Analysis
from tests.support import ROOT


class Listed(Analysis):
    finishing_options = ("price",)

    words: str | tuple[str, ...] | dict[str, list[Path]]
    price: float = 1

    def finish(self, study):
        raise NotImplementedError


@pytest.mark.parametrize("named", ["lists/words.txt", "lists"])
@pytest.mark.parametrize("held", [str, lambda path: ["a", str(path)], lambda path: {"en": [path]}])
def test_a_file_that_an_option_names_is_in_the_key_and_a_price_is_not(tmp_path, named, held):
    def key(**options):
        return Listed(words=held(tmp_path / named), **options).for_counting()[1]

    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/words.txt").write_text("one")
    before = key()
    assert key(price=2) == before
    (tmp_path / "lists/words.txt").write_text("two")
    assert key() != before


@pytest.mark.parametrize("text", ["", "a" * 300, "~nobody9", "\0"])
def test_an_option_need_not_be_a_path(text):
    assert Listed(words=text).for_counting()[1] != Listed(words="other").for_counting()[1]


def test_a_count_cannot_use_a_finishing_option():
    counter, _ = Listed(words="a").for_counting()
    assert (hasattr(counter, "words"), hasattr(counter, "price")) == (True, False)


def test_the_code_that_counts_is_in_the_key_and_the_reports_wording_is_not(tmp_path):
    shutil.copytree(ROOT / "audit", tmp_path / "audit", ignore=shutil.ignore_patterns("__py*"))

    def key_after_editing(name):
        with (tmp_path / "audit" / name).open("a") as file:
            file.write("SENTENCE = 'Reworded.'\n")
        code = "from audit.core import cache; print(cache.key())"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)

    first = key_after_editing("cli/count.py")
    assert key_after_editing("report/sections/parity.py") == first
    assert key_after_editing("analyses/parity.py") != first
