"""Names of models that stand for a vocabulary of the catalog."""

import pytest

from audit.adapters import spec
from tests.support import available, flores, tokenizer


@pytest.mark.parametrize(
    ("name", "vocabulary"),
    [
        ("gpt-4o", "o200k_base"),
        ("ft:gpt-4.1-mini-2025-04-14:acme::abc", "o200k_base"),
        ("ft:o4-mini-2025-04-16:acme::abc", "o200k_base"),
        ("ft:gpt-4-0613:acme:gpt-4o:abc", "cl100k_base"),
        ("ft:gpt-3.5-turbo-0125:acme::abc:ckpt-step-88", "cl100k_base"),
        ("gpt-5.1", "o200k_base"),
        ("gemini-2.5-pro", "gemma3"),
        ("Gemini 2.0 Flash-Lite", "gemma3"),
        ("google/gemini-2.5-flash-preview-05-20", "gemma3"),
        ("models/gemini-live-2.5-flash", "gemma3"),
        ("gemini-3-pro-preview", "gemma3"),
        ("gemini-3.1-pro-preview", "gemma4"),
        ("gemini-3.5-flash", "gemma4"),
    ],
)
def test_a_model_has_the_vocabulary_that_its_maker_names(name, vocabulary):
    assert spec.resolve(name).fingerprint == spec.resolve(vocabulary).fingerprint


def test_a_fine_tune_counts_hindi_as_its_base_model_does():
    available("o200k_base")
    assert len(tokenizer("ft:gpt-4.1-mini-2025-04-14:acme::abc").encode("नमस्ते दुनिया")) == 5


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["official", "own"])
@pytest.mark.parametrize("name", ["gemma3", "gemma4"])
def test_gemma_on_flores(name, engine):
    gemma = tokenizer(name, engine)
    counts = [len(gemma.encode_batch(flores(code)).ids) for code in ("eng_Latn", "hin_Deva")]
    assert (gemma.vocab_size, counts) == (262_144, [27_114, 35_537])
