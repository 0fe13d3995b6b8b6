"""Naming the stage of tokenization at which two implementations diverge.

Each test is a guess at the fault that is tried on the shrunk text. The first that fits is named.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise, zip_longest

from audit.bpe.encode import reference
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.bpe.split import unicode
from audit.core.display import in_quotes, plural
from audit.verifying import settings
from audit.verifying.settings import components
from audit.verifying.sides import Adjustment
from audit.verifying.views import Stage, View

_NORMALISERS: dict[str, Callable[[str], str]] = {
    **{f"applies {f}": partial(unicodedata.normalize, f) for f in ("NFC", "NFD", "NFKC", "NFKD")},
    "lower-cases it": str.lower,
    "strips white space from its ends": str.strip,
    "collapses white space": partial(re.sub, r"\s+", " "),
    "changes its line ends": partial(re.sub, r"\r\n?", "\n"),
}
# A letter, a number, a mark and a symbol in every version of Unicode.
_OLD_CHARACTERS = "\u05d0\u0660\u0301\u00a4"
_PLAIN_TEXT = "The 3 quick foxes, again."


def _special_tokens(text: str, one: View, other: View) -> Iterator[Stage]:
    vocabulary = one.reader.vocabulary
    apart = {*vocabulary.special.values(), *vocabulary.added}
    if one.tokens == other.tokens:
        return
    for id, token in zip(one.ids, one.tokens, strict=True):
        shown, written = in_quotes(token), token in text.encode()
        if id == vocabulary.unknown:
            # The other side may need this token too, for the brackets of its name.
            if token == text.encode() and len(one.ids) < len(other.ids):
                yield Stage("special tokens", _reads(shown, one, other), "read")
        elif id in apart and token not in other.tokens:
            if written:
                variant = "added" if id in vocabulary.added else "read"
                yield Stage("special tokens", _reads(shown, one, other), variant)
            # A port's wrong id can land on a special token, but only an added one makes it longer.
            elif len(one.ids) > len(other.ids):
                evidence = f"{one.name} adds {shown}, and {other.name} does not."
                without = one.side, Adjustment(without=id)
                yield Stage("special tokens", evidence, f"adds {id}", adjustment=without)


def _reads(token: str, one: View, other: View) -> str:
    return f"{one.name} reads {token} as one token, and {other.name} does not."


def _only_when_matched(text: str, one: View, other: View) -> Iterator[Stage]:
    if one.side.matches_special and any(name in text for name in one.reader.vocabulary.special):
        evidence = "They differ only when special tokens are matched."
        yield Stage("special tokens", evidence, "matched")


def _ids(text: str, one: View, other: View) -> Iterator[Stage]:
    if one.tokens == other.tokens:
        token, a, b = next(
            t for t in zip(one.tokens, one.ids, other.ids, strict=True) if t[1] != t[2]
        )
        yield Stage(
            "ids",
            f"The tokens are the same, but {in_quotes(token)} is {a} in {one.name} and {b} in "
            f"{other.name} ({b - a:+}).{_renumbered(one, other)}",
            by_tokens=True,
        )
    elif other.side.tokenizer is None:
        ours, theirs = (view.side.answers([_PLAIN_TEXT])[0] for view in (one, other))
        if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            shifts = {b - a for a, b in zip(ours, theirs, strict=True)}
            if len(shifts) == 1 and shifts != {0}:
                shift = shifts.pop()
                evidence = f"The ids of {other.name} are off by {shift:+}."
                yield Stage("ids", evidence, adjustment=(other.side, Adjustment(shift=-shift)))


def _renumbered(one: View, other: View) -> str:
    if other.known is None or one.known is None:
        return ""
    theirs = other.reader.vocabulary.ordinary
    ours = one.reader.vocabulary.ordinary.items()
    count = sum(token in other.known and theirs.get(id) != token for id, token in ours)
    return f" In all, they number {plural(count, 'token')} differently." * (count > 1)


def _normaliser(text: str, one: View, other: View) -> Iterator[Stage]:
    changed = {does: new for does, change in _NORMALISERS.items() if (new := change(text)) != text}
    # If the whole text vanishes, many changes would fit. `_dropped` handles that case.
    if changed and one.joined and one.spelled(text) != text.encode():
        for does, answer in zip(changed, other.side.answers([*changed.values()]), strict=True):
            if isinstance(answer, list) and replace(other, ids=answer).tokens == one.tokens:
                evidence = f"Before it splits the text, {one.name} {does}."
                evidence += components(one, other, "normalizer")
                variant = "normal form" if does.startswith("applies") else does
                yield Stage("normaliser", evidence, variant, edit=_NORMALISERS[does])


def _dropped(text: str, one: View, other: View) -> Iterator[Stage]:
    whole, spelled = text.encode(), one.spelled(text)
    lost = bytes(sorted(set(whole) & set(other.joined) - set(spelled)))
    if not lost or whole.translate(None, lost) != spelled:
        return
    byte = f"the byte 0x{lost[0]:02X}"
    if one.known is None:
        if not text.isspace() or one.side.answers([f"a{text}b"]) == one.side.answers(["ab"]):
            yield Stage("dropped byte", f"{one.name} gives no token for {byte}.")
    elif one.reader.vocabulary.unknown is not None:
        return  # it would give that token for what it lacks
    elif lacking := [b for b in lost if bytes([b]) not in one.known]:
        byte = f"the byte 0x{lacking[0]:02X}"
        yield Stage("dropped byte", f"The vocabulary of {one.name} lacks {byte}, and drops it.")
    elif one.side.bpe and "".join(one.side.bpe.pieces(text)) != text:
        yield Stage("split pattern", f"The pattern of {one.name} does not match {byte}.")


def _changed_text(text: str, one: View, other: View) -> Iterator[Stage]:
    if one.joined == other.joined or one.spelled(text) == text.encode():
        return
    spelled = f"spell {in_quotes(one.joined)}"
    has_unknown = [view.reader.vocabulary.unknown in view.ids for view in (one, other)]
    if has_unknown == [True, False]:
        yield Stage("vocabulary", f"{one.name} has only its unknown token for some of the text.")
    elif not text:
        yield Stage("special tokens", f"{one.name} adds ids to the empty text.")
    elif one.side.tokenizer is None and len(one.ids) == len(other.ids):
        yield Stage("ids", f"{one.name} gives as many tokens, but its ids {spelled}.")
    else:
        evidence = f"{one.name} changes the text: its tokens {spelled}"
        if other.spelled(text) != text.encode():
            evidence += f", and those of {other.name} {in_quotes(other.joined)}"
        yield Stage("normaliser", f"{evidence}.{components(one, other, 'normalizer')}")


def _vocabulary(text: str, one: View, other: View) -> Iterator[Stage]:
    for token in one.tokens:
        if other.known is not None and one.known is not None and token not in other.known:
            more = len(one.known - other.known) - 1
            others = f", and lacks {more:,} more of {one.name}" * (more > 0)
            yield Stage("vocabulary", f"{other.name} has no token {in_quotes(token)}{others}.")


def _whole_piece(text: str, one: View, other: View) -> Iterator[Stage]:
    merger = one if one.side.bpe else other
    if (bpe := merger.side.bpe) is None:
        return
    pieces = bpe.pieces(text)
    merged = (id for piece in pieces for id in reference.merge(bpe.base_ids(piece), bpe.rule))
    if list(map(bpe.token, merged)) == other.tokens:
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
        older = [text.replace(character, old) for old in _OLD_CHARACTERS]
        if other.side.bpe and any(one.side.pieces(t) != other.side.pieces(t) for t in older):
            continue  # they split such a text differently in any version
        for replaced in older:
            ends = accumulate(map(len, bpe.pieces(replaced)), initial=0)
            ids = [id for i, j in pairwise(ends) for id in bpe.encode_piece(text[i:j])]
            if [one.reader.token_bytes(id) for id in ids] == other.tokens:
                evidence = (
                    f"The two put U+{ord(character):04X} in different classes for the split. It "
                    "is a newer character, and tiktoken and tokenizers follow Unicode 16.0."
                )
                tokenizers = filter(None, (one.side.tokenizer, other.side.tokenizer))
                if any(tokenizer.source.format == "gguf" for tokenizer in tokenizers):
                    evidence += (
                        " llama.cpp follows an older Unicode version, which no change to the GGUF "
                        "file can mend."
                    )
                yield Stage("Unicode version", evidence)


def _split(text: str, one: View, other: View) -> Iterator[Stage]:
    pieces, theirs = one.side.pieces(text), other.side.pieces(text)
    # Over characters, our encoder cuts between words where the file need not.
    cuts_more = [bool(view.side.bpe and view.side.bpe.fallback) for view in (one, other)]
    if cuts_more[0] and one.side.stated.component("pre_tokenizer") == "none":
        return
    theirs = None if any(cuts_more) else theirs
    if pieces is None or pieces == theirs:
        return
    ours = f"{one.name} splits the text into {' '.join(in_quotes(p.encode()) for p in pieces)}"
    if theirs is not None:
        into = " ".join(in_quotes(piece.encode()) for piece in theirs)
        yield Stage("split pattern", f"{ours}, and {other.name} into {into}.{_hint(one, other)}")
    elif not other.cuts.issuperset(accumulate(len(piece.encode()) for piece in pieces)):
        crosses = f"a token of {other.name} crosses a boundary"
        yield Stage("split pattern", f"{ours}, and {crosses}.{_hint(one, other)}")
    elif not any(cuts_more) and _stops_early(text, one, other):
        yield Stage("split pattern", f"{ours}, and {other.name} seems to split it further.")


def _hint(one: View, other: View) -> str:
    sources = [view.side.tokenizer.source for view in (one, other) if view.side.tokenizer]
    if any(source.format == "huggingface" and b"{1,3}+" in source.content for source in sources):
        return " In a tokenizer.json, {1,3}+ is not possessive but repeats: write {1,3}."
    return components(one, other, "pre_tokenizer")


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


def _joins(bpe: BpeVocabulary, pieces: Sequence[str]) -> Iterator[str]:
    """Each merge that is made, in words."""
    for piece in pieces:
        for merge in reference.merges_applied(bpe.base_ids(piece), bpe.rule):
            left, right = (in_quotes(bpe.token(id)) for id in merge.pair)
            yield f"joins {left} and {right}"


def _merge_order(text: str, one: View, other: View) -> Iterator[Stage]:
    if (pieces := one.side.pieces(text)) and one.side.bpe and other.side.bpe:
        ours, theirs = _joins(one.side.bpe, pieces), _joins(other.side.bpe, pieces)
        for a, b in zip_longest(ours, theirs, fillvalue="stops"):
            if a != b:
                yield Stage("merge order", f"Where {one.name} {a}, {other.name} {b}.")


def _same_model(text: str, one: View, other: View) -> Iterator[Stage]:
    differing = components(one, other, "normalizer", "pre_tokenizer")
    if differing and one.side.stated.document["model"] == other.side.stated.document["model"]:
        yield Stage("pipeline", f"The two files hold the same model.{differing}", "same model")


_TESTS = (
    *(settings.other_vocabulary, settings.added_token, settings.user_defined),
    *(settings.prefix_space, _only_when_matched, _special_tokens, _ids, settings.unknown_token),
    *(_normaliser, _dropped, _changed_text, _vocabulary, _whole_piece, _unicode_version),
    *(_split, _merge_order, _same_model),
)


def likely_stage(text: str, a: View, b: View) -> Stage:
    found = (stage for test in _TESTS for pair in ((a, b), (b, a)) for stage in test(text, *pair))
    if stage := next(found, None):
        return stage
    if any(side.bpe or side.stated.has_merges for side in (a.side, b.side)):
        unexplained = "Nothing shows that the pieces differ, yet merging ends in different tokens."
        return Stage("merge order", unexplained)
    return Stage(
        "segmentation",
        "Both have these tokens, but choose differently among them: their scores differ, or tie, "
        f"or the text is split elsewhere first.{components(a, b, 'pre_tokenizer')}",
    )
