"""Compiling the kernels on their first use, side by side and while other work goes on.

Numba compiles one function at a time in a process, so each part gets a process of its own, which
leaves its kernels in Numba's cache. Whatever one fails to leave is compiled when it is called.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.bpe.split import patterns, scan
from audit.bpe.train import trainer
from audit.bpe.train.recipe import BYTE_ALPHABET, Recipe
from audit.core.progress import COMPILING, Progress

_KERNELS = Path(__file__).parent


def _split() -> None:
    scan.count_pieces(patterns.NAMED["gpt2"], ["a"])


def _encode() -> None:
    from audit.bpe.encode.compiled import CompiledEncoder

    ranks = {byte: rank for rank, byte in enumerate(BYTE_ALPHABET)}
    CompiledEncoder(BpeVocabulary.of_ranks(ranks, "a")).encode(["a"])


def _train() -> None:
    trainer.train_on_counts([(b"ab", 1)], Recipe(merges=1))


#: By the last kernel that each compiles.
_PARTS = {"scanner.scan": _split, "encode.encode": _encode, "learn.learn": _train}


def _lacking(trains: bool) -> list[str]:
    """Told from the files, as importing Numba to ask takes a second."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if os.environ.get("NUMBA_DISABLE_JIT") or not (chosen or os.access(_KERNELS, os.W_OK)):
        return []
    changed = max(path.stat().st_mtime for path in _KERNELS.rglob("*.py"))
    indexes = Path(chosen or _KERNELS).rglob("*.py{}{}.nbi".format(*sys.version_info))
    cached = {path.name.split("-")[0] for path in indexes if path.stat().st_mtime >= changed}
    return [
        part for part, run in _PARTS.items() if part not in cached and (trains or run != _train)
    ]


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
        for part in (_lacking(trains) if jobs > 1 else ())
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
    _PARTS[sys.argv[1]]()
