"""The report of the default audit, on the real vocabularies and corpus."""

import json
import os
from pathlib import Path

import pytest

import audit
from tests.browser import chromium, visit
from tests.report.test_paper import compiled
from tests.support import DATA, MBERT, RANK_VOCABULARIES, XLMR, available

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    if written := os.environ.get("TOKAUDIT_TEST_REPORT"):  # CI has one from the installed wheel
        return Path(written) / "index.html"
    available(*RANK_VOCABULARIES, XLMR, MBERT)
    return audit.run().write(tmp_path_factory.mktemp("default"))


def test_it_is_small_enough_to_mail_and_works_on_a_phone(report):
    assert report.stat().st_size < 6_000_000
    with chromium() as browser, visit(browser, report, viewport={"width": 375, "height": 700}) as v:
        assert v.page.evaluate("document.documentElement.scrollWidth") == 375
        assert v.page.locator("script[data-file='fertility.csv']").count()
        v.page.fill(".ranking input[type=search]", "amharic")
        v.page.get_by_role("checkbox", name="Amharic").check()
        assert "bert-base-multilingual-cased loses text in Amharic" in v.page.inner_text(".verdict")


def test_its_tables_keep_the_columns_of_the_first_release(report):
    released = json.loads((DATA / "released/interface.json").read_bytes())["columns"]
    for name, columns in released.items():
        header = (report.parent / f"{name}.csv").read_text("utf-8-sig").split("\n")[0]
        assert set(columns.split(",")) <= set(header.split(",")), name


def test_its_latex_tables_compile(report, tmp_path):
    tables = [p.read_text() for p in sorted(report.parent.glob("paper/*.tex")) if p.stem != "all"]
    text = compiled(tables, tmp_path, "booktabs,graphicx")
    assert "Scorecard" in text
    assert text.count("o200k") >= 4
