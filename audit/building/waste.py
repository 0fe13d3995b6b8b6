"""Merges that a training spent on pairs that it saw once."""

from collections.abc import Sequence

from audit.adapters.model import Model
from audit.core.display import plural
from audit.core.progress import Progress

#: Fewer merges with a count of one than either of these are not worth a warning.
_LEAST_ONES, _LEAST_SHARE = 10, 0.05


def times_merged(model: Model, uses: Sequence[float]) -> list[float]:
    """How often each merge is made in a text, given how often its token is in the encoding."""
    (alphabet, steps), times = model.learned, list(uses)
    for number in reversed(range(len(steps))):
        for part in steps[number][:2]:
            if part >= len(alphabet):
                times[part - len(alphabet)] += times[number]
    return times


def warn(model: Model, once: int, progress: Progress) -> None:
    """Under weights, a pair that was seen once has a count of at least `once`."""
    steps = model.learned.steps
    ones = sum(step.frequency <= once for step in steps)
    if ones >= max(_LEAST_ONES, _LEAST_SHARE * len(steps)):
        first = next(number for number, step in enumerate(steps) if step.frequency <= once)
        progress.warn(
            f"{ones:,} of {plural(len(steps), 'merge')} have a count of one: they memorise the "
            "training text, and will hardly occur in other text.\nTrain on more text, or stop "
            f"at {model.after(first).vocab_size:,} tokens, or pass --min-frequency {once + 1}."
        )
