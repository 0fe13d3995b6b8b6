"""`tokaudit verify` as one assertion, for other projects' test suites."""

import os
from collections.abc import Callable, Iterable

from audit.adapters.load import load
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.core.tokenizer import Tokenizer, one_or_many, well_formed
from audit.verifying import ports
from audit.verifying.causes import quoted
from audit.verifying.verify import compare

__all__ = ["assert_same_tokens"]


def assert_same_tokens(
    reference: PathLike | Tokenizer,
    port: PathLike | Tokenizer | Callable[[str], Iterable[int]],
    *,
    texts: Iterable[str] = (),
    seed: int = 0,
    allow: Iterable[str] = (),
) -> None:
    """Fail, with a minimal text and the likely stage of each difference, unless both agree.

    Each is a SPEC or a loaded tokenizer; `port` may also be a function from a text to its ids.
    Two tokenizers must also decode alike. `texts` are tried after the built-in inputs.
    `allow` names the causes that are accepted, such as `unicode-version`.
    """
    __tracebackhide__ = True
    other = ports.of_function(port) if callable(port) else _loaded(port)
    extra = map(well_formed, [texts] if isinstance(texts, str) else texts)
    verdict = compare(_loaded(reference), other, extra, seed, allow=one_or_many(allow, "allow"))
    if verdict.passed:
        return
    lines = [verdict.summary]
    for found in verdict.refused:
        lines.append(f"On {quoted(found.text)}:")
        for trace in found.traces:
            lines.append(f"  {trace.name}: {trace.ids[found.window]} {trace.tokens[found.window]}")
        lines.append(f"Likely stage: {found.cause.name}. {found.cause.evidence}")
    raise AssertionError("\n".join([*lines, *verdict.notes]))


def _loaded(given: object) -> Tokenizer:
    if isinstance(given, Tokenizer):
        return given
    if isinstance(given, str | os.PathLike):
        return load(given)
    raise AuditError(
        f"a {type(given).__name__} is neither a SPEC nor a tokenizer from audit.load.\n"
        "For a port, pass its function from a text to ids as the second argument."
    )
