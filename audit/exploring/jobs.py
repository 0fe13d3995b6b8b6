"""`compare` and `scan`: from SPECs and corpora to what each finds."""

from collections.abc import Iterator, Sequence

import pandas as pd

from audit import corpora
from audit.adapters.load import load, load_each
from audit.analyses.glitch import Glitch
from audit.analyses.vocabulary import profile, tables
from audit.core.files import PathLike
from audit.core.progress import Progress
from audit.corpora import Entry, Reading
from audit.exploring import compare as comparing
from audit.exploring import scan as scanning


def compare(
    specs: Sequence[str],
    corpus: Sequence[str],
    reading: Reading,
    pattern: str | None,
    top: int,
    progress: Progress,
) -> dict[str, pd.DataFrame]:
    """The tables of the vocabularies and, with a corpus, of how they cut it."""
    tokenizers = {}
    for place, loaded in enumerate(load_each(specs, pattern=pattern)):
        spec = specs[place]
        tokenizers[f"{spec} ({place + 1})" if spec in tokenizers else spec] = loaded
    found = tables({name: profile(tokenizer) for name, tokenizer in tokenizers.items()})
    found["only"] = comparing.only_in(tokenizers, top)
    if corpus:
        opened = corpora.open_corpus(corpus, reading, progress)
        found |= comparing.on_corpus(tokenizers, opened, top, progress)
    return found


class Scan:
    """The findings in some corpora, as they are read. `files` grows with them."""

    def __init__(
        self,
        spec: str,
        sources: Sequence[PathLike],
        reading: Reading,
        pattern: str | None,
        everything: bool,
        progress: Progress,
        **glitch: object,
    ) -> None:
        self._tokenizer, self.files = load(spec, pattern=pattern), set[str]()
        self._entries = corpora.entries_of(sources, reading, progress)
        options = Glitch.model_validate(glitch)
        self.flagged = scanning.flags(self._tokenizer, options, everything, progress)

    def _noting_files(self) -> Iterator[Entry]:
        for entry in self._entries:
            self.files.add(entry.file)
            yield entry

    def __iter__(self) -> Iterator[tuple[Entry, scanning.Hit]]:
        return scanning.in_entries(self._tokenizer, self.flagged, self._noting_files())
