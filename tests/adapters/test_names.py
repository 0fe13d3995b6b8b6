"""The catalog's newer names, and names that must not load anything."""

import base64
import json
import unicodedata

import pytest

import audit
from audit.adapters import spec
from audit.core.errors import AuditWarning
from tests.folders import TEXTS, WHISPER, make, published
from tests.support import DATA, flores, shared, tokenizer

ENGINES = pytest.mark.parametrize("engine", ["official", "own"])
SOUND = (DATA / "broken" / "sound.json").read_bytes()


@ENGINES
@pytest.mark.parametrize(("name", "cases"), [("qwen2", "qwen2"), ("llama3", "llama-bpe")])
def test_llama_cpps_cases(name, cases, engine):
    texts, ids = (
        shared(f"data/gguf/ggml-vocab-{cases}.gguf.{end}").read_bytes().decode()
        for end in ("inp", "out")
    )
    expected = [list(map(int, line.split())) for line in ids.split("\n")[:-1]]
    assert len(expected) == 46
    loaded = tokenizer(name, engine)
    assert [loaded.encode(t) for t in texts.split("\n__ggml_vocab_test__\n")[:-1]] == expected


@ENGINES
def test_qwen2_composes_text_and_has_its_special_tokens(engine):
    qwen2 = tokenizer("qwen2", engine)
    assert qwen2.encode("e\u0301") == qwen2.encode("é")
    marked = "<|endoftext|><|im_start|>e\u0301<|im_end|>"
    assert qwen2.encode(marked, allowed_special="all") == [151643, 151644, 963, 151645]
    assert qwen2.encode(marked, allowed_special=["<|im_end|>"]).count(151643) == 0


@pytest.mark.slow
def test_without_nfc_decomposed_yoruba_is_27_percent_dearer(tmp_path):
    qwen2, texts = tokenizer("qwen2"), flores("yor_Latn")
    make(tmp_path, q=qwen2.source.content, q_json=json.dumps({"pattern": qwen2.pattern}).encode())
    raw = audit.load(tmp_path / "q")
    composed = raw.encode_batch([unicodedata.normalize("NFC", text) for text in texts]).ids
    assert qwen2.encode_batch(texts).ids.tolist() == composed.tolist()
    decomposed = [unicodedata.normalize("NFD", text) for text in texts]
    assert qwen2.encode_batch(decomposed).ids.tolist() == composed.tolist()
    dearer = len(raw.encode_batch(decomposed).ids) / len(raw.encode_batch(texts).ids)
    assert dearer == pytest.approx(1.27, abs=0.005)


@pytest.mark.slow
def test_olmo2_and_mistral_v3():
    assert tokenizer("olmo2").encode(TEXTS[0]) == tokenizer("cl100k_base").encode(TEXTS[0])
    assert tokenizer("olmo2").vocab_size == 100278
    newer, older = tokenizer("mistral-v3"), tokenizer("mistral-v1")
    assert newer.encode(TEXTS[0]) == [id + 768 for id in older.encode(TEXTS[0])]


@ENGINES
@pytest.mark.parametrize("saved", ["out.tiktoken", "tokenizer.json"])
def test_a_sidecars_normalizer_applies_and_is_saved(tmp_path, saved, engine):
    ranks = tokenizer("cl100k_base").source.content.splitlines(keepends=True)[:2000]
    make(tmp_path, r=b"".join(ranks), r_json=(DATA / "sidecar-v2.json").read_bytes())
    audit.load(tmp_path / "r", engine=engine).save(tmp_path / saved)
    for name in ("r", saved):
        loaded = audit.load(tmp_path / name, engine=engine)
        assert loaded.encode("e\u0301<e>", allowed_special="all") == [978, 2000]


def test_a_sidecars_normalizer_is_never_passed_over(tmp_path):
    path, sidecar = tmp_path / "m.tiktoken", tmp_path / "m.tiktoken.json"
    audit.train("ab", merges=1).save(path, "tiktoken")
    sidecar.write_text('{"pattern": "gpt2", "normalizer": "nfc"}')
    assert audit.load(path).encode("e\u0301") == [0xC3, 0xA9]
    sidecar.write_text('{"pattern": "gpt2", "normaliser": "NFC"}')
    with pytest.raises(audit.AuditError, match='"normalizer": "NFC"'):
        audit.load(path)


def test_a_sidecar_is_version_2_only_with_a_normalizer(tmp_path):
    ranks = tokenizer("cl100k_base").source.content.splitlines(keepends=True)[:300]
    for version in (1, 2):
        make(tmp_path, r=b"".join(ranks), r_json=(DATA / f"sidecar-v{version}.json").read_bytes())
        audit.load(tmp_path / "r").save(tmp_path / "out.tiktoken")
        assert json.loads((tmp_path / "out.tiktoken.json").read_bytes())["version"] == version
    make(tmp_path, r_json=b'{"version": 2, "pattern": "gpt2", "normalizer": "NFKC"}')
    with pytest.raises(audit.AuditError, match="only NFC"):
        audit.load(tmp_path / "r")


@pytest.mark.slow
@ENGINES
def test_whispers_rank_file_ends_with_an_empty_token(tmp_path, engine):
    whisper = audit.load(published(WHISPER, "tokenizer.json"))
    lines = [b"%s %d\n" % (base64.b64encode(whisper.token_bytes(i)), i) for i in range(50256)]
    make(tmp_path, r=b"".join([*lines, b"= 50256\n"]))
    loaded = audit.load(tmp_path / "r", engine=engine, pattern="gpt2")
    assert (loaded.vocab_size, loaded.token_bytes(50256)) == (50257, b"")
    texts = flores("pol_Latn")[:50]
    expected = whisper.encode_batch(texts).ids.tolist()
    assert loaded.encode_batch(texts).ids.tolist() == expected
    loaded.save(tmp_path / "out.tiktoken")
    assert (tmp_path / "out.tiktoken").read_bytes() == (tmp_path / "r").read_bytes()
    loaded.save(tmp_path / "tokenizer.json")
    assert audit.load(tmp_path).encode_batch(texts).ids.tolist() == expected


@pytest.mark.parametrize(
    "name",
    [
        *("gpt-oss-finetuned-v2", "gpt-4o-mine", "gpt-5x", "gpt-4-2", "o1-run/final-3/x.json"),
        *("gpt-4o-2024-08-06-copy", "o3-experiments", "gpt-3.5-turbo-v2", "gpt-oss-20b-lora"),
    ],
)
def test_a_name_that_only_starts_like_an_openai_model_loads_nothing(name):
    with pytest.raises(audit.AuditError, match=r"there is no (such )?file"):
        audit.load(name)


@pytest.mark.parametrize(
    "name",
    [
        *("gpt-4o-2024-08-06", "gpt-4-0613", "gpt-4-32k-0314", "gpt-4-1106-vision-preview"),
        *("gpt-3.5-turbo-instruct-0914", "gpt-35-turbo-16k", "chatgpt-4o-latest", "gpt-4.1-nano"),
        *("gpt-4.5-preview", "gpt-5.1-codex-max", "gpt-5-chat-latest", "o1-mini", "o3-pro"),
        *("o4-mini-deep-research-2025-06-26", "gpt-oss-120b", "gpt-4o-mini-tts", "gpt-oss-20b"),
        *("ft:gpt-4o-mini-2024-07-18:acme:my-suffix:9x", "ft:davinci-002:acme::7q", "davinci"),
        "gpt-35-turbo-0613.ft-b044a9d3",
    ],
)
def test_openais_own_names_give_what_tiktoken_gives(name):
    import tiktoken

    assert spec._openai_encoding(name) == tiktoken.encoding_name_for_model(name)


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(
        make(tmp_path / "openai-community" / "gpt2x", tokenizer_json=SOUND).parents[1]
    )
    with pytest.raises(audit.AuditError, match=r"there is no file.*\n.*@main"):
        audit.load("openai-community/gpt2")
    with pytest.raises(audit.AuditError, match="there is no file"):
        audit.load("openai-community/other/tokenizer")


def test_a_catalog_name_says_so_when_it_hides_a_folder(tmp_path, monkeypatch):
    content = tokenizer("mistral-v1").source.content
    monkeypatch.chdir(make(tmp_path / "mistral-v1", tokenizer_json=SOUND).parent)
    with pytest.warns(AuditWarning, match=r"write \./mistral-v1"):
        assert spec.resolve("mistral-v1").content == content
    assert spec.resolve("./mistral-v1").content == SOUND
