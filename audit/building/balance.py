"""Choosing the parallel text by which parity-aware training compares its languages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from audit import corpora
from audit.core import limits
from audit.core.display import listing
from audit.core.errors import AuditError
from audit.core.progress import Progress
from audit.core.segments import Language
from audit.corpora import languages

_STRETCH_CHARACTERS = 1000
_ADVICE = "Name an aligned corpus with --steer, such as --steer flores200."


class Steering(NamedTuple):
    """An aligned corpus: each language's texts by their segment numbers."""

    title: str
    texts: Mapping[str, Mapping[int, str]]
    described: Mapping[str, Language]


def read(spec: str, split: str | None, progress: Progress) -> Steering:
    progress.tell("Steering text:")
    corpus = corpora.open_corpus(spec, corpora.Reading(split=split), progress, False)
    texts: dict[str, dict[int, str]] = defaultdict(dict)
    for shard in corpus.shards(limits.MIB):
        for part in shard.parts:
            if part.language not in corpus.extras:
                texts[part.language].update(zip(part.numbers.tolist(), part.texts, strict=True))
    # Without English there is no reference, and the numbers may not be those of translations.
    if corpus.reference is None and len({len(own) for own in texts.values()}) > 1:
        raise AuditError(f"{corpus.title} is not aligned, so it cannot steer.\n{_ADVICE}")
    title = f"{corpus.title} {corpus.provenance.get('split', '')}".strip()
    return Steering(title, texts, {name: corpus.describe(name) for name in texts})


def from_corpus(steering: Steering, names: Iterable[str]) -> dict[str, list[str]]:
    """The segments that all of these languages have, by the training text's name for each."""
    found = {}
    for name in names:
        fits = languages.matching(name, steering.described)
        if fits:
            found[name] = steering.texts[languages.most_usual(fits, steering.described)]
        elif languages.is_well_known(name):
            raise AuditError(
                f"{steering.title} has no text in {name} to steer by.\n"
                "Add it there, or leave it out of the training with --languages."
            )
    shared = sorted(set.intersection(*map(set, found.values()))) if found else []
    if not shared:
        raise AuditError(
            f"{steering.title} has no segment in all the languages of the training text.\n"
            f"Name them as it does, as in -c {next(iter(steering.texts), 'en')}=PATH."
        )
    return {name: [own[number] for number in shared] for name, own in found.items()}


def parallel_among(counts: Mapping[str, int]) -> list[str]:
    """Which parts of a training text translate each other, given how many texts each has."""
    spoken = list(filter(languages.is_well_known, counts)) or list(counts)
    if len(spoken) < 2 or len({counts[name] for name in spoken}) > 1:
        sizes = listing([f"{count:,} in {name}" for name, count in counts.items()], 6)
        raise AuditError(
            "parity is steered by the same text in each language, and the training text is not "
            f"aligned: its texts number {sizes}.\n{_ADVICE}"
        )
    return spoken


def sample(texts: Iterable[str], size: int, wanted: float) -> Iterator[str]:
    """About `wanted` bytes, evenly from texts of `size` bytes. Too short a text is repeated."""
    owed = 0.0
    for text in texts:
        for at in range(0, len(text), _STRETCH_CHARACTERS):
            length = len((stretch := text[at : at + _STRETCH_CHARACTERS]).encode())
            owed += length * wanted / size
            while owed > 0:
                owed -= length
                yield stretch
