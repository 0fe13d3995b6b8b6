"""Translation memories."""

import pytest

from tests.corpora.reading import read, refusal, write
from tests.corpora.samples import tmx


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
