"""Whatever is done to a vocabulary or config file, the outcome is a result or an `AuditError`."""

import base64
import contextlib
import json

import pytest
from hypothesis import given, settings

import audit
from audit.audits import settings as configuration
from audit.core import limits
from tests.damage import damaged
from tests.support import DATA

BYTES = [base64.b64encode(bytes([b])).decode() for b in range(256)] + ["YWI="]
TEKKEN = {
    "config": {"pattern": r"\S+|\s", "default_vocab_size": 260, "default_num_special_tokens": 3},
    "vocab": [{"rank": rank, "token_bytes": token} for rank, token in enumerate(BYTES)],
}
SOUND = {
    "ranks": "".join(f"{token} {rank}\n" for rank, token in enumerate(BYTES)).encode(),
    "tekken": json.dumps(TEKKEN).encode(),
    "model": (DATA / "model-v1.json").read_bytes(),
    "tokenizer.json": (DATA / "tokenizers-1.0.json").read_bytes(),
}


def use(path, engine):
    loaded = audit.load(path, engine=engine, pattern="gpt2")
    ids = loaded.encode("ab lower é")
    return b"".join(map(loaded.token_bytes, ids)), loaded.decode(ids), loaded.vocabulary.ordinary


@pytest.mark.parametrize("engine", ["official", "own"])
@pytest.mark.parametrize("kind", SOUND)
def test_damaged_vocabularies(tmp_path, kind, engine):
    path = tmp_path / "vocabulary"
    path.write_bytes(SOUND[kind])
    assert use(path, engine)[1] == "ab lower é"

    @settings(max_examples=150)
    @given(content=damaged(SOUND[kind]))
    def check(content):
        path.write_bytes(content)
        with contextlib.suppress(audit.AuditError):
            use(path, engine)

    check()


@pytest.mark.parametrize("name", ["config-v1.toml", "run-v1.json"])
def test_damaged_configs(tmp_path, name):
    def read(content):
        (tmp_path / name).write_bytes(content)
        return configuration.parse(configuration.read_config(tmp_path / name)[0], name)

    assert read((DATA / name).read_bytes())[0].languages == ("pol",)

    @settings(max_examples=200)
    @given(content=damaged((DATA / name).read_bytes()))
    def check(content):
        with contextlib.suppress(audit.AuditError):
            read(content)

    check()


@pytest.mark.parametrize("depth", [limits.JSON_DEPTH + 1, 100_000])
def test_deep_json_is_refused(tmp_path, depth):
    (tmp_path / "deep.json").write_text('{"a":' * depth + "1" + "}" * depth)
    with pytest.raises(audit.AuditError, match="levels deep"):
        audit.load(tmp_path / "deep.json")


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(limits.VOCABULARY_FILE_BYTES + 1)
    with pytest.raises(audit.AuditError, match="the limit"):
        audit.load(tmp_path / "huge.json")


def test_a_pattern_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.1)
    with pytest.raises(audit.AuditError, match="did not finish"):
        audit.train(["a" * 60 + "!"], merges=1, split=r"(a|aa)+$")
