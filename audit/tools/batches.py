"""Taking a stream of texts a bounded amount at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_CHARACTERS, _TEXTS = 2_000_000, 100_000


def in_batches(texts: Iterable[T], length: Callable[[Any], int] = len) -> Iterator[list[T]]:
    """`length` gives the characters of an item that holds a text."""
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += length(text)
        if size >= _CHARACTERS or len(batch) >= _TEXTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
