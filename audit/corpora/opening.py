"""Following a reading plan: to an aligned corpus, to a stream of texts or chats, or to rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from audit.core import files
from audit.core.display import choices, listing
from audit.core.errors import AuditError
from audit.core.progress import QUIET, Progress
from audit.core.segments import Corpus, Entry
from audit.corpora.alignment.corpus import corpus_of
from audit.corpora.file import File
from audit.corpora.formats import detect
from audit.corpora.logs.conversation import Chat, chats_in
from audit.corpora.options import Reading, Request
from audit.corpora.plan import Part, Plan, merged
from audit.corpora.planning import plans_for
from audit.corpora.sources.spec import Spec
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
    request = Request(reading, progress, needs_reference=needs_reference)
    request = request._replace(among_others=among_others, for_training=for_training)
    each: list[Any] = list(specs) if isinstance(specs, list | tuple) and specs else [specs]
    return corpus_of(plans_for(each, request), request)


def entries_of(
    specs: Sequence[files.PathLike],
    reading: Reading = _DEFAULTS,
    progress: Progress = QUIET,
    for_total: bool = False,
    for_training: bool = False,
) -> Iterator[Entry]:
    """Every text of these corpora in their files' order, with no alignment. `-` is standard input.

    `progress` hears what is read before this returns. `Request` describes the last two arguments.
    """
    request = _streaming(reading, progress)._replace(for_total=for_total, for_training=for_training)
    parts, wanted = _selected(plans_for(specs, request), request)
    entries = (entry for part in parts for entry in part.entries(in_stretches=True) if entry.text)
    return (e for e in entries if e.language in wanted) if reading.languages else entries


def chats_of(
    specs: Sequence[files.PathLike], reading: Reading = _DEFAULTS, progress: Progress = QUIET
) -> Iterator[Chat]:
    """Every conversation of these chat logs. Files beside them that are no tables are left out."""
    if reading.languages:
        raise AuditError("a chat is counted whole, with all its roles.\nLeave out --languages.")
    request = _streaming(reading, progress)._replace(for_total=True)
    parts, _ = _selected([_only_logs(plan) for plan in plans_for(specs, request)], request)
    for log in (part.log for part in parts if part.log):
        yield from (chat for chat in chats_in(log, reading.document_column) if chat.messages)


def _streaming(reading: Reading, progress: Progress) -> Request:
    return Request(reading, progress, takes_pipes=True).with_reading(unaligned=True)


def _only_logs(plan: Plan) -> Plan:
    logs, others = [p for p in plan.parts if p.log], [p for p in plan.parts if not p.log]
    tables = [part.origin for part in others if part.layout]
    if tables or not logs:
        raise AuditError(
            f"{tables[0] if tables else plan.request.title} is no chat log, which --template and "
            "--replay need.\nGive records with `messages`, each with a `role` and `content`, name "
            "their column with --text-column, or leave the file out with --exclude."
        )
    if not others:
        return plan
    warning = f"Left out as no chat log: {listing([part.origin for part in others], 6)}."
    return plan._replace(parts=logs, left=(*plan.left, warning))


def _selected(plans: Sequence[Plan], request: Request) -> tuple[Sequence[Part], set[str]]:
    """The parts to read, and the names that are wanted of them. The user is shown the plan."""
    plan, is_narrowed = merged(plans, request), bool(request.reading.languages)
    if not plan.parts:
        raise plan.no_text()
    plan, selection = plan.selected(aligned=False, in_full=is_narrowed)
    plan.shown(selection)
    return plan.parts, set(selection.names)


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
