"""What is no fault, but worth knowing: the rest of TokEval's health checks (Meister, 1.2.0)."""

import unicodedata
from collections.abc import Iterator

from audit.core.display import listing, plural
from audit.linting.findings import Finding, finding, quoted
from audit.linting.linted import Linted

_LONG_CHARACTERS = 64
_COMPOSED = ("é", "ü", "ệ", "й", "한")
_NUMBERS = [str(number) for number in range(1000, 10_000, 37)]


def findings(linted: Linted) -> Iterator[Finding]:
    yield from _normal_forms(linted)
    yield from _digit_cuts(linted)
    texts = {id: text for id, text in linted.texts.items() if text}
    marks = [id for id, text in texts.items() if unicodedata.category(text[0])[0] == "M"]
    long = [id for id, text in texts.items() if len(text) > _LONG_CHARACTERS]
    for code, ids, trait in (
        ("combining-start", marks, "a combining mark at the start, apart from its letter"),
        ("long-tokens", long, f"over {_LONG_CHARACTERS} characters"),
    ):
        if ids:
            message = f"It has {plural(len(ids), 'token')} with {trait}."
            yield finding(code, message, ids, min((texts[id] for id in ids), key=len))
    if gaps := [id for id, token in enumerate(linted.vocabulary.tokens) if token is None]:
        message = (
            f"Of its {len(linted.vocabulary.tokens):,} ids, no token has {len(gaps):,}: "
            f"{listing([str(id) for id in gaps])}."
        )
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
