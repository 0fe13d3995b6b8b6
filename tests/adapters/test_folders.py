"""Older and hub-hosted model folders. `test_runtime.py` holds them to transformers."""

import json
import warnings

import pytest

import audit
from audit.adapters import spec
from audit.adapters.folder import ModelFolder
from audit.adapters.loaded import ClashError
from audit.catalog import hub
from audit.core import files
from audit.core.errors import AuditWarning
from audit.core.tokenizer import Source
from tests.folders import BERT, BERT_CASED, PAIR, TEXTS, decoder, make, published
from tests.support import DATA, GPT2, XLMR, shared, tokenizer

ENGINES = pytest.mark.parametrize("engine", ["official", "own"])
SOUND = (DATA / "broken" / "sound.json").read_bytes()
WORDS = b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ncafe\nboat\n##s\n"


@pytest.fixture(autouse=True)
def _no_stray_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error", AuditWarning)
        yield


def ids(loaded, texts=TEXTS):
    return [loaded.encode(text) for text in texts]


def small_pair(folder, **more):
    model = json.loads(SOUND)["model"]
    merges = "".join(f"{left} {right}\r\n" for left, right in model["merges"])
    return make(
        folder, vocab=model["vocab"], merges_txt=f"#version: 0.2\r\n{merges}".encode(), **more
    )


def small_ranks():
    return b"".join(tokenizer("cl100k_base").source.content.splitlines(keepends=True)[:2000])


@pytest.mark.slow
def test_gpt2s_two_files_need_no_config(tmp_path):
    loaded = audit.load(make(tmp_path, GPT2, PAIR))
    assert ids(loaded) == ids(tokenizer("r50k_base"))
    assert loaded.vocabulary.special == {"<|endoftext|>": 50256}


@ENGINES
@pytest.mark.parametrize("named", ["", *PAIR])
def test_the_folder_or_either_file_names_the_pair(tmp_path, named, engine):
    loaded = audit.load(small_pair(tmp_path) / named, engine=engine)
    assert ids(loaded) == ids(audit.load(DATA / "broken" / "sound.json"))


def test_the_checksums_of_a_folder_and_of_its_vocabulary_file(tmp_path):
    make(tmp_path, tokenizer_json=SOUND, tokenizer_config={"eos_token": "<s>"})
    asked = spec.resolve(tmp_path).runtime
    assert asked.file_sha256 == files.checksum(tmp_path / "tokenizer.json")
    assert asked.folder_sha256 == files.checksum(tmp_path)


def test_a_pair_from_another_split_is_not_given_gpt2s(tmp_path):
    (tmp_path / "r").write_bytes(small_ranks())
    ranks = audit.load(tmp_path / "r", pattern="cl100k")
    ranks.save(tmp_path / "tokenizer.json")
    model = json.loads((tmp_path / "tokenizer.json").read_bytes())["model"]
    merges = "\n".join(map(" ".join, model["merges"])).encode()
    folder = make(tmp_path / "pair", vocab=model["vocab"], merges_txt=merges)
    with pytest.raises(audit.AuditError, match=r"rule out that of GPT-2(.|\n)*--pattern"):
        audit.load(folder)
    assert ids(audit.load(folder, pattern="cl100k")) == ids(ranks)


@pytest.mark.parametrize(
    ("written", "phrase"),
    [
        ({"tokenizer_config": {"tokenizer_class": "OwnTokenizer"}}, "own code, the class Own"),
        ({"tokenizer_config": {"add_prefix_space": "yes"}}, "transformers cannot load"),
        ({"tokenizer_config": []}, "not a JSON object"),
        ({"special_tokens_map": {"eos_token": "\ud800"}}, "transformers cannot load"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(tmp_path, written, phrase):
    with pytest.raises(audit.AuditError, match=phrase):
        audit.load(small_pair(tmp_path, **written))


@pytest.mark.parametrize("end", [b"\r\n", b"\r", b" \n"])
def test_other_line_ends_give_the_same_ids(tmp_path, end):
    merges = small_pair(tmp_path / "pair") / "merges.txt"
    expected = audit.load(merges).encode("the boat")
    merges.write_bytes(b"#version: 0.2" + end + merges.read_bytes().replace(b"\n", end))
    assert audit.load(merges).encode("the boat") == expected
    assert len(expected) < len("the boat")
    (words := tmp_path / "vocab.txt").write_bytes(end.join([b"[UNK]", b"the", b"boat", b""]))
    make(tmp_path, tokenizer_config={"do_lower_case": True})
    assert audit.load(words).encode("the boat") == [1, 2]


def test_an_emptied_list_of_merges_is_refused(tmp_path):
    (small_pair(tmp_path) / "merges.txt").write_bytes(b"#version: 0.2\n")
    with pytest.raises(audit.AuditError, match="list of merges is empty"):
        audit.load(tmp_path)


def test_half_a_pair_and_damaged_merges_are_named(tmp_path):
    merges = small_pair(tmp_path) / "merges.txt"
    for content, phrase in [(b"a b c\n", "invalid at line 1"), (b"q zz\n", "`zz` out of vocab")]:
        merges.write_bytes(content)
        with pytest.raises(audit.AuditError, match=phrase):
            audit.load(tmp_path)
    merges.unlink()
    with pytest.raises(audit.AuditError, match=r"merges\.txt beside it"):
        audit.load(tmp_path / "vocab.json")


@pytest.mark.parametrize("config", [None, {"tokenizer_class": "GPT2Tokenizer"}])
@pytest.mark.parametrize("pattern", [None, "gpt2"])
def test_a_vocab_json_without_merges_is_never_read_as_single_bytes(tmp_path, config, pattern):
    (small_pair(tmp_path) / "merges.txt").unlink()
    if config:
        make(tmp_path, tokenizer_config=config)
    for path in (tmp_path, tmp_path / "vocab.json"):
        with pytest.raises(audit.AuditError, match=r"vocab\.json with its merges\.txt"):
            audit.load(path, pattern=pattern)


@pytest.mark.slow
@pytest.mark.parametrize("model", [BERT, BERT_CASED])
def test_vocab_txt_gives_the_ids_of_the_published_tokenizer_json(tmp_path, model):
    expected = ids(audit.load(published(model, "tokenizer.json")))
    assert ids(audit.load(make(tmp_path, model, ["vocab.txt"]))) == expected
    assert (
        ids(audit.load(make(tmp_path, model, ["tokenizer_config.json"]) / "vocab.txt")) == expected
    )


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"do_lower_case": True}, [5, 6, 7]),
        ({"do_lower_case": True, "strip_accents": False}, [1, 6, 7]),
        ({"do_lower_case": False}, [1, 1]),
    ],
)
def test_the_config_says_how_text_is_folded(tmp_path, config, expected):
    make(
        tmp_path, vocab_txt=b"\xef\xbb\xbf" + WORDS.replace(b"\n", b"\r\n"), tokenizer_config=config
    )
    assert audit.load(tmp_path).encode("café Boats") == expected


def test_a_vocab_txt_with_two_readings_is_refused(tmp_path):
    with pytest.raises(audit.AuditError, match="accents but no capitals"):
        audit.load(make(tmp_path, vocab_txt=WORDS + "café\n".encode()))
    with pytest.raises(audit.AuditError, match="code of its class, BertJapanese"):
        audit.load(make(tmp_path, tokenizer_config={"tokenizer_class": "BertJapaneseTokenizer"}))


@ENGINES
@pytest.mark.parametrize("file", ["tokenizer.json", "vocab.json"])
def test_added_tokens_that_only_a_config_holds(tmp_path, file, engine):
    folder = small_pair(tmp_path) if file == "vocab.json" else make(tmp_path, tokenizer_json=SOUND)
    before, size = audit.load(folder).source, audit.load(folder).vocab_size
    config = {"added_tokens_decoder": decoder(size, "<|end|>", "<tool>")}
    loaded = audit.load(make(folder, tokenizer_config=config), engine=engine)
    assert loaded.source.fingerprint != before.fingerprint
    assert loaded.encode("<tool><|end|>", allowed_special="all") == [size + 1, size]
    assert size not in loaded.encode("<|end|>")
    loaded.save(tmp_path / "out" / "tokenizer.json")
    assert audit.load(tmp_path / "out").encode("<tool>") == [size + 1]


@ENGINES
@pytest.mark.parametrize("file", ["tiktoken.model", "mine.tiktoken"])
def test_a_rank_file_with_its_own_code_loads_with_a_pattern(tmp_path, engine, file):
    added = decoder(2000, "<|end|>") | decoder(2005, "<tool>")
    code = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    make(tmp_path, tokenizer_config=code | {"added_tokens_decoder": added})
    (tmp_path / file).write_bytes(small_ranks())
    with pytest.raises(audit.AuditError, match=f"(?s)its own code.*--pattern.*{file}"):
        audit.load(tmp_path)
    loaded = audit.load(tmp_path, engine=engine, pattern="cl100k")
    assert ids(loaded) == ids(audit.load(tmp_path / file, pattern="cl100k"))
    assert loaded.encode(" the<tool><|end|>", allowed_special="all") == [279, 2005, 2000]
    assert 2000 not in loaded.encode("<|end|>")


@pytest.mark.slow
def test_xlm_rs_folder_has_the_models_ids_and_its_sentencepiece_file_its_own(tmp_path):
    make(tmp_path, XLMR, ["sentencepiece.bpe.model", "config.json"])
    assert audit.load(tmp_path).encode("Hello") == [35378]
    assert audit.load(tmp_path / "sentencepiece.bpe.model").encode("Hello") == [35377]


def test_a_diffusion_model_keeps_its_tokenizer_in_a_subfolder(tmp_path):
    small_pair(tmp_path / "checkpoint-5")
    with pytest.raises(audit.AuditError, match="the subfolder that has it"):
        audit.load(tmp_path)
    small_pair(tmp_path / "tokenizer")
    assert audit.load(tmp_path).source.folder == str(tmp_path / "tokenizer")
    make(tmp_path / "tokenizer_2", tokenizer_json=SOUND)
    with pytest.raises(
        audit.AuditError, match=r"several tokenizers: tokenizer/.* and tokenizer_2/"
    ):
        audit.load(tmp_path)


def test_a_folder_with_one_gguf_model(tmp_path):
    file = min(shared("data/gguf").glob("*llama-spm.gguf"))
    for name in ("m-00001-of-00002.gguf", "m-00002-of-00002.gguf", "mmproj-m.gguf"):
        (tmp_path / name).symlink_to(file)
    assert spec.resolve(tmp_path).sha256 == spec.resolve(file).sha256
    (tmp_path / "other.gguf").symlink_to(file)
    with pytest.raises(audit.AuditError, match="several tokenizers"):
        audit.load(tmp_path)


def test_named_tokens_and_templates_of_the_configs(tmp_path):
    templates = [{"name": "default", "template": "a"}, {"name": "rag", "template": "b"}]
    config = {
        "unk_token": None,
        "eos_token": "x",
        "add_bos_token": True,
        "chat_template": templates,
    }
    make(tmp_path, config={"model_type": "gpt2"}, tokenizer_config=config, tokenizer_json=SOUND)
    make(tmp_path, special_tokens_map={"eos_token": {"content": "</s>"}})
    folder = ModelFolder.of(spec.resolve(tmp_path))
    assert folder.named_tokens == {"bos_token": "<|endoftext|>", "eos_token": "</s>"}
    assert folder.chat_templates == {"default": "a", "rag": "b"}
    empty = ModelFolder.of(Source("x", "tiktoken", b""))
    assert (empty.named_tokens, empty.chat_templates, empty.json("config.json")) == ({}, {}, {})


def test_clashing_ids_are_an_error_of_their_own(tmp_path):
    document = json.loads(SOUND)
    vocab = document["model"]["vocab"]
    vocab["b"] = vocab["a"]
    with pytest.raises(ClashError) as raised:
        audit.load(make(tmp_path, tokenizer=document)).token_bytes(0)
    assert raised.value.clashes == {vocab["a"]: ["a", "b"]}


def test_a_normalized_added_token_has_the_bytes_that_it_matches(tmp_path):
    loaded = audit.load(DATA / "broken" / "normalized-added.json")
    assert loaded.token_bytes(50) == b" <m>"
    assert b"".join(map(loaded.token_bytes, loaded.encode("a <m>"))) == b" a <m>"
    make(tmp_path, vocab_txt=WORDS, tokenizer_config={"do_lower_case": True})
    loaded = audit.load(make(tmp_path, added_tokens={"CÖVID": 8}))
    assert (loaded.encode("covid"), loaded.token_bytes(8)) == ([8], b"covid")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://huggingface.co/a/b/", ("a/b", "", "")),
        ("hf.co/a/b/tree/v1.0/tokenizer_2", ("a/b", "tokenizer_2", "v1.0")),
        (
            "https://huggingface.co/a/b/blob/refs%2Fpr%2F3/x/vocab.txt",
            ("a/b", "x/vocab.txt", "refs/pr/3"),
        ),
        (
            "https://huggingface.co/a/b/resolve/refs/pr/3/t.json?download=true",
            ("a/b", "t.json", "refs/pr/3"),
        ),
        ("hf://a/b", ("a/b", "", "")),
        ("hf://a/b@v2/x/vocab.txt", ("a/b", "x/vocab.txt", "v2")),
        ("hf://datasets/a/b", None),
        ("https://huggingface.co/a/b/tree/main/../c", None),
        ("https://huggingface.co/datasets/a/b", None),
        ("https://example.org/a/b", None),
    ],
)
def test_hub_addresses(url, expected):
    assert hub.place_of_url(url) == expected


@pytest.mark.slow
def test_a_hub_url_names_a_model_or_one_of_its_files():
    gpt2 = tokenizer(GPT2).source
    page = spec.resolve(f"https://huggingface.co/{GPT2}/tree/main")
    assert (page.fingerprint, page.folder) == (gpt2.fingerprint, f"{GPT2}@{gpt2.commit}")
    url = f"https://huggingface.co/{BERT}/blob/main/vocab.txt"
    words = audit.load(url)
    assert words.encode("Hello World") == [7592, 2088]
    assert spec.resolve(hub.at_commit(url, words.source.commit)).sha256 == words.source.sha256
    with pytest.raises(audit.AuditError, match="absent on the hub holds none of"):
        audit.load(f"{GPT2}/absent")
    with pytest.raises(audit.AuditError, match=r"(?s)there is no file.*@main"):
        audit.load(f"{GPT2}/vocab.json")
    assert audit.load(f"{GPT2}/vocab.json@main").encode("Hello") == [15496]


def test_a_hub_subfolder_loads_offline_from_the_hubs_cache(tmp_path, monkeypatch):
    stored, commit = tmp_path / "models--o--painter", "c0" * 20
    size = len(json.loads(SOUND)["model"]["vocab"])
    small_pair(stored / "snapshots" / commit / "tokenizer", added_tokens={"<cat>": size})
    make(stored / "refs", main=commit.encode())
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    for name in ("o/painter", "o/painter/tokenizer", f"o/painter/tokenizer@{commit}"):
        loaded = audit.load(name)
        assert loaded.encode("<cat>") == [size]
        assert (loaded.source.commit, loaded.source.folder) == (
            commit,
            f"o/painter/tokenizer@{commit}",
        )
    with pytest.raises(audit.AuditError, match="HF_HUB_OFFLINE"):
        audit.load("o/painter/tokenizer_2")


def test_offline_a_hub_model_whose_config_was_never_fetched_is_refused(tmp_path, monkeypatch):
    stored, commit = tmp_path / "models--o--m", "c0" * 20
    make(stored / "snapshots" / commit, tokenizer_json=SOUND)
    make(stored / "refs", main=commit.encode())
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(audit.AuditError, match=r"tokenizer_config\.json was never fetched"):
        audit.load("o/m")
    (make(stored / ".no_exist" / commit) / "tokenizer_config.json").touch()
    assert audit.load("o/m").source.content == SOUND
