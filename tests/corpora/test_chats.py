"""Chat logs, in each shape that tools save them in."""

import json

import pytest

from tests.corpora.reading import entries, read, refusal, write
from tests.corpora.test_inputs import EN, PL
from tests.corpora.test_tables import as_parquet, delimited, jsonl

TURNS = [("user", EN[0]), ("assistant", PL[0]), ("user", EN[1])]
MESSAGES = [{"role": role, "content": text} for role, text in TURNS]
NODES = {t: {"message": {"author": {"role": r}, "content": {"parts": [t]}}} for r, t in TURNS}
CHATS = {
    "messages.jsonl": jsonl([{"messages": MESSAGES[:2]}, {"messages": MESSAGES[2:]}]),
    "sharegpt.json": json.dumps([{"conversations": [{"from": r, "value": t} for r, t in TURNS]}]),
    "one.json": json.dumps({"messages": MESSAGES}, indent=2),
    "array.json": json.dumps(MESSAGES, indent=2),
    "lists.jsonl": jsonl([MESSAGES[:2], MESSAGES[2:]]),
    "turns.csv": delimited(MESSAGES),
    "parts.jsonl": jsonl(
        [
            {
                "messages": [
                    {"role": r.title(), "content": [{"type": "text", "text": t}]} for r, t in TURNS
                ]
            }
        ]
    ),
    "titled.csv": delimited([{"Role": r.title(), "Message": t} for r, t in TURNS]),
    "cells.csv": delimited([{"chat": json.dumps(MESSAGES)}]),
    "nested.jsonl": jsonl({"message": message} for message in MESSAGES),
    "request.jsonl": jsonl([{"body": {"messages": MESSAGES}}]),
    "twice.json": json.dumps(
        [{"log": [{"sender": r, "text": t, "content": [t]} for r, t in TURNS]}]
    ),
    "tree.json": json.dumps([{"mapping": {"root": {"message": None}} | NODES}]),
    "table.parquet": as_parquet([{"conversation": MESSAGES}]),
}


@pytest.mark.parametrize("name", CHATS)
def test_a_chat_is_grouped_by_role(tmp_path, name):
    content = read(write(tmp_path, {name: CHATS[name]}))
    assert content.texts == {"user": EN[:2], "assistant": PL[:1]}
    assert (content.corpus.reference, content.left) == (None, "")
    assert [e.text for e in entries(tmp_path / name, languages=["assistant"])] == PL[:1]


def test_all_that_a_chat_holds_is_counted_or_named(tmp_path):
    call = {"type": "tool_use", "name": "tide", "input": {"day": 7, "at": "Łeba"}}
    messages = [
        {"role": "user", "name": "ann", "content": [{"type": "image_url", "image_url": {}}]},
        {"role": "bot", "reasoning_content": "Hm.", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "content": "Low."}]},
    ]
    record = {
        "system": "Be brief.",
        "tools": [{"name": "tide"}],
        "model": "m",
        "messages": messages,
    }
    content = read(path := write(tmp_path, {"x.jsonl": jsonl([record])}))
    assert content.texts == {
        "system": ["Be brief."],
        "tool definitions": ['{"name":"tide"}'],
        "reasoning": ["Hm."],
        "tool call": ["tide", '{"day":7,"at":"Łeba"}'],
        "tool": ["Low."],
    }
    assert content.left == f"Parts of {path} that are no text, so not counted: image_url (1)."
    assert entries(path)[2][2:5] == (str(path), 1, "messages.1.reasoning_content")


@pytest.mark.parametrize(
    ("record", "key"),
    [
        ({"conversations": [{"content": "a"}]}, "conversations"),
        ({"messages": MESSAGES, "text": "All in one."}, "text"),
        (
            {"messages": MESSAGES, "draft": "Boats leave in pairs, and twelve of them at most."},
            "draft",
        ),
        ({"choices": [{"delta": {"content": "a"}}]}, "choices"),
    ],
)
def test_text_under_an_unknown_key_stops_the_run_wherever_it_comes(tmp_path, record, key):
    path = write(tmp_path, {"x.jsonl": jsonl([*[{"messages": MESSAGES}] * 1200, record])})
    assert all(phrase in refusal(path) for phrase in ("line 1,201", f"--exclude {key} "))
    assert len(entries(path, exclude=[key])) == 3 * (1200 + (record.get("messages") == MESSAGES))


def test_a_column_of_messages_can_be_chosen(tmp_path):
    record = {"system": "Be brief.", "chosen": MESSAGES, "rejected": MESSAGES[:1]}
    path = write(tmp_path, {"x.jsonl": jsonl([record])})
    assert [e.text for e in entries(path, text_column="rejected")] == ["Be brief.", EN[0]]
    assert entries(path, text_column="chosen,rejected") == entries(path)


def test_a_tools_words_are_counted_under_any_key(tmp_path):
    calls = [{"name": "a", "args": {"b": 1}}, {"type": "custom", "custom": {"input": "c"}}]
    messages = [
        {"role": "assistant", "tool_calls": calls},
        {"type": "function_call_output", "output": "d"},
        {"role": "tool", "content": {"text": "e", "f": 1.5}},
    ]
    content = read(
        write(tmp_path, {"x.jsonl": jsonl([{"body": {"system": "g", "input": messages}}])})
    )
    assert content.texts == {
        "system": ["g"],
        "tool call": ["a", '{"b":1}', "c"],
        "tool": ["d", '{"text":"e","f":1.5}'],
    }
