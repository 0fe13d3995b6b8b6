"""Chat templates, rendered as transformers renders them, within limits on time and size."""

import itertools
import json
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from audit.bpe.encode.pipeline import any_of
from audit.core import limits
from audit.core.display import visible
from audit.core.errors import AuditError
from audit.core.tokenizer import Encoded, Tokenizer, well_formed

Message = Mapping[str, Any]

_REASONING = ("reasoning_content", "thinking", "reasoning")


class RefusedChatError(AuditError):
    """The template called `raise_exception`: it does not take this chat, but may take others."""


class FailedChatError(AuditError):
    """The template is valid Jinja, but failed on this chat, as by adding a list to a string."""


class ChatTemplate:
    """A template with its model's named tokens, such as `bos_token`. `name` is the model's.

    It runs in a process of its own, which starts on first use and ends with this object.
    """

    def __init__(self, text: str, named_tokens: Mapping[str, str], name: str) -> None:
        self.text, self._named_tokens = text, dict(named_tokens)
        self._title = f"the chat template of {name}"
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def render(
        self,
        messages: Sequence[Message],
        *,
        add_generation_prompt: bool = False,
        tools: Sequence[Any] | None = None,
    ) -> str:
        """The text that the model sees."""
        variables = self._named_tokens | {
            "messages": list(map(_as_given, messages)),
            "tools": tools,
            "documents": None,
            "add_generation_prompt": add_generation_prompt,
        }
        written = json.dumps(variables, default=str)
        longest = limits.TEMPLATE_CHARACTERS + limits.TEMPLATE_GROWTH * len(written)
        seconds = limits.TEMPLATE_SECONDS * (1 + len(written) / limits.MIB)
        outcome, text = self._ask(f"{seconds} [{json.dumps(self.text)},{written},{longest}]\n")
        if outcome == "text":
            return well_formed(text)
        said, mend = visible(text).rstrip("."), "Mend the template, or get a fresh copy."
        if outcome == "refused":
            raise RefusedChatError(f"{self._title} refuses the chat: {said}.")
        if outcome == "failed":
            raise FailedChatError(f"{self._title} fails on the chat: {said}.")
        if outcome == "invalid":
            raise AuditError(f"{self._title} is not valid Jinja: {said}.\n{mend}")
        excess = {
            "time": f"ran for over {seconds:.0f} s",
            "memory": f"took over {limits.TEMPLATE_MEMORY_BYTES // limits.MIB:,} MiB of memory",
            "long": f"wrote over {longest:,} characters",
        }
        raise AuditError(f"{self._title} {excess[outcome]}, the limit for this chat.\n{mend}")

    def _ask(self, request: str) -> tuple[str, str]:
        with self._turn:
            # A process that was left in mid-request would give its answer to the next one.
            process, self._process = self._process or self._start(), None
            assert process.stdin
            assert process.stdout
            with suppress(BrokenPipeError):
                process.stdin.write(request.encode())
                process.stdin.flush()
            if (answer := process.stdout.readline()).endswith(b"\n"):
                self._process = process
                outcome, text = json.loads(answer)
                return outcome, text
            return "memory" if b"MemoryError" in process.communicate()[1] else "time", ""

    def _start(self) -> "subprocess.Popen[bytes]":
        # -P keeps the script's neighbours from hiding the libraries that they are named after.
        script, pipe = Path(__file__).with_name("sandbox.py"), subprocess.PIPE
        command = [sys.executable, "-P", str(script), str(limits.TEMPLATE_MEMORY_BYTES)]
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        weakref.finalize(self, _end, process)
        return process


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


def _as_given(message: Message) -> Message:
    """As transformers hands a message over: no nulls, and reasoning under both of its names."""
    given = {key: value for key, value in message.items() if value is not None}
    for reasoning in (given[key] for key in _REASONING if key in given):
        return {"thinking": reasoning} | given | {"reasoning_content": reasoning}
    return given


def encode_rendered(tokenizer: Tokenizer, texts: Sequence[str]) -> Encoded:
    """The ids of a template's texts: special tokens are matched, and nothing is added."""
    special = tokenizer.vocabulary.special
    if (runtime := tokenizer.source.runtime) and runtime.settings["split_special_tokens"]:
        return tokenizer.encode_batch(texts)
    if tokenizer.source.format != "sentencepiece" or not special:
        return tokenizer.encode_batch(texts, allowed_special="all")
    # A bare SentencePiece file matches none, so the text between them is encoded on its own.
    marker = any_of(frozenset(special))
    cut = [list(filter(None, marker.split(text))) for text in texts]
    plain = list({part: None for parts in cut for part in parts if part not in special})
    encoded = tokenizer.encode_batch(plain)
    ids = {part: encoded[at].tolist() for at, part in enumerate(plain)}
    ids |= {token: [id] for token, id in special.items()}
    return Encoded.from_lists([list(itertools.chain(*map(ids.__getitem__, row))) for row in cut])
