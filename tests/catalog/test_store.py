import dataclasses
import gzip
import hashlib
import io
import random
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import audit
from audit.catalog import archives, download, entries, store
from audit.catalog.entries import CorpusEntry, Entry
from audit.core import files, limits
from audit.core.errors import UnavailableError
from tests.loopback import serving, unreachable
from tests.support import GPT2, assert_refused, available, tokaudit, tokenizer

CONTENT = b"published bytes\n" * 1000


@pytest.fixture(autouse=True)
def _forget_silent_servers(monkeypatch):
    monkeypatch.setattr(download, "_silent_since", {})


@pytest.fixture(scope="module")
def cl100k():
    return tokenizer("cl100k_base").source.content


def entry(url):
    return Entry("sample", "A sample", "tiktoken", files.sha256(CONTENT), url)


def kept(cache):
    return [p for p in cache.rglob("*") if p.is_file() and p.parent.name != "locks"]


def tar_of(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def test_runs_at_once_share_one_download(empty_cache):
    with serving(CONTENT) as (url, requests), ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(store.fetch, [entry(url)] * 4))
    assert [path.read_bytes() for path in paths] == [CONTENT] * 4
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("server", "message"),
    [
        (lambda: serving(b"a proxy's login page"), "wrong checksum"),
        (lambda: serving(CONTENT, cut=True), "cut short"),
        (lambda: serving(b"", status=404), "404"),
    ],
)
def test_a_bad_download_leaves_nothing(empty_cache, server, message):
    with server() as (url, _), pytest.raises(audit.AuditError, match=message):
        store.fetch(entry(url))
    assert kept(empty_cache) == []


@pytest.mark.parametrize("silent", [False, True])
def test_an_unreachable_publisher_is_given_up(empty_cache, monkeypatch, silent):
    monkeypatch.setattr(limits, "READ_SECONDS", 0.2)
    with unreachable(silent=silent) as url, pytest.raises(UnavailableError, match="fetch --from"):
        store.fetch(entry(url))


def test_the_environments_proxy_is_used(empty_cache, monkeypatch):
    with serving(CONTENT) as (proxy, asked), unreachable() as publisher:
        monkeypatch.setenv("http_proxy", proxy)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert store.fetch(entry(f"{publisher}/ranks")).read_bytes() == CONTENT
    assert asked == [f"{publisher}/ranks"]


def test_a_damaged_copy_is_fetched_again_or_named(empty_cache):
    with serving(CONTENT) as (url, _):
        store.fetch(entry(url)).write_bytes(b"rot")
        assert store.fetch(entry(url)).read_bytes() == CONTENT
    store.location(entry(url)).write_bytes(b"rot")
    with unreachable() as url, pytest.raises(audit.AuditError, match="is damaged"):
        store.fetch(entry(url))


def test_tiktokens_own_cache_is_used(cl100k, empty_cache, tmp_path):
    url = entries.vocabularies()["cl100k_base"].url
    files.write_bytes(tmp_path / "tiktoken-cache" / hashlib.sha1(url.encode()).hexdigest(), cl100k)
    assert audit.load("cl100k_base").encode("2048") == [7854, 23]


def test_r50k_and_p50k_are_rebuilt_from_gpt2(empty_cache, monkeypatch):
    available(GPT2)
    with unreachable() as url:
        for name in ("r50k_base", "p50k_base"):
            moved = dataclasses.replace(entries.vocabularies()[name], url=url)
            monkeypatch.setitem(entries.vocabularies(), name, moved)
        assert audit.load("p50k_base").encode("a   ") == [64, 50258]


@pytest.mark.parametrize("packing", ["plain", "gzip", "zip", "tar"])
def test_fetch_from_takes_only_known_files(cl100k, empty_cache, tmp_path, packing):
    folder = tmp_path / "usb stick"
    files.write_bytes(folder / "notes.txt", b"not a vocabulary")
    if packing == "zip":
        with zipfile.ZipFile(folder / "a.zip", "w") as archive:
            archive.writestr("deep/ranks.gz", gzip.compress(cl100k, 1))
    elif packing == "tar":
        (folder / "a.tar.gz").write_bytes(tar_of({"ranks": cl100k}))
    else:
        (folder / "ranks").write_bytes(gzip.compress(cl100k, 1) if packing == "gzip" else cl100k)
    assert tokaudit("fetch", "--from", folder).stdout == "imported cl100k_base\n"
    assert [path.read_bytes() for path in kept(empty_cache)] == [cl100k]


def test_fetch_from_refuses_a_wrong_checksum(cl100k, empty_cache, tmp_path):
    (tmp_path / "cl100k_base.tiktoken").write_bytes(cl100k[:-10])
    assert_refused(tokaudit("fetch", "--from", tmp_path / "cl100k_base.tiktoken"), "checksum")
    assert kept(empty_cache) == []


def test_a_corpus_archive_is_unpacked_and_mended(empty_cache):
    archive = tar_of({"./corpus/eng.txt": b"text\n", "other/file": b"x"})
    with serving(archive) as (url, _):
        corpus = CorpusEntry("c", "C", "text", files.sha256(archive), url, folder="corpus")
        (store.corpus_folder(corpus) / "eng.txt").write_bytes(b"rot")
    folder = store.corpus_folder(corpus)
    assert (folder / "eng.txt").read_bytes() == b"text\n"
    assert not (folder.parent / "other").exists()


@pytest.mark.parametrize("name", ["..\\escaped", "{tmp}/escaped"])
def test_an_odd_name_in_an_archive_stays_inside_its_folder(tmp_path, name):
    (tmp_path / "a.tar.gz").write_bytes(tar_of({name.format(tmp=tmp_path): b"x"}))
    archives.unpack(tmp_path / "a.tar.gz", tmp_path / "target")
    [written] = filter(Path.is_file, tmp_path.rglob("*escaped"))
    assert written.is_relative_to(tmp_path / "target")


@pytest.mark.parametrize("cut", [10, -3000])
@pytest.mark.parametrize("name", ["a.tar.gz", "a.tgz", "a.zip"])
def test_an_archive_that_is_cut_short_is_refused(tmp_path, name, cut):
    (tmp_path / name).write_bytes(tar_of({"a": random.Random(0).randbytes(99_999)})[:cut])
    with pytest.raises(audit.AuditError, match="damaged archive"):
        archives.unpack(tmp_path / name, tmp_path / "target")


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped"])
def test_an_archive_never_writes_outside_its_folder(tmp_path, name):
    (tmp_path / "a.tar.gz").write_bytes(tar_of({name.format(tmp=tmp_path): b"x"}))
    with pytest.raises(audit.AuditError, match=r"unsafe.*outside"):
        archives.unpack(tmp_path / "a.tar.gz", tmp_path / "target")
    assert not (tmp_path / "escaped").exists()


def test_an_archive_past_the_limit_is_refused(empty_cache, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_ARCHIVE_BYTES", 1000)
    (tmp_path / "a.tar.gz").write_bytes(tar_of({"a": bytes(600), "b": bytes(600)}))
    with pytest.raises(audit.AuditError, match="which is the limit"):
        store.unpacked(tmp_path / "a.tar.gz")
    assert kept(empty_cache) == []
