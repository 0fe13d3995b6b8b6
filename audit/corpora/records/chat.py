"""Chat logs, as a table with a record for each text that a model read or wrote."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from audit.core import files
from audit.core.display import choices, listing
from audit.corpora.records import message as messages
from audit.corpora.records.exchange import Exchange, Item, link_of, plain
from audit.corpora.records.message import ASSISTANT, USER, Logged
from audit.corpora.records.table import Layout, Record, Table, cell, folded

_SENTENCE = re.compile(r"(?:[^\W\d_]{1,30}[,.]? ){3}|[^\x00-\u0dff]{8}")
_SENTENCE_CHARACTERS = 40
# What stands under these keys is about a chat, and no part of it.
_ABOUT = re.compile(r"title|name|summary|descr|meta|error|note|comment|source|topic|categor|agent")
_BOOKKEEPING = ("type", "event", "error")


def _identity(item: Item, cells: Mapping[str, Any]) -> Any:
    """A row's own `id` may be that of its chat, but that of a wrapped message is the message's."""
    return (item.message.get("id") if item.path else None) or cells.get("uuid")


class Log(NamedTuple):
    table: Table
    #: The columns of messages, if the user has chosen some.
    columns: Sequence[str]
    exclude: Collection[str]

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
            # A resumed session writes its earlier lines again.
            if isinstance(held, Item) and (id := _identity(held, cells)):
                mark = files.sha256(ascii([id, messages.held_by(held.message)]).encode())[:24]
                held = held._replace(message={}) if mark in seen else held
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


def _may_be_said(key: str, value: str) -> bool:
    is_sentence = len(value) > _SENTENCE_CHARACTERS and bool(_SENTENCE.search(value))
    return key in ("text", "content") or (is_sentence and not _ABOUT.search(key))


def _check(log: Log, place: int, cells: Mapping[str, Any], exchange: Exchange) -> None:
    """Stop at text that a model may have read or written, under a key that we do not know."""
    if not exchange.threads and any(cells.get(key) for key in _BOOKKEEPING):
        return
    for path, value in exchange.unread.items():
        name = plain(path.rpartition(".")[2])
        is_lost = name in ("messages", "conversations", "choices") and not exchange.threads
        if is_lost or (isinstance(value, str) and _may_be_said(plain(path), value)):
            key = shlex.quote(path)
            raise log.table.error(
                place,
                f"{path!r} holds text, but no messages with a role and a content.\nPass "
                f"--text-column {key} to measure that alone, or --exclude {key} for the messages.",
            )


def _texts(log: Log, held: Item | Exchange, media: Counter[str]) -> Iterator[tuple[str, str, str]]:
    """The path, the group and the text of all that a record holds."""

    def of(item: Item) -> Iterator[tuple[str, str, str]]:
        for key, group, text in messages.texts_of(log.kept(item.message), media):
            yield f"{item.path}.{key}".strip("."), group, text

    if isinstance(held, Item):
        yield from of(held)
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


def _unread(held: Item | Exchange) -> Iterator[tuple[str, Any]]:
    items = [held] if isinstance(held, Item) else [i for own in held.threads for i in own.items]
    for message in (item.message for item in items if messages.role_of(item.message)):
        yield from ((key, message[key]) for key in message if key not in messages.GROUPS)
    if isinstance(held, Exchange):
        yield from held.unread.items()


def layout(log: Log) -> Layout:
    """It reads the log once: for its roles, and so that no text is found missing later."""
    roles, media, unread = dict[str, None](), Counter[str](), set[str]()
    for place, cells, held in log.records():
        roles |= {group: None for _, group, _ in _texts(log, held, media)}
        if isinstance(held, Exchange):
            _check(log, place, cells, held)
        for key, value in _unread(held):
            if key not in unread and key not in log.exclude and _SENTENCE.search(str(value)[:2000]):
                unread.add(key)
    origin, left = log.table.origin, list(log.table.left)
    if media:
        counted = listing([f"{kind[:60]} ({count:,})" for kind, count in sorted(media.items())], 12)
        left.append(f"Parts of {origin} that are no text, so not counted: {counted}.")
    if unread:
        left.append(f"Keys of {origin} that are no part of its chats: {choices(sorted(unread))}.")
    texts = log.table._replace(records=lambda _: _rows(log), left=tuple(left))
    return Layout(texts, {"": "text"}, ["role"], document="chat", roles=list(roles), log=log)
