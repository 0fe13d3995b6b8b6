"""The yardstick: count each text's tokens with tiktoken. Prints the seconds, loading apart."""

import sys
import time
from pathlib import Path

import tiktoken

from audit.adapters import ranks, spec


def main(unit: str, folder: str, *names: str) -> None:
    paths = sorted(filter(Path.is_file, Path(folder).rglob("*")))
    texts = [path.read_bytes().decode() for path in paths]
    if unit == "line":
        texts = [line for text in texts for line in text.split("\n")]
    seconds = 0.0
    for name in names:
        bpe = ranks.parse(spec.resolve(name))
        encoding = tiktoken.Encoding(
            name, pat_str=bpe.pattern, mergeable_ranks=dict(bpe.whole), special_tokens={}
        )
        start = time.perf_counter()
        print(name, sum(len(encoding.encode_ordinary(text)) for text in texts), file=sys.stderr)
        seconds += time.perf_counter() - start
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
