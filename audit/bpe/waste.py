"""Merges that a training spent on nothing: on pairs seen once, or on a special token's text."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from operator import itemgetter

from audit.bpe.model import Model
from audit.bpe.pipeline import any_of
from audit.core.display import listing, plural

#: Fewer merges with a count of one than either of these are not worth a warning.
_LEAST_ONES, _LEAST_SHARE = 10, 0.05
_MOST_CONTEXTS = 1000


class SpecialText:
    """Where the text of special tokens stands in a training text, with a character on each side."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self._tokens, self._finder = tokens, any_of(frozenset(tokens))
        self.contexts, self.counts = defaultdict[str, float](float), Counter[str]()

    def add(self, texts: Sequence[str], weight: float) -> None:
        for text in filter(self._finder.search, texts) if self._tokens else ():
            done = 0
            for match in self._finder.finditer(text):
                self.counts[match[0]] += 1
                self.contexts[text[max(match.start() - 1, done) : match.end() + 1]] += weight
                done = match.end()

    def cut(self, texts: Sequence[str]) -> list[str]:
        """What lies between them."""
        return [part for text in texts for part in self._finder.split(text)[::2] if part]


def _spent_on(special: SpecialText, model: Model) -> int:
    """How many merges owe at least half of their count to that text."""
    alphabet, steps = model.learned
    uses = [0.0] * len(steps)
    for context, count in nlargest(_MOST_CONTEXTS, special.contexts.items(), itemgetter(1)):
        for id in model.encode(context):
            if 0 <= (number := id - len(alphabet)) < len(steps):
                uses[number] += count
    times = times_merged(model, uses)
    return sum(2 * count >= step.frequency for count, step in zip(times, steps, strict=True))


def times_merged(model: Model, uses: Sequence[float]) -> list[float]:
    """How often each merge is made in a text, given how often its token is in the encoding."""
    (alphabet, steps), times = model.learned, list(uses)
    for number in reversed(range(len(steps))):
        for part in steps[number][:2]:
            if part >= len(alphabet):
                times[part - len(alphabet)] += times[number]
    return times


def warnings(model: Model, special: SpecialText, once: int) -> Iterator[str]:
    """Under weights, a pair that was seen once has a count of at least `once`."""
    steps = model.learned.steps
    ones = sum(step.frequency <= once for step in steps)
    if ones >= max(_LEAST_ONES, _LEAST_SHARE * len(steps)):
        first = next(number for number, step in enumerate(steps) if step.frequency <= once)
        yield (
            f"{ones:,} of {plural(len(steps), 'merge')} have a count of one: they memorise the "
            "training text, and will hardly occur in other text.\nTrain on more text, or stop "
            f"at {model.after(first).vocab_size:,} tokens, or pass --min-frequency {once + 1}."
        )
    if spent := _spent_on(special, model):
        found = [f"{text!r} ({plural(n, 'time')})" for text, n in special.counts.most_common()]
        yield (
            f"{plural(spent, 'merge')} went to the text of a special token, which is plain text "
            f"in training: {listing(found)}.\nPass --cut-special-tokens to cut the text there."
        )
