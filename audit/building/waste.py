"""Learned tokens with little behind them: how often each is used, and which were seen once."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from audit.core.batches import in_batches
from audit.core.progress import Progress
from audit.core.segments import Batch, Segments, Shard
from audit.core.spans import Integers
from audit.core.tokenizer import Tokenizer, well_formed

#: A vocabulary memorises its text if this share of what it learned comes from pairs seen once.
MOST_SEEN_ONCE = 0.05
#: Fewer such merges than this are not worth a warning.
_LEAST_SEEN_ONCE = 10


def uses(
    tokenizers: Mapping[Any, Tokenizer], texts: Iterable[str], jobs: int
) -> dict[Any, Integers]:
    """For each tokenizer, how often each of its ids occurs in the encoded texts."""
    from audit.engine import schedule

    sizes = {key: tokenizer.vocab_size for key, tokenizer in tokenizers.items()}

    def shard(batch: list[str]) -> Shard:
        rows = np.arange(len(batch))
        return Shard([Segments("", rows, batch, rows)], 0)

    def collect(batches: dict[Any, Batch]) -> dict[Any, Integers]:
        # Over characters, one that the training never saw has an id past the vocabulary.
        return {k: np.bincount(batches[k].tokens.ids, minlength=n)[:n] for k, n in sizes.items()}

    shards = map(shard, in_batches(map(well_formed, texts)))
    found = schedule.count(tokenizers, shards, collect, jobs)
    return found.get("") or {key: np.zeros(size, np.int64) for key, size in sizes.items()}


def warn_of_memorising(counts: Sequence[int], progress: Progress, once: int = 1) -> None:
    """`counts` are those of the merged pairs. With weights, a pair seen `once` may count more."""
    ones = sum(count <= once for count in counts)
    if ones >= max(_LEAST_SEEN_ONCE, MOST_SEEN_ONCE * len(counts)):
        progress.warn(
            f"{ones:,} of {len(counts):,} merges have a count of one: they memorise the training "
            "text, and will hardly occur in other text.\nGive more text, or ask for fewer tokens."
        )
