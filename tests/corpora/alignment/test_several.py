"""Several corpora in one run."""

from tests.corpora.reading import read, refusal, write
from tests.corpora.samples import BOTH, EN, PAIRS, PL, delimited, laid_out, lines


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
