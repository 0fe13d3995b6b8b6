"""Read Unicode data out of tiktoken and tokenizers. As a module, it rewrites our tables."""

import textwrap
from pathlib import Path

import numpy as np
import tiktoken
import tokenizers

from audit.bpe.split import unicode

EVERY_CHARACTER = "".join(map(chr, [*range(0xD800), *range(0xE000, unicode.CODE_POINTS)]))


def members(expression):
    """An encoding of single bytes whose pattern is one class keeps only that class."""
    single_bytes = {bytes([byte]): byte for byte in range(256)}
    sieve = tiktoken.Encoding(
        "sieve", pat_str=expression, mergeable_ranks=single_bytes, special_tokens={}
    )
    return np.array([ord(c) for c in bytes(sieve.encode_ordinary(EVERY_CHARACTER)).decode()])


def normalized():
    """The characters that tokenizers decomposes, decomposes others into, or reorders."""
    nfd, found = tokenizers.normalizers.NFD().normalize_str, set()
    for character in EVERY_CHARACTER:
        # These two marks have the highest and the lowest combining class.
        if nfd(probe := f"\u0345{character}\u0334") != probe:
            found.update(character, nfd(character))
    return np.array(sorted(map(ord, found)))


def write(file, classes):
    lines = ["# Code points by class. Written by `python -m tests.unicode_tables`."]
    for name, codes in classes.items():
        runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
        spans = " ".join(f"{r[0]:X}-{r[-1]:X}" if len(r) > 1 else f"{r[0]:X}" for r in runs)
        lines += [f"{name} {row}" for row in textwrap.wrap(spans, 90, break_on_hyphens=False)]
    Path(unicode.__file__).with_name(file).write_text("\n".join(lines) + "\n")


def main():
    write("unicode16.txt", {name: members(rule) for name, (_, rule) in unicode.CLASSES.items()})
    write("unicode9.txt", {"normalized": normalized()})


if __name__ == "__main__":
    main()
