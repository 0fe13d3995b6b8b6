"""GGUF files and texts for comparing with llama.cpp, and the record of its answers.

With llama.cpp's `llama-tokenize` on the PATH, `python -m tests.llama_cpp` writes the record.
"""

import hashlib
import itertools
import json
import random
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import gguf
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from audit.adapters.gguf import splits
from audit.catalog import hub
from audit.core import spelling
from tests.support import DATA, T5, shared, tokenizer

Kind = gguf.TokenType
RECORD = DATA / "llama_cpp.json"
PUBLISHED = [
    *("baichuan", "bert-bge", "deepseek-coder", "deepseek-llm", "falcon", "gpt-2", "llama-spm"),
    *("mpt", "phi-3", "refact", "starcoder"),
]
_PARTS = [
    *"aAbZ'~`$+<=>^|_/\\-.,!?()[1 \t\n\r\v\0\x04\x1c\x7f\x85\xa0\u2003\u2028\u3000\u200d\ufffd",
    *"éÉıİſßΣжЖǅא한ㄱㄅ中豈あカกែक़ा।۔،。、！：…“—€😁▁½٣１²õ\u0301\u0e33\u1680\U00020000\U0002b820",
    # New in Unicode 16 and later: letters, a digit, a mark, punctuation and symbols.
    *"\u1c89\ua7cb\U00010d40\u0897\u1b4e\U0001fae9\u088f\ua7ce\u20c1\U00010ed0",
    *("'s", "'S", "'ſ", "'ll", "'Re", "'ve", "'d", "the", " the", "The", "HTTP", "camelCase"),
    *("12", "345", "1234567", "  ", "    ", " " * 21, "\n\n", "\r\n", " \n", "हिन्दी", "e\u0301"),
    *("<s>", "</s>", "<unk>", "<|endoftext|>", "<|end|>", "<|user|>", "<mask>", "[MASK]", "[PAD]"),
    *("<fim_pad>", "<|start|>", "[PAD50300]", "<0x41>", "<sentinel:12>", "IMGIMGABZ", "xyxyx"),
]


@cache
def probe(size=4000, seed=0):
    """Hard characters and strings side by side at random, and then two very long words."""
    return "".join(random.Random(seed).choices(_PARTS, k=size)) + f" {'ab' * 99} {'a' * 120}😁  "


def written(path, style, tokens, kinds, *, scores=None, name="m", fields=None, **options):
    """A file as llama.cpp's own writer makes it. `fields` are under `tokenizer.`."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_name(name)
    if tokens:
        writer.add_tokenizer_model(style)
        writer.add_token_list(tokens)
        writer.add_token_scores(scores or [0.5] * len(tokens))
        writer.add_token_types(kinds)
    for key, value in (fields or {}).items():
        kind = gguf.GGUFValueType.get_type(value)
        if isinstance(value, bytes):
            kind = gguf.GGUFValueType.ARRAY
        elif key.endswith("_id"):
            kind = gguf.GGUFValueType.UINT32
        writer.add_key_value(f"tokenizer.{key}", value, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def _shuffled(items):
    return sorted(set(items), key=lambda item: hashlib.sha256(repr(item).encode()).digest())


@cache
def _pairs(text):
    return _shuffled(itertools.pairwise(spelling.spell(text.encode())))


_MARKERS = {
    "<s>": Kind.CONTROL,
    "</s>": Kind.NORMAL,
    "<unk>": Kind.UNKNOWN,
    "<|endoftext|>": Kind.CONTROL,
    "<|end|>": Kind.USER_DEFINED,
    "<|user|>": Kind.USER_DEFINED,
    "<|start|>": Kind.CONTROL,
    "<fim_pad>": Kind.USER_DEFINED,
    "<mask>": Kind.USER_DEFINED,
    "[MASK]": Kind.CONTROL,
    "xyx": Kind.USER_DEFINED,
    "yxyx": Kind.USER_DEFINED,
}


def byte_pairs(path, split, *, name="m", text=None, lacking=""):
    """Any two bytes of the probe merge, so that a cut in the wrong place shows in the ids."""
    pairs = [pair for pair in _pairs(text or probe()) if not set(pair) & set(lacking)]
    singles = [c for c in spelling.spell(bytes(range(256))) if c not in lacking]
    tokens = dict.fromkeys([*singles, *map("".join, pairs), "Ġthe"], Kind.NORMAL) | _MARKERS
    fields = {"ggml.merges": [" ".join(pair) for pair in pairs]}
    fields |= {"ggml.pre": split} if split else {}
    return written(path, "gpt2", list(tokens), list(tokens.values()), name=name, fields=fields)


def character_pairs(path, style, split=None, *, fields=None):
    """The same over characters, some of which are left to byte fallback. Scores are often tied."""
    text = probe().replace(" ", "▁")
    singles = [c for c in _shuffled(text) if c not in "é中😁\0"]
    known = set(singles) if style != "llama" else set(text) - {"\0"}
    pairs = [pair for pair in _shuffled(itertools.pairwise(text)) if known.issuperset(pair)]
    tokens = {f"<0x{byte:02X}>": Kind.BYTE for byte in range(256) if byte != 9}
    tokens |= dict.fromkeys([*singles, *map("".join, pairs), "\n\n\n"], Kind.NORMAL) | _MARKERS
    fields = (fields or {}) | ({"ggml.pre": split} if split else {})
    if style != "llama":
        fields["ggml.merges"] = [" ".join(pair) for pair in pairs if "\n" not in pair]
    scores = [-float(id % 50) for id in range(len(tokens))]
    return written(path, style, list(tokens), list(tokens.values()), scores=scores, fields=fields)


def unigram(path, **flags):
    tokenizer(T5)
    model = ModelProto.FromString(hub.first_file(T5, ["spiece.model"]).read_bytes())
    tokens, kinds, scores = zip(*((p.piece, p.type, p.score) for p in model.pieces), strict=True)
    fields = {f"ggml.{flag}": value for flag, value in flags.items()}
    fields["ggml.precompiled_charsmap"] = model.normalizer_spec.precompiled_charsmap
    return written(path, "t5", tokens, kinds, scores=scores, fields=fields)


def published(name):
    return shared(f"data/gguf/ggml-vocab-{name}.gguf")


#: What makes each file, given a path that it may write to.
FILES = {
    **{f"file {name}": lambda _, name=name: published(name) for name in PUBLISHED},
    **{f"split {name}": partial(byte_pairs, split=name) for name in splits.named()},
    "named phi-3": partial(byte_pairs, split="gpt-2", name="Phi-3 mini"),
    "named modern-bert": partial(byte_pairs, split="gpt-2", name="modern-bert"),
    "missing bytes": partial(byte_pairs, split="llama3", lacking=spelling.spell(b"\x04\xf0~")),
    "sentencepiece": partial(character_pairs, style="llama"),
    "sentencepiece, no prefix": partial(
        character_pairs, style="llama", fields={"ggml.add_space_prefix": False}
    ),
    "gemma4": partial(character_pairs, style="gemma4"),
    "gemma4 as a split": partial(character_pairs, style="gpt2", split="gemma4"),
    "sarvam-moe": partial(character_pairs, style="gpt2", split="sarvam-moe"),
    "unigram": partial(unigram, add_space_prefix=True, remove_extra_whitespaces=True),
    "unigram, all spaces": partial(unigram, add_space_prefix=True),
    "unigram, no prefix": unigram,
}


def digest(ids):
    return f"{len(ids)} {hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:12]}"


def _answer(path, *options):
    command = ["llama-tokenize", "-m", path, "--stdin", "--ids", "--no-bos", "--no-escape"]
    done = subprocess.run(
        [*command, *options], input=probe().encode(), capture_output=True, check=True
    )
    return digest(json.loads(done.stdout))


if __name__ == "__main__":
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for key, make in FILES.items():
            path = make(Path(folder, "m.gguf"))
            answers = [_answer(path, "--no-parse-special"), _answer(path)]
            lines.append(f"  {json.dumps(key)}: {json.dumps(answers)}")
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
