"""Repeating a run.json: on the same files, on a colleague's copy, and from the hub."""

import dataclasses
import json
import shutil
import tarfile

import pytest

import audit
from audit.audits import record
from audit.catalog import entries, hub
from audit.core import files
from audit.core.progress import Progress
from audit.core.segments import Corpus
from tests.loopback import serving
from tests.support import DATA, GPT2, available, shared, tokaudit

MATCHES = "The text matches the recorded run. Its documents match."
MODEL = str(DATA / "model-v1.json")


class Heard(Progress):
    def __init__(self):
        self.messages, self.warned = [], []

    def tell(self, message):
        self.messages.append(message)

    def warn(self, message):
        self.warned.append(message)


def run(tokenizers=None, corpus=None, analyses=("fertility",), **settings):
    heard = Heard()
    return audit.run(tokenizers, corpus, analyses, jobs=1, progress=heard, **settings), heard


def saved(result, path):
    path.write_text(json.dumps(result.run))
    return path


def as_version_1(path):
    """What the first release wrote, of the fields that a repeat reads."""
    found = json.loads(path.read_text())
    for key in ("unit", "read_as", "quoting", "sheet"):
        del found["settings"][key]
    corpus = {key: found["corpus"][key] for key in ("title", "checksum", "reference")}
    path.write_text(json.dumps(found | {"version": 1, "corpus": corpus}))
    return path


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "ours").mkdir()
    for name, word in {"eng": "low", "pol": "nisko", "deu": "niedrig"}.items():
        (tmp_path / f"ours/{name}.txt").write_text("".join(f"{word} {n}\n" for n in range(30)))
    return tmp_path / "ours"


@pytest.fixture
def recorded(texts, tmp_path):
    return saved(run(MODEL, texts)[0], tmp_path / "run.json")


@pytest.fixture
def copy(texts, tmp_path):
    return shutil.copytree(texts, tmp_path / "theirs")


def alter(path):
    path.write_text(path.read_text().replace("7", "8"))


def test_a_match_is_told_whatever_the_folder_line_ends_and_shards(recorded, copy):
    (copy / "pol.txt").write_bytes((copy / "pol.txt").read_bytes().replace(b"\n", b"\r\n"))
    for corpus in (None, copy):
        result, heard = run(corpus=corpus, config=recorded, shard_bytes=50)
        assert MATCHES in heard.messages
        assert heard.warned == list(result.warnings) == []
        assert result.run["repeats"]["text_matches"] is result.run["repeats"]["documents_match"]
        assert result.run["repeats"]["signature"] == json.loads(recorded.read_text())["signature"]


def test_an_altered_copy_runs_with_a_warning_that_names_the_language(recorded, copy, tmp_path):
    alter(copy / "pol.txt")
    done = tokaudit("audit", "--config", recorded, "-c", copy, "-o", tmp_path / "again")
    said = "The text differs from the recorded run: it is altered in pol."
    assert done.returncode == 0
    assert done.stderr.count(f"warning: {said}") == 1
    assert (tmp_path / "again/index.html").read_text("utf-8").count(said) == 1
    found = json.loads((tmp_path / "again/run.json").read_text())["repeats"]
    assert [found[k] for k in ("text_matches", "documents_match", "changed")] == [
        False,
        True,
        ["pol"],
    ]


def test_altered_text_is_refused_unless_something_was_named_anew(recorded, texts):
    alter(texts / "pol.txt")
    for restated in ({}, {"corpus": texts}, {"languages": (), "unaligned": False}):
        with pytest.raises(audit.AuditError, match=r"altered in pol\."):
            run(config=recorded, **restated)
    _, heard = run(config=recorded, languages="pol")
    assert "it is altered in pol; it lacks deu." in heard.warned[-1]


def test_swapped_added_and_reordered_text_differs(recorded, copy, texts):
    shutil.copy(texts / "pol.txt", copy / "deu.txt")
    shutil.copy(texts / "deu.txt", copy / "pol.txt")
    shutil.copy(texts / "deu.txt", copy / "nld.txt")
    (copy / "eng.txt").write_text("\n".join((texts / "eng.txt").read_text().splitlines()[::-1]))
    found = run(corpus=copy, config=recorded)[0].run["repeats"]
    assert (found["changed"], found["added"]) == (["deu", "eng", "pol"], ["nld"])


def test_a_lone_file_matches_under_another_name(texts, tmp_path):
    recorded = saved(run(MODEL, texts / "pol.txt")[0], tmp_path / "run.json")
    copy = shutil.copy(texts / "pol.txt", tmp_path / "mine.txt")
    _, heard = run(corpus=copy, config=recorded)
    assert MATCHES in heard.messages[-1]
    alter(copy)
    assert run(corpus=copy, config=recorded)[0].run["repeats"]["changed"] == ["mine"]


def test_documents_are_compared_apart_from_the_text(tmp_path):
    def table(name, size):
        rows = (f"d{n // size},low {n},nisko {n}\n" for n in range(30))
        (tmp_path / name).write_text("doc,en,pl\n" + "".join(rows))
        return tmp_path / name

    recorded = saved(run(MODEL, table("a.csv", 2), document_column="doc")[0], tmp_path / "run.json")
    result, heard = run(corpus=table("b.csv", 3), config=recorded)
    assert heard.warned[-1].startswith("The text matches the recorded run. Its documents differ")
    assert result.warnings[0] == heard.warned[-1]
    table("a.csv", 3)
    with pytest.raises(audit.AuditError, match="documents differ"):
        run(config=recorded)


def test_version_1_is_still_compared(recorded, copy, texts):
    result, heard = run(corpus=copy, config=as_version_1(recorded))
    assert MATCHES in heard.messages
    assert result.run["settings"]["unit"] == "line"
    alter(copy / "pol.txt")
    assert "cannot tell which" in run(corpus=copy, config=recorded)[1].warned[-1]
    alter(texts / "pol.txt")
    with pytest.raises(audit.AuditError, match="ours has changed since"):
        run(config=recorded)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_version_has_a_fixture_that_matches(version):
    available("r50k_base")
    assert MATCHES in run(config=DATA / f"run-v{version}.json")[1].messages


@pytest.mark.parametrize("checksums", [None, [], {"pol": "ab"}, {"pol": {"text": "ab"}}])
def test_a_record_without_its_checksums_is_refused(recorded, checksums):
    found = json.loads(recorded.read_text())
    found["corpus"]["checksums"] = checksums
    recorded.write_text(json.dumps(found))
    with pytest.raises(audit.AuditError, match=r"is damaged: .*checksums"):
        run(config=recorded)


def test_a_repeat_asks_the_hub_for_the_recorded_commit(texts, tmp_path, monkeypatch):
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    first, _ = run(available(GPT2), texts)
    commit = get_hf_file_metadata(hf_hub_url(GPT2, "tokenizer.json")).commit_hash
    assert first.run["tokenizers"][GPT2]["commit"] == commit
    asked, real = [], hub.first_file
    monkeypatch.setattr(hub, "first_file", lambda id, names: asked.append(id) or real(id, names))
    again, _ = run(config=saved(first, tmp_path / "run.json"))
    assert asked == [f"{GPT2}@{commit}"]
    assert again.run["signature"] == first.run["signature"]
    assert again.run["tokenizers"][GPT2]["commit"] == commit
    assert again.tables["fertility"].equals(first.tables["fertility"])


def test_a_repeat_notices_a_changed_config_of_a_model_folder(texts, tmp_path):
    folder = shutil.copytree(DATA / "models" / "class-drops-split" / "broken", tmp_path / "model")
    first, _ = run([folder], texts)
    recorded = first.run["tokenizers"][str(folder)]
    assert recorded["sha256"] == files.checksum(folder / "tokenizer.json")
    assert run(config=saved(first, tmp_path / "run.json"))[1].warned == []
    del recorded["folder_sha256"]  # as the earlier releases wrote it
    _, heard = run(config=saved(first, tmp_path / "earlier.json"))
    assert "without transformers" in heard.warned[0]
    (folder / "tokenizer_config.json").write_text("{}")
    with pytest.raises(audit.AuditError, match="has changed since the run"):
        run(config=tmp_path / "run.json")


@pytest.mark.slow
def test_hub_weights_are_recorded_with_their_commit(texts, tmp_path):
    first, _ = run(available(GPT2), texts, ["glitch"], glitch={"weights": GPT2})
    commit = first.run["tokenizers"][GPT2]["commit"]
    assert first.run["settings"]["glitch"]["weights"] == f"{GPT2}@{commit}"
    again, _ = run(analyses=None, config=saved(first, tmp_path / "run.json"))
    assert again.run["signature"] == first.run["signature"]
    assert again.findings == first.findings


@pytest.mark.parametrize(
    ("spec", "pinned"),
    [("hf:a/b", "hf:a/b@c0"), ("hf:a/b:pl", "hf:a/b@c0:pl"), ("hf:a/b@main:pl", "hf:a/b@c0:pl")],
)
def test_a_hub_dataset_is_recorded_with_its_commit(spec, pinned):
    assert record._pinned(spec, Corpus("", None, None, provenance={"commit": "c0"})) == pinned


def test_ntrex_finds_its_documents_at_the_root_of_its_archive(tmp_path, monkeypatch, empty_cache):
    entry, published = entries.corpora()["ntrex"], shared("data/ntrex")
    # GitHub names an archive's root after the repository and the commit.
    root = "NTREX-" + entry.url.rpartition("/")[2].removesuffix(".tar.gz")
    listing = tmp_path / "listing"
    listing.write_text("".join(f"story.{n * 123 // 1997}\n" for n in range(1997)))
    with tarfile.open(tmp_path / "ntrex.tar.gz", "w:gz") as archive:
        archive.add(listing, f"{root}/DOCUMENT_IDS.tsv")
        archive.add(published / "LICENSE.md", f"{root}/LICENSE.md")
        for name in ("newstest2019-src.eng.txt", "newstest2019-ref.pol.txt"):
            archive.add(published / name, f"{root}/NTREX-128/{name}")
    with serving((tmp_path / "ntrex.tar.gz").read_bytes()) as (url, _):
        monkeypatch.setitem(entries._datasets(), "ntrex", dataclasses.replace(entry, url=url))
        result, heard = run(MODEL, "ntrex")
    assert result.tables["fertility"][["segments", "blocks"]].values.tolist() == [[1997, 123]] * 2
    assert heard.warned == []

    # Version 1 read the same text without its documents.
    earlier, _ = run(MODEL, published, languages="pol")
    earlier.run["settings"] |= {"corpus": "ntrex"}
    _, heard = run(config=as_version_1(saved(earlier, tmp_path / "run.json")))
    assert heard.warned[-1].startswith("The text matches the recorded run. Its documents differ")
