"""A folder that we write resizes a model as the docs say."""

import re

import pytest

from tests.building.test_written_folders import CHAT, extended, pruned
from tests.support import ROOT, SMOLLM, available, flores

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("mend", [extended, pruned])
def test_a_model_resized_as_the_docs_show_keeps_its_logits(tmp_path, monkeypatch, mend):
    import torch
    import transformers

    monkeypatch.chdir(tmp_path)
    (ours := mend(SMOLLM)).save("mended")
    page = (ROOT / "docs/building.md").read_text("utf-8")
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
