"""Logs as the services write them: all that a model read or wrote is counted, each request once."""

import json

import pytest

from audit import AuditError
from audit.corpora import chats_of
from tests.corpora.reading import entries, refusal, write
from tests.corpora.test_tables import as_parquet, delimited, jsonl
from tests.counting.test_count_chats import Silent, run, size
from tests.support import DATA

LOGS = DATA / "logs"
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


@pytest.mark.parametrize(
    ("name", "total", "replayed"),
    [
        ("instructions.jsonl", 28, [1, 28, 0, 0]),
        ("request-response.jsonl", 14, [1, 7, 1, 7]),
        ("responses-string.jsonl", 6, [1, 6, 0, 0]),
        ("batch-output.jsonl", 7, [0, 0, 1, 7]),
        ("alpaca.json", 36, [2, 22, 2, 14]),
        ("two-branches.json", 28, [2, 14, 2, 14]),
        ("chosen-rejected.jsonl", 28, [2, 14, 2, 14]),
        ("line-per-block.jsonl", 64, [2, 69, 2, 31]),
        ("line-per-block-as-one.jsonl", 64, [2, 69, 2, 31]),
    ],
)
def test_each_known_log_gives_its_right_value_without_a_warning(name, total, replayed):
    rows, warnings = run(LOGS / name, "cl100k_base")
    assert (sum(row.tokens for row in rows), warnings) == (total, [])
    assert billed(LOGS / name) == replayed


@pytest.mark.parametrize("name", ["two-branches.json", "chosen-rejected.jsonl"])
def test_branches_and_pairs_are_two_chats(name):
    chat = ["What is the capital of Poland?", "The capital of Poland is Warsaw."]
    assert said(LOGS / name) == [chat, chat]


def test_a_replay_needs_to_know_which_role_is_the_models():
    with pytest.raises(AuditError, match="no role is known to be the model's among agent and cust"):
        billed(LOGS / "other-roles.jsonl")


def message(role, content):
    return {"role": role, "content": content}


def part(role, *parts):
    return {"role": role, "parts": list(parts)}


FUNCTION = {"name": "tide", "arguments": CALL[1]}
CHAT_REQUEST = {
    "model": "m",
    "messages": [
        *(message("system", SYSTEM), message("user", ASK)),
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": FUNCTION}]},
        {"role": "tool", "tool_call_id": "1", "content": RESULT},
    ],
}
CHAT_RESPONSE = {
    "id": "c",
    "choices": [{"message": message("assistant", SAY) | {"reasoning_content": THINK}}],
    "usage": {"prompt_tokens": 9},
}
ANTHROPIC_REQUEST = {
    "model": "m",
    "system": [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}],
    "messages": [
        message("user", [{"type": "document", "source": {"type": "text", "data": ASK}}]),
        message(
            "assistant", [{"type": "tool_use", "id": "1", "name": "tide", "input": {"day": 1}}]
        ),
        message("user", [{"type": "tool_result", "content": [{"type": "text", "text": RESULT}]}]),
    ],
}
ANTHROPIC_RESPONSE = {"type": "message", "id": "a", "stop_reason": "end_turn"} | message(
    "assistant",
    [{"type": "thinking", "thinking": THINK, "signature": "x"}, {"type": "text", "text": SAY}],
)
RESPONSES_REQUEST = {
    "model": "m",
    "instructions": SYSTEM,
    "input": [
        message("user", ASK),
        {"type": "function_call", "call_id": "1"} | FUNCTION,
        {"type": "function_call_output", "call_id": "1", "output": RESULT},
    ],
}
RESPONSES_RESPONSE = {
    "instructions": SYSTEM,
    "text": {"format": {"type": "text"}},
    "reasoning": {"effort": "low", "summary": "auto"},
    "output": [
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": THINK}]},
        {"type": "message"} | message("assistant", [{"type": "output_text", "text": SAY}]),
    ],
    "output_text": SAY,
}
GEMINI_REQUEST = {
    "systemInstruction": {"parts": [{"text": SYSTEM}]},
    "contents": [
        {"parts": [{"text": ASK}]},
        part("model", {"functionCall": {"name": "tide", "args": {"day": 1}}}),
        part("user", {"functionResponse": {"name": "tide", "response": RESULT}}),
    ],
    "generationConfig": {"temperature": 0},
}
GEMINI_RESPONSE = {
    "candidates": [{"content": part("model", {"text": THINK, "thought": True}, {"text": SAY})}]
}
SERVICES = {
    "chat": (CHAT_REQUEST, CHAT_RESPONSE),
    "responses": (RESPONSES_REQUEST, RESPONSES_RESPONSE),
    "anthropic": (ANTHROPIC_REQUEST, ANTHROPIC_RESPONSE),
    "gemini": (GEMINI_REQUEST, GEMINI_RESPONSE),
}
LOGGERS = {
    "pair.jsonl": lambda sent, got: jsonl([{"response": got, "request": sent, "message": "ok"}]),
    "bodies.jsonl": lambda sent, got: jsonl(
        [{"request": {"body": sent}, "response": {"body": got}}]
    ),
    "cells.csv": lambda sent, got: delimited(
        [{"Request": json.dumps(sent), "Response": json.dumps(got)}]
    ),
    "pretty.json": lambda sent, got: json.dumps({"input": sent, "output": got}, indent=1),
    "batch.jsonl": lambda sent, got: jsonl(
        [
            {"custom_id": "1", "method": "POST", "url": "/v1/x", "body": sent},
            {"custom_id": "1", "response": {"body": got | {"instructions": None}}, "error": None},
            {"custom_id": "2", "response": None, "error": {"code": "batch_expired"}},
        ]
    ),
    "lines.jsonl": lambda sent, got: jsonl([sent, got | {"instructions": None}]),
}


@pytest.mark.parametrize("logger", LOGGERS)
@pytest.mark.parametrize("service", SERVICES)
def test_one_request_is_the_same_under_every_service_and_logger(tmp_path, service, logger):
    path = write(tmp_path, {logger: LOGGERS[logger](*SERVICES[service])})
    sent, received = [SYSTEM, ASK, *CALL, RESULT], [THINK, SAY]
    found = entries(path)
    assert sorted(entry.text for entry in found) == sorted(sent + received)
    groups = {entry.text: entry.language for entry in found}
    assert [groups[text] for text in (THINK, RESULT, "tide")] == ["reasoning", "tool", "tool call"]
    assert billed(path) == [1, tokens(*sent), 1, tokens(*received)]


def test_the_results_of_an_anthropic_batch(tmp_path):
    result = {"custom_id": "1", "result": {"type": "succeeded", "message": ANTHROPIC_RESPONSE}}
    sent = {"custom_id": "1", "params": ANTHROPIC_REQUEST}
    write(tmp_path, {"requests.jsonl": jsonl([sent]), "results.jsonl": jsonl([result])})
    assert billed(tmp_path) == [1, tokens(SYSTEM, ASK, *CALL, RESULT), 1, tokens(THINK, SAY)]


def test_several_choices_answer_one_request(tmp_path):
    choices = [{"text": SAY}, {"text": LATER}]
    record = {"request": {"model": "m", "prompt": ASK}, "response": {"choices": choices}}
    assert billed(write(tmp_path, {"x.jsonl": jsonl([record])})) == [
        *(1, tokens(ASK)),
        *(2, tokens(SAY, LATER)),
    ]


def test_a_schema_is_read_by_the_model(tmp_path):
    schema = {"type": "json_schema", "json_schema": {"name": "tide"}}
    record = {"messages": [message("user", ASK)], "response_format": schema}
    [found, _] = entries(write(tmp_path, {"x.jsonl": jsonl([record])}))
    assert (found.language, json.loads(found.text)) == ("response format", schema)


ASKED, CHOSEN, REJECTED = (
    message("user", ASK),
    message("assistant", SAY),
    message("assistant", LATER),
)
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


@pytest.mark.parametrize(
    "rows",
    [
        [{"type": "sales_call", "id": 1, "text": ASK}],
        [{"role": "captain", "text": ASK}],
        [{"text": ASK, "mail": {"from": "Ann", "text": "Hi"}}],
        [{"model": "m", "input": "menu", "en": ASK, "pl": "Kiedy jest przypływ?"}],
    ],
)
def test_a_table_with_a_likely_key_is_still_no_log(tmp_path, rows):
    path = write(tmp_path, {"x.jsonl": jsonl(rows)})
    assert entries(path)[0][:2] in (("x", ASK), ("en", ASK))


def test_an_example_beside_its_rendered_text_has_two_readings(tmp_path):
    record = {"instruction": ASK, "output": SAY, "text": f"{ASK}\n{SAY}"}
    path = write(tmp_path, {"x.jsonl": jsonl([record])})
    assert all(flag in refusal(path) for flag in ("--text-column text", "--exclude text"))
    assert [entry.text for entry in entries(path, exclude=["text"])] == [ASK, SAY]
    assert [entry.text for entry in entries(path, text_column="text")] == [record["text"]]


@pytest.mark.parametrize(
    ("key", "record"),
    [
        ("documents", {"messages": [ASKED], "documents": [{"title": "T", "text": "06:00"}]}),
        ("sources", {"messages": [ASKED], "sources": [THINK]}),
        ("extra", {"messages": [ASKED], "extra": {"deep": [{"snippet": THINK}]}}),
        ("extra", {"messages": [ASKED], "extra": json.dumps({"snippet": THINK})}),
        ("preamble", {"messages": [ASKED], "preamble": SYSTEM}),
        ("steps", {"messages": [ASKED, CHOSEN | {"steps": [{"thought": THINK}]}]}),
        ("steps", {"choices": [{"message": CHOSEN | {"steps": [THINK]}}]}),
        ("steps", CHOSEN | {"steps": [THINK]}),
        ("utterance", {"messages": [ASKED, {"speaker": "bot", "utterance": THINK}]}),
        ("system", {"type": "user", "system": SYSTEM, "message": ASKED}),
        ("delta", {"type": "content_block_delta", "delta": {"text": "At"}}),
        ("attachment", {"type": "attachment", "attachment": {"content": THINK}}),
    ],
)
def test_text_under_an_unknown_key_stops_the_run_at_any_depth(tmp_path, key, record):
    path = write(tmp_path, {"x.jsonl": jsonl([{"messages": [ASKED]}, record])})
    assert f"line 2: {key!r} holds text" in refusal(path)
    assert {entry.text for entry in entries(path, exclude=[key])} <= {ASK, SAY}


def test_bookkeeping_and_copies_of_counted_text_do_not_stop_it(tmp_path):
    answer = CHOSEN | {"reasoning": THINK, "reasoning_details": [{"text": THINK}]}
    answer |= {"annotations": [{"title": LATER}]}
    record = {"messages": [ASKED, answer], "metadata": {"why": LATER}, "usage": {"tier": "flex"}}
    assert said(write(tmp_path, {"x.jsonl": jsonl([record])})) == [[ASK, SAY, THINK]]


def test_the_words_in_a_part_of_an_unknown_kind_are_counted(tmp_path):
    parts = [
        {"reasoningContent": {"reasoningText": {"text": THINK, "signature": "x" * 90}}},
        {"type": "code", "code": "x = 1"},
        {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
    ]
    path = write(tmp_path, {"x.jsonl": jsonl([{"messages": [message("assistant", parts)]}])})
    assert [entry[:2] for entry in entries(path)] == [("reasoning", THINK), ("assistant", "x = 1")]


def test_the_instructions_of_a_codex_session_are_its_system_prompt(tmp_path):
    lines = [
        {"type": "session_meta", "payload": {"id": "s", "base_instructions": {"text": SYSTEM}}},
        {"type": "response_item", "payload": ASKED},
        {"type": "event_msg", "payload": {"type": "user_message", "message": ASK}},
        {"type": "response_item", "payload": CHOSEN},
    ]
    assert said(write(tmp_path, {"x.jsonl": jsonl(lines)})) == [[SYSTEM, ASK, SAY]]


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
