"""Counting the tokens of some texts by group, with no audit around it."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from audit.core.batches import in_batches
from audit.core.display import listing
from audit.core.progress import QUIET, Progress
from audit.core.spans import Spelling
from audit.core.tally import Tally, total
from audit.corpora import Entry
from audit.engine.job import Done, Subject
from audit.engine.schedule import Workers

_PRICED_TOKENS = 1_000_000
# Each process loads the vocabularies anew, which takes as long as counting about this many batches.
_WORTH_PROCESSES_BATCHES = 3


class Row(NamedTuple):
    """One group under one tokenizer."""

    tokenizer: str
    #: A language, a role or a kind of file.
    group: str
    texts: int
    bytes: int
    tokens: int
    #: `None` without a price.
    cost: float | None
    #: The share of the group's characters that its tokens do not hold.
    loss: float


class _Group(Tally):
    texts: int
    bytes: int
    characters: int
    #: By tokenizer: its tokens, and the characters that they do not hold.
    tokens: dict[str, int]
    lost: dict[str, int]


def count(
    subjects: Sequence[Subject],
    entries: Iterable[Entry],
    prices: Mapping[str, float],
    jobs: int = 1,
    progress: Progress = QUIET,
) -> list[Row]:
    """Rows by tokenizer, with the largest group first. Each text is encoded on its own."""
    batches = map(_by_group, in_batches(entries, lambda entry: len(entry.text)))
    sums: dict[str, _Group] = {}
    with progress.stage("Counting tokens"):
        first = list(islice(batches, _WORTH_PROCESSES_BATCHES + 1))
        pool = Workers(jobs).pool(is_small=len(first) <= _WORTH_PROCESSES_BATCHES)
        tasks = (partial(_count, batch) for batch in chain(first, batches))
        with closing(pool(subjects, tasks)) as results:
            for done in results:
                sums = total([sums, done.sums])
    rows = []
    for name in (subject.source.name for subject in subjects):
        for group in sorted(sums, key=lambda group: (-sums[group].bytes, group)):
            found = sums[group]
            tokens, loss = found.tokens[name], found.lost[name] / found.characters
            cost = tokens * prices[name] / _PRICED_TOKENS if name in prices else None
            rows.append(Row(name, group, found.texts, found.bytes, tokens, cost, loss))
    return rows


def losses(rows: Sequence[Row]) -> list[str]:
    """A warning for each tokenizer whose count is low because it loses text."""
    shares: dict[str, list[str]] = {}
    for row in sorted(rows, key=lambda row: -row.loss):
        if row.loss:
            share = f"{row.loss:.1%}" if row.loss >= 0.001 else "under 0.1%"
            shares.setdefault(row.tokenizer, []).append(f"{share} of {row.group}")
    return [
        f"{name} loses text, so it looks cheaper than it is: {listing(lost)}.\n"
        "It drops those characters, or reads them as its unknown token."
        for name, lost in shares.items()
    ]


def _by_group(entries: Iterable[Entry]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for entry in entries:
        groups.setdefault(entry.language, []).append(entry.text)
    return groups


def _count(groups: Mapping[str, list[str]], subjects: Sequence[Subject]) -> Done:
    sums = {}
    for group, texts in groups.items():
        joined = "".join(texts)
        tokens, lost = {}, {}
        for subject in subjects:
            name, encoded = subject.source.name, subject.tokenizer.encode_batch(texts)
            spelled = Spelling(subject.tokenizer, encoded, unknown=False).text
            tokens[name] = len(encoded.ids)
            lost[name] = _lost(joined, spelled.decode(errors="ignore"))
        sums[group] = _Group(len(texts), len(joined.encode()), len(joined), tokens, lost)
    return Done(sums)


def _lost(text: str, spelled: str) -> int:
    """How many characters `spelled` lacks, leaving aside case and compatibility forms.

    Unlike an audit's `loss` this counts white space, as line ends and indents are much of code.
    """
    if spelled == text:
        return 0
    had, kept = (Counter(unicodedata.normalize("NFKC", t).casefold()) for t in (text, spelled))
    return min((had - kept).total(), len(text))
