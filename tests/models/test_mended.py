"""Under transformers, a folder that we write gives our ids, and resizes a model as the docs say."""

import json
import re

import pytest

import audit
from tests.support import GPT2, PYTHIA, ROOT, SMOLLM, available, flores, tokenizer

pytestmark = pytest.mark.slow

CHAT = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
TURNS = "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


def extended(spec):
    texts = flores("amh_Ethi", "dev")[:200] + flores("tam_Taml", "dev")[:200]
    english = flores("eng_Latn", "dev")
    return audit.extend(tokenizer(spec), texts, add=500, protect=english, mend_split=True)


def pruned(spec):
    return audit.prune(tokenizer(spec), flores("eng_Latn", "dev"), remove=10_000)


@pytest.mark.filterwarnings("ignore:The split of")
@pytest.mark.parametrize("mend", [extended, pruned])
@pytest.mark.parametrize("spec", [GPT2, PYTHIA, "cl100k_base", "tekken", "qwen2", "mistral-v3"])
def test_transformers_gives_our_ids(transformers, tmp_path, spec, mend):
    (ours := mend(spec)).save(tmp_path, "transformers")
    languages = ("amh_Ethi", "tam_Taml", "eng_Latn", "hin_Deva")
    texts = [line for language in languages for line in flores(language)[:50]]
    texts += [f"a{token} b" for token in list(ours.vocabulary.special)[:5]] + [" a  b \n\n "]
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)
    expected = [ours.encode(text, allowed_special="all") for text in texts]
    assert theirs(texts, add_special_tokens=False)["input_ids"] == expected


@pytest.mark.parametrize(
    ("spec", "file", "config"),
    [
        ("mistral-v1", "tokenizer.model", {"tokenizer_class": "LlamaTokenizer", "legacy": False}),
        ("mistral-v1", "tokenizer.model", {"tokenizer_class": "LlamaTokenizer", "legacy": True}),
        (GPT2, "tokenizer.json", {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}),
    ],
)
def test_what_the_old_class_did_is_kept(transformers, tmp_path, spec, file, config):
    size, old = tokenizer(spec).vocab_size, tmp_path / "old"
    added = [{"content": "<|turn|>", "special": True}, {"content": "<tool>", "normalized": False}]
    config |= {"added_tokens_decoder": dict(enumerate(added, size)), "chat_template": TURNS}
    old.mkdir()
    (old / file).write_bytes(tokenizer(spec).source.content)
    (old / "tokenizer_config.json").write_text(json.dumps(config))
    audit.extend(old, flores("amh_Ethi")[:50], add=20).save(tmp_path / "new")
    before, after = map(transformers.AutoTokenizer.from_pretrained, (old, tmp_path / "new"))
    texts = [before.apply_chat_template(CHAT, tokenize=False), "Hello world", "a<tool>b <tool> c"]
    expected = before(texts, add_special_tokens=False)["input_ids"]
    assert after(texts, add_special_tokens=False)["input_ids"] == expected
    assert [audit.load(old).encode(text, allowed_special="all") for text in texts] == expected
    assert after.padding_side == before.padding_side


@pytest.mark.parametrize("mend", [extended, pruned])
def test_a_model_resized_as_the_docs_show_keeps_its_logits(
    transformers, tmp_path, monkeypatch, mend
):
    import torch

    monkeypatch.chdir(tmp_path)
    (ours := mend(SMOLLM)).save("mended")
    page = (ROOT / "docs/mending.md").read_text("utf-8")
    exec(re.search(r"```python\n(import csv.*?)```", page, re.DOTALL)[1], {})
    (old, old_tokenizer), (new, new_tokenizer) = (
        (
            transformers.AutoModelForCausalLM.from_pretrained(place, dtype=torch.float32),
            transformers.AutoTokenizer.from_pretrained(place),
        )
        for place in (*available(SMOLLM), "resized")
    )
    assert new.config.vocab_size == ours.vocab_size
    chats = [
        own.apply_chat_template(CHAT, tokenize=False) for own in (old_tokenizer, new_tokenizer)
    ]
    assert chats[0] == chats[1]
    was = {id: sources[0] for id, sources in ours.embedding_map.items() if mend is pruned}
    old_ids = list(was.values()) or list(range(old.config.vocab_size))
    for text in flores("eng_Latn", "dev" if mend is pruned else "devtest")[:3]:
        before, after = old_tokenizer.encode(text), new_tokenizer.encode(text)
        assert [old_ids[id] for id in after] == before
        with torch.no_grad():
            expected = old(torch.tensor([before])).logits[..., old_ids]
            logits = new(torch.tensor([after])).logits
        torch.testing.assert_close(logits[..., : len(old_ids)], expected, rtol=0, atol=1e-4)
        assert logits.isfinite().all()


@pytest.mark.parametrize("template", [None, TURNS, "{{ bos_token }}" + TURNS])
def test_a_trained_folder_gives_exactly_one_bos(transformers, tmp_path, template):
    special = ["<s>", "</s>", "<pad>", "<|turn|>", "<|end|>"]
    model = audit.train(flores("eng_Latn")[:50], merges=100, special_tokens=special)
    model.save(tmp_path, "transformers", bos="<s>", eos="</s>", pad="<pad>", chat_template=template)
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)
    bos, eos, pad, *_ = (model.special[token] for token in special)
    assert (theirs.bos_token_id, theirs.eos_token_id, theirs.pad_token_id) == (bos, eos, pad)
    assert theirs(["a", "a b c"], padding=True)["input_ids"][0][-1] == pad
    if template is None:
        assert theirs.encode("the cat") == [bos, *model.encode("the cat")]
        return
    text = theirs.apply_chat_template(CHAT, tokenize=False)
    for ids in (theirs.apply_chat_template(CHAT)["input_ids"], theirs.encode(text)):
        assert ids == model.encode(text, allowed_special="all")
        assert (ids[0], ids.count(bos)) == (bos, 1)
