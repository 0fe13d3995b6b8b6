"""Our encoder counts by default where it can, under the eye of the official library."""

import pytest

import audit
from audit.adapters import ranks
from audit.core.progress import QUIET
from audit.corpora import Reading
from audit.counting import count as counts
from tests.engine.runs import texts
from tests.support import T5, available

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def faulty_encoder(monkeypatch):
    def misreading(self, texts, *rest):
        return sound(self, [text.replace("42", "24") for text in texts], *rest)

    sound = ranks.OwnRanks._encode
    monkeypatch.setattr(ranks.OwnRanks, "_encode", misreading)


def engines(result):
    return [(t["implementation"], t["checked"]) for t in result.run["tokenizers"].values()]


def test_the_default_gives_the_official_tables_and_records_its_check(specs, corpus, tmp_path):
    audit.load(specs[0]).save(tmp_path / "tokenizer.json")
    specs = [specs[0], *available("mistral-v1"), tmp_path / "tokenizer.json"]
    analyses = ["fertility", "normalization"]
    auto = audit.run(specs, corpus, analyses, jobs=1)
    official = audit.run(specs, corpus, analyses, jobs=1, engine="official")
    assert texts(auto) == texts(official)
    libraries = ["tiktoken", "sentencepiece", "tokenizers"]
    assert engines(official) == [(library, None) for library in libraries]
    assert [name for name, _ in engines(auto)] == ["tokaudit", "sentencepiece", "tokaudit"]
    (_, first), (_, unchecked), (_, last) = engines(auto)
    assert (first["by"], unchecked, last["by"]) == ("tiktoken", None, "tokenizers")
    segments = auto.tables["fertility"].groupby("tokenizer").segments.sum().iloc[0]
    assert segments <= first["segments"] * first["one_in"] < 1.1 * segments


def test_our_engine_gives_the_same_tables_and_says_where_it_cannot(specs, corpus):
    specs = [specs[0], *available("mistral-v1", T5)]
    with pytest.warns(UserWarning, match=f"cannot reproduce {T5}"):
        ours = audit.run(specs, corpus, ["fertility"], jobs=1, engine="own")
    assert [name for name, _ in engines(ours)] == ["tokaudit", "tokaudit", "tokenizers"]
    assert texts(ours) == texts(audit.run(specs, corpus, ["fertility"], jobs=1, engine="official"))


@pytest.mark.usefixtures("faulty_encoder")
@pytest.mark.parametrize("engine", ["auto", "own"])
def test_an_audit_stops_at_a_difference(specs, corpus, engine):
    with pytest.raises(audit.AuditError, match=r"segment \d+ of \w+: our encoder and tiktoken"):
        audit.run(specs[0], corpus, ["fertility"], jobs=1, engine=engine)


@pytest.mark.usefixtures("faulty_encoder")
def test_with_parity_the_library_counts_after_a_difference(specs, corpus):
    with pytest.warns(UserWarning, match="Starting again"):
        result = audit.run(specs[0], corpus, ["fertility", "parity"], jobs=1)
    assert engines(result) == [("tiktoken", None)]
    assert result.tables["parity"].mismatches.item() > 0


@pytest.mark.parametrize(("engine", "used"), [("auto", "tiktoken"), ("own", "tokaudit")])
def test_no_check_is_claimed_where_the_corpus_is_not_encoded(specs, corpus, engine, used):
    result = audit.run(specs[0], corpus, ["lint"], jobs=1, engine=engine)
    assert engines(result) == [(used, None)]


def count(corpus, engine):
    free = counts.Prices(None, {})
    options = {"template": False, "replay": False, "pattern": None, "jobs": 2, "progress": QUIET}
    specs = available("r50k_base")
    return counts.count_tokens([corpus], Reading(), specs, free, free, engine=engine, **options)


def test_a_long_count_gives_the_official_rows(corpus, monkeypatch):
    monkeypatch.setattr(counts, "_WORTH_OUR_ENCODER_BATCHES", 1)
    assert count(corpus, "auto") == count(corpus, "official")


@pytest.mark.usefixtures("faulty_encoder")
def test_only_a_long_count_uses_our_encoder_and_it_stops_at_a_difference(corpus, monkeypatch):
    assert count(corpus, "auto") == count(corpus, "official")
    monkeypatch.setattr(counts, "_WORTH_OUR_ENCODER_BATCHES", 1)
    with pytest.raises(audit.AuditError, match=r"\.txt: our encoder and tiktoken"):
        count(corpus, "auto")
