"""The cache stays under its cap, and loses what was used longest ago."""

import os
import random
import time
import zipfile

import pytest

import audit
from audit.catalog import store
from audit.core import cache
from tests.support import assert_refused, tokaudit


@pytest.fixture(autouse=True)
def small(empty_cache, monkeypatch):
    monkeypatch.setenv("TOKAUDIT_CACHE_MB", "1")


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def test_results_never_pass_the_cap_and_those_in_use_stay(empty_cache):
    values = [random.Random(number).randbytes(15_000) for number in range(200)]
    for number, value in enumerate(values):
        cache.put(cache.key(number), value)
        assert cache.get(cache.key(0)) == values[0]
        assert size(empty_cache) <= 10**6
    assert cache.get(cache.key(1)) is None
    assert cache.get(cache.key(199)) == values[199]
    assert size(empty_cache) > 700_000


def test_a_cache_that_is_too_large_shrinks_at_the_first_write(empty_cache):
    (old := empty_cache / "results" / "00").mkdir(parents=True)
    for name in ("entry", ".left.0123456789ab.part"):
        (old / name).write_bytes(bytes(10**6))
        age(old / name, 1)
    cache.put(cache.key(), "new")
    assert (list(old.iterdir()), cache.get(cache.key())) == ([], "new")


def test_an_audit_is_the_same_with_no_room_at_all(empty_cache, monkeypatch):
    model, corpus = audit.train(["one two three"], merges=5), {"en": ["one two", "three"]}
    roomy = audit.run([model], corpus, ["fertility"], jobs=1).tables["fertility"]
    monkeypatch.setenv("TOKAUDIT_CACHE", str(empty_cache / "none"))
    monkeypatch.setenv("TOKAUDIT_CACHE_MB", "0")
    assert audit.run([model], corpus, ["fertility"], jobs=1).tables["fertility"].equals(roomy)
    assert size(empty_cache / "none") == 0


def test_old_archives_make_room_unless_a_run_may_be_reading_them(tmp_path):
    def unpacked(name):
        with zipfile.ZipFile(tmp_path / "corpus.zip", "w") as archive:
            archive.writestr(zipfile.ZipInfo(name), "a" * 600_000)
        return store.unpacked(tmp_path / "corpus.zip")

    forgotten, used_again = unpacked("forgotten"), unpacked("again")
    age(forgotten, 2)
    age(used_again, 3)
    unpacked("again")
    newest = unpacked("newest")
    assert [folder.exists() for folder in (forgotten, used_again, newest)] == [False, True, True]
    assert (unpacked("forgotten") / "forgotten").stat().st_size == 600_000


def test_the_command_shows_the_cap_and_names_a_bad_one():
    assert "may each take 1 MB" in tokaudit("cache").stdout
    assert_refused(tokaudit("cache", env={"TOKAUDIT_CACHE_MB": "2GB"}), "'2GB'", "megabytes")
