"""Text that a training does not see: which to hold out, and which it has seen all the same."""

from collections.abc import Collection, Iterable, Iterator

from audit.core.tally import mixed


def held_out_numbers(numbers: Iterable[int], one_in: int) -> list[int]:
    """One in so many of the numbers of segments or documents, from the lowest hash up.

    Translations share a number, so they stay on one side. Of two or more, at least one is taken.
    """
    distinct = sorted(set(numbers))
    if len(distinct) < 2:
        return []
    shuffled = mixed(distinct, seed=1).argsort(kind="stable")
    return [distinct[at] for at in shuffled[: max(len(distinct) // one_in, 1)]]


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
