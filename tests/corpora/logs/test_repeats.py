"""Each request counts once, however often it is logged."""

import pytest

from tests.corpora.logs.samples import (
    AGAIN,
    ASK,
    ASKED,
    CHOSEN,
    LATER,
    RESULT,
    SAY,
    SYSTEM,
    billed,
    message,
    tokens,
)
from tests.corpora.reading import entries, write
from tests.corpora.samples import jsonl


def session(*texts):
    """The lines of an agent's transcript. A text has the same id in every session."""
    roles, ids = ["user", "assistant"] * len(texts), [text.encode().hex() for text in texts]
    return jsonl(
        {"uuid": id, "parentUuid": parent, "message": message(role, text)}
        for text, id, parent, role in zip(texts, ids, [None, *ids], roles, strict=False)
    )


@pytest.mark.parametrize("names", ["abc", "cba"])
def test_resumed_and_forked_sessions_count_each_request_once(tmp_path, names):
    sessions = [ASK, SAY, AGAIN], [ASK, SAY, AGAIN, LATER], [ASK, SAY, SYSTEM, RESULT]
    write(tmp_path, {f"{n}.jsonl": session(*s) for n, s in zip(names, sessions, strict=True)})
    for specs in ([tmp_path], sorted(tmp_path.iterdir())):
        texts = sorted(entry.text for entry in entries(*specs))
        assert texts == sorted([ASK, SAY, AGAIN, LATER, SYSTEM, RESULT])
    sent = tokens(ASK) + tokens(ASK, SAY, AGAIN) + tokens(ASK, SAY, SYSTEM)
    assert billed(tmp_path) == [3, sent, 3, tokens(SAY, LATER, RESULT)]


@pytest.mark.parametrize(("ids", "requests"), [("aa", 1), ("ab", 2), ("11", 2), ([None] * 2, 2)])
def test_only_an_id_shows_that_two_files_hold_the_same_request(tmp_path, ids, requests):
    for name, id in zip(("x.jsonl", "y.jsonl"), ids, strict=True):
        response = {"id": id, "choices": [{"message": CHOSEN}]}
        write(tmp_path, {name: jsonl([{"request": {"messages": [ASKED]}, "response": response}])})
    assert billed(tmp_path) == [requests * n for n in (1, tokens(ASK), 1, tokens(SAY))]


def test_a_request_that_is_logged_apart_from_its_response_counts_once(tmp_path):
    sent = {"request_id": "r1", "body": {"messages": [ASKED]}}
    got = {"request_id": "r1", "response": {"choices": [{"message": CHOSEN}]}}
    write(tmp_path, {"x.jsonl": jsonl([sent, got]), "y.jsonl": jsonl([sent, got])})
    assert billed(tmp_path) == [1, tokens(ASK), 1, tokens(SAY)]
