"""Ports, which only give ids: a Python function, or a command that speaks JSON Lines."""

import json
import operator
import os
import queue
import signal
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, NamedTuple

from audit.core.display import plural
from audit.core.errors import AuditError, first_line

_PROTOCOL = 'For each line {"text": "..."} it must print one line {"ids": [...]}, and nothing else.'
_LONGEST_TIMEOUT = 86_400
_LAST_WORDS_LINES, _LAST_WORDS_BYTES = 20, 300
# A line of ids may be this much larger than its request: a token for each byte, and room to spare.
_LINE_FACTOR, _LINE_SLACK = 32, 1 << 20


class Failed(NamedTuple):
    """In place of ids, where an implementation gave none."""

    cause: str


Answer = list[int] | Failed


class Port(NamedTuple):
    name: str
    #: One answer for each text.
    answers: Callable[[Sequence[str]], list[Answer]]
    #: Whether each call starts a process, so that few texts can be shrunk.
    is_slow: bool = False


class _ProtocolError(Exception):
    """What the command did, and what to do about it."""


def of_function(encode: Callable[[str], Iterable[int]]) -> Port:
    def answer(text: str) -> Answer:
        try:
            return [operator.index(id) for id in encode(text)]
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in a Rust extension is no `Exception`
            return Failed(f"{type(error).__name__}: {first_line(error)}")

    name = getattr(encode, "__qualname__", "the function")
    return Port(name, lambda texts: [answer(text) for text in texts])


def of_command(command: str, timeout: float) -> Port:
    """It is run afresh for each batch, so that it need neither flush its output nor stream."""
    if not command.strip():
        raise AuditError("the command is empty.\nGive the shell command that runs your port.")
    if not 0 < timeout <= _LONGEST_TIMEOUT:
        raise AuditError(
            f"a timeout of {timeout:g} s cannot be used.\n"
            f"Give more than 0 and at most {_LONGEST_TIMEOUT:,} seconds."
        )
    return Port("the command", partial(_ask, command, timeout), is_slow=True)


def _ask(command: str, timeout: float, texts: Sequence[str]) -> list[Answer]:
    requests = [json.dumps({"text": text}).encode() + b"\n" for text in texts]
    longest = max(map(len, requests), default=0) * _LINE_FACTOR + _LINE_SLACK
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    complaints: deque[bytes] = deque(maxlen=_LAST_WORDS_LINES)
    with _running(command, requests) as process:
        _in_background(_read_answers, process.stdout, lines, len(texts), longest)
        listener = _in_background(_read_complaints, process.stderr, complaints)
        try:
            return _collect(process, lines, texts, timeout)
        except _ProtocolError as error:
            fault, advice = error.args
    listener.join(timeout=1)
    message = f"the command `{command}` {fault}.\n{advice}"
    if said := [line.decode(errors="replace").rstrip() for line in list(complaints)]:
        message += "\n  ".join(["\nIts standard error ended with:", *said])
    raise AuditError(message)


@contextmanager
def _running(command: str, requests: Sequence[bytes]) -> Iterator["subprocess.Popen[bytes]"]:
    with tempfile.TemporaryFile() as file:
        file.writelines(requests)
        file.seek(0)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, shell=True, stdin=file, stdout=pipe, stderr=pipe, start_new_session=True
        )
    try:
        yield process
    finally:
        if hasattr(os, "killpg"):  # the shell's children are in the group that it leads
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


def _collect(
    process: "subprocess.Popen[bytes]",
    lines: "queue.SimpleQueue[bytes]",
    texts: Sequence[str],
    timeout: float,
) -> list[Answer]:
    answers: list[Answer] = []
    try:
        while line := lines.get(timeout=timeout):
            if len(answers) == len(texts):
                raise _ProtocolError("printed more lines than it was sent", _PROTOCOL)
            answers.append(_parsed(line, len(answers) + 1))
        status = process.wait(timeout)
    except (queue.Empty, subprocess.TimeoutExpired):
        raise _ProtocolError(
            f"was silent for {timeout:g} s {_progress(answers, texts)}, and was stopped",
            "It must answer each line and exit at the end of its input. If it is only slow, "
            "raise --timeout.",
        ) from None
    if status:
        ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
        advice = """Try it by hand: echo '{"text": "hello"}' | COMMAND"""
        raise _ProtocolError(f"{ending} {_progress(answers, texts)}", advice)
    if len(answers) < len(texts):
        raise _ProtocolError(f"ended {_progress(answers, texts)}", _PROTOCOL)
    return answers


def _in_background(read: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=read, args=arguments, daemon=True)
    thread.start()
    return thread


def _read_answers(pipe: IO[bytes], lines: "queue.SimpleQueue[bytes]", due: int, limit: int) -> None:
    """Pass on the lines that are due and one more, then an empty one for the end."""
    with pipe:
        for _ in range(due + 1):
            lines.put(line := pipe.readline(limit))
            if not line.endswith(b"\n"):
                break
        lines.put(b"")


def _read_complaints(pipe: IO[bytes], complaints: deque[bytes]) -> None:
    with pipe:
        while line := pipe.readline(_LAST_WORDS_BYTES):
            complaints.append(line)


def _progress(answers: Sequence[Answer], texts: Sequence[str]) -> str:
    done = f"after answering {len(answers):,} of {plural(len(texts), 'text')}"
    if len(answers) == len(texts):
        return done
    return f"{done} (the next was {texts[len(answers)][:60]!r})"


def _parsed(line: bytes, number: int) -> Answer:
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"error": str(cause)}:
                return Failed(cause[:200])
            case {"ids": list(ids)} if all(type(id) is int for id in ids):
                return ids
    shown = line[:80].decode(errors="replace").rstrip("\r\n")
    raise _ProtocolError(f"printed {shown!r} on line {number:,}, which is no answer", _PROTOCOL)
