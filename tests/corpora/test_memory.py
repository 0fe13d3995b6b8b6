"""Five times the input takes no more memory, in each shape that has no limit on its size."""

import json
import sys
import tracemalloc
from pathlib import Path

import pytest
from xopen import zstd

from audit.corpora import Reading, open_corpus
from tests.corpora.reading import write
from tests.corpora.samples import delimited, jsonl, tmx

TEXT = "some words " * 200
TURN = {"role": "user", "content": TEXT}
SHAPES = {
    "long table": lambda n: {
        "x.csv": delimited(
            [{"id": i // 2, "lang": ("en", "pl")[i % 2], "text": TEXT} for i in range(n)]
        )
    },
    "chat": lambda n: {"x.jsonl": jsonl([{"messages": [TURN, TURN]}] * (n // 2))},
    "nested": lambda n: {"x.jsonl": jsonl([{"translation": {"en": TEXT, "pl": TEXT}}] * (n // 2))},
    "pretty": lambda n: {"x.json": json.dumps([{"text": TEXT}] * n, indent=2)},
    "zstandard": lambda n: {"x.txt.zst": zstd.compress(f"{TEXT}\n".encode() * n)},
    "tmx": lambda n: {"x.tmx": tmx(*[[("en", TEXT), ("pl", TEXT)]] * (n // 2))},
    "subfolders": lambda n: {f"{name}/a.txt": f"{TEXT}\n" * (n // 2) for name in ("en", "pl")},
    "documents": lambda n: {f"{i}.py": TEXT * 20 for i in range(n // 20)},
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_memory_is_flat(tmp_path, shape):
    def peak(count, is_traced=True):
        path = write(tmp_path / str(count), files := SHAPES[shape](count))
        # Else pathlib interns these, and the process's whole table of strings may be reallocated.
        _held = [sys.intern(part) for name in files for part in (name, Path(name).stem)]
        if is_traced:
            tracemalloc.start()
        shards = open_corpus(path, Reading()).shards(1 << 19)
        size = sum(len(text) for shard in shards for part in shard.parts for text in part.texts)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert size == count * len(TEXT)
        return most

    peak(40, is_traced=False)  # for what is imported once
    # Even the smaller input must be large enough to fill every buffer.
    assert peak(5_000) < 1.3 * peak(1_000)
