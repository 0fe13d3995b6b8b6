"""What is no fault, but worth knowing: the rest of TokEval's health checks (Meister, 1.2.0)."""

import unicodedata
from collections.abc import Iterator

import numpy as np

from audit.core.display import listing, plural
from audit.linting.findings import Finding, finding, quoted, shortest
from audit.linting.linted import Linted
from audit.vocabulary.table import Role

_LONG_CHARACTERS = 64
_COMPOSED = ("é", "ü", "ệ", "й", "한")
_NUMBERS = [str(number) for number in range(1000, 10_000, 37)]


def findings(linted: Linted) -> Iterator[Finding]:
    yield from _normal_forms(linted)
    yield from _digit_cuts(linted)
    table = linted.table
    marks, long = table.classes.starts_with_mark, table.classes.length > _LONG_CHARACTERS
    for code, flags, trait in (
        ("combining-start", marks, "a combining mark at the start, apart from its letter"),
        ("long-tokens", long, f"over {_LONG_CHARACTERS} characters"),
    ):
        if ids := np.flatnonzero(flags & ~table.is_partial).tolist():
            message = f"It has {plural(len(ids), 'token')} with {trait}."
            yield finding(code, message, ids, shortest(linted.texts[id] for id in ids))
    if gaps := np.flatnonzero(table.roles == Role.GAP).tolist():
        listed = listing([str(id) for id in gaps])
        message = f"Of its {len(table):,} ids, no token has {len(gaps):,}: {listed}."
        yield finding("id-gaps", message, gaps)


def _normal_forms(linted: Linted) -> Iterator[Finding]:
    apart = [unicodedata.normalize("NFD", text) for text in _COMPOSED]
    for text, one, other in zip(apart, linted.encode(_COMPOSED), linted.encode(apart), strict=True):
        if one != other:
            message = f"{quoted(text)} gets other ids decomposed (NFD) than composed (NFC)."
            yield finding("normal-forms", message, other, text)
            return


def _digit_cuts(linted: Linted) -> Iterator[Finding]:
    by_shape: dict[tuple[int, ...], list[str]] = {}
    for number, ids in zip(_NUMBERS, linted.encode(_NUMBERS), strict=True):
        parts = [part for id in ids if (part := linted.spelled([id]).strip())]
        if "".join(parts) == number:
            by_shape.setdefault(tuple(map(len, parts)), parts)
    if len(by_shape) > 1:
        cuts = list(by_shape.values())[:3]
        message = (
            f"Numbers of four digits are cut in {len(by_shape)} ways, such as "
            f"{listing(['|'.join(parts) for parts in cuts])}."
        )
        yield finding("digit-cuts", message, example=" ".join("".join(parts) for parts in cuts[:2]))
