"""A chat log as whole conversations, with each message in the shape that chat templates take."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from audit.core.tokenizer import well_formed
from audit.corpora.records import chat
from audit.corpora.records.chat import CALL, TOOLS
from audit.corpora.records.table import ABSENT, Table, cell, folded

ASSISTANT = "assistant"
_SPEAKERS = dict.fromkeys(["gpt", "chatgpt", "model", "bot", "ai", "chatbot"], ASSISTANT)
_SPEAKERS |= dict.fromkeys(["human", "prompter"], "user")
_SPEAKERS |= dict.fromkeys(["observation", "function", "function_response"], "tool")
# ShareGPT gives a call a speaker of its own, and writes it as JSON.
_CALLERS = ("function_call", "tool_call")
_RESULTS = ("tool_result", "function_call_output")
_CHATS = ("conversation", "chat", "session", "thread", "dialogue", "dialog", "conv")
_CHAT_IDS = [kind + ending for ending in ("_id", "id", "") for kind in _CHATS]


class Message(NamedTuple):
    role: str
    #: Each text that it holds, after its group: the role, `CALL` or `REASONING`.
    texts: list[tuple[str, str]]
    #: As OpenAI's API writes them, with the arguments as they were logged.
    calls: list[dict[str, Any]]
    #: Its other keys, such as `name`.
    others: dict[str, Any]


class Chat(NamedTuple):
    #: For messages: its file, and its line or row.
    place: str
    messages: list[Message]
    #: As templates take them, and as they were logged.
    tools: Sequence[Any] = ()
    tool_texts: Sequence[tuple[str, str]] = ()

    @property
    def texts(self) -> list[tuple[str, str]]:
        return [*self.tool_texts, *(text for message in self.messages for text in message.texts)]


def parsed(value: Any) -> Any:
    """The object or list that a string of JSON holds; any other value as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return found if isinstance(found := json.loads(value), dict | list) else value
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, ABSENT, "") else [value]


def _texts(group: str, value: Any) -> list[tuple[str, str]]:
    found = ((own, chat.written(text)) for own, text in chat.texts_in(group, value, Counter()))
    return [(own, well_formed(text)) for own, text in found if text]


def _call(part: Mapping[str, Any]) -> dict[str, Any]:
    call = chat.call_in(part)
    arguments: Any = next((call[k] for k in chat.IN_CALL[1:] if call.get(k) is not None), {})
    id = {"id": id} if (id := part.get("call_id") or part.get("id")) else {}
    return id | {"type": "function", "function": {"name": call.get("name"), "arguments": arguments}}


def _messages(logged: Mapping[str, Any]) -> Iterator[Message]:
    """One message, after any results of tools that were logged as its parts."""
    speaker = chat.role_of(logged)
    role = ASSISTANT if speaker in ("", *_CALLERS) else _SPEAKERS.get(speaker, speaker)
    keys = chat.text_keys(logged)
    others = {k: v for k, v in logged.items() if k not in (*keys, *chat.ROLES, "author")}
    message, results = Message(role, [], [], others if speaker else {}), 0
    held = [(chat.IN_MESSAGE[key], logged[key]) for key in keys] if speaker else [("", logged)]
    for group, value in held:
        if speaker in _CALLERS or group == CALL:
            group, value = CALL, parsed(value)
        earlier = list(message.texts)  # some logs hold a text under two keys
        for part in _listed(value):
            kind = part.get("type") if isinstance(part, dict) else None
            texts = _texts(group or role, part)
            if kind in _RESULTS:
                results += 1
                id = part.get("tool_use_id") or part.get("call_id")
                yield Message("tool", texts, [], {"tool_call_id": id})
                continue
            message.texts.extend(text for text in texts if text not in earlier)
            if isinstance(part, dict) and (group == CALL or kind in chat.CALLS):
                message.calls.append(_call(part))
    if message.texts or (speaker and not results):
        yield message


def _conversation(logged: Iterable[Mapping[str, Any]]) -> list[Message]:
    found: list[Message] = []
    for item in logged:
        for message in _messages(item):
            # A call that is logged as an item of its own is part of the answer before it.
            if not chat.role_of(item) and found and found[-1].role == message.role == ASSISTANT:
                found[-1].texts.extend(message.texts)
                found[-1].calls.extend(message.calls)
            else:
                found.append(message)
    return found


def _tool(tool: Any) -> Any:
    """Anthropic's definition of a tool, in the shape of everyone else's."""
    if not isinstance(tool, dict) or "input_schema" not in tool:
        return tool
    renamed = {"parameters" if key == "input_schema" else key: tool[key] for key in tool}
    return {"type": "function", "function": renamed}


def _by_message(table: Table, id_column: str | None) -> Iterator[Chat]:
    """Where each record is a message, a column tells the chats apart, or the file is one chat."""
    columns = {folded(column): column for column in table.columns}
    column = id_column or next((columns[name] for name in _CHAT_IDS if name in columns), None)
    found: dict[str, tuple[int, list[Any]]] = {}
    for place, cells in table.records(table.columns):
        if (id := cell(cells, column) if column else "") is ABSENT:
            advice = "Name the column that tells the chats apart with --document-column."
            raise table.error(place, f"this message has no {column!r}.\n{advice}")
        message = {folded(key): value for key, value in cells.items()}
        found.setdefault(str(id), (place, []))[1].extend(chat.messages_in(message))
    for place, logged in found.values():
        yield Chat(f"{table.origin}, {table.unit} {place:,}", _conversation(logged))


def chats_in(table: Table, columns: Sequence[str], id_column: str | None) -> Iterator[Chat]:
    """The messages of several `columns`, such as a prompt and its answer, make one chat."""
    if columns == [""]:
        yield from _by_message(table, id_column)
        return
    for place, cells in table.records(table.columns):
        if logged := [m for column in columns for m in chat.messages_in(cell(cells, column))]:
            beside = chat.beside(cells, columns)
            if system := beside.get("system"):
                logged.insert(0, {"role": "system", "content": system})
            given = [beside.get("tools"), beside.get("functions")]
            tools, functions = (_listed(parsed(value)) for value in given)
            tools = [*map(_tool, tools), *({"type": "function", "function": f} for f in functions)]
            where = f"{table.origin}, {table.unit} {place:,}"
            yield Chat(where, _conversation(logged), tools, _texts(TOOLS, given))
