"""Conversations that branch."""

import json

import pytest

from audit import AuditError
from tests.corpora.logs.samples import (
    AGAIN,
    ASK,
    ASKED,
    CALL,
    CHOSEN,
    LATER,
    RESULT,
    SAY,
    THINK,
    billed,
    message,
    said,
    tokens,
)
from tests.corpora.reading import entries, write
from tests.corpora.samples import delimited, jsonl

# Each message's id, parent, role and text. Children come before their parents.
TREE = [
    ("e", "d", "assistant", LATER),
    ("c", "a", "assistant", RESULT),
    ("d", "b", "user", AGAIN),
    ("b", "a", "assistant", SAY),
    ("f", "d", "assistant", THINK),
    ("a", None, "user", ASK),
]


def nested(id):
    [(role, text)] = [(role, text) for own, _, role, text in TREE if own == id]
    replies = [nested(own) for own, parent, _, _ in TREE if parent == id]
    return {"role": role.replace("user", "prompter"), "text": text, "replies": replies}


TREES = {
    "chatgpt.json": json.dumps(
        {
            "title": "Tides of the north harbour",
            "mapping": {
                id: {
                    "parent": parent,
                    "message": {"author": {"role": role}, "content": {"parts": [t]}},
                }
                for id, parent, role, t in TREE
            },
        }
    ),
    "claude.json": json.dumps(
        {
            "chat_messages": [
                {"uuid": id, "parent_message_uuid": parent or "0", "sender": role, "text": text}
                for id, parent, role, text in TREE
            ]
        }
    ),
    "transcript.jsonl": jsonl(
        {"uuid": id, "parentUuid": parent, "message": message(role, text)}
        for id, parent, role, text in TREE * 2
    ),
    "rows.csv": delimited(
        [{"message_id": id, "parent_id": parent, "role": r, "text": t} for id, parent, r, t in TREE]
    ),
    "nested.jsonl": jsonl([{"prompt": nested("a")}]),
}


@pytest.mark.parametrize("name", TREES)
def test_each_answer_of_a_tree_is_one_request_with_its_own_history(tmp_path, name):
    path = write(tmp_path, {name: TREES[name]})
    assert sorted(entry.text for entry in entries(path)) == sorted(text for *_, text in TREE)
    assert sorted(said(path)) == [[ASK, RESULT], [ASK, SAY, AGAIN, LATER], [ASK, SAY, AGAIN, THINK]]
    sent = 2 * tokens(ASK) + 2 * tokens(ASK, SAY, AGAIN)
    assert billed(path) == [4, sent, 4, tokens(RESULT, SAY, LATER, THINK)]


def test_parallel_calls_in_a_transcript_are_one_answer_and_no_branches(tmp_path):
    def line(uuid, parent, own):
        return {"type": "x", "uuid": uuid, "parentUuid": parent, "sessionId": "s", "message": own}

    def call(id):
        use = {"type": "tool_use", "id": id, "name": "tide", "input": {"day": 1}}
        return {"id": "m1"} | message("assistant", [use])

    result = message("user", [{"type": "tool_result", "content": RESULT}])
    lines = [
        {"type": "summary", "summary": "Tides"},
        *(line("a", None, ASKED), line("b", "a", call("1")), line("c", "b", call("2"))),
        *(line("d", "b", result), line("e", "c", result), line("f", "e", None)),
        line("g", "f", {"id": "m2"} | CHOSEN),
    ]
    sent = tokens(ASK) + tokens(ASK, *CALL, *CALL, RESULT, RESULT)
    assert billed(write(tmp_path, {"x.jsonl": jsonl(lines)})) == [
        *(2, sent),
        *(2, tokens(*CALL, *CALL, SAY)),
    ]


def test_messages_that_are_their_own_ancestors_are_refused(tmp_path):
    loop = [ASKED | {"id": "a", "parent": "b"}, CHOSEN | {"id": "b", "parent": "a"}]
    with pytest.raises(AuditError, match="their own ancestors"):
        said(write(tmp_path, {"x.jsonl": jsonl([{"messages": loop}])}))
