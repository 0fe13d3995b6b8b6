"""Which of a corpus's languages to measure, and which is the reference."""

from collections.abc import Collection, Mapping
from functools import partial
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


def _reference(known: Known, request: Request) -> str | None:
    query = request.reading.reference
    if len(known) == 1:
        names = languages.matching(query or "en", known)
        if query and not names:
            request.progress.warn(f"{request.title} has no language {query!r}, so no premiums.")
        return next(iter(names), None)
    if query:
        names = languages.find(query, known, request.title)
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
    find = (
        languages.matching
        if request.among_others
        else partial(languages.find, corpus=request.title)
    )
    wanted = {name for query in queries for name in find(query, known)}
    reference = _reference(known, request) if aligned and known else None
    chosen = [name for name in known if not queries or name in wanted or name == reference]
    return Selection(chosen, reference, known)
