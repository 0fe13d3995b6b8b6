"""Naming the stage of tokenization at which two implementations diverge.

Each test is a guess at the fault that is tried on the shrunk text. The first that fits is named.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise, zip_longest
from typing import NamedTuple

from audit.bpe import reference, split, unicode
from audit.bpe.vocabulary import BpeVocabulary
from audit.core.display import in_quotes
from audit.core.errors import AuditError
from audit.core.tokenizer import Tokenizer
from audit.tools.verify.sides import Side

_NORMALISERS: dict[str, Callable[[str], str]] = {
    **{f"applies {f}": partial(unicodedata.normalize, f) for f in ("NFC", "NFD", "NFKC", "NFKD")},
    "lower-cases it": str.lower,
    "adds a space before it": lambda text: " " + text,
    "strips white space from its ends": str.strip,
    "collapses white space": partial(re.sub, r"\s+", " "),
    "changes its line ends": partial(re.sub, r"\r\n?", "\n"),
}
# A letter, a number, a mark and a symbol in every version of Unicode.
_OLD_CHARACTERS = "\u05d0\u0660\u0301\u00a4"
# A port may lose a few tokens. One that lacks more than this is of another vocabulary.
_STRAY_SHARE = 0.01
_PLAIN_TEXT = "The 3 quick foxes, again."


class Stage(NamedTuple):
    name: str
    evidence: str


@dataclass(frozen=True, eq=False)
class View:
    """What one side made of the text. A port's ids are read in the other side's vocabulary."""

    side: Side
    ids: list[int]
    reader: Tokenizer

    @property
    def name(self) -> str:
        return self.side.name

    @cached_property
    def tokens(self) -> list[bytes]:
        return [self._token(id) for id in self.ids]

    def _token(self, id: int) -> bytes:
        try:
            return self.reader.token_bytes(id)
        except AuditError:
            return f"<no token {id}>".encode()

    @cached_property
    def joined(self) -> bytes:
        return b"".join(self.tokens)

    @cached_property
    def cuts(self) -> set[int]:
        return set(accumulate(map(len, self.tokens)))

    @cached_property
    def known(self) -> set[bytes] | None:
        """The side's own tokens, where we can see them."""
        return set(self.reader.vocabulary.ordinary.values()) if self.side.tokenizer else None


def _other_vocabulary(text: str, one: View, other: View) -> Iterator[Stage]:
    if one.known is None or other.known is None:
        return
    lacking = len(one.known - other.known)
    if lacking > _STRAY_SHARE * len(one.known):
        yield Stage(
            "vocabulary",
            f"These are two vocabularies: {other.name} lacks {lacking:,} of the "
            f"{len(one.known):,} tokens of {one.name}. `tokaudit compare` shows how they differ.",
        )


def _special_tokens(text: str, one: View, other: View) -> Iterator[Stage]:
    vocabulary = one.reader.vocabulary
    apart = {*vocabulary.special.values(), *vocabulary.added} - {vocabulary.unknown}
    if one.tokens == other.tokens:
        return
    for id, token in zip(one.ids, one.tokens, strict=True):
        written = token in text.encode()
        # A port's wrong id can land on a special token, but only an added one makes it longer.
        if id in apart and token not in other.tokens and (written or len(one.ids) > len(other.ids)):
            does = (
                f"reads {in_quotes(token)} as one token" if written else f"adds {in_quotes(token)}"
            )
            yield Stage("special tokens", f"{one.name} {does}, and {other.name} does not.")


def _ids(text: str, one: View, other: View) -> Iterator[Stage]:
    if one.tokens == other.tokens:
        token, a, b = next(
            t for t in zip(one.tokens, one.ids, other.ids, strict=True) if t[1] != t[2]
        )
        yield Stage(
            "ids",
            f"The tokens are the same, but {in_quotes(token)} is {a} in {one.name} and {b} in "
            f"{other.name} ({b - a:+}).",
        )
    elif other.side.tokenizer is None:
        ours, theirs = (view.side.answers([_PLAIN_TEXT])[0] for view in (one, other))
        if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            shifts = {b - a for a, b in zip(ours, theirs, strict=True)}
            if len(shifts) == 1 and shifts != {0}:
                yield Stage("ids", f"The ids of {other.name} are off by {shifts.pop():+}.")


def _normaliser(text: str, one: View, other: View) -> Iterator[Stage]:
    changed = {does: new for does, change in _NORMALISERS.items() if (new := change(text)) != text}
    # If the whole text vanishes, many changes would fit. `_dropped` handles that case.
    if changed and one.joined and one.joined != text.encode():
        for does, answer in zip(changed, other.side.answers([*changed.values()]), strict=True):
            if answer == one.ids:
                yield Stage("normaliser", f"Before it splits the text, {one.name} {does}.")


def _dropped(text: str, one: View, other: View) -> Iterator[Stage]:
    whole = text.encode()
    lost = bytes(sorted(set(whole) & set(other.joined) - set(one.joined)))
    if not lost or whole.translate(None, lost) != one.joined:
        return
    byte = f"the byte 0x{lost[0]:02X}"
    if one.known is None:
        if not text.isspace() or one.side.answers([f"a{text}b"]) == one.side.answers(["ab"]):
            yield Stage("dropped byte", f"{one.name} gives no token for {byte}.")
    elif lacking := [b for b in lost if bytes([b]) not in one.known]:
        byte = f"the byte 0x{lacking[0]:02X}"
        yield Stage("dropped byte", f"The vocabulary of {one.name} lacks {byte}, and drops it.")
    elif one.side.bpe and "".join(one.side.bpe.pieces(text)) != text:
        yield Stage("split pattern", f"The pattern of {one.name} does not match {byte}.")


def _changed_text(text: str, one: View, other: View) -> Iterator[Stage]:
    if one.joined == other.joined or one.joined == text.encode():
        return
    spelled = f"spell {in_quotes(one.joined)}"
    if one.reader.vocabulary.unknown in one.ids:
        yield Stage("vocabulary", f"{one.name} has only its unknown token for some of the text.")
    elif not text:
        yield Stage("special tokens", f"{one.name} adds ids to the empty text.")
    elif one.side.tokenizer is None and len(one.ids) == len(other.ids):
        yield Stage("ids", f"{one.name} gives as many tokens, but its ids {spelled}.")
    else:
        yield Stage("normaliser", f"{one.name} changes the text: its tokens {spelled}.")


def _vocabulary(text: str, one: View, other: View) -> Iterator[Stage]:
    for token in one.tokens:
        if other.known is not None and one.known is not None and token not in other.known:
            yield Stage("vocabulary", f"{other.name} has no token {in_quotes(token)}.")


def _whole_piece(text: str, one: View, other: View) -> Iterator[Stage]:
    merger = one if one.side.bpe else other
    if (bpe := merger.side.bpe) is None:
        return
    pieces = bpe.pieces(text)
    merged = (id for piece in pieces for id in reference.merge(bpe.base_ids(piece), bpe.rule))
    if list(map(merger.reader.token_bytes, merged)) == other.tokens:
        for piece in map(str.encode, pieces):
            if piece in one.tokens and piece not in other.tokens:
                yield Stage(
                    "whole-piece lookup",
                    f"{one.name} takes {in_quotes(piece)} whole, as it is a token that no merge "
                    f"reaches, and {other.name} only merges. In a tokenizer.json, "
                    '"ignore_merges": true turns the lookup on.',
                )


def _unicode_version(text: str, one: View, other: View) -> Iterator[Stage]:
    if (bpe := one.side.bpe) is None:
        return
    for character in dict.fromkeys(text):
        if unicodedata.ucd_3_2_0.category(character) != "Cn":
            continue
        for old in _OLD_CHARACTERS:
            ends = accumulate(map(len, bpe.pieces(text.replace(character, old))), initial=0)
            ids = [id for i, j in pairwise(ends) for id in bpe.encode_piece(text[i:j])]
            if [one.reader.token_bytes(id) for id in ids] == other.tokens:
                yield Stage(
                    "Unicode version",
                    f"{other.name} splits as if U+{ord(character):04X} were of another class. It "
                    "is a newer character, and tiktoken and tokenizers follow Unicode 16.0.",
                )


def _pieces(view: View, text: str) -> list[str] | None:
    if own := view.side.own:
        return [p if isinstance(p, str) else own.decode([p]) for p in own.pieces(text)]
    pattern = view.side.tokenizer and view.side.tokenizer.pattern
    return split.pieces(pattern, text) if pattern else None


def _split(text: str, one: View, other: View) -> Iterator[Stage]:
    pieces, theirs = _pieces(one, text), _pieces(other, text)
    if pieces is None or pieces == theirs:
        return
    ours = f"{one.name} splits the text into {' '.join(in_quotes(p.encode()) for p in pieces)}"
    if theirs is not None:
        into = " ".join(in_quotes(piece.encode()) for piece in theirs)
        yield Stage("split pattern", f"{ours}, and {other.name} into {into}.{_hint(one, other)}")
    elif not other.cuts.issuperset(accumulate(len(piece.encode()) for piece in pieces)):
        crosses = f"a token of {other.name} crosses a boundary"
        yield Stage("split pattern", f"{ours}, and {crosses}.{_hint(one, other)}")
    elif _stops_early(text, one, other):
        yield Stage("split pattern", f"{ours}, and {other.name} seems to split it further.")


def _hint(*views: View) -> str:
    sources = [view.side.tokenizer.source for view in views if view.side.tokenizer]
    if any(source.format == "huggingface" and b"{1,3}+" in source.content for source in sources):
        return " In a tokenizer.json, {1,3}+ is not possessive but repeats: write {1,3}."
    return ""


def _stops_early(text: str, one: View, other: View) -> bool:
    """Whether `other` leaves two tokens apart that `one` could join, where a pattern might cut."""
    classes = unicode.class_table()[[ord(character) for character in text]].tolist()
    ends = accumulate(len(character.encode()) for character in text)
    word = unicode.UPPER | unicode.LOWER | unicode.CASELESS
    plausible = {
        end
        for end, (before, after) in zip(ends, pairwise(classes), strict=False)
        if before != after or not before & word
    }
    places = zip(accumulate(map(len, other.tokens)), pairwise(other.tokens), strict=False)
    return any(
        cut in plausible and cut not in one.cuts and left + right in (one.known or ())
        for cut, (left, right) in places
    )


def _joins(view: View, bpe: BpeVocabulary, pieces: Sequence[str]) -> Iterator[str]:
    """Each merge that is made, in words."""
    for piece in pieces:
        for merge in reference.merges_applied(bpe.base_ids(piece), bpe.rule):
            left, right = (in_quotes(view.reader.token_bytes(id)) for id in merge.pair)
            yield f"joins {left} and {right}"


def _merge_order(text: str, one: View, other: View) -> Iterator[Stage]:
    if (pieces := _pieces(one, text)) and one.side.bpe and other.side.bpe:
        ours, theirs = _joins(one, one.side.bpe, pieces), _joins(other, other.side.bpe, pieces)
        for a, b in zip_longest(ours, theirs, fillvalue="stops"):
            if a != b:
                yield Stage("merge order", f"Where {one.name} {a}, {other.name} {b}.")


_TESTS = (
    *(_other_vocabulary, _special_tokens, _ids, _normaliser, _dropped, _changed_text, _vocabulary),
    *(_whole_piece, _unicode_version, _split, _merge_order),
)


def likely_stage(text: str, a: View, b: View) -> Stage:
    found = (stage for test in _TESTS for pair in ((a, b), (b, a)) for stage in test(text, *pair))
    otherwise = "Nothing shows that the pieces differ, yet merging ends in different tokens."
    return next(found, Stage("merge order", otherwise))
