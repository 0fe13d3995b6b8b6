"""Taking a stream of texts a bounded amount at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_TEXTS = 100_000


def in_batches(
    texts: Iterable[T], length: Callable[[Any], int] = len, limit: int = 2_000_000
) -> Iterator[list[T]]:
    """Batches that stop once they reach `limit`. `length` measures an item that holds a text."""
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += length(text)
        if size >= limit or len(batch) >= _TEXTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
