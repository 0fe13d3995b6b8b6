"""Model folders for the tests, made of published files."""

import json
import shutil

from audit.adapters import runtime, vocabulary_files
from audit.adapters.folder import ModelFolder
from audit.catalog import hub
from tests.support import GPT2, available, tokenizer

BERT = "google-bert/bert-base-uncased"
BERT_CASED = "google-bert/bert-base-cased"
ROBERTA = "FacebookAI/roberta-base"
BART = "facebook/bart-large-cnn"
MODERNBERT = "answerdotai/ModernBERT-base"
SMOLLM3 = "HuggingFaceTB/SmolLM3-3B"
WHISPER = "openai/whisper-tiny"
PAIR = ("vocab.json", "merges.txt")
TEXTS = [
    "Hello world, it's 12345.\n\n  Naïve  CAFÉ!",
    "Zażółć gęślą jaźń 你好世界 नमस्ते",
    "cafe\u0301 x = f(y);\n\treturn",
]


def published(model, name):
    available(GPT2)  # skips where there is no hub
    return hub.first_file(model, [name])


def make(folder, model=None, names=(), **written):
    """A folder with some of a model's files. Each keyword is a JSON file, or the bytes of one."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copyfile(published(model, name), folder / name)
    for name, content in written.items():
        if isinstance(content, bytes):
            (folder / name.replace("_", ".")).write_bytes(content)
        else:
            (folder / f"{name}.json").write_text(json.dumps(content), "utf-8")
    return folder


def copy_of(model, folder, **settings):
    """A model's tokenizer files, with these settings in its config."""
    given = vocabulary_files.runtime_files(ModelFolder.of(tokenizer(model).source))
    for name, content in runtime.with_settings(given, **settings).items():
        (folder / name).write_bytes(content)
    return folder


def auto_tokenizer(folder, **options):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, **options)


def decoder(first, *tokens):
    """An `added_tokens_decoder`. A token in `<|` is special, and a dict gives flags."""
    listed = [token if isinstance(token, dict) else {"content": token} for token in tokens]
    return {
        str(id): {"special": token["content"].startswith("<|"), "normalized": False} | token
        for id, token in enumerate(listed, first)
    }
