r"""Which patterns mean the same in `regex`, in tiktoken and in both engines of tokenizers.

A pattern is portable if it cannot match the empty string and uses only `_SHARED_SYNTAX`: literals,
plain classes, `\s`, `\p{L}` and its subclasses, `\p{M}`, `\p{N}`, groups, lookahead, repeats, and
`(?i:...)` around contractions. Engines differ on `\w`, `\d`, `\b`, `^`, `$` and `{n,m}+`.
"""

import regex

from audit.bpe.split import patterns, syntax

# Only the classes that `split` holds to Unicode 16.0, and only escapes that all engines know.
_ESCAPE = r"\\(?:[pP]\{(?:L[ultmo]?|M|N)\}|[sSrntf]|[-\\.^$|?*+()\[\]{}/'\" #&~])"
_IN_CLASS = rf"(?:{_ESCAPE}|(?!&&|--|~~|\|\|)[^\\\[\]])"
_COUNT = r"(?:[?*+][?+]?+|\{\d+,\d*\}\??+|\{\d+\})(?![?*+{])"
# Case folding differs beyond ASCII, and for the letters that some ligature folds to.
_CASELESS = r"\(\?i:(?:(?!ss|st|ff|fi|fl)[a-hj-z'|]|\[[a-hj-z]+\])+\)"
_SHARED_SYNTAX = regex.compile(
    rf"(?:(?:{_ESCAPE}|\[\^?+{_IN_CLASS}+\]|{_CASELESS}|[^\\\[\](){{}}^$?*+|]|\))(?:{_COUNT})?"
    r"|\((?:\?[:=!>]|(?![?*]))|\|)*+"
)
_LOOKAHEAD = regex.compile(
    r"(?:\\.|\[(?:\\.|[^\]\\])*\])(*SKIP)(*FAIL)"
    r"|\(\?[=!](?<inside>(?:\\.|\[(?:\\.|[^\]\\])*\]|\((?&inside)\)|[^()])*+)\)"
)


class Tiktoken(str):
    """A pattern that is to be read as tiktoken's engine, fancy-regex, reads it."""

    __slots__ = ()


class Oniguruma(str):
    """A pattern that is to be read as the engine of tokenizers 0.23 reads it."""

    __slots__ = ()


def literal(text: str) -> str:
    """A pattern for exactly `text`, in every engine."""
    return regex.sub(r"[\\.^$|?*+()\[\]{}]", r"\\\g<0>", text)


def _read_alike(pattern: str) -> bool:
    try:
        one, other = (syntax.translate(pattern, oniguruma) for oniguruma in (False, True))
    except syntax.UnreadableError:
        return False
    return one.meaning == other.meaning and not one.may_be_empty


def obstacle(pattern: str) -> str | None:
    """Why libraries may split differently by `pattern`, or `None` if they agree."""
    if pattern in patterns.KNOWN:
        return None
    shared = _SHARED_SYNTAX.match(pattern)
    if (at := shared.end() if shared else 0) < len(pattern):
        # `regex` has a say only in the patterns of our own models.
        if isinstance(pattern, Tiktoken | Oniguruma) and _read_alike(pattern):
            return None
        return f"regex engines differ on the syntax at {pattern[at : at + 12]!r}"
    if regex.fullmatch(_LOOKAHEAD.sub("(?:)", pattern), ""):
        return "regex engines differ on what follows an empty match, which it allows"
    return None


def covering(pattern: str) -> str:
    """A pattern that also matches each stretch of text that `pattern` passes over."""
    return pattern if pattern in patterns.SCANNERS else rf"(?:{pattern})|(?:(?!{pattern})[\s\S])+"
