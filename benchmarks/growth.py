"""Worst cases: what ten times the input costs."""

import random
import statistics
import time
from collections.abc import Callable
from functools import partial

import audit
from benchmarks.bench import Bench, markdown

_HAN = [chr(code) for code in range(0x4E00, 0x4E00 + 3000)]


def _letters(size: int) -> str:
    return "".join(random.Random(0).choices("abcdefghijklmnopqrstuvwxyz", k=size))


def _unspaced(size: int) -> str:
    weights = [1 / rank for rank in range(1, len(_HAN) + 1)]
    return "".join(random.Random(0).choices(_HAN, weights, k=size // 3))


def _all_ties(size: int) -> list[str]:
    """Words of two characters, each once. Over characters, every merge is a tie of all."""
    return [_HAN[n % len(_HAN)] + _HAN[n // len(_HAN)] for n in range(size // 6)]


#: Each makes an input of about that many bytes.
ENCODING: dict[str, Callable[[int], str]] = {
    "`a` repeated": "a".__mul__,
    "spaces": " ".__mul__,
    "digits": "7".__mul__,
    "random letters": _letters,
}
TRAINING: dict[str, Callable[[int], list[str]]] = {
    "one word of random letters": lambda size: [_letters(size)],
    "unspaced Han characters": lambda size: [_unspaced(size)],
    "words that all tie": _all_ties,
}
_SIZES = (1_000_000, 10_000_000)


def _row(bench: Bench, name: str, works: list[Callable[[], object]]) -> list[str]:
    def seconds(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    works[0]()
    turns = [[seconds(work) for work in works] for _ in range(bench.runs)]
    small, large = map(statistics.median, zip(*turns, strict=True))
    return [name, f"{small:.3f} s", f"{large:.3f} s", f"{large / small:.1f}×"]


def run(bench: Bench) -> str:
    encode, rows = audit.load("o200k_base", engine="own").encode_batch, []
    for name, text in ENCODING.items():
        rows.append(_row(bench, f"Encode {name}", [partial(encode, [text(n)]) for n in _SIZES]))
    for name, texts in TRAINING.items():
        train = partial(audit.train, base="chars", jobs=1)
        works = [partial(train, texts(size), merges=size // 100) for size in _SIZES]
        rows.append(_row(bench, f"Train on {name}", works))
    return f"Worst cases, in CPU time:\n\n{markdown(['Work', '1 MB', '10 MB', 'Growth'], rows)}"
