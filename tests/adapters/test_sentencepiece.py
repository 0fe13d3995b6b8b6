import pytest
import sentencepiece

import audit
from tests.bpe.hard import mismatches
from tests.support import encode_cases, tokenizer


def test_ids_are_the_librarys_and_bytes_are_exact():
    mistral, text = tokenizer("mistral-v1"), "Hello 𓀀 <s>"
    library = sentencepiece.SentencePieceProcessor(model_proto=mistral.source.content)
    ids = mistral.encode(text)
    assert ids == library.encode(text)
    assert b"".join(map(mistral.token_bytes, ids)) == f" {text}".encode()
    assert mistral.decode(ids) == text
    assert mistral.vocabulary.special == {"<unk>": 0, "<s>": 1, "</s>": 2}


@pytest.mark.parametrize("spec", ["mistral-v1", pytest.param("mistral-v3", marks=pytest.mark.slow)])
def test_saved_as_a_tokenizer_json_it_gives_the_same_ids_and_text(tmp_path, spec):
    mistral = tokenizer(spec)
    mistral.save(tmp_path / "tokenizer.json")
    saved, own = (audit.load(tmp_path / "tokenizer.json", engine=e) for e in ("official", "own"))
    texts = [case["text"] for case in encode_cases()] + [" " * n + "a" for n in range(50)]
    symbol = "[REFERENCE_DOC_1]"
    texts += [symbol + text for text in ("", " a", "a", "<0x41>", "[INST]", "<s>", symbol)]
    assert mismatches(own, mistral, texts) == mismatches(own, saved, texts) == []
    assert list(saved.vocabulary.tokens) == list(mistral.vocabulary.tokens)
    assert saved.decode(saved.encode("  a 𓀀\n")) == "  a 𓀀\n"


def test_a_model_cut_anywhere_is_refused(tmp_path):
    content, path = tokenizer("mistral-v1").source.content, tmp_path / "cut.model"
    for size in range(20_000, 20_020):
        path.write_bytes(content[:size])
        with pytest.raises(audit.AuditError, match="damaged"):
            audit.load(path)
