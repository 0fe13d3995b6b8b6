"""Whether text comes back from the file's own decoder, beyond what its normalizer declares."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial

from audit.adapters import hard_cases
from audit.core.display import listing, plural
from audit.linting.findings import WARNING, Finding, finding, quoted, shortest
from audit.linting.linted import Linted

_PLAIN = ("a b", "a boat", "how are you", "Hello, world!", "one\ntwo", "12 34")
_WORD = re.compile(r"[^\W\d_]+")
_TOKENS_AT_ONCE = 512
_TOKENS_AS_TEXT = 2000
_TRIED_ALONE = 200


class Fate(Enum):
    SAME = auto()
    NORMALIZED = auto()
    #: By the normalizer, which joins words or removes letters.
    DAMAGED = auto()
    RESPACED = auto()
    MISDECODED = auto()
    LOST = auto()


def findings(linted: Linted) -> Iterator[Finding]:
    step = len(linted.texts) // _TOKENS_AS_TEXT + 1
    tokens = [text for id, text in linted.texts.items() if id not in linted.vocabulary.added]
    texts = [*_PLAIN, *hard_cases.listed(), *tokens[::step]]
    fates, misdecoded = _fates(linted, texts), _misdecoded_tokens(linted)
    for fate in dict.fromkeys(fates):
        if fate is not Fate.SAME:
            text, _ = hard_cases.shrink(texts[fates.index(fate)], partial(_have_fate, linted, fate))
            yield _described(linted, fate, text, misdecoded)
    if misdecoded and Fate.MISDECODED not in fates:
        text = shortest(linted.texts[id] for id in misdecoded)
        message = f"{plural(len(misdecoded), 'token')} decode to other text than they hold."
        yield finding("decoder-mismatch", message, misdecoded, text)
    for text, ids in zip(texts[:_TRIED_ALONE], linted.encode(texts), strict=False):
        if linted.tokenizer.encode(text) != ids:
            message = f"{quoted(text)} gets other ids alone than in a batch."
            yield finding("unstable-ids", message, ids, text, fix="Report it to the library.")
            break


def _have_fate(linted: Linted, fate: Fate, texts: Sequence[str]) -> list[bool]:
    return [other is fate for other in _fates(linted, texts)]


def _fates(linted: Linted, texts: Sequence[str]) -> list[Fate]:
    """What becomes of each text. Unknown tokens and missing bytes have findings of their own."""
    missing, vocabulary = frozenset(linted.missing_bytes), linted.vocabulary
    apart = {vocabulary.unknown, *vocabulary.special.values(), *vocabulary.added}
    # A vocabulary that marks spaces cannot tell its mark from one.
    mark = linted.space_mark or ("▁" if vocabulary.byte_fallback or not linted.file else None)
    fates = []
    for text, ids, normal in zip(
        texts, linted.encode(texts), linted.normalized(texts), strict=True
    ):
        if (
            not apart.isdisjoint(ids)
            or not missing.isdisjoint((text + normal).encode())
            or (mark and mark in text)
        ):
            fates.append(Fate.SAME)
        else:
            fates.append(_fate(linted, text, ids, normal))
    return fates


def _fate(linted: Linted, text: str, ids: list[int], normal: str) -> Fate:
    if (back := linted.tokenizer.decode(ids)) == text:
        return Fate.SAME
    if not linted.file and _normalizes(linted, text, back):
        normal = back
    if _same_but_for_spacing(linted, back, normal):
        if "".join(back.split()) == "".join(text.split()):
            return Fate.DAMAGED if _joins(text, back) else Fate.RESPACED
        is_erased = text.isalnum() and text.isascii() and not back.strip()
        return Fate.DAMAGED if is_erased else Fate.NORMALIZED
    is_held = _same_but_for_spacing(linted, linted.spelled(ids), normal)
    return Fate.MISDECODED if is_held else Fate.LOST


def _normalizes(linted: Linted, text: str, back: str) -> bool:
    """For a format with no choice of decoder: whether the change is its normalizer's."""
    if linted.source.format == "sentencepiece" or linted.vocabulary.unknown is not None:
        return True
    return unicodedata.normalize("NFKC", text) == unicodedata.normalize("NFKC", back)


def _joins(text: str, back: str) -> bool:
    is_spaced_plainly = all(c in " \t\n" for c in text if c.isspace())
    return is_spaced_plainly and len(_WORD.findall(back)) < len(_WORD.findall(text))


def _same_but_for_spacing(linted: Linted, one: str, other: str) -> bool:
    """Spaces at the ends may differ, and all white space if the split says that it drops it."""
    if one.strip(" ") == other.strip(" "):
        return True
    drops = linted.drops_spaces or any(
        step.get("behavior") == "Removed" for step in linted.steps("pre_tokenizer")
    )
    return (
        drops
        and "".join(one.split()) == "".join(other.split())
        and _WORD.findall(one) == _WORD.findall(other)
    )


def _described(linted: Linted, fate: Fate, text: str, misdecoded: list[int]) -> Finding:
    ids = linted.tokenizer.encode(text)
    trip = linted.comes_back(text, ids)
    match fate:
        case Fate.NORMALIZED:
            message = f"As the normalizer declares, {trip}."
            return finding("normalizer-changes-text", message, (), text)
        case Fate.DAMAGED:
            message = f"The normalizer joins words or removes letters: {trip}."
            fix = "Remove that step, unless the model was trained with it."
            return finding("normalizer-changes-text", message, (), text, WARNING, fix)
        case Fate.RESPACED:
            return finding("whitespace-changes", f"Spacing is not kept: {trip}.", (), text)
        case Fate.MISDECODED:
            kinds = listing(linted.step_types("decoder"))
            cause = f"The decoder ({kinds}) does not fit" if kinds else "The file has no decoder"
            return finding("decoder-mismatch", f"{cause}: {trip}.", misdecoded or ids, text)
    return finding("text-lost", f"The ids do not hold all of the text: {trip}.", ids, text)


def _misdecoded_tokens(linted: Linted) -> list[int]:
    """The model's tokens that the decoder changes. Each follows a word, as the first may differ."""
    if not linted.file:
        return []
    ids = [id for id in linted.texts if id not in linted.vocabulary.added]
    first = next(([id] for id in ids if linted.texts[id].startswith(" ")), ids[:1])

    def changes(part: list[int]) -> bool:
        back, held = linted.tokenizer.decode(first + part), linted.spelled(first + part)
        return back != held and "".join(back.split()) != "".join(held.split())

    parts = (ids[at : at + _TOKENS_AT_ONCE] for at in range(0, len(ids), _TOKENS_AT_ONCE))
    return [id for part in parts if changes(part) for id in part if changes([id])]
