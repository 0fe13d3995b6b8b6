"""Saying what was read, and what was not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from os.path import commonprefix

from audit.core.display import choices, listing, plural, visible
from audit.core.segments import Account
from audit.corpora.file import TextFile
from audit.corpora.languages import describe, is_well_known, most_spoken_first, of_country
from audit.corpora.options import Request
from audit.corpora.parts import Part, chosen
from audit.corpora.selection import Selection
from audit.corpora.table import Layout

_LANGUAGES, _CHARACTERS, _LOOKED_THROUGH = 3, 60, 200


def _how(layout: Layout | None) -> str:
    if not layout:
        return "a text on each line, without its line end (--unit line, not file)"
    if layout.roles:
        return f"a chat log, by role ({choices(layout.roles)})"
    if layout.table.unit in ("string", "cell"):
        return layout.table.format
    used = {"texts": choices(layout.texts.values()), "languages": choices(layout.language)}
    used |= {"ids": layout.id, "documents": layout.document}
    return "; ".join([layout.table.format, *(f"{k} from {v}" for k, v in used.items() if v)])


def _taken(parts: Sequence[Part]) -> Iterator[str]:
    alike, whole = defaultdict(list), Counter(p.member.name for p in parts if p.member.whole)
    depth = len(commonprefix([part.origin.split("/")[:-1] for part in parts]))  # noqa: RUF071
    for part in (part for part in parts if not part.member.whole):
        if not isinstance(part.member.content, list):
            alike[_how(part.layout)].append(part.origin.split("/", depth)[-1])
    for how, names in alike.items():
        yield f"Read {listing(list(dict.fromkeys(names)))}: {how}."
    if kinds := choices(f"{name} ({count:,})" for name, count in whole.most_common()):
        yield f"Read {plural(whole.total(), 'whole file')} (--unit file, not line): {kinds}."


def _left(parts: Sequence[Part]) -> Iterator[str]:
    unread = defaultdict(list)
    for _, origin, layout, *_ in parts:
        if layout:
            yield from layout.table.left
            unread[choices(column or "(unnamed)" for column in layout.unread)].append(origin)
            for name in layout.texts if layout.wide else ():
                if (title := describe(name).name) != name and not is_well_known(name):
                    yield f"The column {name!r} is taken for {title}. --text-column chooses others."
    for names in filter(None, unread):
        yield f"Columns of {listing(unread[names])} not measured: {names}. See --text-column."


def _countries(selection: Selection) -> Iterator[str]:
    for name in selection.names:
        if (usual := of_country(name)) and (language := selection.describe(name)).code:
            yield (
                f"{name!r} is taken for {language.name}. If it is a country's code, rename it to "
                f"that of its language, such as {usual!r}."
            )


def _first_texts(part: Part, name: str) -> Iterator[str]:
    if part.member.whole and isinstance(part.plain, TextFile):  # it may be too long to hold
        return (stretch.text for stretch in islice(part.plain.stretches(), 1))
    return (found[1] for found in islice(part.found(), _LOOKED_THROUGH) if found[0] == name)


def _first_segments(parts: Sequence[Part], selection: Selection) -> dict[str, str]:
    """The reference language's, and those of the most spoken others."""
    spoken = sorted(selection.names, key=lambda name: -selection.describe(name).speakers)
    found = {}
    for name in sorted(spoken, key=lambda name: name != selection.reference)[:_LANGUAGES]:
        first = (text for part in chosen(parts, [name])[:9] for text in _first_texts(part, name))
        if text := next(filter(str.strip, first), ""):
            found[name] = text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS)
    return found


def told(parts: Sequence[Part], selection: Selection, request: Request, more: Account) -> Account:
    """The account of these parts, with `more` that is known. `request.progress` is told it."""
    taken = (*_taken(parts), *more.taken)
    spoken = most_spoken_first(selection.languages)
    others = choices(name for name in spoken if name not in selection.names)
    if request.reading.exclude:
        taken += (f"Left out by --exclude: {choices(request.reading.exclude)}.",)
    taken += (f"Not among --languages: {others}.",) * bool(others and request.reading.languages)
    doubts = [*more.left, *_left(parts), *_countries(selection)]
    left = tuple(dict.fromkeys(doubts))
    first = _first_segments(parts, selection)
    for sentence in taken:
        request.progress.tell(sentence)
    for name, text in first.items():
        title = selection.describe(name).name
        request.progress.quote(f"  {name}{f' ({title})' * (title != name)}: “{visible(text)}”")
    for warning in left:
        request.progress.warn(warning)
    unit = "cell" if any(p.layout for p in parts) else "file" * all(p.member.whole for p in parts)
    return Account(taken, left, first, unit)
