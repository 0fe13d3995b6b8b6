import pytest

import audit
from audit.adapters import spec
from audit.catalog import hub
from tests.verifying.conversions import write_ranks


@pytest.mark.parametrize(
    "name",
    [
        *("claude", "Claude 3.5 Sonnet", "claude-sonnet-4-5", "claude3", "claude_opus_4", "opus"),
        *("anthropic/claude-3", "anthropic:claude-3", "openrouter/anthropic/claude-3.7-sonnet"),
        *("us.anthropic.claude-3-5-haiku-20241022-v1:0", "claude-3-opus@20240229", "sonnet-4.5"),
        *("gemini", "gemini-4-pro", "gemini-3.2-flash", "models/gemini-1.5-pro"),
        *("gemini/gemini-pro", "text-bison", "grok-4", "x-ai/grok-3", "amazon.nova-pro-v1:0"),
    ],
)
def test_a_model_without_a_public_tokenizer_is_named_as_one(name):
    with pytest.raises(audit.AuditError, match="has no public tokenizer"):
        audit.load(name)


@pytest.mark.parametrize(
    "name",
    [
        *("Xenova/claude-tokenizer", "Helsinki-NLP/opus-mt-en-pl", "google/gemma-2b"),
        *("xai-org/grok-1", "claude/own-model", "Writer/palmyra-base", "amazon/MistralLite"),
    ],
)
def test_a_hub_id_that_only_sounds_like_one_is_left_to_the_hub(name):
    assert hub.is_hub_id(name)
    assert not spec._UNPUBLISHED.fullmatch(spec._plain_name(name))


def test_a_file_of_that_name_is_loaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_ranks(tmp_path / "claude", {bytes([b]): b for b in range(256)}, "gpt2")
    assert audit.load("claude").encode("a") == [97]
