"""One measurement in a process of its own. It also runs in the peers' environments.

Each library is set up by a function that does the loading and returns the work to be timed.
"""

import gc
import hashlib
import json
import os
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, TextIO

DOCUMENT_LINES = 64
VOCAB_SIZE = 32768
ADDED_TOKENS = 8000
# Long enough to load all of an encoder, and unlike any piece of the corpora.
WARM_UP = "\ue000" * 2000

#: Gives each document's ids, in whatever form is the library's own.
Encode = Callable[[list[str]], Iterable[Any]]
#: Trains on a file, and gives the size of the vocabulary.
Train = Callable[[str], int]
#: Takes each language's training text and steering text, and gives so many merges, as printable.
Balance = Callable[[list[Iterable[str]], list[Iterable[str]], int], list[list[str]]]


def _lines(path: str) -> TextIO:
    return Path(path).open(encoding="utf-8", newline="\n")


def tokaudit_encoder(vocabulary: str, pattern: str) -> Encode:
    import audit

    tokenizer = audit.load(vocabulary, engine="own")
    return tokenizer.encode_batch


def tiktoken_encoder(vocabulary: str, pattern: str) -> Encode:
    import base64

    import tiktoken

    rows = map(bytes.split, Path(vocabulary).read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in rows}
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return lambda texts: [encoding.encode_ordinary(text) for text in texts]


def gigatoken_encoder(vocabulary: str, pattern: str) -> Encode:
    import gigatoken

    tokenizer = gigatoken.Tokenizer.from_tiktoken(vocabulary, Path(vocabulary).stem, {})
    return lambda texts: tokenizer.encode_batch(texts, parallel=False)


def tokenizers_encoder(vocabulary: str, pattern: str) -> Encode:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(vocabulary).compile()
    options = {"add_special_tokens": False, "encode_special_tokens": True}
    return lambda texts: tokenizer.encode_batch(texts, **options)


def tokaudit_trainer(cores: int, pattern: str, ties: str) -> Train:
    import audit

    audit.train([WARM_UP], merges=1)
    options = {"vocab_size": VOCAB_SIZE, "split": pattern, "ties": ties, "jobs": cores}
    return lambda path: audit.train(_lines(path), **options).vocab_size


def tokenizers_trainer(cores: int, pattern: str, ties: str) -> Train:
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    def train(path: str) -> int:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        options = {"vocab_size": VOCAB_SIZE, "initial_alphabet": alphabet, "show_progress": False}
        tokenizer.train([path], trainers.BpeTrainer(**options))
        return tokenizer.get_vocab_size()

    return train


def rustbpe_trainer(cores: int, pattern: str, ties: str) -> Train:
    import rustbpe

    def train(path: str) -> int:
        tokenizer = rustbpe.Tokenizer()
        tokenizer.train_from_iterator(_lines(path), VOCAB_SIZE, pattern=pattern)
        return tokenizer.vocab_size

    return train


def gigabpe_trainer(cores: int, pattern: str, ties: str) -> Train:
    import gigabpe

    options = {"vocab_size": VOCAB_SIZE, "pretokenizer": "bytelevel", "threads": cores}
    return lambda path: len(gigabpe.train_bpe([path], **options)[0])


def tokaudit_balancer(cores: int) -> Balance:
    from audit.adapters.model import Model
    from audit.bpe.train import trainer
    from audit.bpe.train.recipe import Recipe
    from audit.core.spelling import spell

    def train(texts: list[Iterable[str]], steer: list[Iterable[str]], merges: int) -> Any:
        named = ({str(i): lines for i, lines in enumerate(own)} for own in (texts, steer))
        recipe = Recipe(merges=merges, split="gpt2")
        model = Model(recipe, trainer.train_parity(*named, recipe, cores))
        return [[spell(merge.left), spell(merge.right)] for merge in model.merges]

    train([[WARM_UP]], [[WARM_UP]], 1)
    return train


def tokenizers_balancer(cores: int) -> Balance:
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    def train(texts: list[Iterable[str]], steer: list[Iterable[str]], merges: int) -> Any:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "show_progress": False}
        trainer = trainers.ParityBpeTrainer(num_merges=merges, **options)
        trainer.train_from_iterator(tokenizer, texts, dev_iterators=steer)
        return json.loads(tokenizer.to_str())["model"]["merges"]

    return train


ENCODERS = {
    "tokaudit": tokaudit_encoder,
    "tiktoken": tiktoken_encoder,
    "gigatoken": gigatoken_encoder,
    "tokenizers 1.0": tokenizers_encoder,
}
TRAINERS = {
    "tokaudit": tokaudit_trainer,
    "tokenizers 0.23": tokenizers_trainer,
    "rustbpe": rustbpe_trainer,
    "gigabpe": gigabpe_trainer,
}
BALANCERS = {"tokaudit": tokaudit_balancer, "tokenizers 0.23": tokenizers_balancer}


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _peak_megabytes() -> float:
    # On Linux, `ru_maxrss` starts from the size of the parent process.
    if (status := Path("/proc/self/status")).exists():
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _encode(library: str, corpus: str, cores: int, **options: str) -> dict[str, Any]:
    def load() -> Encode:
        encode = ENCODERS[library](**options)
        encode([WARM_UP])
        return encode

    encode, load_seconds = _timed(load)
    lines = _lines(corpus).readlines()
    texts = ["".join(lines[i : i + DOCUMENT_LINES]) for i in range(0, len(lines), DOCUMENT_LINES)]
    rows, seconds = _timed(partial(encode, texts))

    import numpy as np

    digest = hashlib.sha256()
    for row in rows:
        digest.update(np.asarray(getattr(row, "ids", row), np.uint32).tobytes())
    encode = rows = row = None
    gc.collect()
    loading = {"load_seconds": load_seconds, "again": _timed(load)[1]}
    return {"seconds": seconds, "ids": digest.hexdigest()} | loading


def _warm(library: str, cores: int, audits: bool = True) -> dict[str, Any]:
    """Use the encoder's kernels, and for an audit the trainer's too."""
    import audit

    audit.load("r50k_base", engine="own").encode(WARM_UP)
    if audits:
        audit.train([WARM_UP], merges=1)
    return {}


def _compile(library: str, cores: int, audits: bool) -> dict[str, Any]:
    def work() -> None:
        with warming.ahead(cores if audits else 1, True, QUIET) as compiled:
            compiled()
        _warm(library, cores, audits)

    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        from audit.bpe import warming
        from audit.core.progress import QUIET

        return {"seconds": _timed(work)[1]}


def _train(library: str, corpus: str, cores: int, **options: str) -> dict[str, Any]:
    train, load_seconds = _timed(lambda: TRAINERS[library](cores, **options))
    size, seconds = _timed(lambda: train(corpus))
    if size != VOCAB_SIZE:
        sys.exit(f"{library} learned {size} tokens, not {VOCAB_SIZE}")
    return {"seconds": seconds, "load_seconds": load_seconds, "megabytes": _peak_megabytes()}


def _extend(library: str, corpus: str, cores: int, vocabulary: str) -> dict[str, Any]:
    def load() -> Callable[[Iterable[str], int], int]:
        import audit

        def extend(base: Any, texts: Iterable[str], add: int) -> int:
            return audit.extend(base, texts, add=add, jobs=cores).vocab_size - base.vocab_size

        extend(audit.train([WARM_UP], merges=1), [WARM_UP], 1)
        return partial(extend, audit.load(vocabulary, engine="own"))

    extend, load_seconds = _timed(load)
    added, seconds = _timed(lambda: extend(_lines(corpus), ADDED_TOKENS))
    if added != ADDED_TOKENS:
        sys.exit(f"{library} added {added} tokens, not {ADDED_TOKENS}")
    return {"seconds": seconds, "load_seconds": load_seconds, "megabytes": _peak_megabytes()}


def _parity(
    library: str, cores: int, texts: list[str], steer: list[str], merges: int
) -> dict[str, Any]:
    train, load_seconds = _timed(lambda: BALANCERS[library](cores))
    learned, seconds = _timed(lambda: train([*map(_lines, texts)], [*map(_lines, steer)], merges))
    if len(learned) != merges:
        sys.exit(f"{library} learned {len(learned)} merges, not {merges}")
    return {
        "seconds": seconds,
        "load_seconds": load_seconds,
        "megabytes": _peak_megabytes(),
        "merges": hashlib.sha256(json.dumps(learned).encode()).hexdigest(),
    }


def main(work: str, cores: int, **options: Any) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
    works = {"encode": _encode, "train": _train, "extend": _extend, "parity": _parity}
    works |= {"warm": _warm, "compile": _compile}
    print(json.dumps(works[work](cores=cores, **options)))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
