"""The text whose tokens an extension must not change."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from audit.building.held_out import ONE_IN, Corpora
from audit.core.display import plural
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.core.progress import Progress
from audit.core.segments import Entry
from audit.core.tokenizer import Tokenizer, well_formed
from audit.corpora import Reading, languages, named


@dataclass
class Protected:
    #: The protected languages that the training text has, by its names. They are not trained on.
    names: set[str] = field(default_factory=set)
    #: No pair of tokens that occurs in these texts is merged.
    seen: list[str] = field(default_factory=list)
    #: These are kept from the training, to check on.
    unseen: list[str] = field(default_factory=list)

    @property
    def texts(self) -> list[str]:
        return self.seen + self.unseen

    def add(self, texts: Iterable[str], held_out: Iterable[str] = ()) -> None:
        """Protect one language. Without other `held_out` text, every tenth is kept to check on."""
        own = list(map(well_formed, texts))
        known = set(own)
        others = [text for text in held_out if text not in known]
        if not others:
            others = own[ONE_IN - 1 :: ONE_IN]
            del own[ONE_IN - 1 :: ONE_IN]
        self.seen += own
        self.unseen += others


def read(queries: Sequence[str], given: Corpora, progress: Progress) -> Protected:
    """The text of these languages. The UDHR stands in for one that the corpora lack."""
    protected = Protected()
    for query in queries:
        found, where = _entries_in(query, given.training, given.reading), "the corpus"
        protected.names |= {entry.language for entry in found}
        if not found:
            found = _entries_in(query, ["udhr"], Reading())
            where = "the UDHR, as the corpus has none"
        if not found:
            raise AuditError(
                f"there is no text in {query!r} to protect, in the corpus or in the UDHR.\n"
                f"Check the name, or give some with -c {query}=PATH."
            )
        others = _entries_in(query, given.held_out, given.held_out_reading)
        earlier = len(protected.seen)
        protected.add((entry.text for entry in found), (entry.text for entry in others))
        count = plural(len(protected.seen) - earlier, "text")
        progress.tell(f"Protecting {query} by {count} from {where}.")
    return protected


def _entries_in(query: str, sources: Sequence[PathLike], reading: Reading) -> list[Entry]:
    found: list[Entry] = []
    narrowed = reading.model_copy(update={"languages": (query,), "reference": None})
    whole = reading.model_copy(update={"languages": (), "split": None})
    for source in sources:
        if (name := named(source)[0]) is None:
            with suppress(AuditError):  # any fault but a lack of this language has been reported
                found += Corpora([source], narrowed).entries()
        elif languages.matching(query, {name: languages.describe(name)}):
            found += Corpora([source], whole).entries()
    return found


def changed(old: Tokenizer, new: Tokenizer, texts: Sequence[str], jobs: int) -> list[str]:
    """The texts to which two tokenizers give different ids."""
    before, after = (tokenizer.encode_batch(texts, jobs=jobs) for tokenizer in (old, new))
    return [text for at, text in enumerate(texts) if not np.array_equal(before[at], after[at])]
