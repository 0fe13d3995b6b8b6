"""Saying what was read, and what was not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from os.path import commonprefix

from audit.core.display import choices, listing, plural, visible
from audit.core.segments import Account
from audit.corpora import languages
from audit.corpora.languages import Selection, describe, is_well_known
from audit.corpora.plan import Part, Plan, holding

# The start of a text is shown in this many languages, if it is among the first files and texts.
_LANGUAGES, _CHARACTERS, _FIRST_FILES, _FIRST_TEXTS = 3, 60, 9, 200


def _how(part: Part) -> str:
    if part.log:
        return f"a chat log, by role ({choices(part.log.roles)})"
    if not (layout := part.layout):
        return "a text on each line, without its line end (--unit line, not file)"
    if layout.table.unit in ("string", "cell"):
        return layout.table.format
    used = {"texts": choices(layout.texts.values()), "languages": choices(layout.language)}
    used |= {"ids": layout.id, "documents": layout.document}
    return "; ".join([layout.table.format, *(f"{k} from {v}" for k, v in used.items() if v)])


def _taken(plan: Plan, selection: Selection) -> Iterator[str]:
    alike, whole = defaultdict(list), Counter(part.name for part in plan.parts if part.is_whole)
    depth = len(commonprefix([part.origin.split("/")[:-1] for part in plan.parts]))  # noqa: RUF071
    for part in plan.parts:
        if not part.is_whole and not isinstance(part.content, list):
            alike[_how(part)].append(part.origin.split("/", depth)[-1])
    for how, names in alike.items():
        yield f"Read {listing(list(dict.fromkeys(names)))}: {how}."
    if kinds := choices(f"{name} ({count:,})" for name, count in whole.most_common()):
        yield f"Read {plural(whole.total(), 'whole file')} (--unit file, not line): {kinds}."
    yield from plan.taken
    if plan.request.reading.exclude:
        yield f"Left out by --exclude: {choices(plan.request.reading.exclude)}."
    spoken = languages.most_spoken_first(selection.languages)
    others = [n for n in spoken if n not in selection.names]
    if others and plan.request.reading.languages:
        yield f"Not among --languages: {choices(others)}."


def _warnings(plan: Plan, selection: Selection) -> Iterator[str]:
    yield from plan.left
    unread = defaultdict(list)
    for layout in (part.layout for part in plan.parts if part.layout):
        yield from layout.table.left
        if layout.unread:
            unread[choices(c or "(unnamed)" for c in layout.unread)].append(layout.table.origin)
        for name in layout.texts if layout.is_wide else ():
            if (title := describe(name).name) != name and not is_well_known(name):
                yield f"The column {name!r} is taken for {title}. --text-column chooses others."
    for columns, origins in unread.items():
        yield f"Columns of {listing(origins)} not measured: {columns}. See --text-column."
    for name in selection.names:
        if (usual := languages.of_country(name)) and (language := selection.describe(name)).code:
            yield (
                f"{name!r} is taken for {language.name}. If it is a country's code, rename it to "
                f"that of its language, such as {usual!r}."
            )


def _first_text(parts: Sequence[Part], name: str) -> str:
    for part in holding(parts, [name])[:_FIRST_FILES]:
        for entry in islice(part.entries(in_stretches=True), _FIRST_TEXTS):
            if entry.language == name and entry.text.strip():
                return entry.text
    return ""


def summarize_reading(plan: Plan, selection: Selection) -> Account:
    """The account of a plan, which is also shown to the user."""
    progress, taken = plan.request.progress, tuple(_taken(plan, selection))
    left, starts = tuple(dict.fromkeys(_warnings(plan, selection))), {}
    spoken = sorted(selection.names, key=lambda name: -selection.describe(name).speakers)
    for name in sorted(spoken, key=lambda name: name != selection.reference)[:_LANGUAGES]:
        if text := _first_text(plan.parts, name):
            starts[name] = text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…"
    for sentence in taken:
        progress.tell(sentence)
    for name, text in starts.items():
        title = selection.describe(name).name
        progress.quote(f"  {name if title == name else f'{name} ({title})'}: “{visible(text)}”")
    for warning in left:
        progress.warn(warning)
    if any(part.layout for part in plan.parts):
        return Account(taken, left, starts, "cell")
    return Account(taken, left, starts, "file" if all(p.is_whole for p in plan.parts) else "")
