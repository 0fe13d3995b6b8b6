"""Run with `NUMBA_DISABLE_JIT=1`: the kernels as Python, with every index checked.

`growth` prints how many lines of Python each worst case runs, which a busy machine cannot sway.
"""

import json
import sys

import numba

import audit
from audit.bpe import compiled, learner, reference, ties, trainer
from audit.bpe.recipe import Recipe
from audit.bpe.vocabulary import BpeVocabulary
from benchmarks.growth import ENCODING, TRAINING
from tests.bpe.hard import shuffled_texts


def bounds():
    learner.FIRST_SLOTS, learner.FIRST_MERGES, learner.STRIDE = 2, 20, 100
    learner.first_floor = lambda *_: 4
    compiled.CACHED_PIECES, compiled.CACHED_WORDS, compiled.WINDOW = 31, 300, 256
    texts = [*shuffled_texts(40), "a" * 200]
    splits = ["gpt2", "cl100k", "o200k", "tekken", "words", "none"]
    for number, (rule, split) in enumerate(zip(ties.RULES, splits, strict=True)):
        base, digits = ("bytes", "chars")[number % 2], (None, "right3", "single")[number % 3]
        recipe = Recipe(merges=60, ties=rule, split=split, base=base, digits=digits)
        model = trainer.train(texts, recipe)
        assert model.learned == reference.train(texts, recipe)
        ranks = {token: id for id, token in model.vocabulary.ordinary.items()}
        bpe = BpeVocabulary.of_ranks(ranks, recipe.pattern) if base == "bytes" else model.bpe
        probes = [*shuffled_texts(100, number), "a" * 4100, "\x01" * 256, "\x01" * 256, "é" * 128]
        encoded = compiled.CompiledEncoder(bpe).encode(probes)
        assert [ids.tolist() for ids in encoded] == list(map(bpe.encode, probes))


def lines_run(work, *arguments, **options):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    work(*arguments, **options)
    sys.settrace(None)
    return count


def growth():
    ratios = {}
    model = audit.train(["a" * 9, " " * 9, "777"], merges=9, split="o200k", digits="right3", jobs=1)
    for name, make in ENCODING.items():
        small, large = (lines_run(model.compiled.encode, [make(size)]) for size in (300, 3000))
        ratios[f"encode {name}"] = large / small
    for name, make in TRAINING.items():
        for rule in ("first-seen", "subword-nmt"):
            small, large = (
                lines_run(
                    audit.train, make(size), merges=size // 8, ties=rule, base="chars", jobs=1
                )
                for size in (200, 2000)
            )
            ratios[f"train {name}, {rule}"] = large / small
    print(json.dumps(ratios))


if __name__ == "__main__":
    assert numba.config.DISABLE_JIT
    {"bounds": bounds, "growth": growth}[sys.argv[1]]()
