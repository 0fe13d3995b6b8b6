"""The process in which a chat template runs. `template.py` starts it as a script.

Jinja's sandbox keeps a template from the machine, but not from taking all its time and memory:
one `**` or `*` can do that inside a single call. Only a process can be stopped there.
Each line of input is a request in JSON, and gets one line back: an outcome and a text.
"""

import faulthandler
import json
import signal
import sys
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment


class _RefusalError(Exception):
    pass


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and changes no output."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


def _refuse(message: object) -> NoReturn:
    raise _RefusalError(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter would escape `<` and sort the keys."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@cache
def _compiled(template: str) -> Template:
    """With the settings and functions that transformers gives a template."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda format: datetime.now().strftime(format)
    return environment.from_string(template)


def _answer(template: str, variables: dict[str, Any], characters: int) -> tuple[str, str]:
    try:
        pieces = []
        for piece in _compiled(template).generate(variables):
            if (characters := characters - len(piece)) < 0:
                return "long", ""
            pieces.append(piece)
        return "text", "".join(pieces)
    except MemoryError:
        return "memory", ""
    except RecursionError:
        return "failed", "it calls itself without end, or is nested too deeply"
    except _RefusalError as error:
        return "refused", str(error)[:300]
    except TemplateSyntaxError as error:
        return "invalid", f"line {error.lineno}: {error.message}"[:300]
    except Exception as error:
        return "failed", str(error)[:300] or type(error).__name__


def _end_after(seconds: float) -> None:
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:  # counted in processor time, so that a busy machine stops no sound template
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _serve(memory: int) -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # the user's own cap is lower
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    for line in sys.stdin.buffer:
        seconds, request = line.split(b" ", 1)
        _end_after(float(seconds))
        print(json.dumps(_answer(*json.loads(request))), flush=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
