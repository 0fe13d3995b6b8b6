"""Which held-out texts a training has seen."""

from collections.abc import Collection, Iterable, Iterator


def seen(held_out: Collection[str], training: Iterable[str]) -> set[str]:
    """The held-out texts of which more than half is in lines that the training text has.

    One shared line is not enough, as unrelated files share some, such as imports.
    """
    unseen = {line for text in held_out for line in _lines(text)}
    for text in training:
        unseen.difference_update(_lines(text))

    def is_seen(text: str) -> bool:
        lines = list(_lines(text))
        return 2 * sum(len(line) for line in lines if line not in unseen) > sum(map(len, lines))

    return set(filter(is_seen, held_out))


def _lines(text: str) -> Iterator[str]:
    return map(str.strip, text.splitlines())
