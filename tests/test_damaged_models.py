"""Whatever is done to one file of a model, or to gold data: a result or an `AuditError`."""

import json
import warnings
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from tests.adapters.test_folders import SOUND, WORDS, small_pair
from tests.counting.test_count_chats import CALLING, PROMPT, TOOL, TURNS, counted
from tests.damage import damaged
from tests.folders import decoder, make
from tests.llama_cpp import Kind, written
from tests.support import DATA
from tests.vocabulary.test_glitch_weights import embeddings, model, save

PIECES = (DATA / "broken" / "lost-symbol" / "tokenizer.model").read_bytes()
SIZE = audit.load(DATA / "broken" / "sound.json").vocab_size
CONFIGS = {
    "tokenizer_config": {
        "added_tokens_decoder": decoder(SIZE, "<|end|>", "<tool>"),
        "eos_token": "<|end|>",
        "additional_special_tokens": ["<s>"],
        "add_bos_token": False,
        "model_max_length": 512,
    },
    "special_tokens_map": {"eos_token": {"content": "<|end|>", "lstrip": False}},
    "config": {"model_type": "gpt2", "vocab_size": SIZE + 2, "eos_token_id": SIZE},
    "generation_config": {"eos_token_id": [SIZE], "pad_token_id": 0},
}
EXAMPLES = pytest.mark.parametrize("examples", [6, pytest.param(50, marks=pytest.mark.slow)])


def gguf(style, tokens, **fields):
    kinds = [Kind.UNKNOWN, Kind.CONTROL, *[Kind.NORMAL] * len(tokens)]
    fields = {f"ggml.{key}": value for key, value in fields.items()}
    tokens = ["<unk>", "<s>", *tokens]
    return lambda folder: written(folder / "m.gguf", style, tokens, kinds, fields=fields)


FOLDERS = {
    "configs": lambda folder: make(folder, tokenizer_json=SOUND, **CONFIGS),
    "pair": lambda folder: small_pair(folder, added_tokens={"<a>": SIZE}),
    "words": lambda folder: make(
        folder, vocab_txt=WORDS, tokenizer_config={"do_lower_case": True, "unk_token": "[UNK]"}
    ),
    "sentencepiece": lambda folder: make(
        folder,
        tokenizer_model=PIECES,
        tokenizer_config={"tokenizer_class": "LlamaTokenizer", "legacy": False},
    ),
    "gguf over bytes": gguf("gpt2", ["a", "b", "Ġ", "ab"], pre="gpt-2", merges=["a b"]),
    "gguf over characters": gguf("llama", ["a", "b", "▁", "ab"], eos_token_id=1),
    "gguf unigram": gguf("t5", ["a", "b", "▁", "ab"], add_space_prefix=True),
    "gguf words": gguf("bert", ["▁a", "b", "▁ab"], unknown_token_id=0),
}


def survives(folder, examples, *uses):
    sound = {path: path.read_bytes() for path in sorted(folder.iterdir())}

    @settings(max_examples=examples * len(sound))
    @given(victim=st.sampled_from(list(sound)), data=st.data())
    def check(victim, data):
        for path, content in sound.items():
            path.write_bytes(data.draw(damaged(content)) if path == victim else content)
        for use in uses:
            with suppress(audit.AuditError):
                use()

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for use in uses:
            use()
        check()


@EXAMPLES
@pytest.mark.parametrize("kind", FOLDERS)
def test_model_folders(tmp_path, kind, examples):
    def encode():
        loaded = audit.load(tmp_path)
        ids = loaded.encode("ab a<s>", allowed_special="all")
        return loaded.decode(ids), [*map(loaded.token_bytes, ids)]

    FOLDERS[kind](tmp_path)
    survives(tmp_path, examples, encode, lambda: audit.lint(tmp_path))


@EXAMPLES
def test_chat_templates(tmp_path, examples):
    config = {
        "eos_token": "<s>",
        "chat_template": [{"name": "default", "template": TURNS + PROMPT}],
    }
    folder = make(tmp_path / "model", tokenizer_json=SOUND, tokenizer_config=config)
    (log := tmp_path / "log.jsonl").write_text(json.dumps({"messages": CALLING, "tools": [TOOL]}))

    uses = lambda: counted(log, str(folder), template=True), lambda: audit.lint(folder)
    survives(folder, examples // 3, *uses)


@EXAMPLES
def test_weights(tmp_path, examples):
    save(tmp_path / "a.safetensors", {"wte.weight": embeddings()[:, :1]}, "F16")
    index = {"weight_map": {"wte.weight": "a.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    options = {"glitch": {"weights": tmp_path, "words": False}, "jobs": 1}
    survives(tmp_path, examples, lambda: audit.run(model(), {"eng": ["a"]}, ["glitch"], **options))


@EXAMPLES
def test_gold_morphemes(tmp_path, examples):
    (gold := tmp_path / "gold.tsv").write_bytes((DATA / "gold.tsv").read_bytes())
    options = {"morphology": {"gold": gold}, "jobs": 1}
    survives(
        tmp_path, examples, lambda: audit.run(model(), {"eng": ["a"]}, ["morphology"], **options)
    )
