"""Preference pairs, and instructions with their answers."""

import json

import pytest

from tests.corpora.logs.samples import (
    AGAIN,
    ASK,
    ASKED,
    CALL,
    CHOSEN,
    LATER,
    REJECTED,
    SAY,
    SYSTEM,
    THINK,
    message,
    part,
    said,
)
from tests.corpora.reading import entries, write
from tests.corpora.samples import as_parquet, jsonl

PAIRS = {
    "strings": {"prompt": ASK, "chosen": SAY, "rejected": LATER},
    "numbered": {"prompt": ASK, "response_0": SAY, "response_1": LATER, "better_response_id": 0},
    "question": {"question": ASK, "chosen": SAY, "rejected": LATER},
    "messages": {"prompt": [ASKED], "chosen": [CHOSEN], "rejected": [REJECTED]},
    "whole": {
        "prompt": ASK,
        "chosen": [ASKED, CHOSEN],
        "rejected": [ASKED, REJECTED],
        "messages": [ASKED, CHOSEN],
    },
    "sharegpt": {
        "conversations": [{"from": "human", "value": ASK}],
        "chosen": {"from": "gpt", "value": SAY},
        "rejected": {"from": "gpt", "value": LATER},
    },
    "openai": {
        "input": {"messages": [ASKED]},
        "preferred_output": [CHOSEN],
        "non_preferred_output": [REJECTED],
    },
    "transcripts": {
        "chosen": f"\n\nHuman: {ASK}\n\nAssistant: {SAY}",
        "rejected": f"\n\nHuman: {ASK}\n\nAssistant: {LATER}",
    },
    "arena": {"conversation_a": [ASKED, CHOSEN], "conversation_b": [ASKED, REJECTED]},
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_preference_pair_is_two_chats(tmp_path, name):
    for file, saved in {"x.jsonl": jsonl, "x.parquet": as_parquet}.items():
        path = write(tmp_path, {file: saved([PAIRS[name]])})
        assert said(path) == [[ASK, SAY], [ASK, LATER]]
        assert [entry.text for entry in entries(path)] == [ASK, SAY, ASK, LATER]


@pytest.mark.parametrize(
    ("record", "texts"),
    [
        ({"Instruction": ASK, "Input": "", "Output": SAY}, [ASK, SAY]),
        (
            {"instruction": ASK, "context": THINK, "response": SAY, "category": "qa"},
            [ASK, THINK, SAY],
        ),
        ({"instruction": ASK, "input": {"day": 1}, "output": 6}, [ASK, CALL[1], "6"]),
        ({"prompt": ASK, "completion": SAY}, [ASK, SAY]),
        ({"contents": [ASK, part("model", {"text": SAY})]}, [ASK, SAY]),
        (
            {
                "messages": [
                    message("user", [{"type": "search_result", "title": ASK, "content": SAY}])
                ]
            },
            [ASK, SAY],
        ),
        ({"system_prompt": SYSTEM, "question": ASK, "response": SAY}, [SYSTEM, ASK, SAY]),
        (
            {"instruction": AGAIN, "output": LATER, "history": [[ASK, SAY]]},
            [ASK, SAY, AGAIN, LATER],
        ),
        ({"prompt": ASK, "messages": [ASKED, CHOSEN]}, [ASK, SAY]),
    ],
)
def test_an_instruction_and_its_answer_are_a_chat(tmp_path, record, texts):
    assert said(write(tmp_path, {"x.json": json.dumps([record])})) == [texts]
