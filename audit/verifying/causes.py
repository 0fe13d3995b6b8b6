"""Finding the stage at which two tokenizers part on a text, and naming the cause there.

The two traces are compared stage by stage. Only a stage at which they show something different is
asked for a cause, so a fault is never blamed on a stage that both sides passed alike.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

from audit.adapters.tokenizer_json import steps
from audit.bpe.encode import reference
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.bpe.split import unicode
from audit.core import files
from audit.core.display import in_quotes, plural
from audit.verifying.sides import Side, Trace

#: The meaning of each cause, by the name that `--allow` takes.
CAUSES = files.read_toml(Path(__file__).with_name("causes.toml"))["causes"]

_QUOTED_CHARACTERS, _EASILY_COUNTED = 80, 12
# Shares of the tokens: those that a port may lose, and those that make another vocabulary.
_STRAY_SHARE, _FOREIGN_SHARE = 0.01, 0.25
#: A flag's meaning, and what a text must hold around the token for the flag to matter.
_FLAGS = {
    "special": ("is not matched in plain text", "{}"),
    "lstrip": ("takes in the white space before it", r"\s{}"),
    "rstrip": ("takes in the white space after it", r"{}\s"),
    "single_word": ("is not matched inside a word", r"\w{0}|{0}\w"),
    "normalized": ("is matched after the normaliser", "(?i){}"),
}
_NORMALISERS: dict[str, Callable[[str], str]] = {
    **{f"applies {f}": partial(unicodedata.normalize, f) for f in ("NFC", "NFD", "NFKC", "NFKD")},
    "lower-cases it": str.lower,
    "strips white space from its ends": str.strip,
    "collapses white space": partial(re.sub, r"\s+", " "),
    "changes its line ends": partial(re.sub, r"\r\n?", "\n"),
}
#: Two rules for the prefix space, by `Trace.leading_spaces`.
_ALWAYS, _UNLESS_THERE = (1, 2, 3), (1, 1, 2)
#: The causes that say more than that special tokens were matched.
_BESIDE_A_MATCH = ("added token", "user-defined symbol", "prefix space")
# A letter, a number, a mark and a symbol in every version of Unicode.
_OLD_CHARACTERS = "\u05d0\u0660\u0301\u00a4"


def as_flag(name: str) -> str:
    return re.sub(r"[\s_]+", "-", name.strip().lower()).replace("normalizer", "normaliser")


def quoted(text: str) -> str:
    shown = in_quotes(text[:_QUOTED_CHARACTERS].encode())
    if len(text) > _QUOTED_CHARACTERS:
        shown += "..."
    return shown if len(text) <= _EASILY_COUNTED else f"{shown} ({len(text):,} characters)"


class Cause(NamedTuple):
    """A cause, and how to look past it. By default, by leaving out the text that showed it."""

    name: str
    evidence: str
    #: Tells apart two causes of one name.
    variant: str = ""
    #: Makes a text one that this cause does not touch.
    edit: Callable[[str], str] | None = None
    #: One of the sides, made to behave as the other does.
    adjusted: Side | None = None
    #: Whether so much differs that nothing more can be learned.
    is_total: bool = False

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.variant

    def is_among(self, allowed: Collection[str]) -> bool:
        """A cause that ends the search hides all others, so it cannot be allowed."""
        return as_flag(self.name) in allowed and not self.is_total


def components(one: Trace, other: Trace, *parts: str) -> str:
    """A sentence for each of these components that two `tokenizer.json` files differ in."""
    said = ""
    for part in parts if one.side.document and other.side.document else ():
        if (ours := _component(one.side, part)) != (theirs := _component(other.side, part)):
            said += f" The {part} is {ours} in {one.name}, and {theirs} in {other.name}."
    return said


def _component(side: Side, part: str) -> str:
    described = []
    for step in steps(side.document.get(part)):
        keys = sorted(step.keys() - {"type", "trim_offsets", "str_rep"})  # these change no id
        values = {key: json.dumps(step[key], ensure_ascii=False) for key in keys}
        options = ", ".join(f"{key}={v if len(v) <= 40 else '...'}" for key, v in values.items())
        described.append(f"{step['type']}({options})" if options else step["type"])
    return " then ".join(described) or "none"


def _whole_vocabulary(one: Trace, other: Trace) -> Iterator[Cause]:
    """What makes nearly every text differ."""
    ours, theirs = one.side, other.side
    if theirs.port:
        a, b = (side.traces("The 3 quick foxes, again.")[0].ids for side in (ours, theirs))
        if a != b and a and b and b == [id + (b[0] - a[0]) for id in a]:
            shift = b[0] - a[0]
            back = theirs.adjusted(ids=lambda ids: [id - shift for id in ids])
            yield Cause("ids", f"The ids of {other.name} are off by {shift:+}.", adjusted=back)
    if ours.port or theirs.port:
        return
    lacking = len(ours.tokens - theirs.tokens)
    marks_differ = ours.document and theirs.document and ours.space_mark != theirs.space_mark
    if lacking <= _STRAY_SHARE * len(ours.tokens) and not marks_differ:
        return
    if len(ours.spellings ^ theirs.spellings) <= _STRAY_SHARE * len(ours.spellings):
        evidence = "The two files hold the same tokens, but their pipelines read them differently."
        starts = [token[:1] for token in ours.spellings]
        mark = max("Ġ▁", key=starts.count)
        for side in (ours, theirs):
            if mark in starts and side.space_mark != mark:
                evidence += (
                    f" That of {side.name} does not fit them, as they write a space as {mark}"
                )
                evidence += (
                    "." if b"a a" in side.traces("a a")[0].joined else ": every space is lost."
                )
        evidence += components(one, other, "normalizer", "pre_tokenizer", "decoder")
        yield Cause("pipeline", evidence, is_total=True)
    elif lacking > _FOREIGN_SHARE * len(ours.tokens):
        evidence = (
            f"These are two vocabularies: {other.name} lacks {lacking:,} of the "
            f"{len(ours.tokens):,} tokens of {one.name}. `tokaudit compare` shows how they differ."
        )
        yield Cause("vocabulary", evidence, "another", is_total=True)


def _flags(one: Trace, other: Trace) -> Iterator[Cause]:
    ours, theirs, idle = one.flags, other.flags, set()
    if one.side.matches_special:
        idle.add("special")
    if not any(trace.side.document.get("normalizer") for trace in (one, other)):
        idle.add("normalized")
    for name in sorted(filter(theirs.__contains__, ours), key=len, reverse=True):
        for flag, (meaning, context) in _FLAGS.items():
            is_in_play = re.search(context.format(re.escape(name)), one.text)
            if is_in_play and flag in ours[name] - theirs[name] - idle:
                evidence = (
                    f'The added token {in_quotes(name.encode())} has "{flag}": true in '
                    f"{one.name}, where it {meaning}, and not in {other.name}."
                )
                yield Cause("added token", evidence, flag)


def _added_tokens(one: Trace, other: Trace) -> Iterator[Cause]:
    for id, token in one.added:
        if token in other.tokens:
            continue
        if token in one.side.user_defined:
            evidence = (
                f"{in_quotes(token)} is a user-defined symbol of {one.name}, which matches it "
                f"whole before anything else. {other.name} does not."
            )
            if "special" in other.side.flags.get(token.decode(errors="replace"), ()):
                evidence += " It has it as a special token, which plain text does not give."
            elif other.side.document:
                evidence += " A tokenizer.json must list it under added_tokens."
            yield Cause("user-defined symbol", evidence)
        elif token in one.text.encode():
            yield _read_whole(token, one, other, "read" if id in one.side.special_ids else "added")
        # A port's wrong id can land on a special token, but only an added one makes it longer.
        elif len(one.ids) > len(other.ids):
            evidence = f"{one.name} adds {in_quotes(token)}, and {other.name} does not."
            without = one.side.adjusted(ids=partial(_without, id))
            yield Cause("special tokens", evidence, f"adds {id}", adjusted=without)


def _read_whole(token: bytes, one: Trace, other: Trace, variant: str) -> Cause:
    evidence = f"{one.name} reads {in_quotes(token)} as one token, and {other.name} does not."
    return Cause("special tokens", evidence, variant)


def _without(left_out: int | None, ids: list[int]) -> list[int]:
    return [id for id in ids if id != left_out]


def _unknown_tokens(one: Trace, other: Trace) -> Iterator[Cause]:
    if not one.unknown:
        return
    # The other side may need this token too, for the brackets of its name.
    if one.unknown[0] == one.text.encode() and len(one.ids) < len(other.ids):
        yield _read_whole(one.text.encode(), one, other, "read")
    if not other.side.port and other.side.reader.vocabulary.byte_fallback.intersection(other.ids):
        evidence = f"{other.name} falls back on bytes, and {one.name} on its unknown token."
        yield Cause("unknown token", evidence, "byte fallback")
    ours, theirs = (
        [*map(trace.token, _without(trace.side.reader.vocabulary.unknown, trace.ids))]
        for trace in (one, other)
    )
    if not other.unknown and b"".join(ours).replace(b" ", b"") == other.joined.replace(b" ", b""):
        kind = "white space" if one.text.isspace() else "some of the text"
        evidence = f"{other.name} gives no token for {kind} where {one.name} gives its unknown one."
        yield Cause("dropped text", evidence + components(one, other, "normalizer"), kind)
    if ours == theirs and len(one.unknown) > len(other.unknown):
        evidence = (
            f"{one.name} gives {plural(len(one.unknown), 'unknown token')} where {other.name} "
            f'fuses them into {len(other.unknown):,}. In a tokenizer.json, "fuse_unk" decides.'
        )
        yield Cause("unknown token", evidence, "fused")


def _prefix_space(one: Trace, other: Trace) -> Iterator[Cause]:
    ours, theirs = one.leading_spaces, other.leading_spaces
    hint = components(one, other, "normalizer", "pre_tokenizer")

    def padded(text: str) -> str:
        kind = 1 if text.startswith(" ") else 0
        return " " + text if text and ours[kind] > theirs[kind] else text

    adds_more = ours[0] > theirs[0] or (ours, theirs) == (_ALWAYS, _UNLESS_THERE)
    if adds_more and one.joined.lstrip(b" ") == other.joined.lstrip(b" "):
        evidence = f"{_space_rule(one)}, and {_space_rule(other)}.{hint}"
        yield Cause("prefix space", evidence, adjusted=other.side.adjusted(text=padded))
    if not ours[0] or one.joined.replace(b" ", b"") != other.joined.replace(b" ", b""):
        return
    # A rule that adds a space before a text may add one after an added token as well.
    is_known = any(trace.side.prepared("a") != "a" for trace in (one, other))
    for _, token in one.added:
        places = {"after": token + b" "}
        if one.tokens[1:2] == [token]:
            places["before"] = b" " + token
        for where, spaced in places.items():
            # White space in the text that one side loses is not a space that the other adds.
            is_added = spaced in one.joined and spaced not in one.text.encode()
            if is_added and token in other.tokens and spaced not in other.joined:
                evidence = (
                    f"{one.name} adds a space {where} the added token {in_quotes(token)}, and "
                    f"{other.name} does not.{hint}"
                )
                yield Cause("prefix space", evidence, "" if is_known else where)


def _space_rule(trace: Trace) -> str:
    if not trace.leading_spaces[0]:
        return f"{trace.name} adds none"
    unless = " that does not start with one" if trace.leading_spaces == _UNLESS_THERE else ""
    return f"{trace.name} adds a space before every text{unless}"


def _normaliser(one: Trace, other: Trace) -> Iterator[Cause]:
    """A change to the text that makes `other` give the tokens of `one`, or a byte that is lost."""
    if not one.changes_text:
        return
    text, side = one.text, one.side
    changed = {does: new for does, change in _NORMALISERS.items() if (new := change(text)) != text}
    for does, trace in zip(changed, other.side.traces(*changed.values()), strict=True):
        if one.joined and trace.tokens == one.tokens:  # many changes fit a text that vanishes
            evidence = f"Before it splits the text, {one.name} {does}."
            evidence += components(one, other, "normalizer")
            variant = "normal form" if does.startswith("applies") else does
            yield Cause("normaliser", evidence, variant, edit=_NORMALISERS[does])

    lost = bytes(sorted(set(text.encode()) & set(other.joined) - set(one.spelled)))
    if not lost or text.encode().translate(None, lost) != one.spelled:
        return
    if side.port:
        if not text.isspace() or side.answers([f"a{text}b"]) == side.answers(["ab"]):
            yield Cause("dropped byte", f"{one.name} gives no token for the byte 0x{lost[0]:02X}.")
    elif side.reader.vocabulary.unknown is not None:
        return  # it would give that token for what it lacks
    elif lacking := [byte for byte in lost if bytes([byte]) not in side.tokens]:
        evidence = f"The vocabulary of {one.name} lacks the byte 0x{lacking[0]:02X}, and drops it."
        yield Cause("dropped byte", evidence)
    elif side.bpe and "".join(side.bpe.pieces(text)) != text:
        evidence = f"The pattern of {one.name} does not match the byte 0x{lost[0]:02X}."
        yield Cause("split pattern", evidence)


def _other_text(one: Trace, other: Trace) -> Iterator[Cause]:
    """The tokens spell another text, in no way that is known."""
    if not one.changes_text:
        return
    spelled = f"spell {in_quotes(one.joined)}"
    if one.unknown and not other.unknown:
        yield Cause("vocabulary", f"{one.name} has only its unknown token for some of the text.")
    elif not one.text:
        yield Cause("special tokens", f"{one.name} adds ids to the empty text.")
    elif one.side.port and len(one.ids) == len(other.ids):
        yield Cause("ids", f"{one.name} gives as many tokens, but its ids {spelled}.")
    else:
        evidence = f"{one.name} changes the text: its tokens {spelled}"
        if other.changes_text:
            evidence += f", and those of {other.name} {in_quotes(other.joined)}"
        yield Cause("normaliser", f"{evidence}.{components(one, other, 'normalizer')}")


def _lookup(one: Trace, other: Trace) -> Iterator[Cause]:
    """A token that `other` lacks or cannot reach, which would look like a finer split."""
    ours, theirs = one.side, other.side
    for token in one.tokens:
        if not (ours.port or theirs.port) and token not in theirs.tokens:
            more = len(ours.tokens - theirs.tokens) - 1
            others = f", and lacks {more:,} more of {one.name}" if more > 0 else ""
            yield Cause("vocabulary", f"{other.name} has no token {in_quotes(token)}{others}.")
    if (bpe := ours.bpe or theirs.bpe) is None:
        return
    pieces = bpe.pieces(one.text)
    merged = (id for piece in pieces for id in reference.merge(bpe.base_ids(piece), bpe.rule))
    if list(map(bpe.token, merged)) != other.tokens:
        return
    for piece in map(str.encode, pieces):
        if piece in one.tokens and piece not in other.tokens:
            yield Cause(
                "whole-piece lookup",
                f"{one.name} takes {in_quotes(piece)} whole, as it is a token that no merge "
                f"reaches, and {other.name} only merges. In a tokenizer.json, "
                '"ignore_merges": true turns the lookup on.',
            )


def _unicode_version(one: Trace, other: Trace) -> Iterator[Cause]:
    """A newer character that gives the tokens of `other` if it is split as some old one."""
    if (bpe := one.side.bpe) is None:
        return
    for character in dict.fromkeys(text := one.text):
        if unicodedata.ucd_3_2_0.category(character) != "Cn":
            continue
        older = [text.replace(character, old) for old in _OLD_CHARACTERS]
        if other.side.bpe and any(one.side.pieces(t) != other.side.pieces(t) for t in older):
            continue  # they split such a text differently in any version
        for replaced in older:
            ends = accumulate(map(len, bpe.pieces(replaced)), initial=0)
            ids = [id for start, end in pairwise(ends) for id in bpe.encode_piece(text[start:end])]
            if list(map(one.token, ids)) == other.tokens:
                evidence = (
                    f"The two put U+{ord(character):04X} in different classes for the split. It "
                    "is a newer character, and tiktoken and tokenizers follow Unicode 16.0."
                )
                if "gguf" in (one.side.format, other.side.format):
                    evidence += (
                        " llama.cpp follows an older Unicode version, which no change to the GGUF "
                        "file can mend."
                    )
                yield Cause("Unicode version", evidence)


def _split(one: Trace, other: Trace) -> Iterator[Cause]:
    # Over characters, our encoder cuts between words where the file need not.
    cuts_more = [bool(trace.side.bpe and trace.side.bpe.fallback) for trace in (one, other)]
    if cuts_more[0] and not steps(one.side.document.get("pre_tokenizer")):
        return
    ours = one.side.pieces(one.text)
    theirs = None if any(cuts_more) else other.side.pieces(one.text)
    if ours is None or ours == theirs:
        return
    if theirs is not None:
        contrast = f"{other.name} into {' '.join(map(in_quotes, theirs))}"
    elif not _ends(ours) <= _ends(other.tokens):
        contrast = f"a token of {other.name} crosses a boundary"
    elif not any(cuts_more) and _stops_early(one, other):
        contrast = f"{other.name} seems to split it further"
    else:
        return
    hint = components(one, other, "pre_tokenizer")
    if any(t.side.document and b"{1,3}+" in t.side.reader.source.content for t in (one, other)):
        hint = " In a tokenizer.json, {1,3}+ is not possessive but repeats: write {1,3}."
    pieces = " ".join(map(in_quotes, ours))
    yield Cause("split pattern", f"{one.name} splits the text into {pieces}, and {contrast}.{hint}")


def _ends(parts: list[bytes]) -> set[int]:
    return set(accumulate(map(len, parts)))


def _stops_early(one: Trace, other: Trace) -> bool:
    """Whether `other` leaves two tokens apart that `one` could join, where a pattern might cut."""
    classes = unicode.class_table()[[ord(character) for character in one.text]].tolist()
    ends = accumulate(len(character.encode()) for character in one.text)
    letter = unicode.UPPER | unicode.LOWER | unicode.CASELESS
    edges = zip(ends, pairwise(classes), strict=False)
    plausible = {end for end, (a, b) in edges if a != b or not a & letter} - _ends(one.tokens)
    cuts = zip(accumulate(map(len, other.tokens)), pairwise(other.tokens), strict=False)
    return any(cut in plausible and left + right in one.side.tokens for cut, (left, right) in cuts)


def _merges(one: Trace, other: Trace) -> Iterator[Cause]:
    """The last stage that chooses tokens, so it always names a cause."""
    ours, theirs = one.side, other.side
    if ours.bpe and theirs.bpe and (pieces := ours.pieces(one.text)):
        joins = _joins(ours.bpe, pieces), _joins(theirs.bpe, pieces)
        for a, b in zip_longest(*joins, fillvalue="stops"):
            if a != b:
                yield Cause("merge order", f"Where {one.name} {a}, {other.name} {b}.")
    differing = components(one, other, "normalizer", "pre_tokenizer")
    if differing and ours.document["model"] == theirs.document["model"]:
        yield Cause("pipeline", f"The two files hold the same model.{differing}", "same model")
    if any(side.bpe or "merges" in side.document.get("model", ()) for side in (ours, theirs)):
        evidence = "Nothing shows that the pieces differ, yet merging ends in different tokens."
        yield Cause("merge order", evidence)
    yield Cause(
        "segmentation",
        "Both have these tokens, but choose differently among them: their scores differ, or tie, "
        f"or the text is split elsewhere first.{components(one, other, 'pre_tokenizer')}",
    )


def _joins(bpe: BpeVocabulary, pieces: list[bytes]) -> Iterator[str]:
    """Each merge that is made, in words."""
    for piece in pieces:
        for merge in reference.merges_applied(
            bpe.base_ids(piece.decode(errors="replace")), bpe.rule
        ):
            left, right = (in_quotes(bpe.token(id)) for id in merge.pair)
            yield f"joins {left} and {right}"


def _numbering(one: Trace, other: Trace) -> Iterator[Cause]:
    a, b = next((a, b) for a, b in zip(one.ids, other.ids, strict=True) if a != b)
    evidence = (
        f"The tokens are the same, but {in_quotes(one.token(a))} is {a} in {one.name} and {b} in "
        f"{other.name} ({b - a:+})."
    )
    ours, theirs = (trace.side.reader.vocabulary.ordinary for trace in (one, other))
    count = sum(
        token in other.side.tokens and theirs.get(id) != token for id, token in ours.items()
    )
    if count > 1:
        evidence += f" In all, they number {count:,} tokens differently."
    yield Cause("ids", evidence)


#: Each stage: the part of a trace that shows what it did, and what names a difference there.
#: The unknown token comes before the normalizer, as it hides the text that it stands for.
_STAGES = (
    ("ids", [_whole_vocabulary]),
    ("flags", [_flags]),
    ("added", [_added_tokens]),
    ("around_unknown", [_unknown_tokens]),
    ("joined", [_prefix_space, _normaliser, _other_text]),
    ("tokens", [_lookup, _unicode_version, _split, _merges]),
    ("ids", [_numbering]),
)


def _causes(a: Trace, b: Trace) -> Iterator[Cause]:
    for shown, explanations in _STAGES:
        if getattr(a, shown) != getattr(b, shown):
            for explain in explanations:
                yield from explain(a, b)
                yield from explain(b, a)


def locate(a: Trace, b: Trace) -> Cause:
    """The cause at the first stage where two traces of one text part. Their ids must differ."""
    cause = next(_causes(a, b))
    special = (name for trace in (a, b) for name in trace.side.reader.vocabulary.special)
    is_matched = a.side.matches_special and any(name in a.text for name in special)
    if is_matched and not cause.is_total and cause.name not in _BESIDE_A_MATCH:
        # Such a text has been compared as plain text, so the match is what brings this about.
        return Cause(
            "special tokens", "They differ only when special tokens are matched.", "matched"
        )
    return cause
