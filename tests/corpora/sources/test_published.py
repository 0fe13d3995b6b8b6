"""The UDHR, FLORES-200 and NTREX, against what is known of them."""

import shutil
import unicodedata

import pytest

from audit.core.errors import UnavailableError
from audit.corpora import open_corpus
from tests.corpora.reading import Content, read, refusal, write
from tests.support import flores, shared, tokenizer


@pytest.fixture(scope="module")
def udhr():
    try:
        return Content(open_corpus("udhr"), 1 << 20)
    except UnavailableError as error:
        pytest.skip(str(error).splitlines()[0])


def test_the_udhr_drops_a_bad_article_and_keeps_its_translation(udhr):
    # 446 are complete and 401 have 30 sound articles. Two of those repeat another.
    assert len(udhr.texts) == 444
    assert sum(len(articles) == 30 for articles in udhr.texts.values()) == 399
    assert [udhr.empty[name] for name in ("pan", "bho", "mri", "nan")] == [1, 1, 1, 0]
    assert {"ckb", "prq"}.isdisjoint(udhr.texts)
    for phrase in ("short and legal", "ckb repeats kmr", "prq repeats cbs", " pan,"):
        assert phrase in " ".join(udhr.corpus.notes)


def test_no_udhr_translation_repeats_another(udhr):
    assert len({tuple(articles) for articles in udhr.texts.values()}) == len(udhr.texts)


def test_udhr_articles_are_whole_and_normalised(udhr):
    assert udhr.corpus.reference == "eng"
    assert udhr.numbered["eng"][2].startswith("Everyone has the right to life")
    assert "his defence. No one shall" in udhr.numbered["eng"][10]  # two nested paragraphs
    for text in (text for articles in udhr.texts.values() for text in articles):
        assert text == unicodedata.normalize("NFC", " ".join(text.split()))


def test_udhr_translations_have_names_that_tell_them_apart(udhr):
    described = [udhr.corpus.describe(name) for name in udhr.texts]
    assert len({language.name for language in described}) == len(described)
    chinese = udhr.corpus.describe("cmn_hant")
    assert (chinese.code, chinese.script) == ("cmn", "Hant")
    assert chinese.speakers > 10**9


@pytest.mark.usefixtures("udhr")
def test_a_name_selects_all_its_translations_but_a_reference_is_one():
    chosen = read("udhr", sizes=[1 << 20, 999], languages=["Chinese", "ar", "pol_Latn"])
    assert list(chosen.texts) == ["arb", "cmn_hans", "cmn_hant", "eng", "pol"]
    assert "deu_1901 and deu_1996" in refusal("udhr", reference="German")
    assert "no language 'ckb'" in refusal("udhr", languages=["ckb"])


@pytest.mark.parametrize(("split", "count"), [(None, 1012), ("dev", 997)])
def test_flores_is_read_as_it_is_with_its_documents(split, count):
    folder = shared("data/flores200_dataset")
    content = read(folder, sizes=[1 << 22, 30_000], languages=["my", "Hindi"], split=split)
    split = split or "devtest"
    assert content.texts == {n: flores(n, split) for n in ("eng_Latn", "hin_Deva", "mya_Mymr")}
    rows = (folder / f"metadata_{split}.tsv").read_bytes().splitlines()[1:]
    urls = [row.split(b"\t")[0] for row in rows]
    blocks = content.blocks["mya_Mymr"]
    assert len(blocks) == count
    assert len(set(urls)) == len(set(blocks)) == len(set(zip(urls, blocks, strict=True)))
    assert (content.corpus.unit, content.corpus.provenance["split"]) == ("document", split)
    assert "NLLB" in content.corpus.citation


def test_english_flores_has_its_published_token_count():
    content = read(shared("data/flores200_dataset/devtest"), [1 << 22], languages=["en"])
    assert len(tokenizer("r50k_base").encode_batch(content.texts["eng_Latn"]).ids) == 27_044


def test_every_flores_language_is_known_and_comes_in_few_pieces():
    corpus = open_corpus(shared("data/flores200_dataset"))
    names = [part.language for shard in corpus.shards(1 << 22) for part in shard.parts]
    assert len(names) == len({corpus.describe(name).name for name in names}) == 204
    assert all(corpus.describe(name).script == name[4:] for name in names)
    assert all(corpus.describe(name).code == name[:3] for name in names)
    assert "dev" in refusal(shared("data/flores200_dataset"), split="test")


def test_the_ntrex_files_load_as_they_are():
    content = read(shared("data/ntrex"), sizes=[1 << 22, 100_000])
    names = ["arb", "eng", "hin", "jpn", "pol", "spa", "spa-2", "yor", "zho-CN"]
    assert {name: len(texts) for name, texts in content.texts.items()} == dict.fromkeys(names, 1997)
    assert not any("\r" in text for texts in content.texts.values() for text in texts)
    assert content.corpus.reference == "eng"
    assert "about 3%" in content.corpus.notes[0]


def test_ntrex_documents_come_from_their_listing(tmp_path):
    names = [f"NTREX-128/newstest2019-{n}.txt" for n in ("src.eng", "ref.eng-GB", "ref.pol")]
    write(tmp_path, dict.fromkeys(names, "a\r\nb\r\nc\r\n") | {"DOCUMENT_IDS.tsv": "x\nx\ny\n"})
    content = read(tmp_path)
    assert (content.corpus.reference, content.blocks["pol"]) == ("eng", [0, 0, 1])
    write(tmp_path, {"DOCUMENT_IDS.tsv": "x\n"})
    assert "DOCUMENT_IDS.tsv names the documents of 1" in refusal(tmp_path)


def test_a_flores_archive_reads_as_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKAUDIT_CACHE", str(tmp_path / "cache"))
    files = {"devtest/eng_Latn.devtest": "a\nb\n", "devtest/pol_Latn.devtest": "c\nd\n"}
    write(tmp_path / "in/flores200_dataset", files | {"metadata_devtest.tsv": "URL\nx\nx\n"})
    content = read(shutil.make_archive(tmp_path / "flores", "gztar", tmp_path / "in"))
    assert (content.texts["pol_Latn"], content.blocks["pol_Latn"]) == (["c", "d"], [0, 0])
