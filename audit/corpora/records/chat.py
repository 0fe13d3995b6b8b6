"""Chat logs, as a table with a record for each text of each message."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from audit.core.display import choices
from audit.corpora.records.table import Layout, Record, Table, cell

#: The columns that usually hold a conversation.
HEADINGS = ("messages", "conversations", "conversation")

_CALL, _REASONING, _TOOLS = "tool call", "reasoning", "tool definitions"
_ROLES = ("role", "from")
# The group of what each key holds, in a message and beside the messages. Empty is the own role.
_IN_MESSAGE = dict.fromkeys(["content", "value", "parts", "text", "refusal"], "")
_IN_MESSAGE |= dict.fromkeys(["reasoning_content", "reasoning", "thinking"], _REASONING)
_IN_MESSAGE |= dict.fromkeys(["tool_calls", "function_call"], _CALL)
_BESIDE = {"system": "system", "tools": _TOOLS, "functions": _TOOLS}
# The key and the group of each type of part.
_PARTS = dict.fromkeys(["text", "input_text", "output_text", "None"], ("text", ""))
_PARTS |= {"tool_result": ("content", "tool"), "thinking": ("thinking", _REASONING)}


def role_of(message: Any) -> str:
    names = map(message.get, _ROLES) if isinstance(message, dict) else ()
    return next((name.strip().lower() for name in names if isinstance(name, str)), "")


def _texts(role: str, part: Any, omitted: Counter[str]) -> Iterator[tuple[str, Any]]:
    """The groups and values in a string, a typed part or a list of those."""
    if isinstance(part, list):
        yield from (text for item in part for text in _texts(role, item, omitted))
    elif not isinstance(part, dict) or role == _TOOLS:
        yield role, part
    elif (kind := str(part.get("type"))) == "tool_use" or role == _CALL:
        call = part["function"] if isinstance(part.get("function"), dict) else part
        yield from ((_CALL, call.get(key)) for key in ("name", "arguments", "input"))
    elif kind in _PARTS and _PARTS[kind][0] in part:
        yield from _texts(_PARTS[kind][1] or role, part[_PARTS[kind][0]], omitted)
    else:
        omitted[f"parts of the type {part.get('type') or next(iter(part), None)!r}"] += 1


def _records(table: Table, column: str, omitted: Counter[str]) -> Iterator[Record]:
    for number, (place, cells) in enumerate(table.records(table.columns)):
        messages = (cell(cells, column) if column else [cells]) if cells else []
        if not isinstance(messages := messages or [], list) or not all(map(role_of, messages)):
            advice = "Give each message a `role` and a `content`, or remove the record."
            keys = f"Its keys are: {choices(cells)}"
            raise table.error(place, f"this record has no messages with roles. {keys}.\n{advice}")
        held = [(key, _BESIDE[key], cells[key]) for key in _BESIDE if column and key in cells]
        for at, message in enumerate(messages):
            for key, value in message.items():
                if key in _IN_MESSAGE:
                    path = f"{column}.{at}.{key}" if column else key
                    held.append((path, _IN_MESSAGE[key] or role_of(message), value))
                elif column and key not in _ROLES and value is not None:
                    omitted[f"the key {key!r}"] += 1
        for path, role, value in held:
            for group, text in _texts(role, value, omitted):
                if not isinstance(text, str | None):
                    text = json.dumps(text, ensure_ascii=False, separators=(",", ":"), default=str)
                if text:
                    yield place, {"role": group, "text": text, "path": path, "chat": number}


def layout(table: Table, column: str) -> Layout:
    """Without a `column` of messages, each record is one."""
    omitted = Counter[str]()
    roles = list({cells["role"]: None for _, cells in _records(table, column, omitted)})
    counted = choices(f"{what} ({count:,})" for what, count in omitted.items())
    left = table.left + (f"Not read in the messages of {table.origin}: {counted}.",) * bool(omitted)
    texts = table._replace(records=lambda _: _records(table, column, Counter()), left=left)
    used = [column, *_BESIDE] if column else [*_ROLES, *_IN_MESSAGE]
    unread = [c for c in table.columns if c not in used and c.partition(".")[0] not in used]
    return Layout(texts, {"": "text"}, ["role"], "", column and "chat", roles=roles, unread=unread)
