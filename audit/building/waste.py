"""Learned tokens with little behind them: how often each is used, and which were seen once."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from audit.adapters.model import Model
from audit.core.batches import in_batches
from audit.core.display import plural
from audit.core.progress import Progress
from audit.core.tokenizer import Tokenizer, well_formed

#: A vocabulary memorises its text if this share of what it learned comes from pairs seen once.
MOST_SEEN_ONCE = 0.05
#: Fewer such merges than this are not worth a warning.
_LEAST_SEEN_ONCE = 10


def uses(
    tokenizers: Sequence[Tokenizer], texts: Iterable[str], jobs: int
) -> list[NDArray[np.int64]]:
    """For each tokenizer, how often each of its ids occurs in the encoded texts."""
    counts = [np.zeros(tokenizer.vocab_size, np.int64) for tokenizer in tokenizers]
    for batch in in_batches(map(well_formed, texts)):
        for tokenizer, own in zip(tokenizers, counts, strict=True):
            ids = tokenizer.encode_batch(batch, jobs=jobs).ids
            # Over characters, one that the training never saw has an id past the vocabulary.
            own += np.bincount(ids, minlength=len(own))[: len(own)]
    return counts


def warn(model: Model, lowest_weight: float, progress: Progress) -> None:
    """Counts are weighted and rounded up, so a pair that was seen once may count for more."""
    steps, once = model.learned.steps, math.ceil(lowest_weight)
    ones = sum(step.frequency <= once for step in steps)
    if ones >= max(_LEAST_SEEN_ONCE, MOST_SEEN_ONCE * len(steps)):
        first = next(number for number, step in enumerate(steps) if step.frequency <= once)
        progress.warn(
            f"{ones:,} of {plural(len(steps), 'merge')} have a count of one: they memorise the "
            "training text, and will hardly occur in other text.\nTrain on more text, or stop "
            f"at {model.after(first).vocab_size:,} tokens, or pass --min-frequency {once + 1}."
        )
