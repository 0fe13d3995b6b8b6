"""Counting whole chats: as a model sees them, or as an API bills them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

from audit.core.batches import in_batches
from audit.core.display import choices, listing
from audit.core.errors import AuditError
from audit.core.progress import Progress
from audit.core.segments import Batch, Entry
from audit.corpora.logs.conversation import Chat
from audit.corpora.logs.message import ASSISTANT, REASONING, SYSTEM, TOOL, USER
from audit.counting.groups import Group, measure, shard_of
from audit.counting.prompts import TEMPLATE, Prompter, Templates
from audit.engine.job import Done, tally
from audit.engine.schedule import Workers
from audit.engine.subject import Subject

INPUT, OUTPUT = "input", "output"


def count(
    subjects: Mapping[str, Subject],
    chats: Iterable[Chat],
    templates: Mapping[str, Templates],
    replay: bool,
    jobs: int,
    progress: Progress,
) -> dict[str, Group]:
    """`templates` is by tokenizer, or empty."""

    def work(chat: Chat) -> int:
        times = len(_turns(chat)) if replay and templates else 1
        return times * sum(len(text) for _, text in chat.texts)

    task = _replay if replay else _as_seen
    tasks = (partial(task, batch, templates) for batch in in_batches(chats, work))
    with progress.stage("Counting tokens") as advance:
        sums = Workers(jobs).stream(subjects, tasks, advance)
    for name, unseen in sums.get("unseen", {}).items():
        if shares := [f"{group} ({count:,})" for group, count in sorted(unseen.items())]:
            progress.warn(
                f"The chat template of {name} leaves out or rewrites texts: {listing(shares)}.\n"
                "Only what it writes is counted."
            )
    return dict(sums.get("groups", {}))


def _as_seen(
    chats: Sequence[Chat], templates: Mapping[str, Templates], subjects: Mapping[str, Subject]
) -> Done:
    """Sizes and losses are those of the log's own texts, and tokens are the model's."""
    entries = (Entry(group, text, chat.place, 1) for chat in chats for group, text in chat.texts)
    found = tally(subjects, shard_of(entries).parts, measure)
    found[TEMPLATE] = Group(0, 0, 0, {}, {})
    unseen = {}
    for name, subject in subjects.items():
        tokens, unseen[name] = Prompter(subject.tokenizer, templates[name]).by_group(chats)
        for group, own in found.items():
            own.tokens[name] = tokens[group]
    return Done({"groups": found, "unseen": unseen})


def _turns(chat: Chat) -> list[int]:
    """Where each new answer is. Last messages that got none are a request too."""
    roles = [message.role for message in chat.messages]
    if ASSISTANT not in roles and (odd := set(roles) - {SYSTEM, "developer", USER, TOOL}):
        raise AuditError(
            f"{chat.place}: no role is known to be the model's among {choices(sorted(odd))}, so "
            "its output cannot be told from its input.\nCall the model's role `assistant`, or "
            "leave out --replay to count by role."
        )
    # A greeting that opens a chat was written by no request.
    start = max(chat.first_new, 0 if set(roles) == {ASSISTANT} else 1)
    turns = [at for at in range(start, len(roles)) if roles[at] == ASSISTANT]
    return turns if roles[-1] == ASSISTANT else [*turns, len(roles)]


def _is_sent(chat: Chat) -> bool:
    """Whether the log has its requests. The output of a batch has only the answers."""
    return chat.is_sent and any(message.role != ASSISTANT for message in chat.messages)


def _billed(chats: Sequence[Chat], sizes: Iterator[int]) -> tuple[int, int]:
    """Input and output, given the size of each of the chats' `texts` in order."""
    sent = received = 0
    for chat in chats:
        tools = sum(next(sizes) for _ in chat.tool_texts)
        held = [[(group, next(sizes)) for group, _ in message.texts] for message in chat.messages]
        resent = (sum(size for group, size in own if group != REASONING) for own in held)
        history = list(accumulate(resent, initial=tools))
        is_sent = _is_sent(chat)
        for turn in _turns(chat):
            sent += history[turn] if is_sent else 0
            received += sum(size for own in held[turn : turn + 1] for _, size in own)
    return sent, received


def _replay(
    chats: Sequence[Chat], templates: Mapping[str, Templates], subjects: Mapping[str, Subject]
) -> Done:
    entries = [Entry("", text, chat.place, 1) for chat in chats for _, text in chat.texts]
    counts: dict[str, list[int]] = {name: [] for name in subjects}

    def collect(batches: dict[str, Batch]) -> Group:
        counts.update({name: batch.tokens.counts.tolist() for name, batch in batches.items()})
        return measure(batches)

    whole = tally(subjects, shard_of(entries).parts, collect).get("", Group(0, 0, 0, {}, {}))
    turns = [(chat, turn) for chat in chats for turn in _turns(chat)]
    sent, received, unseen = {}, {}, {}
    for name, subject in subjects.items():
        if name in templates:
            prompter = Prompter(subject.tokenizer, templates[name])
            unseen[name] = prompter.unseen(chats)
            sizes = [(chat, *prompter.exchange(chat, turn)) for chat, turn in turns]
            sent[name] = sum(prompt for chat, prompt, _ in sizes if _is_sent(chat))
            received[name] = sum(answer for _, _, answer in sizes)
        else:
            sent[name], received[name] = _billed(chats, iter(counts[name]))
    requests = sum(len(_turns(chat)) for chat in chats if _is_sent(chat))
    answers = sum(turn < len(chat.messages) for chat, turn in turns)
    bytes_sent, bytes_received = _billed(chats, (len(e.text.encode()) for e in entries))
    found = {
        INPUT: replace(whole, texts=requests, bytes=bytes_sent, tokens=sent),
        OUTPUT: replace(whole, texts=answers, bytes=bytes_received, tokens=received),
    }
    return Done({"groups": found, "unseen": unseen})
