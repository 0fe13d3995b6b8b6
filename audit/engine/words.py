"""Counting a trainer's words batch by batch, on a cluster."""

from collections.abc import Iterable, Iterator
from functools import partial

from audit.bpe.train import trainer
from audit.bpe.train.recipe import Recipe
from audit.core.batches import in_batches
from audit.core.progress import Progress
from audit.core.tally import Earliest
from audit.engine.job import Done, Status
from audit.engine.schedule import Workers

# A word's place is its batch's number and then its rank there, packed into one integer.
_RANK_BITS = 32


def _count(number: int, texts: list[str], recipe: Recipe) -> Done:
    counts = trainer.count_words(texts, recipe)
    places = enumerate(counts.items(), number << _RANK_BITS)
    words = Earliest({word: (place, count) for place, (word, count) in places})
    return Done(words, Status(size=len(texts)))


def count(
    texts: Iterable[str], recipe: Recipe, scheduler: str, progress: Progress
) -> Iterator[tuple[bytes, int]]:
    """Each distinct word with its count, in the order of first occurrence."""
    tasks = (partial(_count, number, batch) for number, batch in enumerate(in_batches(texts)))
    with progress.stage("Counting words") as advance:
        words: Earliest | None = Workers(scheduler=scheduler).run(recipe, tasks, advance).sums
    return words.in_order() if words else iter(())
