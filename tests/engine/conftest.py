import random

import pytest

import audit
from tests.engine.runs import fresh_cache
from tests.support import DATA

SYLLABLES = {
    "eng": ["the", "ing", "cat", "on", "42", "Re", "s"],
    "pol": ["szcz", "ół", "nie", "ą", "1999", "Po"],
    "ell": ["το", "ναι", "ού", "Λε", "7"],
    "hin": ["का", "में", "स्त", "है", "१२"],
}


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Four aligned files of made-up words, with a few empty lines."""
    folder, draw = tmp_path_factory.mktemp("corpus"), random.Random(0)
    for language, syllables in SYLLABLES.items():
        lines = [
            " ".join("".join(draw.choices(syllables, k=draw.randint(1, 4))) for _ in range(length))
            for length in [*draw.choices(range(40), k=799), 5]
        ]
        (folder / f"{language}.txt").write_text("\n".join(lines) + "\n", "utf-8")
    return folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKAUDIT_CACHE", str(fresh_cache(tmp_path / "cache")))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def specs(corpus, tmp_path_factory):
    """Two small tokenizers: a rank file, which our encoder runs, and a `tokenizer.json`."""
    ranks = tmp_path_factory.mktemp("specs") / "small.tiktoken"
    lines = (corpus / "eng.txt").read_text("utf-8").splitlines()
    audit.train([*lines, *["one two"] * 1000], merges=100, split="gpt2").save(ranks)
    return [str(ranks), str(DATA / "broken" / "sound.json")]
