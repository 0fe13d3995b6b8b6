"""Ordinary text that is a special or an added token."""

import re
import unicodedata
from collections.abc import Iterator

from audit.linting.findings import ERROR, WARNING, Finding, finding, quoted, some
from audit.linting.linted import Linted

#: An added word that breaks this share of the tokens changes most texts.
_GRAVE_SHARE = 0.002
_BETWEEN_WORDS = re.compile(r"[\s'’.-]")


def findings(linted: Linted) -> Iterator[Finding]:
    yield from _special(linted)
    yield from _added(linted)


def is_word(text: str) -> bool:
    """Letters and their marks, which `str.isalpha` does not count."""
    return text.isalpha() or (bool(text) and all(unicodedata.category(c)[0] in "LM" for c in text))


def _is_ordinary(text: str) -> bool:
    """Words, white space or one sign. A marker has brackets, or capitals only, as in PAD."""
    if len(text) == 1:
        kind = unicodedata.category(text)
        is_sign = kind[0] == "P" or kind == "Sc" or (text.isascii() and text.isprintable())
        return is_sign or text.isalnum() or text.isspace()
    bare = _BETWEEN_WORDS.sub("", text)
    return text.isspace() or bare.isdecimal() or (is_word(bare) and not bare.isupper())


def _special(linted: Linted) -> Iterator[Finding]:
    special = linted.vocabulary.special.items()
    if words := {id: name for name, id in special if name and _is_ordinary(name)}:
        message = (
            f"Ordinary text is marked as special: {some(words.values())}. A runtime finds it in "
            "any text, and drops it when it decodes without special tokens."
        )
        yield finding("word-is-special", message, words, min(words.values(), key=len))


def _added(linted: Linted) -> Iterator[Finding]:
    """An added token is found before the split, also in the middle of a longer word."""
    texts, added = linted.texts, linted.vocabulary.added
    words = {id for id in added if texts.get(id, "").strip() and _is_ordinary(texts[id])}
    if not words:
        return
    others = [text for id, text in texts.items() if id not in added]
    broken = {
        text: ids
        for text, ids in zip(others, linted.encode(others), strict=True)
        if len(ids) > 1 and words.intersection(ids) and text.strip() not in linted.matched
    }
    if broken:
        guilty = sorted(words.intersection(id for ids in broken.values() for id in ids))
        text = min(broken, key=len)
        message = (
            f"The added tokens {some(texts[id] for id in guilty)} are found inside other words, "
            f"and break {len(broken):,} of the vocabulary's own tokens. {quoted(text)} becomes "
            f"{linted.shown(broken[text])}."
        )
        is_grave = len(broken) > _GRAVE_SHARE * len(texts)
        yield finding("added-word-cuts", message, guilty, text, ERROR if is_grave else WARNING)
