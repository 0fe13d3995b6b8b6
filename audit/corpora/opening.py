"""The three steps in a row: for an audit, for a stream of texts or chats, and for a small table."""

from collections.abc import Iterator, Mapping, Sequence

from audit.core import files, limits
from audit.core.display import choices, listing, plural
from audit.core.errors import AuditError
from audit.core.progress import QUIET, Progress
from audit.core.segments import Account, Corpus, Entry
from audit.corpora import account
from audit.corpora.arrange.corpus import arranged
from audit.corpora.file import File, within_limit
from audit.corpora.options import Reading, Request
from audit.corpora.parts import Part, chosen, described, no_text, parts_of, surveyed
from audit.corpora.records import formats
from audit.corpora.records.conversation import Chat, chats_in
from audit.corpora.records.table import Table, folded
from audit.corpora.selection import select
from audit.corpora.sources.spec import check_split, open_source, title_of

_DEFAULTS = Reading()


def open_corpus(
    spec: files.PathLike | Mapping[str, Sequence[str]],
    reading: Reading = _DEFAULTS,
    progress: Progress = QUIET,
    needs_reference: bool = True,
    among_others: bool = False,
    prefers_files: bool = False,
) -> Corpus:
    """A catalog name, a file, a folder, an archive, `hf:DATASET`, or texts by language."""
    request = Request(title_of(spec), reading, progress, needs_reference, among_others=among_others)
    request = request._replace(prefers_files=prefers_files)
    source = open_source(spec, request)
    request = request._replace(title=source.title or request.title)
    return arranged(source, *parts_of(source, reading), request)


def _limit() -> str:
    return f"{limits.SEGMENT_BYTES // limits.MIB} MiB, the limit for a segment"


def _entries(parts: Sequence[Part], wanted: set[str] | None, progress: Progress) -> Iterator[Entry]:
    idle = []
    for part in parts:
        empty = seen = 0
        for language, text, line, column, _, _ in part.found():
            if wanted is None or language in wanted:
                empty, seen = empty + (text == ""), seen + 1
                if text:
                    yield Entry(language, text, part.origin, line, column)
                elif text is None:
                    progress.warn(f"{part.origin}, line {line:,}, is over {_limit()}: left out.")
        if empty and part.layout:
            progress.warn(f"Empty or missing in {part.origin}: {plural(empty, 'text')}.")
        elif empty == seen and not part.layout:
            idle.append(part.origin)
    if idle:
        progress.warn(f"Left out as empty: {listing(idle, 6)}.")


def entries_of(
    specs: Sequence[files.PathLike],
    reading: Reading = _DEFAULTS,
    progress: Progress = QUIET,
    prefers_files: bool = False,
) -> Iterator[Entry]:
    """Every text of these corpora in their files' order, with no alignment. `-` is standard input.

    What is read is told to `progress` before this returns. With `prefers_files`, a source or
    Markdown file is one text, unless `reading` has a unit.
    """
    parts, wanted = _streams(specs, reading, progress, prefers_files)
    return _entries(parts, wanted, progress)


def chats_of(
    specs: Sequence[files.PathLike], reading: Reading = _DEFAULTS, progress: Progress = QUIET
) -> Iterator[Chat]:
    """Every conversation of these chat logs. Other files in their folders are left out."""
    if reading.languages:
        raise AuditError("a chat is counted whole, with all its roles.\nLeave out --languages.")
    for part in _streams(specs, reading, progress, only_chats=True)[0]:
        assert part.layout
        assert part.layout.log
        for chat in chats_in(*part.layout.log, reading.document_column):
            if not all(within_limit(text) for _, text in chat.texts):
                progress.warn(f"{chat.place}, has a text that is over {_limit()}: left out.")
            elif chat.messages:
                yield chat


def _logs(parts: Sequence[Part], left: list[str], title: str) -> tuple[list[Part], list[str]]:
    logs = [part for part in parts if part.layout and part.layout.log]
    if not logs:
        raise AuditError(
            f"{title} is no chat log, which --template and --replay need.\nGive records with "
            "`messages`, each with a `role` and `content`, or name their column with --text-column."
        )
    others = [part.origin for part in parts if not (part.layout and part.layout.log)]
    return logs, left + [f"Left out as no chat log: {listing(others, 6)}."] * bool(others)


def _streams(
    specs: Sequence[files.PathLike],
    reading: Reading,
    progress: Progress,
    prefers_files: bool = False,
    only_chats: bool = False,
) -> tuple[list[Part], set[str] | None]:
    """The parts to read, and the names that are wanted of them."""
    reading = reading.model_copy(update={"unaligned": True})
    title = listing(list(map(title_of, specs)))
    request = Request(title, reading, progress, takes_pipes=True, prefers_files=prefers_files)
    each = request._replace(among_others=len(specs) > 1)
    sources = [open_source(spec, each._replace(title=title_of(spec))) for spec in specs]
    check_split(sources, request)
    opened = [parts_of(source, reading, len(specs) == 1) for source in sources]
    if only_chats:
        opened = [_logs(*own, title_of(spec)) for own, spec in zip(opened, specs, strict=True)]
    left = tuple(warning for _, warnings in opened for warning in warnings)
    parts, names = surveyed([part for own, _ in opened for part in own], bool(reading.languages))
    if not parts:
        raise no_text(title, *left)
    selection = select(names, request, False, described(sources, parts))
    each_one = zip(specs, opened, strict=True)
    idle = [title_of(spec) for spec, (own, _) in each_one if not chosen(own, selection.names)]
    left += (
        f"Left out, as none of it is among --languages: {listing(idle)}. To train on a whole "
        "corpus beside them, write -c NAME=CORPUS.",
    ) * bool(idle and reading.languages)
    parts, taken = chosen(parts, selection.names), tuple(t for s in sources for t in s.taken)
    account.told(parts, selection, request, Account(taken, left))
    return parts, set(selection.names) if reading.languages else None


def read_table(path: files.PathLike, required: Sequence[str]) -> list[dict[str, str]]:
    """A small table's rows, by heading in lower case, with each cell stripped."""
    file, reading = File.at(files.user_path(path)), Reading(text_column=required[0])
    table = formats.read(file, reading, lambda row: set(required) <= set(map(folded, row)), True)
    found = list(map(folded, filter(None, table.columns))) if isinstance(table, Table) else []
    if not isinstance(table, Table) or any(found.count(name) != 1 for name in required):
        raise AuditError(
            f"{path} needs one column named {' and one column named '.join(map(repr, required))}. "
            f"Its columns are: {choices(found) or 'none'}.\nAdd the header `{','.join(required)}`."
        )
    rows = (cells.items() for _, cells in table.records(table.columns))
    return [{folded(key): str(value or "").strip() for key, value in row if key} for row in rows]
