"""Translation memories."""

import pytest

from tests.corpora.reading import read, refusal, write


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
