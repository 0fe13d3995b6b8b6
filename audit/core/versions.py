"""What besides the input can change a number: our code, Python's Unicode tables, the libraries."""

import hashlib
import platform
import unicodedata
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from audit.core.version import __version__

_GRAMMARS = ("python", "javascript", "java", "go", "cpp", "rust")
_PARSERS = ("tree-sitter", *(f"tree-sitter-{name}" for name in _GRAMMARS))
_LIBRARIES = (
    *("tiktoken", "tokenizers", "sentencepiece", "regex", "icu4py", "numpy", "numba", "pandas"),
    *("datasets", "langcodes", "wordfreq"),
    *_PARSERS,
)
# What a worker's counts depend on. The corpus's readers do not matter, as its text is hashed.
_COUNTING_LIBRARIES = (
    *("unicode", "tiktoken", "tokenizers", "sentencepiece"),
    *("regex", "icu4py", "wordfreq"),
    *_PARSERS,
)
_COUNTING_PACKAGES = ("core", "bpe", "adapters", "engine", "analyses")


@cache
def libraries() -> dict[str, str]:
    found = {
        "tokaudit": __version__,
        "python": platform.python_version(),
        "unicode": unicodedata.unidata_version,
    }
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


@cache
def counting() -> dict[str, str | None]:
    """The versions of what counts. Ours is a checksum, as checkouts differ under one number."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for package in _COUNTING_PACKAGES:
        sources = (p for p in (root / package).rglob("*") if p.suffix in (".py", ".txt", ".toml"))
        for path in sorted(sources):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    found = {name: libraries().get(name) for name in _COUNTING_LIBRARIES}
    return found | {"tokaudit's code": digest.hexdigest()[:16]}
