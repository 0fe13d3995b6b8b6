"""A folder or a hub name gives the ids of `AutoTokenizer`, whichever files hold its tokenizer."""

import json
import pickle
import shutil
import subprocess
import sys

import pytest

import audit
from audit.adapters import hard_cases, spec
from audit.adapters.folder import ModelFolder
from audit.core.tokenizer import well_formed
from tests.bpe.hard import shuffled_texts
from tests.folders import (
    BART,
    BERT,
    BERT_CASED,
    MODERNBERT,
    PAIR,
    ROBERTA,
    SMOLLM3,
    TEXTS,
    WHISPER,
    auto_tokenizer,
    copy_of,
    decoder,
    make,
    published,
)
from tests.support import (
    DATA,
    GPT2,
    PYTHIA,
    ROOT,
    SMOLLM,
    T5,
    XLMR,
    assert_refused,
    available,
    flores,
    tokaudit,
    tokenizer,
)

slow = pytest.mark.slow

CONFIGS = ("config.json", "tokenizer_config.json")
NEW = ("<|turn|>", "<tool>", {"content": "<cut>", "lstrip": True, "rstrip": True})
MARKED = ["a<tool>b", "<tool> b <tool>", "a <|turn|> b<|turn|>c", "a <cut> b", "<|turn|><tool>x y"]
LANGUAGES = ("eng_Latn", "vie_Latn", "hin_Deva", "tam_Taml", "zho_Hans", "arb_Arab", "rus_Cyrl")
SOUND = (DATA / "broken" / "sound.json").read_bytes()
_MODEL = json.loads(SOUND)["model"]
SOUND_PAIR = {
    "vocab": _MODEL["vocab"],
    "merges_txt": "\n".join(map(" ".join, _MODEL["merges"])).encode(),
}
WORDS = b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n##c\n"
#: Each published model that is compared, with settings that change its tokenizer.
CHANGES = {
    GPT2: {"add_prefix_space": True},
    PYTHIA: {"add_prefix_space": True, "pad_token": "<pad>"},
    SMOLLM: {"tokenizer_class": "PreTrainedTokenizerFast"},
    SMOLLM3: {"tokenizer_class": "GPT2Tokenizer"},
    MODERNBERT: {"additional_special_tokens": ["<tool>"]},
    BERT: {"strip_accents": False, "tokenize_chinese_chars": False},
    ROBERTA: {"add_prefix_space": True},
    XLMR: {"add_prefix_space": False},
    T5: {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<end>"},
    BART: {"add_prefix_space": True, "mask_token": "<hidden>"},
    WHISPER: {"add_prefix_space": True},
}


def assert_same(folder, more=()):
    theirs, ours = auto_tokenizer(folder), audit.load(folder)
    texts = [*TEXTS, *MARKED, *more, *hard_cases.listed(), *map(well_formed, shuffled_texts(200))]
    texts += [line for language in LANGUAGES for line in flores(language)[:10]]
    texts.append((ROOT / "audit/core/files.py").read_text("utf-8"))
    texts += [f"a {token} b{token}c" for token in theirs.all_special_tokens[:10]]
    engines = [ours]
    if type(theirs.backend_tokenizer.model).__name__ == "BPE" and "CLIP" not in str(type(theirs)):
        engines.append(audit.load(folder, engine="own"))
    else:
        with pytest.raises(audit.AuditError, match="Use the official engine"):
            audit.load(folder, engine="own")
    for allowed in ("all", ()):
        expected = theirs(texts, add_special_tokens=False, split_special_tokens=not allowed)
        for engine in engines:
            encoded = engine.encode_batch(texts, allowed_special=allowed)
            assert [encoded[row].tolist() for row in range(len(texts))] == expected["input_ids"]
    assert ours.vocab_size == len(theirs)
    assert ModelFolder.of(ours.source).named_tokens == theirs.special_tokens_map


@slow
@pytest.mark.parametrize("model", CHANGES)
def test_a_published_model(model):
    assert_same(*available(model))


@slow
@pytest.mark.parametrize("model", CHANGES)
def test_a_published_model_with_a_changed_config(tmp_path, model):
    assert_same(copy_of(model, tmp_path, **CHANGES[model]))
    assert spec.resolve(tmp_path).fingerprint != spec.resolve(model).fingerprint


def test_smollm2_has_the_ids_of_its_class_and_its_file_alone_has_its_own():
    for engine in ("official", "own"):
        assert tokenizer(SMOLLM, engine).encode("a  1") == [81, 216, 216, 33]
    assert audit.load(published(SMOLLM, "tokenizer.json")).encode("a  1") == [81, 256, 33]


def test_bert_without_lower_casing_does_not_know_a_capital(tmp_path):
    assert audit.load(copy_of(BERT, tmp_path, do_lower_case=False)).encode("Hello") == [100]


@pytest.mark.parametrize(("twin", "tokens"), [("broken", 50), ("sound", 42)])
def test_a_chat_is_counted_under_the_split_of_the_class(twin, tokens):
    case = DATA / "models" / "class-drops-split"
    done = tokaudit("count", case / "chat.jsonl", "-t", case / twin, "--template", "--json")
    assert sum(row["tokens"] for row in json.loads(done.stdout)["rows"]) == tokens


def test_a_second_run_does_not_import_transformers_until_a_file_changes(tmp_path):
    make(tmp_path, tokenizer_json=SOUND, tokenizer_config={"eos_token": "<|second|>"})
    command = [sys.executable, "-X", "importtime", "-m", "audit", "encode", tmp_path, "a boat"]

    def imports():
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert all(line.startswith("import time:") for line in done.stderr.splitlines())
        return "| transformers\n" in done.stderr

    assert [imports(), imports()] == [True, False]
    make(tmp_path, tokenizer_config={"eos_token": "<|third|>"})
    assert "<|third|>" in audit.load(tmp_path).vocabulary.special


@pytest.mark.parametrize("model", [{}, {"model_type": "gpt2"}, {"model_type": "unheard-of"}])
@pytest.mark.parametrize("stated", [{}, {"tokenizer_class": "OwnTokenizer"}])
def test_a_folder_that_needs_its_own_code_names_what_can_be_loaded(tmp_path, model, stated):
    ran = tmp_path / "ran"
    (tmp_path / "own.py").write_text(f"open({str(ran)!r}, 'w')")
    code = {"auto_map": {"AutoTokenizer": ["own.OwnTokenizer", None], "AutoConfig": "own.Config"}}
    make(tmp_path, tokenizer_json=SOUND, tokenizer_config=code | stated, config=model | code)
    with pytest.raises(audit.AuditError, match=f"own code.*\nGive {tmp_path}/tokenizer.json for"):
        audit.load(tmp_path)
    assert audit.load(tmp_path / "tokenizer.json").encode("a boat")
    assert not ran.exists()


def test_code_for_the_model_alone_is_neither_needed_nor_run(tmp_path):
    (tmp_path / "own.py").write_text("raise SystemExit(7)")
    config = {"model_type": "unheard-of", "auto_map": {"AutoConfig": "own.Config"}}
    make(tmp_path, tokenizer_json=SOUND, config=config)
    assert audit.load(tmp_path).encode("a boat") == audit.load(tmp_path / "tokenizer.json").encode(
        "a boat"
    )


@pytest.mark.parametrize(
    ("stated", "phrase"),
    [("GPT2Tokenizer", "cannot load"), ("BertGenerationTokenizer", "Python code of its class")],
)
def test_a_class_that_gives_no_tokenizer_json_is_refused(tmp_path, stated, phrase):
    shutil.copy(DATA / "broken" / "lost-symbol" / "tokenizer.model", tmp_path / "spiece.model")
    make(tmp_path, tokenizer_config={"tokenizer_class": stated})
    assert_refused(tokaudit("encode", tmp_path, "a"), phrase, "spiece.model")


@pytest.mark.parametrize(
    "config",
    [
        {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"},
        {"tokenizer_class": "RoFormerTokenizer"},
        {"tokenizer_class": "PhobertTokenizer"},
    ],
)
@pytest.mark.parametrize("named", ["", "vocab.txt"])
def test_no_class_is_guessed_in_place_of_one_that_is_stated(tmp_path, config, named):
    make(tmp_path, vocab_txt=b"[UNK]\n[CLS]\n[SEP]\nthe\nboat\n", tokenizer_config=config)
    with pytest.raises(audit.AuditError, match=f"code of its class, {config['tokenizer_class']}"):
        audit.load(tmp_path / named)


def test_a_vocabulary_under_a_name_that_transformers_does_not_read_is_refused(tmp_path):
    shutil.copy(DATA / "broken/lost-symbol/tokenizer.model", tmp_path / "tokenizer.model.v1")
    assert audit.load(tmp_path).encode("a boat")
    make(tmp_path, tokenizer_config={"tokenizer_class": "LlamaTokenizer"})
    with pytest.raises(audit.AuditError, match=r"transformers cannot load.*\n.*model\.v1 for"):
        audit.load(tmp_path)


def test_a_tekken_folder_needs_no_package_of_mistrals(tmp_path):
    tekken = tokenizer("tekken").source
    make(tmp_path, tekken_json=tekken.content, config={"model_type": "mistral"})
    assert spec.resolve(tmp_path).fingerprint == tekken.fingerprint


def test_the_names_that_transformers_treats_specially_keep_their_effect(tmp_path, monkeypatch):
    broken = DATA / "models" / "class-drops-split" / "broken"
    for name in ("allenai/dolma2-tokenizer", "allenai/other"):
        stored = tmp_path / f"models--{name.replace('/', '--')}"
        shutil.copytree(broken, stored / "snapshots" / ("c0" * 20))
        make(stored / "refs", main=b"c0" * 20)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert len(audit.load("allenai/dolma2-tokenizer").encode(".\n")) == 1
    assert len(audit.load("allenai/other").encode(".\n")) == 2


@pytest.mark.parametrize("engine", ["official", "own"])
@pytest.mark.parametrize("name", [DATA / "models/gguf-no-eos/original", "r50k_base", "mistral-v1"])
def test_a_loaded_tokenizer_pickles(name, engine):
    loaded = tokenizer(name, engine)
    before = pickle.dumps(loaded)
    expected = [loaded.encode(text) for text in TEXTS]
    copy = pickle.loads(before)
    assert [copy.encode(text) for text in TEXTS] == expected
    assert copy.implementation == loaded.implementation
    assert len(pickle.dumps(loaded)) == len(before)  # what it built in use is left out


def test_trained_and_mended_tokenizers_pickle():
    trained = audit.train(flores("eng_Latn")[:20], merges=50)
    extended = audit.extend(trained, flores("hin_Deva")[:20], add=20)
    for made in (trained, extended, audit.prune(trained, TEXTS, remove=5)):
        expected = [made.encode(text) for text in TEXTS]
        assert [pickle.loads(pickle.dumps(made)).encode(text) for text in TEXTS] == expected


@slow
@pytest.mark.parametrize(
    ("model", "names", "text"),
    [
        (ROBERTA, PAIR, "<s>a <mask> b</s>"),
        (BERT_CASED, ["vocab.txt"], "[CLS] a [MASK]"),
        (T5, ["spiece.model"], "a <extra_id_0> b<extra_id_99></s>"),
    ],
)
def test_a_published_folder_without_its_tokenizer_json(tmp_path, model, names, text):
    assert_same(make(tmp_path, model, [*names, *CONFIGS]), [text])


@slow
@pytest.mark.parametrize(
    ("files", "first", "config"),
    [
        ({"tokenizer_json": SOUND}, 301, {"tokenizer_class": "PreTrainedTokenizerFast"}),
        ({"tokenizer_json": SOUND}, 350, {"tokenizer_class": "GPT2Tokenizer"}),
        (SOUND_PAIR, 300, {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}),
        (SOUND_PAIR, 300, {"tokenizer_class": "Qwen2Tokenizer"}),
        (SOUND_PAIR, 300, {"tokenizer_class": "GPTNeoXTokenizer", "pad_token": None}),
        ({"vocab_txt": WORDS}, 8, {"tokenizer_class": "BertTokenizer", "strip_accents": False}),
    ],
)
def test_tokens_that_stand_only_in_the_config(tmp_path, files, first, config):
    config = config | {"added_tokens_decoder": decoder(first, *NEW)}
    assert_same(make(tmp_path, **files, tokenizer_config=config))


@slow
@pytest.mark.parametrize("settings", [{"legacy": True}, {"add_prefix_space": False}])
def test_tokens_added_to_a_llama_model(tmp_path, settings):
    config = {"tokenizer_class": "LlamaTokenizer", "added_tokens_decoder": decoder(32000, *NEW)}
    model = tokenizer("mistral-v1").source.content
    make(tmp_path, tokenizer_model=model, tokenizer_config=config | settings)
    assert_same(tmp_path)


@slow
def test_tokens_of_added_tokens_json(tmp_path):
    added = {"<tool>": 30523, "COVID19": 30522, "<|turn|>": 30524}
    names = {"additional_special_tokens": ["<|turn|>"], "pad_token": {"content": "[unused0]"}}
    make(tmp_path, BERT, ["vocab.txt", *CONFIGS], added_tokens=added, special_tokens_map=names)
    assert_same(tmp_path, ["covid19 and Covid19 [unused0]"])


@slow
def test_clips_files(tmp_path):
    import tokenizers

    model = tokenizers.Tokenizer(tokenizers.models.BPE(end_of_word_suffix="</w>"))
    model.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=900,
        end_of_word_suffix="</w>",
        special_tokens=["<|startoftext|>", "<|endoftext|>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
    )
    model.train_from_iterator(" ".join(flores("eng_Latn")[:200]).lower().split(), trainer)
    model.model.save(str(make(tmp_path, tokenizer_config={"tokenizer_class": "CLIPTokenizer"})))
    assert_same(tmp_path, ["<|startoftext|>A cat"])


@slow
def test_tokens_beside_a_tiktoken_model_keep_their_ids_across_a_gap(tmp_path):
    added = decoder(2000, "<|begin|>", "<tool>") | decoder(2010, "<|turn|>")
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "added_tokens_decoder": added}
    ranks = b"".join(tokenizer("r50k_base").source.content.splitlines(keepends=True)[:2000])
    folder = make(tmp_path, tiktoken_model=ranks, tokenizer_config=config)
    theirs, ours = auto_tokenizer(folder), audit.load(folder)
    for text in [*TEXTS, *MARKED]:
        assert ours.encode(text, allowed_special="all") == theirs.encode(text, None, False)


@slow
def test_template_files_come_before_the_config(tmp_path):
    make(tmp_path, SMOLLM, CONFIGS, tokenizer_json=SOUND, chat_template={"chat_template": "c"})

    def both():
        theirs = auto_tokenizer(tmp_path).chat_template
        ours = ModelFolder.of(spec.resolve(tmp_path)).chat_templates
        assert ours == (theirs if isinstance(theirs, dict) else {"default": theirs})
        return ours

    stated = json.loads((tmp_path / "tokenizer_config.json").read_bytes())["chat_template"]
    assert both() == {"default": stated}
    (tmp_path / "chat_template.jinja").write_bytes(b"a\r\nb")
    (make(tmp_path / "additional_chat_templates") / "tool_use.jinja").write_text("t")
    assert both() == {"default": "a\nb", "tool_use": "t"}
