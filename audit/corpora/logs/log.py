"""Chat logs, as a table with a record for each text that a model read or wrote."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from audit.core import files
from audit.core.display import choices, listing
from audit.corpora.logs import message as messages
from audit.corpora.logs.exchange import Exchange, Item, link_of, plain
from audit.corpora.logs.message import ASSISTANT, SYSTEM, USER, Logged
from audit.corpora.table import Layout, Record, Table, cell, folded

# What stands under these keys is about a chat, and no part of it.
_ABOUT = re.compile(r"title|name|summary|descr|meta|error|note|comment|source|topic|categor|agent")
# The same for objects and lists. A list of `sources` may well have been given to the model.
_RECORDS_ABOUT = re.compile(r"meta|error|annotat|citation|moderat|logprob|header|tags|categor")
# A line with one of these and no message is bookkeeping, unless it says that it is part of a chat.
_BOOKKEEPING = ("type", "event", "error")
_OF_A_CHAT = re.compile(r"tool|attachment|delta|user|assistant|observation|document")
# Beside a message, Claude Code logs what it shows to the user, such as a tool's result again.
_FOR_DISPLAY = ("tooluseresult", "tool_use_result", "todos", "cwd")


def _ids(held: Item | Exchange, cells: Mapping[str, Any]) -> list[Any]:
    """What tells a message or a request from another with the same words."""
    if isinstance(held, Item):
        # A row's own `id` may be that of its chat, but that of a wrapped message is the message's.
        is_own = held.path or held.message.get("type") == "message"
        return [(held.message.get("id") if is_own else None) or cells.get("uuid")]
    answers = [item for thread in held.threads for own in thread.answers for item in own]
    # The `id` of a dataset's example is no request's.
    names = ["requestid", "responseid"]
    if answers and held.has_messages:
        names.append("id")
    stated = [own for path, own in held.unread.items() if plain(path.rpartition(".")[2]) in names]
    return stated + [item.message.get("id") for item in answers]


def _mark(held: Item | Exchange, cells: Mapping[str, Any]) -> str:
    """Equal for two records of one message or request. Empty if it has no id to tell by."""
    # Numbers start again in each file.
    ids = [id for id in _ids(held, cells) if isinstance(id, str) and id and not id.isdigit()]
    if not ids or not _items(held):
        return ""
    content = [messages.held_by(item.message) for item in _items(held)]
    return files.sha256(ascii([ids, content]).encode())[:24]


def _items(held: Item | Exchange) -> list[Item]:
    if isinstance(held, Item):
        return [held]
    return [item for sent, answers in held.threads for own in (sent, *answers) for item in own]


class Log(NamedTuple):
    table: Table
    #: The columns of messages, if the user has chosen some.
    columns: Sequence[str]
    exclude: Collection[str]
    #: Of its messages and requests that have ids: all, and those that another file counts.
    marks: Set[str] = frozenset()
    copies: Set[str] = frozenset()

    def _chosen(self, cells: Mapping[str, Any]) -> Mapping[str, Any]:
        """The chosen columns, and the system prompt and tools that stand beside them."""
        outer = cell(cells, self.columns[0].rpartition(".")[0])
        around = {**cells, **(outer if isinstance(outer, dict) else {})}
        beside = {path: value for path, _, value in Exchange(around, ()).beside if path in around}
        found = {column: cell(cells, column) for column in self.columns}
        return beside | {c: value for c, value in found.items() if messages.messages_in(value)}

    def _as_message(self, cells: Mapping[str, Any]) -> Item | None:
        """The message of a record that is one, or that wraps one as agents' transcripts do."""
        own = {folded(key): value for key, value in cells.items()}
        if own.get("type") == "session_meta" and isinstance(session := own.get("payload"), dict):
            prompt = session.get("base_instructions") or session.get("instructions")  # of Codex
            return Item("payload", {"role": SYSTEM, "content": prompt}) if prompt else None
        wrapped = [key for key in ("message", "payload") if messages.is_message(own.get(key))]
        if len(cells) > 1 and any(isinstance(own.get(key), list) for key in ("messages", "input")):
            return None
        if wrapped and self.columns in ([], wrapped):
            return Item(wrapped[0], own[wrapped[0]], link_of(cells))
        if not self.columns and ("role" in own or "type" in own) and messages.is_message(own):
            return Item("", own, link_of(cells))
        return None

    def held_by(self, cells: Mapping[str, Any]) -> Item | Exchange:
        item = self._as_message(cells)
        return item or Exchange(self._chosen(cells) if self.columns else cells, self.exclude)

    def records(self) -> Iterator[tuple[int, Mapping[str, Any], Item | Exchange]]:
        """Each record's place, its cells and what it holds. A repeated message holds nothing."""
        seen = set[str]()
        for place, cells in self.table.records(self.table.columns):
            held = self.held_by(cells)
            # A resumed session writes its earlier lines again, to the same file or to a new one.
            mark = _mark(held, cells)
            if isinstance(held, Exchange):
                if mark in seen or mark in self.copies:
                    continue
            elif mark in seen:
                held = held._replace(message={})
            elif mark in self.copies:
                held = held._replace(is_copy=True)
            if mark:
                seen.add(mark)
            yield place, cells, held

    def kept(self, message: Logged) -> Logged:
        return {key: value for key, value in message.items() if key not in self.exclude}

    def is_evident(self, needs_messages: bool) -> bool:
        """Whether the first records show that the table is a log."""
        for _, cells in self.table.sample(self.table.columns):
            held = self.held_by(cells)
            if isinstance(held, Exchange):
                if held.has_messages or (held.has_example and not needs_messages):
                    return True
            # A table of people may have the columns `role` and `text` too.
            elif held.path or messages.role_of(held.message) in (USER, ASSISTANT):
                return True
        return False


def _unread(log: Log, held: Item | Exchange, cells: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(held, Item) and held.path and held.message and not log.columns:
        around = log.kept(cells).items()
        yield from (pair for pair in around if folded(pair[0]) not in (held.path, *_FOR_DISPLAY))
    for message in (log.kept(item.message) for item in _items(held)):
        if messages.role_of(message) or not messages.held_by(message):
            yield from ((key, message[key]) for key in message if key not in messages.GROUPS)
    if isinstance(held, Exchange):
        yield from held.unread.items()


def _is_bookkeeping(cells: Mapping[str, Any]) -> bool:
    kind = str(cells.get("type") or cells.get("event"))
    return any(cells.get(key) for key in _BOOKKEEPING) and not _OF_A_CHAT.search(kind)


def _check(log: Log, record: Record, held: Item | Exchange, counted: Collection[str]) -> None:
    """Stop at text that a model may have read or written, under a key that we do not know."""
    place, cells = record
    is_empty = isinstance(held, Exchange) and not held.threads
    for path, value in _unread(log, held, cells):
        name, value = plain(path.rpartition(".")[2]), messages.parsed(value)
        about = _RECORDS_ABOUT if isinstance(value, dict | list) else _ABOUT
        if is_empty and name in ("messages", "conversations", "choices"):
            is_lost = True
        elif about.search(plain(path)) or path in messages.ROLE_KEYS:
            is_lost = False
        else:
            is_lost = any(text not in counted for text in messages.sayings(plain(path), value))
        if is_lost:
            key = shlex.quote(path)
            if isinstance(held, Exchange) and path in held.unread and isinstance(value, str):
                advice = f"Pass --text-column {key} to measure that alone, or"
            else:
                advice = "If a model read or wrote it, move it into a message's `content`. Or pass"
            raise log.table.error(
                place,
                f"{path!r} holds text, but no messages with a role and a content.\n{advice} "
                f"--exclude {key} for the messages.",
            )


def _texts(log: Log, held: Item | Exchange, media: Counter[str]) -> Iterator[tuple[str, str, str]]:
    """The path, the group and the text of all that a record holds."""

    def of(item: Item) -> Iterator[tuple[str, str, str]]:
        for key, group, text in messages.texts_of(log.kept(item.message), media):
            yield f"{item.path}.{key}".strip("."), group, text

    if isinstance(held, Item):
        yield from () if held.is_copy else of(held)
        return
    for items, answers in held.threads:
        for path, own, value in held.beside:
            yield from ((path, *found) for found in messages.texts_in(own, value, media))
        for item in (*items, *(item for answer in answers for item in answer)):
            yield from of(item)


def _rows(log: Log) -> Iterator[Record]:
    for number, (place, _, held) in enumerate(log.records()):
        for path, group, text in _texts(log, held, Counter()):
            yield place, {"role": group, "text": text, "path": path, "chat": number}


def layout(log: Log) -> Layout:
    """It reads the log once: for its roles, and so that no text is found missing later."""
    roles, media, unread, marks = dict[str, None](), Counter[str](), set[str](), set[str]()
    for place, cells, held in log.records():
        texts = list(_texts(log, held, media))
        roles |= {group: None for _, group, _ in texts}
        marks.add(_mark(held, cells))
        if _items(held) or not _is_bookkeeping(cells):
            _check(log, (place, cells), held, {text for _, _, text in texts})
        for key, value in _unread(log, held, cells):
            if key not in unread and messages.has_sentence(str(value)[:2000]):
                unread.add(key)
    origin, left = log.table.origin, list(log.table.left)
    if media:
        counted = listing([f"{kind[:60]} ({count:,})" for kind, count in sorted(media.items())], 12)
        left.append(f"Parts of {origin} that are no text, so not counted: {counted}.")
    if unread:
        left.append(f"Keys of {origin} that are no part of its chats: {choices(sorted(unread))}.")
    table, log = log.table._replace(left=tuple(left)), log._replace(marks=marks - {""})
    return _reading(Layout(table, {"": "text"}, ["role"], document="chat", roles=list(roles)), log)


def _reading(layout: Layout, log: Log) -> Layout:
    return layout._replace(table=layout.table._replace(records=lambda _: _rows(log)), log=log)


def without_copies(layouts: Sequence[Layout]) -> list[Layout]:
    """The same logs, with what several of them hold left to the longest."""
    found, counted = list(layouts), set[str]()
    logs = {at: layout.log for at, layout in enumerate(layouts) if layout.log}
    for at, log in sorted(logs.items(), key=lambda pair: -len(pair[1].marks)):
        found[at] = _reading(layouts[at], log._replace(copies=log.marks & counted))
        counted |= log.marks
    return found
