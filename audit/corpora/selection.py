"""Which of a corpus's languages to measure, and which is the reference."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from audit.core.display import choices
from audit.core.errors import AuditError
from audit.core.segments import Language
from audit.corpora import languages
from audit.corpora.options import Request

Known = Mapping[str, Language]


class Selection(NamedTuple):
    """The names to measure, in the corpus's order, and the reference if there is one."""

    names: list[str]
    reference: str | None
    languages: Known

    def describe(self, name: str) -> Language:
        return self.languages.get(name) or languages.describe(name)


def _find(query: str, known: Known, request: Request) -> list[str]:
    if request.among_others:
        names = languages.matching(query, known)
    else:
        names = languages.find(query, known, request.title)
    # Two spellings of one text, such as German before and after 1996, are near copies.
    if request.for_training and names:
        return [languages.most_usual(names, known)]
    return names


def _reference(known: Known, request: Request) -> str | None:
    query = request.reading.reference
    if len(known) == 1:
        return next(iter(languages.matching(query or "en", known)), None)
    if query:
        if not (names := _find(query, known, request)):
            return None
    elif not (names := languages.matching("eng", known)):
        if not request.needs_reference or sum(bool(k.code) for k in known.values()) < 2:
            return None
        raise AuditError(
            f"{request.title} has no English text for premiums to be relative to.\n"
            f"Pass --reference with one of {choices(known)}, or pass --unaligned for no premiums."
        )
    elif plain := [name for name in names if name.lower() in ("en", "eng_latn", "english")]:
        names = plain  # rather than en-GB beside it
    if len(names) > 1:
        raise AuditError(
            f"the reference {query or 'English'!r} fits several languages of {request.title}: "
            f"{choices(names)}.\nPass --reference with one of them."
        )
    return names[0]


def select(names: Collection[str], request: Request, aligned: bool, described: Known) -> Selection:
    """Apply --languages and --reference to a corpus's names."""
    known = languages.told_apart(names, described)
    queries = request.reading.languages
    wanted = {name for query in queries for name in _find(query, known, request)}
    reference = _reference(known, request) if aligned and known else None
    chosen = [name for name in known if not queries or name in wanted or name == reference]
    return Selection(chosen, reference, known)
