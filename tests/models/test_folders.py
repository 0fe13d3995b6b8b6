"""A folder gives the ids that transformers gives, whichever files hold its tokenizer."""

import inspect
import json

import pytest

import audit
from audit.adapters import classes
from audit.adapters.folder import ModelFolder
from tests.folders import BERT, BERT_CASED, PAIR, ROBERTA, TEXTS, WHISPER, decoder, make
from tests.support import GPT2, SMOLLM, T5, XLMR, flores, tokenizer

pytestmark = pytest.mark.slow

CONFIGS = ("config.json", "tokenizer_config.json")
NEW = ("<|turn|>", "<tool>", {"content": "<cut>", "lstrip": True, "rstrip": True})
MARKED = ["a<tool>b", "<tool> b <tool>", "a <|turn|> b<|turn|>c", "a <cut> b", "<|turn|><tool>x y"]


def oracle(folder):
    return pytest.importorskip("transformers").AutoTokenizer.from_pretrained(folder)


def assert_same(folder, texts=(), usual=TEXTS):
    theirs, ours = oracle(folder), audit.load(folder)
    lines = [line for language in ("eng_Latn", "vie_Latn") for line in flores(language)[:50]]
    texts = [*usual, *MARKED, *texts, *lines]
    expected = theirs(texts, add_special_tokens=False)["input_ids"]
    assert [ours.encode(text, allowed_special="all") for text in texts] == expected
    assert ours.vocab_size == len(theirs)
    assert ModelFolder.of(ours.source).named_tokens == theirs.special_tokens_map


@pytest.mark.parametrize(
    ("model", "names", "text"),
    [
        (GPT2, PAIR, "a<|endoftext|>"),
        (ROBERTA, PAIR, "<s>a <mask> b</s>"),
        (WHISPER, (*PAIR, "added_tokens.json", "special_tokens_map.json"), "<|pl|><|0.02|> a"),
        (BERT, ["vocab.txt"], "[CLS] a [MASK]"),
        (BERT_CASED, ["vocab.txt"], "[CLS] a [MASK]"),
        (XLMR, ["sentencepiece.bpe.model"], "<s>a <mask> b</s><pad> \U00013000"),
        (T5, ["spiece.model"], "a <extra_id_0> b<extra_id_99></s>"),
    ],
)
def test_a_published_folder_without_its_tokenizer_json(tmp_path, model, names, text):
    assert_same(make(tmp_path, model, [*names, *CONFIGS]), [text])


@pytest.mark.parametrize(
    ("model", "names", "first", "config"),
    [
        (GPT2, ["tokenizer.json"], 50257, {"tokenizer_class": "PreTrainedTokenizerFast"}),
        (GPT2, ["tokenizer.json"], 50300, {"tokenizer_class": "GPT2Tokenizer"}),
        (GPT2, PAIR, 50257, {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}),
        (GPT2, PAIR, 50257, {"tokenizer_class": "Qwen2Tokenizer"}),
        (GPT2, PAIR, 50257, {"tokenizer_class": "GPTNeoXTokenizer", "pad_token": None}),
        (BERT, ["vocab.txt"], 30522, {"tokenizer_class": "BertTokenizer", "strip_accents": False}),
        (T5, ["spiece.model"], 32100, {"tokenizer_class": "T5Tokenizer"}),
    ],
)
def test_tokens_that_stand_only_in_the_config(tmp_path, model, names, first, config):
    config = config | {"added_tokens_decoder": decoder(first, *NEW)}
    assert_same(make(tmp_path, model, names, tokenizer_config=config))


@pytest.mark.parametrize("settings", [{}, {"legacy": True}, {"add_prefix_space": False}])
def test_tokens_added_to_a_llama_model(tmp_path, settings):
    config = {"tokenizer_class": "LlamaTokenizer", "added_tokens_decoder": decoder(32000, *NEW)}
    model = tokenizer("mistral-v1").source.content
    make(tmp_path, tokenizer_model=model, tokenizer_config=config | settings)
    # transformers' conversion merges a run of spaces otherwise than SentencePiece, which we follow.
    assert_same(tmp_path, usual=[text.replace("  ", " ") for text in TEXTS])


def test_tokens_of_added_tokens_json(tmp_path):
    added = {"<tool>": 30523, "COVID19": 30522, "<|turn|>": 30524}
    names = {"additional_special_tokens": ["<|turn|>"], "pad_token": {"content": "[unused0]"}}
    make(tmp_path, BERT, ["vocab.txt", *CONFIGS], added_tokens=added, special_tokens_map=names)
    assert_same(tmp_path, ["covid19 and Covid19 [unused0]"])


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


def test_tokens_beside_a_tiktoken_model_keep_their_ids_across_a_gap(tmp_path):
    added = decoder(128000, "<|begin|>", "<tool>") | decoder(128010, "<|turn|>")
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "added_tokens_decoder": added}
    ranks = tokenizer("llama3").source.content
    folder = make(tmp_path, tiktoken_model=ranks, tokenizer_config=config)
    theirs, ours = oracle(folder), audit.load(folder)
    for text in [*TEXTS, *MARKED]:
        assert ours.encode(text, allowed_special="all") == theirs.encode(text, None, False)


def test_template_files_come_before_the_config(tmp_path):
    make(tmp_path, SMOLLM, ["tokenizer.json", *CONFIGS], chat_template={"chat_template": "c"})

    def both():
        theirs = oracle(tmp_path).chat_template
        ours = ModelFolder(str(tmp_path)).chat_templates
        assert ours == (theirs if isinstance(theirs, dict) else {"default": theirs})
        return ours

    stated = json.loads((tmp_path / "tokenizer_config.json").read_bytes())["chat_template"]
    assert both() == {"default": stated}
    (tmp_path / "chat_template.jinja").write_bytes(b"a\r\nb")
    (make(tmp_path / "additional_chat_templates") / "tool_use.jinja").write_text("t")
    assert both() == {"default": "a\nb", "tool_use": "t"}


def test_each_class_has_the_default_tokens_that_we_list():
    transformers = pytest.importorskip("transformers")
    for name, kind in classes.known().items():
        if name == kind.name:
            given = inspect.signature(getattr(transformers, f"{name}Tokenizer").__init__).parameters
            assert kind.named_tokens == {role: given[role].default for role in kind.named_tokens}
