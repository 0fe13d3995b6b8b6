"""Older and hub-hosted model folders. `tests/models/test_folders.py` holds them to transformers."""

import json
import warnings

import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import audit
from audit.adapters import spec
from audit.adapters.folder import ModelFolder
from audit.adapters.loaded import ClashError
from audit.catalog import hub
from audit.core.errors import AuditWarning
from audit.core.tokenizer import Source
from tests.folders import BERT, BERT_CASED, PAIR, TEXTS, decoder, make, published
from tests.support import DATA, GPT2, SMOLLM, T5, XLMR, shared, tokenizer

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
        ({"tokenizer_config": {"tokenizer_class": "OwnTokenizer"}}, "does not know its class, Own"),
        ({"tokenizer_config": {"add_prefix_space": "yes"}}, "true or false"),
        ({"tokenizer_config": []}, "not a JSON object"),
        ({"added_tokens": {"<a>": "7"}}, "not a token id"),
        ({"tokenizer_config": {"added_tokens_decoder": {"7": {}}}}, "no valid text"),
        ({"special_tokens_map": {"eos_token": "\ud800"}}, "no valid text"),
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
    for content, phrase in [(b"a b c\n", "line 1 .* not two"), (b"q zz\n", "the token 'zz'")]:
        merges.write_bytes(content)
        with pytest.raises(audit.AuditError, match=phrase):
            audit.load(tmp_path)
    merges.unlink()
    with pytest.raises(audit.AuditError, match=r"merges\.txt is not beside it"):
        audit.load(tmp_path / "vocab.json")


@pytest.mark.slow
@pytest.mark.parametrize("model", [BERT, BERT_CASED])
def test_vocab_txt_gives_the_ids_of_the_published_tokenizer_json(tmp_path, model):
    expected = ids(audit.load(published(model, "tokenizer.json")))
    with pytest.warns(AuditWarning, match="do_lower_case"):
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
    with pytest.raises(audit.AuditError, match="its class is BertJapanese"):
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


def test_a_folder_that_adds_nothing_keeps_the_checksum_of_its_file():
    assert tokenizer(SMOLLM).source.content == published(SMOLLM, "tokenizer.json").read_bytes()


@ENGINES
def test_tiktoken_model_takes_its_added_tokens_from_the_config(tmp_path, engine):
    added = decoder(2000, "<|end|>") | decoder(2005, "<tool>")
    make(tmp_path, tiktoken_model=small_ranks(), tokenizer_config={"added_tokens_decoder": added})
    with pytest.raises(audit.AuditError, match="--pattern"):
        audit.load(tmp_path)
    loaded = audit.load(tmp_path, engine=engine, pattern="cl100k")
    assert loaded.encode(" the<tool><|end|>", allowed_special="all") == [279, 2005, 2000]
    assert 2000 not in loaded.encode("<|end|>")
    assert loaded.decode([2005, 2000]) == "<tool><|end|>"
    with pytest.raises(audit.AuditError, match="would lose the token '<tool>'"):
        loaded.save(tmp_path / "out.tiktoken")
    make(tmp_path, tokenizer_config={"added_tokens_decoder": decoder(279, "<|end|>")})
    with pytest.raises(ClashError, match="both 279"):
        audit.load(tmp_path, engine=engine, pattern="cl100k")


@ENGINES
def test_special_tokens_added_to_a_sentencepiece_model(tmp_path, engine):
    mistral = tokenizer("mistral-v1")
    make(tmp_path, tokenizer_model=mistral.source.content, added_tokens={"<|end|>": 32000})
    make(tmp_path, tokenizer_config={"eos_token": "<|end|>"})
    loaded = audit.load(tmp_path, engine=engine)
    assert (loaded.vocab_size, loaded.vocabulary.special["<|end|>"]) == (32001, 32000)
    assert ids(loaded, [*TEXTS, "a<|end|>"]) == ids(mistral, [*TEXTS, "a<|end|>"])


def test_a_plain_token_added_to_a_sentencepiece_model(tmp_path):
    config = {"tokenizer_class": "LlamaTokenizer", "added_tokens_decoder": decoder(32000, "<m>")}
    make(tmp_path, tokenizer_model=tokenizer("mistral-v1").source.content, tokenizer_config=config)
    loaded = audit.load(tmp_path)
    assert loaded.encode("<m>a <m> a</s>", allowed_special="all") == [
        *(32000, 28708, 28705, 32000, 264, 2)
    ]
    assert loaded.decode(loaded.encode("a<m> b")) == "a<m> b"
    with pytest.raises(audit.AuditError, match="adds the token '<m>'"):
        audit.load(tmp_path, engine="own")


@pytest.mark.slow
def test_xlm_rs_sentencepiece_file_gives_the_models_ids_or_a_warning(tmp_path):
    file = make(tmp_path, XLMR, ["sentencepiece.bpe.model"]) / "sentencepiece.bpe.model"
    with pytest.warns(AuditWarning, match="not the model's"):
        assert audit.load(tmp_path).encode("Hello") == [35377]
    loaded = audit.load(make(tmp_path, XLMR, ["config.json"]))
    assert loaded.encode("Hello") == [35378]
    assert ids(loaded) == ids(tokenizer(XLMR))
    assert loaded.vocabulary.special == tokenizer(XLMR).vocabulary.special
    with pytest.warns(AuditWarning, match="XLMRoberta, numbers its pieces differently"):
        assert audit.load(file).encode("Hello") == [35377]


@pytest.mark.parametrize("name", ["MBartTokenizer", "AlbertTokenizer", "OwnTokenizer"])
def test_a_class_that_we_do_not_reproduce_gets_a_warning(tmp_path, name):
    model = (DATA / "broken" / "lost-symbol" / "tokenizer.model").read_bytes()
    with pytest.warns(AuditWarning, match=name.removesuffix("Tokenizer")):
        audit.load(
            make(tmp_path, tokenizer_model=model, tokenizer_config={"tokenizer_class": name})
        )


@pytest.mark.slow
@pytest.mark.parametrize("other", ["tokenizer.json", "vocab.json"])
def test_a_vocabulary_beside_a_sentencepiece_file_shows_that_it_is_renumbered(tmp_path, other):
    source = tokenizer("mistral-v1").source
    pieces = [piece.piece for piece in ModelProto.FromString(source.content).pieces]
    (path := tmp_path / "tokenizer.model").write_bytes(source.content)

    def beside(tokens):
        ids = {token: id for id, token in enumerate(tokens)}
        unigram = {"model": {"vocab": [[token, 0] for token in tokens]}}
        (tmp_path / other).write_text(json.dumps(ids if other == "vocab.json" else unigram))

    beside(["<pad>", *pieces])
    for named in (path, tmp_path) if other == "vocab.json" else (path,):
        with pytest.warns(AuditWarning, match=f"'<unk>' is 0 there and 1 in {other}"):
            audit.load(named)
    for tokens in ([*pieces, "<pad>"], pieces[1000:2000]):  # the same ids; another tokenizer
        beside(tokens)
        with warnings.catch_warnings(action="error"):
            audit.load(path)


def test_every_vocabulary_of_a_folder_is_numbered_as_the_model_does():
    found = spec.vocabularies(tokenizer(T5).source)
    assert list(found) == ["tokenizer.json", "spiece.model"]
    fast, slow = (audit.adapters.build(source) for source in found.values())
    assert slow.vocabulary.special == fast.vocabulary.special
    assert slow.vocabulary.special["<extra_id_0>"] == 32099
    assert spec.vocabularies(tokenizer("llama3").source) == {}


def test_a_diffusion_model_keeps_its_tokenizer_in_a_subfolder(tmp_path):
    small_pair(tmp_path / "checkpoint-5")
    with pytest.raises(audit.AuditError, match="a subfolder that has one: checkpoint-5"):
        audit.load(tmp_path)
    small_pair(tmp_path / "tokenizer")
    assert audit.load(tmp_path).source.folder == str(tmp_path / "tokenizer")
    make(tmp_path / "tokenizer_2", tokenizer_json=SOUND)
    with pytest.raises(audit.AuditError, match="several tokenizers: tokenizer and tokenizer_2"):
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
    make(tmp_path, config={"model_type": "gpt2"}, tokenizer_config=config)
    make(tmp_path, special_tokens_map={"eos_token": {"content": "</s>"}})
    folder = ModelFolder(str(tmp_path))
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
    with pytest.raises(audit.AuditError, match=f"(?s)no folder absent.*a tokenizer: {GPT2}"):
        audit.load(f"{GPT2}/absent")
    with pytest.raises(audit.AuditError, match=f"give {GPT2}/vocab.json@main"):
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
