import pytest

import audit
from tests.support import flores


@pytest.fixture(scope="session")
def small_base(tmp_path_factory):
    """A file of 1,257 tokens for English, under a split that cuts at marks."""
    path = tmp_path_factory.mktemp("base") / "base.json"
    options = {"split": "gpt2", "special_tokens": ["<|endoftext|>"]}
    audit.train(flores("eng_Latn", "dev"), merges=1000, **options).save(path)
    return path
