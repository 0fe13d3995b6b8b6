"""Counting the tokens of texts by group, and what they cost."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from audit.core.display import in_quotes, listing
from audit.core.errors import AuditError
from audit.core.progress import QUIET, Progress
from audit.core.spans import Spelling
from audit.core.tally import Tally
from audit.corpora import Entry
from audit.engine.job import Done
from audit.engine.pools import Task
from audit.engine.schedule import Workers
from audit.engine.subject import DisagreementError, Subject

_PRICED_TOKENS = 1_000_000
# Each process loads the vocabularies anew, which takes as long as counting about this many batches.
_WORTH_PROCESSES_BATCHES = 3


class Row(NamedTuple):
    """One group under one tokenizer."""

    tokenizer: str
    #: A language, a role, a kind of file, `input` or `output`.
    group: str
    texts: int
    bytes: int
    tokens: int
    #: `None` without a price.
    cost: float | None
    #: The share of the group's characters that its tokens do not hold.
    loss: float

    def at_price(self, price: float | None) -> "Row":
        return self if price is None else self._replace(cost=self.tokens * price / _PRICED_TOKENS)


class Group(Tally):
    texts: int
    bytes: int
    characters: int
    #: By tokenizer: its tokens, and the characters that they do not hold.
    tokens: dict[str, int]
    lost: dict[str, int]


class Texts(NamedTuple):
    texts: list[str]
    files: list[str]
    #: A stretch of a long file is encoded after the end of the one before, so that the cut between
    #: them changes no token. These ends are then counted twice, and must be taken off.
    overlaps: list[str]


def count(
    subjects: Sequence[Subject],
    batches: Iterable[list[Entry]],
    jobs: int = 1,
    progress: Progress = QUIET,
) -> list[Row]:
    """Each text is encoded on its own. The rows have no costs yet."""
    # Our encoder runs in threads, which spares each core the loading of every vocabulary.
    threads = jobs if all(subject.engine == "own" for subject in subjects) else 1
    tasks = (partial(_count, _by_language(batch), threads) for batch in batches)
    return rows(subjects, summed(subjects, tasks, jobs // threads, progress))


def summed(
    subjects: Sequence[Subject], tasks: Iterator[Task], jobs: int, progress: Progress
) -> dict[str, Any]:
    with progress.stage("Counting tokens") as advance:
        first = list(islice(tasks, _WORTH_PROCESSES_BATCHES + 1))
        is_small = len(first) <= _WORTH_PROCESSES_BATCHES
        return Workers(jobs).run(subjects, chain(first, tasks), advance, is_small).sums or {}


def rows(
    subjects: Sequence[Subject], sums: Mapping[str, Group], order: Sequence[str] | None = None
) -> list[Row]:
    """By tokenizer, and by default with the largest group first."""
    found = []
    for name in (subject.source.name for subject in subjects):
        for group in order or sorted(sums, key=lambda group: (-sums[group].bytes, group)):
            own = sums[group]
            loss = own.lost[name] / max(own.characters, 1)
            found.append(Row(name, group, own.texts, own.bytes, own.tokens[name], None, loss))
    return found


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


def measure(
    texts: list[str], subjects: Sequence[Subject], threads: int = 1
) -> tuple[Group, dict[str, list[int]]]:
    """The texts as one group, and by tokenizer the tokens of each."""
    joined, counts, lost = "".join(texts), {}, {}
    size = len(joined.encode())

    def place(row: int) -> str:
        return f"the text that starts {in_quotes(texts[row][:40].encode())}"

    for subject in subjects:
        name = subject.source.name
        encoded = subject.encode(texts, np.arange(len(texts)), place, threads)
        spelled = Spelling(subject.tokenizer, encoded, unknown=False)
        is_whole = subject.tokenizer.only_cuts and spelled.cuts[-1] == size
        counts[name] = encoded.counts.tolist()
        lost[name] = 0 if is_whole else _lost(joined, spelled.text.decode(errors="ignore"))
    tokens = {name: sum(own) for name, own in counts.items()}
    return Group(len(texts), size, len(joined), tokens, lost), counts


def _by_language(entries: Iterable[Entry]) -> dict[str, Texts]:
    """Plain lists, which are quicker than entries to send to a worker."""
    groups: dict[str, Texts] = defaultdict(lambda: Texts([], [], []))
    for entry in entries:
        own = groups[entry.language]
        own.texts.append(entry.follows + entry.text)
        own.files.append(entry.file)
        if entry.follows:
            own.overlaps.append(entry.follows)
    return dict(groups)


def _less(whole: Group, part: Group) -> Group:
    return replace(
        whole,
        texts=whole.texts - part.texts,
        bytes=whole.bytes - part.bytes,
        characters=whole.characters - part.characters,
        tokens={name: count - part.tokens[name] for name, count in whole.tokens.items()},
        lost={name: max(count - part.lost[name], 0) for name, count in whole.lost.items()},
    )


def _counted(own: Texts, threads: int, subjects: Sequence[Subject]) -> Group:
    try:
        group = measure(own.texts, subjects, threads)[0]
    except DisagreementError:
        raise
    except AuditError as error:
        # What a library fails on is a long run of like characters, so the longest text has it.
        _, file = max(zip(map(len, own.texts), own.files, strict=True))
        raise AuditError(f"{file}: {error}") from None
    return _less(group, measure(own.overlaps, subjects)[0]) if own.overlaps else group


def _count(groups: Mapping[str, Texts], threads: int, subjects: Sequence[Subject]) -> Done:
    return Done({group: _counted(own, threads, subjects) for group, own in groups.items()})


def _lost(text: str, spelled: str) -> int:
    """How many characters `spelled` lacks, leaving aside case and compatibility forms.

    Unlike an audit's `loss` this counts all white space, as line ends and indents are much of code.
    """
    if spelled == text:
        return 0
    had, kept = (Counter(unicodedata.normalize("NFKC", t).casefold()) for t in (text, spelled))
    return min((had - kept).total(), len(text))
