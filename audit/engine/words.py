"""Counting a trainer's words batch by batch, on whichever workers there are."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial

from audit.bpe.train import trainer
from audit.bpe.train.recipe import Recipe
from audit.core.progress import Progress
from audit.core.tally import Earliest
from audit.engine.job import Done, Status
from audit.engine.pools import Pool

# A word's place is its batch's number and then its rank there, packed into one integer.
_RANK_BITS = 32


def _count(number: int, texts: list[str], recipe: Recipe) -> Done:
    counts = trainer.count_words(texts, recipe)
    places = enumerate(counts.items(), number << _RANK_BITS)
    words = Earliest({word: (place, count) for place, (word, count) in places})
    return Done(words, Status(size=len(texts)))


def count(
    batches: Iterable[list[str]], recipe: Recipe, pool: Pool, progress: Progress
) -> Iterator[tuple[bytes, int]]:
    """Each distinct word with its count, in the order of first occurrence."""
    words = Earliest({})
    tasks = (partial(_count, number, texts) for number, texts in enumerate(batches))
    with progress.stage("Counting words") as advance, closing(pool(recipe, tasks)) as results:
        for done in results:
            advance(done.status.size)
            if done.sums:
                words.absorb(done.sums)
    return words.in_order()
