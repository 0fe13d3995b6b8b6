import json
import os

import gguf
import pytest
import sentencepiece

import audit
from audit.analyses.vocabulary import profile, tables
from tests.support import GPT2, assert_refused, tokaudit, tokenizer

Kind = gguf.TokenType


def written(path, style, tokens, kinds, **options):
    """A file as llama.cpp's own writer makes it."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_context_length(8)
    writer.add_array("nested", [[1, 2], [3]])
    if tokens:
        writer.add_tokenizer_model(style)
        writer.add_token_list(tokens)
        writer.add_token_scores([0.5] * len(tokens))
        writer.add_token_types(kinds)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.fixture
def tiny(tmp_path):
    tokens = {
        "Ġa": Kind.NORMAL,
        "  é": Kind.USER_DEFINED,
        "<s>": Kind.CONTROL,
        "[PAD3]": Kind.UNUSED,
    }
    return lambda **options: written(
        tmp_path / "m.gguf", "gpt2", list(tokens), list(tokens.values()), **options
    )


@pytest.mark.parametrize("format", [None, "huggingface"])
def test_it_cannot_be_saved(tiny, tmp_path, format):
    with pytest.raises(audit.AuditError, match="too little to save it"):
        audit.load(tiny()).save(tmp_path / "copy", format)
    assert not (tmp_path / "copy").exists()


def relation(path, spec):
    profiles = {"a": profile(audit.load(path)), "b": profile(tokenizer(spec))}
    return tables(profiles)["overlap"]["relation"].item()


def test_gpt2_in_a_file_of_gigabytes_is_r50k(tmp_path):
    vocab = json.loads(tokenizer(GPT2).source.content)["model"]["vocab"]
    kinds = [Kind.NORMAL] * 50256 + [Kind.CONTROL]
    path = written(tmp_path / "m.gguf", "gpt2", sorted(vocab, key=vocab.get), kinds)
    size = path.stat().st_size
    os.truncate(path, 4 << 30)
    assert relation(path, "r50k_base") == "identical"
    assert len(audit.load(path).source.content) == size


def test_a_sentencepiece_vocabulary_with_byte_tokens(tmp_path):
    model = sentencepiece.SentencePieceProcessor(model_proto=tokenizer("mistral-v1").source.content)
    tests = {
        Kind.UNKNOWN: model.is_unknown,
        Kind.CONTROL: model.is_control,
        Kind.BYTE: model.is_byte,
    }
    ids = list(range(len(model)))
    kinds = [next((kind for kind in tests if tests[kind](id)), Kind.NORMAL) for id in ids]
    path = written(tmp_path / "m.gguf", "llama", model.id_to_piece(ids), kinds)
    assert relation(path, "mistral-v1") == "identical"


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_each_kind_of_token_in_either_byte_order(tiny, order):
    vocabulary = audit.load(tiny(endianess=order)).vocabulary
    assert vocabulary.tokens == [b" a", "  é".encode(), b"<s>", None]
    assert (vocabulary.special, vocabulary.added) == ({"<s>": 2}, {1})


def test_encoding_is_refused_with_a_way_out(tiny):
    assert_refused(tokaudit("encode", tiny(), "a"), "only the vocabulary", "tokenizer.json")


def test_a_file_cut_anywhere_is_refused(tiny):
    path = tiny()
    content = path.read_bytes()
    for size in range(8, len(content)):
        path.write_bytes(content[:size])
        with pytest.raises(audit.AuditError, match="cut short"):
            audit.load(path)


def test_a_damaged_byte_is_read_or_refused_but_never_a_crash(tiny):
    path, refused = tiny(), 0
    content = path.read_bytes()
    for at in range(len(content)):
        path.write_bytes(content[:at] + b"\xff" + content[at + 1 :])
        try:
            audit.load(path)
        except audit.AuditError:
            refused += 1
    assert refused > len(content) / 2


@pytest.mark.parametrize(
    ("style", "tokens", "message"), [("gpt2", [], "no vocabulary"), ("rwkv", ["a"], "'rwkv'")]
)
def test_what_cannot_be_read_is_named(tmp_path, style, tokens, message):
    with pytest.raises(audit.AuditError, match=message):
        audit.load(written(tmp_path / "m.gguf", style, tokens, [Kind.NORMAL]))
