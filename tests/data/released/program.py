"""A user's program, written for the first release. It prints what it finds, as JSON."""

import json
import tempfile
from pathlib import Path

import audit
import audit.testing

texts = {path.stem: path.read_text("utf-8").splitlines() for path in Path("corpus").iterdir()}
model = audit.train(
    [*texts["en"], *texts["pl"]],
    merges=40,
    vocab_size=None,
    min_frequency=1,
    base="bytes",
    split="gpt2",
    ties="huggingface",
    digits=None,
    max_token_length=8,
    special_tokens=["<|end|>"],
    seed=0,
    jobs=1,
)
found = {"merges": [[m.left.hex(), m.right.hex(), m.count, m.tied] for m in model.merges]}

text = "Boats łowi 1250<|end|>"
for name in ("model.json", "ranks.tiktoken", "tokenizer.json"):
    for engine in ("official", "own"):
        tokenizer = audit.load(name, engine=engine, pattern=None)
        ids = tokenizer.encode(text, allowed_special="all")
        batch = tokenizer.encode_batch([text, ""], allowed_special=(), jobs=1)
        found[f"{name} {engine}"] = [
            *(tokenizer.name, tokenizer.vocab_size, ids, tokenizer.decode(ids)),
            *(tokenizer.token_bytes(ids[0]).hex(), batch.ids.tolist(), batch.offsets.tolist()),
            "Boa" in "".join(filter(str.isalpha, repr(tokenizer.show(text)))),
        ]

model.name = "mine"
options = {"jobs": 1, "shard_bytes": 50, "languages": ["pl"], "fertility": {"price": 2.5}}
result = audit.run([model], texts, ["fertility"], **options)
columns = ["tokenizer", "language", "tokens", "premium", "price"]
found["fertility"] = result.tables["fertility"][columns].to_numpy().tolist()
found["told"] = [bool(result.findings), list(result.warnings)]

with tempfile.TemporaryDirectory() as folder:
    for format in ("tokaudit", "huggingface", "tiktoken"):
        model.save(Path(folder, format), format=format)
        found[format] = audit.load(Path(folder, format)).encode(text)
    found["page"] = result.write(Path(folder, "report")).name

audit.testing.assert_same_tokens("model.json", "ranks.tiktoken", texts=[text], seed=1)
try:
    audit.load("absent.json")
except audit.AuditError:
    found["version"] = isinstance(audit.__version__, str)
print(json.dumps(found))
