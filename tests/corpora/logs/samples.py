"""The texts of small chats, and what is counted of a log."""

import json

from audit.corpora import chats_of
from tests.corpora.samples import EN, PL, as_parquet, delimited, jsonl
from tests.counting.test_count_chats import Silent, run, size

SYSTEM, ASK, THINK = "Be brief.", "When is high water?", "The table has it."
SAY, RESULT, AGAIN, LATER = "At six.", "06:00", "And tomorrow?", "An hour later."
CALL = ["tide", '{"day":1}']


def billed(path, spec="cl100k_base"):
    """The requests and the tokens of the input, and the answers and the tokens of the output."""
    return [number for row in run(path, spec, replay=True)[0] for number in (row.texts, row.tokens)]


def tokens(*texts):
    return size(*texts, spec="cl100k_base")


def said(path):
    chats = chats_of([path], progress=Silent())
    return [[text for _, text in chat.texts] for chat in chats]


def message(role, content):
    return {"role": role, "content": content}


def part(role, *parts):
    return {"role": role, "parts": list(parts)}


ASKED, CHOSEN, REJECTED = (
    message("user", ASK),
    message("assistant", SAY),
    message("assistant", LATER),
)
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
