"""Whatever is in a file, the outcome is a corpus that keeps its contract or an `AuditError`."""

import gzip
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import zstd

from audit.core.errors import AuditError
from tests.corpora.logs.samples import CHATS
from tests.corpora.reading import read, write
from tests.corpora.samples import LONG, SHEET, WIDE, as_parquet, delimited, jsonl, tmx, workbook

ARTICLES = "".join(f'<article number="{n}"><para>Text</para></article>' for n in (1, 2))
SOUND = {
    "text": {"pol.txt": "żółć\r\ndwa\r\n", "eng.txt": "one\ntwo\n"},
    "utf-16": {"x.txt": "żółć\ndwa\n".encode("utf-16")},
    "gzip": {"x.txt.gz": gzip.compress(b"one\ntwo\n" * 9, mtime=0)},
    "long csv": {"x.csv": delimited(LONG)},
    "wide tsv": {"x.tsv": delimited(WIDE, delimiter="\t")},
    "long jsonl": {"x.jsonl": jsonl(LONG)},
    "wide jsonl": {"x.jsonl": jsonl(WIDE)},
    "loose jsonl": {"x.jsonl": jsonl({"lang": r["language"], "text": r["text"]} for r in LONG)},
    "array": {"x.json": '[{"text": "a"}, "c"]'},
    "chat": {"x.jsonl": CHATS["messages.jsonl"]},
    "pretty": {"x.json": CHATS["one.json"]},
    "zstandard": {"x.txt.zst": zstd.compress(b"one\ntwo\n" * 9)},
    "workbook": {"x.xlsx": workbook(A=SHEET)},
    "tmx": {"x.tmx": tmx([("en", "one"), ("pl", "raz")])},
    "document": {"a.py": "a = 'ż'\n", "b.py": "b\n"},
    "gitignore": {".gitignore": "[a-c].py\n!b.py\n", "a.py": "a\n", "b.py": "b\n"},
    "parquet": {"x.parquet": as_parquet(LONG, 6)},
    "loose parquet": {"x.parquet": as_parquet([{"text": row["text"]} for row in LONG], 6)},
    "udhr index": {
        "index.xml": '<udhrs><udhr f="eng" iso639-3="eng" stage="4" n="English"/></udhrs>',
        "udhr_eng.xml": f"<udhr>{ARTICLES}</udhr>",
    },
    "flores metadata": {"metadata_dev.tsv": "URL\na\nb\n", "dev/eng_Latn.dev": "one\ntwo\n"},
}
SPLINTERS = st.binary(max_size=4) | st.sampled_from(
    [*(bytes([byte]) for byte in b'"\n\r\t,;{}[]\\\0 '), b"\\ud800", b"\xef\xbb\xbf", b"null"]
)
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 1, 5, 10**6]), SPLINTERS),
    min_size=1,
    max_size=4,
)


@pytest.mark.parametrize("kind", SOUND)
@pytest.mark.parametrize("examples", [15, pytest.param(100, marks=pytest.mark.slow)])
def test_damage_is_read_or_refused(tmp_path, kind, examples):
    path = write(tmp_path, SOUND[kind])
    assert read(path).texts
    victim = tmp_path / next(iter(SOUND[kind]))
    sound = victim.read_bytes()

    @settings(max_examples=examples)
    @given(edits=EDITS)
    def check(edits):
        content = bytearray(sound)
        for share, length, splinter in edits:
            start = int(share * len(content))
            content[start : start + length] = splinter
        victim.write_bytes(content)
        with suppress(AuditError):
            read(path, sizes=[50])

    check()
