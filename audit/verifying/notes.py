"""What a comparison does not show."""

from collections.abc import Iterator

from audit.core.display import plural
from audit.core.errors import AuditError
from audit.core.tokenizer import Tokenizer
from audit.verifying import in_use
from audit.verifying.sides import Loaded, Side


def matched_by_both(a: Tokenizer, b: Tokenizer) -> list[str]:
    try:
        for tokenizer in (a, b):
            tokenizer.encode("", allowed_special="all")
    except AuditError:
        return []  # SentencePiece never matches them
    return [name for name in a.vocabulary.special if name in b.vocabulary.special]


def limits(ours: Loaded, other: Side) -> Iterator[str]:
    a, b = ours.tokenizer, other.tokenizer
    if b is None:
        if a.vocabulary.special:
            yield "Special tokens were sent as plain text only, so their ids were not compared."
        yield f"Decoding was not compared, as {other.name} only gives ids."
    else:
        if (a.source.fingerprint, a.implementation) == (b.source.fingerprint, b.implementation):
            yield "Both sides are one vocabulary under one library, so they could hardly differ."
        for side, rest in ((a, b.vocabulary.special), (b, a.vocabulary.special)):
            if alone := [name for name in side.vocabulary.special if name not in rest]:
                yield (
                    f"{plural(len(alone), 'special token')} of {side.name}, such as {alone[0]}, "
                    "had no counterpart on the other side to be compared with."
                )
    yield from in_use.not_compared(ours, other)
