"""Several corpora as one training text. `NAME=CORPUS` reads all of one as the language NAME."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from audit import corpora
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.core.progress import Progress
from audit.corpora import Entry, Reading

_NAMED = re.compile(r"([\w-]+)=(.+)", re.DOTALL)


def named(source: PathLike) -> tuple[str | None, PathLike]:
    """The NAME of `NAME=CORPUS`, if it has one, and the corpus. A file of that name is a file."""
    match = isinstance(source, str) and not os.path.lexists(source) and _NAMED.fullmatch(source)
    return (match[1], match[2]) if match else (None, source)


def whole(reading: Reading) -> Reading:
    """How a corpus with a NAME is read: the flags that choose a part of one are for the others."""
    return reading.model_copy(update={"languages": (), "split": None, "reference": None})


def entries(sources: Sequence[PathLike], reading: Reading, progress: Progress) -> Iterator[Entry]:
    """The texts of the corpora without a NAME, in their order, and then those of the others."""
    pairs = list(map(named, sources))
    plain = [source for name, source in pairs if name is None]
    if not plain and (reading.languages or reading.split):
        raise AuditError(
            "--languages and --corpus-split do not apply to NAME=CORPUS, which is read whole.\n"
            "Leave them out, or leave out the NAME."
        )
    streams = [corpora.entries_of(plain, reading, progress)] if plain else []
    for name, source in pairs:
        if name is not None:
            streams.append(_renamed(corpora.entries_of([source], whole(reading), progress), name))
    return chain.from_iterable(streams)


def _renamed(found: Iterator[Entry], name: str) -> Iterator[Entry]:
    return (entry._replace(language=name) for entry in found)
