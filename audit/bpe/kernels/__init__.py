"""What all kernels share: `jit` compiles them, and `machine` and `table` serve them.

Importing any of those modules imports Numba, so do it late.
"""

import hashlib
from functools import cache
from pathlib import Path

#: The files of `bpe/` that hold a kernel, or a function or constant that is compiled into one.
SOURCES = ("**/kernels/*.py", "split/kernels.py", "split/patterns.py", "split/unicode.py")


@cache
def digest_of_sources() -> str:
    bpe = Path(__file__).parents[1]
    paths = sorted(path for pattern in SOURCES for path in bpe.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
