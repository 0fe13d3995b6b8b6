"""Following a reading plan: to an aligned corpus, to a stream of texts or chats, or to rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from audit.core import files
from audit.core.display import choices, listing
from audit.core.errors import AuditError
from audit.core.progress import QUIET, Progress
from audit.core.segments import Account, Corpus, Entry
from audit.corpora import account
from audit.corpora.alignment.several import joined
from audit.corpora.file import File, TextFile
from audit.corpora.formats import detect
from audit.corpora.logs.conversation import Chat, chats_in
from audit.corpora.options import Reading, Request
from audit.corpora.parts import Part, chosen, described, no_text, surveyed
from audit.corpora.plan import Plan, Spec, plans_for, title_of_all
from audit.corpora.selection import select
from audit.corpora.table import folded

_DEFAULTS = Reading()


def open_corpus(
    specs: Spec | Sequence[files.PathLike],
    reading: Reading = _DEFAULTS,
    progress: Progress = QUIET,
    needs_reference: bool = True,
    among_others: bool = False,
    for_training: bool = False,
) -> Corpus:
    """A catalog name, a path, `hf:DATASET`, `NAME=CORPUS`, several such, or texts by language."""
    request = Request("", reading, progress, needs_reference, among_others=among_others)
    request = request._replace(for_training=for_training)
    each: list[Any] = list(specs) if isinstance(specs, list | tuple) and specs else [specs]
    return joined(plans_for(each, request), request)


def entries_of(
    specs: Sequence[files.PathLike],
    reading: Reading = _DEFAULTS,
    progress: Progress = QUIET,
    for_total: bool = False,
    for_training: bool = False,
) -> Iterator[Entry]:
    """Every text of these corpora in their files' order, with no alignment. `-` is standard input.

    What is read is told to `progress` before this returns. `Request` describes the last two.
    """
    request = _unaligned(reading, progress)._replace(for_total=for_total, for_training=for_training)
    parts, wanted = _selected(plans_for(specs, request), request)
    return (entry for part in parts for entry in _entries(part, wanted) if entry.text)


def chats_of(
    specs: Sequence[files.PathLike], reading: Reading = _DEFAULTS, progress: Progress = QUIET
) -> Iterator[Chat]:
    """Every conversation of these chat logs. Files beside them that are no tables are left out."""
    if reading.languages:
        raise AuditError("a chat is counted whole, with all its roles.\nLeave out --languages.")
    request = _unaligned(reading, progress)._replace(for_total=True)
    for part in _selected(list(map(_only_logs, plans_for(specs, request))), request)[0]:
        assert part.layout
        assert part.layout.log
        yield from (c for c in chats_in(part.layout.log, reading.document_column) if c.messages)


def _unaligned(reading: Reading, progress: Progress) -> Request:
    return Request("", reading.model_copy(update={"unaligned": True}), progress, takes_pipes=True)


def _entries(part: Part, wanted: set[str] | None) -> Iterator[Entry]:
    if part.member.whole and isinstance(part.plain, TextFile):
        for line, text, follows in part.plain.stretches():
            yield Entry(part.member.name, text, part.origin, line, follows=follows)
        return
    for language, text, line, column, _, _ in part.found():
        if wanted is None or language in wanted:
            yield Entry(language, text, part.origin, line, column)


def _only_logs(plan: Plan) -> Plan:
    logs = [part for part in plan.parts if part.layout and part.layout.log]
    others = [part for part in plan.parts if not (part.layout and part.layout.log)]
    tables = [part.origin for part in others if part.layout]
    if tables or not logs:
        raise AuditError(
            f"{tables[0] if tables else plan.request.title} is no chat log, which --template and "
            "--replay need.\nGive records with `messages`, each with a `role` and `content`, name "
            "their column with --text-column, or leave the file out with --exclude."
        )
    unread = [f"Left out as no chat log: {listing([part.origin for part in others], 6)}."]
    return plan._replace(parts=logs, left=plan.left + unread if others else plan.left)


def _selected(plans: Sequence[Plan], request: Request) -> tuple[list[Part], set[str] | None]:
    """The parts to read, and the names that are wanted of them. The user is told the plan."""
    reading, title = request.reading, title_of_all(plans)
    left = [warning for plan in plans for warning in plan.left]
    parts, names = surveyed([p for plan in plans for p in plan.parts], bool(reading.languages))
    if not parts:
        raise no_text(title, *left)
    if reading.languages:
        kept = (*reading.languages, *(part.member.name for part in parts if part.is_renamed))
        reading = reading.model_copy(update={"languages": kept})
    request = request._replace(title=title, reading=reading)
    selection = select(names, request, False, described([plan.source for plan in plans], parts))
    idle = [plan.request.title for plan in plans if not chosen(plan.parts, selection.names)]
    if idle and reading.languages:
        left.append(
            f"Left out, as none of it is among --languages: {listing(idle)}. To read a whole "
            "corpus beside them, write -c NAME=CORPUS."
        )
    parts, taken = chosen(parts, selection.names), [t for p in plans for t in p.source.taken]
    account.told(parts, selection, request, Account(tuple(taken), tuple(left)))
    return parts, set(selection.names) if reading.languages else None


def read_table(path: files.PathLike, required: Sequence[str]) -> list[dict[str, str]]:
    """A small table's rows, by heading in lower case, with each cell stripped."""
    file, reading = File.at(files.user_path(path)), Reading(text_column=required[0])
    read = detect.read(file, reading, lambda row: set(required) <= set(map(folded, row)), True)
    tables = [table for table in read if not table.is_extra] if isinstance(read, list) else []
    found = [list(map(folded, filter(None, table.columns))) for table in tables] or [[]]
    if any(headings.count(name) != 1 for headings in found for name in required):
        raise AuditError(
            f"{path} needs one column named {' and one column named '.join(map(repr, required))}. "
            f"Its columns are: {choices(found[0]) or 'none'}.\n"
            f"Add the header `{','.join(required)}`."
        )
    rows = (cells.items() for table in tables for _, cells in table.records(table.columns))
    return [{folded(key): str(value or "").strip() for key, value in row if key} for row in rows]
