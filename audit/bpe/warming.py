"""Compiling the kernels on their first use, side by side and while other work goes on.

Numba compiles one function at a time in a process, so each part gets a process of its own, which
leaves its kernels in Numba's cache. Whatever one fails to leave is compiled when it is called.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from audit.bpe import kernels
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.bpe.split import patterns, scan
from audit.bpe.train import trainer
from audit.bpe.train.recipe import BYTE_ALPHABET, Recipe
from audit.core.progress import COMPILING, Progress


def _split() -> None:
    scan.count_pieces(patterns.NAMED["gpt2"], ["a"])


def _encode() -> None:
    from audit.bpe.encode.compiled import CompiledEncoder

    ranks = {byte: rank for rank, byte in enumerate(BYTE_ALPHABET)}
    CompiledEncoder(BpeVocabulary.of_ranks(ranks, "a")).encode(["a"])


def _train() -> None:
    trainer.train_on_counts([(b"ab", 1)], Recipe(merges=1))


_PARTS = {"split": _split, "encode": _encode, "train": _train}


def _cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or Path(kernels.__path__[0], "__pycache__"))


def _marker(part: str) -> Path:
    """An empty file which says that a part is cached. Asking Numba would take half a second."""
    build = f"{kernels.digest_of_sources()}-{version('numba')}-{sys.implementation.cache_tag}"
    return _cache_folder() / f"tokaudit-{part}-{build}"


def compile_part(part: str) -> None:
    _PARTS[part]()
    _marker(part).touch()


def uncompiled_parts(trains: bool) -> list[str]:
    if os.environ.get("NUMBA_DISABLE_JIT"):
        return []
    try:
        _cache_folder().mkdir(parents=True, exist_ok=True)
    except OSError:
        return []
    if not os.access(_cache_folder(), os.W_OK):
        return []  # with no marker, every run would start these processes
    return [part for part in _PARTS if (trains or part != "train") and not _marker(part).exists()]


@contextmanager
def ahead(jobs: int, trains: bool, progress: Progress) -> Iterator[Callable[[], None]]:
    """Start compiling what is not cached. Yields a function that waits for it."""
    started = [
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, part],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        for part in (uncompiled_parts(trains) if jobs > 1 else ())
    ]

    def wait() -> None:
        if running := [process for process in started if process.poll() is None]:
            with progress.stage(COMPILING, len(running)) as advance:
                for process in running:
                    process.wait()
                    advance(1)

    try:
        yield wait
    finally:
        for process in started:
            process.kill()
            process.wait()


if __name__ == "__main__":
    compile_part(sys.argv[1])
