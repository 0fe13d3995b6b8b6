"""Text to learn from, in one form whether it comes from files or from Python."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain, groupby
from operator import attrgetter

from audit.bpe.encode.pipeline import between
from audit.core.errors import AuditError
from audit.core.segments import Entry

#: What the Python functions take: one text, several, or several for each language.
Given = Iterable[str] | Mapping[str, Iterable[str]]
#: Runs of texts, each with its language. A language may have several runs. Read them in order.
Texts = Iterable[tuple[str, Iterable[str]]]


def from_entries(entries: Iterable[Entry]) -> Texts:
    for language, run in groupby(entries, attrgetter("language")):
        yield language, map(attrgetter("text"), run)


def from_python(
    given: object, argument: str, needs_languages: bool = False
) -> dict[str, Iterable[str]]:
    """By language. Texts that are given without one have the language `""`."""
    if not isinstance(given, Mapping) and not needs_languages:
        return {"": _several(given, argument)}
    if not isinstance(given, Mapping) or not given or not all(isinstance(n, str) for n in given):
        raise AuditError(
            f"{argument} must be given by language here.\n"
            "Give a dict, as in {'en': [...], 'pl': [...]}."
        )
    return {language: _several(own, argument) for language, own in given.items()}


def _several(given: object, argument: str) -> Iterable[str]:
    if isinstance(given, bytes | Mapping) or not isinstance(given, Iterable):
        raise AuditError(f"{argument} cannot be {type(given).__name__}.\nGive a list of strings.")
    return [given] if isinstance(given, str) else given


def plain(texts: Texts, special: Iterable[str], without: Collection[str] = ()) -> Iterable[str]:
    """The texts of all languages but those `without`, cut where they hold a `special` token."""
    kept = (run for language, run in texts if language not in without)
    return between(special, chain.from_iterable(kept))
