"""Causes that lie in a setting: the pipeline, an added token, the prefix space, the unknown token.

Each is a test of `stages.py`, which is given the shrunk text and both views of it.
"""

import re
from collections.abc import Iterator

from audit.core.display import in_quotes, plural
from audit.verifying.sides import Adjustment
from audit.verifying.stated import FLAGS
from audit.verifying.views import Stage, View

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
#: By `View.leading_spaces`.
_ALWAYS, _UNLESS_THERE = (1, 2, 3), (1, 1, 2)


def components(one: View, other: View, *parts: str) -> str:
    """A sentence for each of these components that two `tokenizer.json` files differ in."""
    ours, theirs = one.side.stated, other.side.stated
    return "".join(
        f" The {part} is {ours.component(part)} in {one.name}, and {theirs.component(part)} in "
        f"{other.name}."
        for part in parts
        if ours.document and theirs.document and ours.component(part) != theirs.component(part)
    )


def other_vocabulary(text: str, one: View, other: View) -> Iterator[Stage]:
    if one.known is None or other.known is None:
        return
    ours, theirs = one.side.stated, other.side.stated
    lacking = len(one.known - other.known)
    marks_differ = ours.document and theirs.document and ours.space_mark != theirs.space_mark
    if lacking <= _STRAY_SHARE * len(one.known) and not marks_differ:
        return
    if len(ours.written ^ theirs.written) <= _STRAY_SHARE * len(ours.written):
        yield Stage("pipeline", _unfit_pipeline(one, other), is_total=True)
    elif lacking > _FOREIGN_SHARE * len(one.known):
        yield Stage(
            "vocabulary",
            f"These are two vocabularies: {other.name} lacks {lacking:,} of the "
            f"{len(one.known):,} tokens of {one.name}. `tokaudit compare` shows how they differ.",
            "another",
            is_total=True,
        )


def _unfit_pipeline(one: View, other: View) -> str:
    written = one.side.stated.written
    mark = max("Ġ▁", key=lambda mark: sum(token.startswith(mark) for token in written))
    evidence = "The two files hold the same tokens, but their pipelines read them differently."
    for view in (one, other):
        if view.side.stated.space_mark != mark and any(t.startswith(mark) for t in written):
            evidence += f" That of {view.name} does not fit them, as they write a space as {mark}"
            ids = view.side.answers(["a a"])[0]
            is_lost = (
                isinstance(ids, list) and b"a a" not in View(view.side, ids, view.reader).joined
            )
            evidence += ": every space is lost." if is_lost else "."
    return evidence + components(one, other, "normalizer", "pre_tokenizer", "decoder")


def user_defined(text: str, one: View, other: View) -> Iterator[Stage]:
    for token in one.tokens:
        if token in one.side.stated.user_defined and token not in other.tokens:
            name, remedy = token.decode(errors="replace"), ""
            if other.side.stated.added.get(name, {}).get("special"):
                remedy = " It has it as a special token, which plain text does not give."
            elif other.side.stated.document:
                remedy = " A tokenizer.json must list it under added_tokens."
            yield Stage(
                "user-defined symbol",
                f"{in_quotes(token)} is a user-defined symbol of {one.name}, which matches it "
                f"whole before anything else. {other.name} does not.{remedy}",
            )


def added_token(text: str, one: View, other: View) -> Iterator[Stage]:
    ours, theirs = one.side.stated.added, other.side.stated.added
    folded = text.lower()
    shared = [name for name in ours if name in theirs and name.lower() in folded]
    for name in sorted(shared, key=len, reverse=True):
        for flag in FLAGS:
            meaning, context = _FLAGS[flag]
            if ours[name][flag] == theirs[name][flag] or not _can_matter(flag, one, other):
                continue
            if re.search(context.format(re.escape(name)), text):
                with_it, without = (one, other) if ours[name][flag] else (other, one)
                yield Stage(
                    "added token",
                    f'The added token {in_quotes(name.encode())} has "{flag}": true in '
                    f"{with_it.name}, where it {meaning}, and not in {without.name}.",
                    flag,
                )


def _can_matter(flag: str, *views: View) -> bool:
    if flag == "normalized":
        return any(view.side.stated.document.get("normalizer") for view in views)
    return flag != "special" or not any(view.side.matches_special for view in views)


def _rule(view: View) -> str:
    if not view.leading_spaces[0]:
        return f"{view.name} adds none"
    unless = " that does not start with one" * (view.leading_spaces == _UNLESS_THERE)
    return f"{view.name} adds a space before every text{unless}"


def prefix_space(text: str, one: View, other: View) -> Iterator[Stage]:
    if one.joined == other.joined:
        return
    ours, theirs = one.leading_spaces, other.leading_spaces
    hint = components(one, other, "normalizer", "pre_tokenizer")
    adds_more = ours[0] > theirs[0] or (ours, theirs) == (_ALWAYS, _UNLESS_THERE)
    if adds_more and one.joined.lstrip(b" ") == other.joined.lstrip(b" "):
        padding = Adjustment(before_word=ours[0] > theirs[0], before_space=ours[1] > theirs[1])
        evidence = f"{_rule(one)}, and {_rule(other)}.{hint}"
        yield Stage("prefix space", evidence, adjustment=(other.side, padding))
    elif ours[0] and one.joined.replace(b" ", b"") == other.joined.replace(b" ", b""):
        # A rule that adds a space before a text may add one after an added token as well.
        is_known = any(
            known.before_word for known in (*one.side.adjustments, *other.side.adjustments)
        )
        for at, (id, token) in enumerate(zip(one.ids, one.tokens, strict=True)):
            if not (is_apart(one, id) and token in other.tokens):
                continue
            for where, padded in (("after", token + b" "), ("before", b" " + token)):
                # White space in the text that one side loses is not a space that the other adds.
                is_added = padded in one.joined and padded not in text.encode()
                if is_added and padded not in other.joined and (where == "after" or at == 1):
                    yield Stage(
                        "prefix space",
                        f"{one.name} adds a space {where} the added token {in_quotes(token)}, and "
                        f"{other.name} does not.{hint}",
                        "" if is_known else where,
                    )


def is_apart(view: View, id: int) -> bool:
    """Whether a token is matched in the text before the model sees that."""
    vocabulary = view.reader.vocabulary
    is_added = id in vocabulary.added or id in view.side.special_ids
    is_symbol = view.token(id) in view.side.stated.user_defined
    return id != vocabulary.unknown and (is_added or is_symbol)


def unknown_token(text: str, one: View, other: View) -> Iterator[Stage]:
    unknown, theirs = one.reader.vocabulary.unknown, other.reader.vocabulary
    if unknown is None or unknown not in one.ids:
        return
    if theirs.byte_fallback.intersection(other.ids) and other.side.tokenizer:
        evidence = f"{other.name} falls back on bytes, and {one.name} on its unknown token."
        yield Stage("unknown token", evidence, "byte fallback")
    rest = [
        [token for id, token in zip(view.ids, view.tokens, strict=True) if id != left_out]
        for view, left_out in ((one, unknown), (other, theirs.unknown))
    ]
    count, fewer = len(one.ids) - len(rest[0]), len(other.ids) - len(rest[1])
    kept = [b"".join(tokens).replace(b" ", b"") for tokens in rest]
    if kept[0] == kept[1] and not fewer:
        kind = "white space" if text.isspace() else "some of the text"
        evidence = f"{other.name} gives no token for {kind} where {one.name} gives its unknown one."
        yield Stage("dropped text", evidence + components(one, other, "normalizer"), kind)
    if rest[0] == rest[1] and count > fewer > 0:
        yield Stage(
            "unknown token",
            f"{one.name} gives {plural(count, 'unknown token')} where {other.name} fuses them into "
            f'{fewer:,}. In a tokenizer.json, "fuse_unk" decides.',
            "fused",
        )
