"""Chat logs, as a table with a record for each text of each message."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from audit.core.display import choices, listing
from audit.corpora.records.table import Layout, Record, Table, cell, folded

CALL, REASONING, TOOLS = "tool call", "reasoning", "tool definitions"
ROLES = ("role", "from", "sender", "author.role")
# The group of what each key holds, in a message and beside the messages. Empty is the own role.
IN_MESSAGE = dict.fromkeys(["content", "value", "parts", "text", "message", "refusal"], "")
IN_MESSAGE |= dict.fromkeys(["reasoning_content", "reasoning", "thinking"], REASONING)
IN_MESSAGE |= dict.fromkeys(["tool_calls", "function_call"], CALL)
_TEXTS = ("content", "text", "message")
IN_CALL = ("name", "arguments", "args", "parameters", "input")
CALLS = ("tool_use", "function_call")
_BESIDE = {"system": "system", "tools": TOOLS, "functions": TOOLS}
# The key and the group of each type of part.
_PARTS = dict.fromkeys(["text", "input_text", "output_text"], ("text", ""))
_PARTS |= {"tool_result": ("content", "tool"), "thinking": ("thinking", REASONING)}
_PARTS |= {"function_call_output": ("output", "tool")}


def role_of(message: Any) -> str:
    names = (cell(message, key) for key in ROLES) if isinstance(message, dict) else ()
    return next((name.strip().lower() for name in names if isinstance(name, str)), "")


def messages_in(value: Any) -> list[Any]:
    """The messages in a list, in a cell of JSON or in one object; none if it has no role."""
    if isinstance(value, str) and value.startswith('[{"') and value.endswith("}]"):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    found = value if isinstance(value, list) else [value]
    is_chat = any(role_of(m) and not IN_MESSAGE.keys().isdisjoint(m) for m in found)
    return [message for message in found if isinstance(message, dict) and is_chat]


def text_keys(message: Mapping[str, Any]) -> list[str]:
    """Those of a message's keys that hold text. Beside `content`, a `value` is something else."""
    has_text = not message.keys().isdisjoint(_TEXTS)
    return [key for key in message if key in IN_MESSAGE and not (key == "value" and has_text)]


def call_in(part: Mapping[str, Any]) -> Mapping[str, Any]:
    keys = ("function", str(part.get("type")))
    return next((part[key] for key in keys if isinstance(part.get(key), dict)), part)


def beside(cells: Any, columns: Sequence[str]) -> dict[str, Any]:
    """A record's cells, with those of the object that holds its messages, as a `body` does."""
    outer = columns[0].rpartition(".")[0]
    return {**cells, **(cells[outer] if outer and isinstance(cells.get(outer), dict) else {})}


def written(value: Any) -> str | None:
    if isinstance(value, str | None):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def texts_in(role: str, part: Any, omitted: Counter[str]) -> Iterator[tuple[str, Any]]:
    """The groups and values in a string, a typed part or a list of those."""
    if isinstance(part, list):
        yield from (text for item in part for text in texts_in(role, item, omitted))
    elif not isinstance(part, dict) or role == TOOLS:
        yield role, part
    elif (kind := str(part.get("type"))) in CALLS or role == CALL:
        yield from ((CALL, call_in(part).get(key)) for key in IN_CALL)
    elif kind in _PARTS and _PARTS[kind][0] in part:
        yield from texts_in(_PARTS[kind][1] or role, part[_PARTS[kind][0]], omitted)
    elif "type" not in part and (list(part) == ["text"] or "parts" in part):
        yield from texts_in(role, part.get("parts", part.get("text")), omitted)
    elif "type" not in part and role == "tool":
        yield role, part
    else:
        omitted[f"parts of the type {part.get('type') or next(iter(part), None)!r}"] += 1


def _held(cells: Any, columns: Sequence[str], omitted: Counter[str]) -> Iterator[tuple[Any, ...]]:
    """The path, the group and the value of all that a record holds."""
    used = {*_BESIDE, *columns, *(key for column in columns for key in column.split("."))}
    for key, value in beside(cells, columns).items():
        yield from [(key, _BESIDE[key], value)] if key in _BESIDE else ()
        omitted.update([f"the key {key!r}"] * (key not in used and value is not None))
    for column in columns:
        for at, message in enumerate(messages_in(cell(cells, column))):
            if not (role := role_of(message)):  # an item of a tool's, known by its type
                yield f"{column}.{at}", "", message
            keys = text_keys(message)
            for key, value in message.items() if role else ():
                if key in keys:
                    yield f"{column}.{at}.{key}", IN_MESSAGE[key] or role, value
                elif key not in (*ROLES, "author") and value is not None:
                    omitted[f"the key {key!r}"] += 1


def _records(table: Table, columns: Sequence[str], omitted: Counter[str]) -> Iterator[Record]:
    firsts: dict[str, str] = {}
    for number, (place, cells) in enumerate(table.records(table.columns)):
        cells = {"": {folded(key): cells[key] for key in cells}} if columns == [""] else cells
        if not any(messages_in(cell(cells, column)) for column in columns):
            first = firsts.setdefault(keys := choices(cells), f"{table.unit} {place:,}")
            omitted[f"records with no messages, from {first}, whose keys are {keys}"] += 1
        seen: dict[tuple[str, str], str] = {}
        for path, role, value in _held(cells, columns, omitted):
            for group, text in texts_in(role, value, omitted):
                text = written(text)
                # Some logs hold a message's text under two of its keys.
                if text and seen.setdefault((path.rpartition(".")[0], text), path) == path:
                    yield (
                        place,
                        {"role": group, "text": text, "path": path.strip("."), "chat": number},
                    )


def layout(table: Table, columns: Sequence[str]) -> Layout:
    """It reads the log once, for its roles. With the column `""`, each record is a message."""
    omitted = Counter[str]()
    roles = list({cells["role"]: None for _, cells in _records(table, columns, omitted)})
    counted = listing([f"{what} ({count:,})" for what, count in sorted(omitted.items())], 12)
    left = table.left + (f"Not read in {table.origin}: {counted}.",) * bool(omitted)
    texts = table._replace(records=lambda _: _records(table, columns, Counter()), left=left)
    return Layout(texts, {"": "text"}, ["role"], document="chat", roles=roles, log=(table, columns))
