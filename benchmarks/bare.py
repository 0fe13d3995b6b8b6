"""The yardstick for an audit: count the tokens of each line with tiktoken, and nothing more."""

import sys
from pathlib import Path

import tiktoken

from audit.adapters import ranks, spec


def main(folder: str, *names: str) -> None:
    paths = sorted(Path(folder).iterdir())
    lines = [line for path in paths for line in path.read_bytes().decode().split("\n")]
    for name in names:
        bpe = ranks.parse(spec.resolve(name))
        encoding = tiktoken.Encoding(
            name, pat_str=bpe.pattern, mergeable_ranks=dict(bpe.whole), special_tokens={}
        )
        print(name, sum(len(encoding.encode_ordinary(line)) for line in lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
