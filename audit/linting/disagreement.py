"""Searching for a text that two readers of one vocabulary give other ids."""

import unicodedata
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from audit.adapters import hard_cases
from audit.linting.findings import ERROR, WARNING
from audit.linting.linted import Linted

_WORDS_IN_A_TEXT = 50
_PROSE = ["It's the end.", 'He said: "In 1984, they paid $250."', "One line.\nThe next line."]
_MARKED_TOKENS = 20


class Disagreement(NamedTuple):
    """The shortest text that was found to get other ids."""

    text: str
    ids: tuple[list[int], list[int]]
    #: An error if ordinary text shows it, and a warning if only a hard text does.
    level: str
    matches_special: bool


def is_word(text: str) -> bool:
    """Letters and their marks, which `str.isalpha` does not count."""
    return text.isalpha() or (bool(text) and all(unicodedata.category(c)[0] in "LM" for c in text))


def id_shift(ours: Linted, other: Linted) -> int:
    """Models such as XLM-R put tokens of their own before the pieces of a SentencePiece file."""
    if other.source.format != "sentencepiece" or not other.texts:
        return 0
    id, text = list(other.texts.items())[len(other.texts) // 2]
    return next((own - id for own, same in ours.texts.items() if same == text), 0)


def find(ours: Linted, other: Linted) -> Disagreement | None:
    """Try every word of the vocabulary, then the hard texts, then the special tokens."""
    words = [text.strip() for text in other.texts.values() if is_word(text.strip())]
    starts = range(0, len(words), _WORDS_IN_A_TEXT)
    everyday = [" ".join(words[at : at + _WORDS_IN_A_TEXT]) for at in starts]
    everyday += [text.title() for text in everyday if text.isascii()][:1]  # for uncased models
    numbers = [f"a {text.strip()}" for text in other.texts.values() if text.strip().isnumeric()]
    added = [name for name in ours.matched if name not in ours.vocabulary.special]
    shared = [name for name in ours.vocabulary.special if name in other.vocabulary.special]
    trials = [(ERROR, everyday + _PROSE, False)]
    trials += [(WARNING, numbers + hard_cases.listed() + _in_context(added), False)]
    # SentencePiece matches no special token, and a pair or a word list holds none.
    if other.source.format != "sentencepiece" and other.source.runtime is None:
        trials += [(WARNING, _in_context(shared[:_MARKED_TOKENS]), True)]
    shift = id_shift(ours, other)
    for level, texts, matches in trials:
        differ = partial(_differ, ours, other, shift, matches)
        differs = differ(texts, in_words=level == ERROR)
        if differing := list(compress(texts, differs)):
            # Shrunk freely, a word would end as one of SentencePiece's own habits with spaces.
            in_words = level == ERROR and other.source.format == "sentencepiece"
            first = min(differing, key=lambda text: (not text.isascii(), len(text)))
            text, _ = hard_cases.shrink(first, partial(differ, in_words=in_words))
            a, b = (side.encode([text], matches)[0] for side in (ours, other))
            return Disagreement(text, (a, b), level, matches)
    return None


def _in_context(names: Sequence[str]) -> list[str]:
    return [form.format(name) for name in names for form in ("a{}b", "a {} b")]


def _differ(
    ours: Linted, other: Linted, shift: int, matches: bool, texts: Sequence[str], in_words: bool
) -> list[bool]:
    """In words, odd spacing and text that neither knows are left to the hard cases.

    So is the order of the same tokens, as the libraries break a Unigram tie differently.
    """
    unknown, found = ours.vocabulary.unknown, []
    rows = zip(texts, ours.encode(texts, matches), other.encode(texts, matches), strict=True)
    for text, a, b in rows:
        if shift:
            b = [unknown or 0 if id == other.vocabulary.unknown else id + shift for id in b]
        is_hard = (
            sorted(a) == sorted(b)
            or text.replace("\n", " ") != " ".join(text.split())
            or (unknown in a and other.vocabulary.unknown is not None and unknown in b)
        )
        found.append(a != b and not (in_words and is_hard))
    return found
