"""The splits that GGUF files name, and where llama.cpp reads a pattern differently from us."""

import dataclasses
import re
from functools import cache
from typing import NamedTuple

import regex

from audit.adapters.gguf import model
from audit.bpe.split import patterns
from audit.bpe.split.dialects import Tiktoken
from audit.core.errors import AuditError, choose, nearest
from audit.core.tokenizer import Source

_CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_ASCII_CONTRACTIONS = "(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
_LONG_S, _UNASSIGNED = "\u017f", "\U000e0fff"
_CLASS = re.compile(r"\\p\{\w+\}|\[(?:\\.|[^\]\\])*\]")


class Split(NamedTuple):
    #: Each cuts the pieces of the one before. What it does not match is a piece too.
    patterns: tuple[str, ...]
    #: The same, spelled so that they also cut a text that `is_read_differently` as they should.
    exact: tuple[str, ...]
    ignore_merges: bool = False
    add_bos: bool = False


@cache
def _too_new() -> str:
    """The inside of a class of the characters that llama.cpp takes for unassigned."""
    spans = model.table("splits")["new_in_unicode_16"]
    return "".join("-".join(chr(int(end, 16)) for end in span.split("-")) for span in spans.split())


@cache
def too_new() -> re.Pattern[str]:
    # `re` is fast only at finding characters up to U+FFFF, so the others are checked afterwards.
    basic = re.sub("[\U00010000-\U0010ffff].*", "", _too_new())
    return re.compile(f"[{basic}\U00010000-\U0010ffff](?<=[{_too_new()}])")


def is_read_differently(text: str) -> bool:
    return not text.isascii() and (_LONG_S in text or too_new().search(text) is not None)


def _exact(pattern: str) -> str:
    def without_new(found: re.Match[str]) -> str:
        if "\\p" not in found[0].lower():
            return found[0]
        if regex.match(found[0], _UNASSIGNED):
            return f"(?:{found[0]}|[{_too_new()}])"
        return f"(?:(?![{_too_new()}]){found[0]})"

    return Tiktoken(_CLASS.sub(without_new, pattern).replace(_CONTRACTIONS, _ASCII_CONTRACTIONS))


def of_steps(names: list[str], ignore_merges: bool = False, add_bos: bool = False) -> Split:
    steps = tuple(Tiktoken("|".join(model.table("splits")["patterns"][name])) for name in names)
    return Split(steps, tuple(map(_exact, steps)), ignore_merges, add_bos)


@cache
def named() -> dict[str, Split]:
    """The byte-level splits."""
    found: dict[str, Split] = {}
    for row in model.table("splits")["split"]:
        flags = row.get("ignore_merges", False), row.get("add_bos", False)
        found |= dict.fromkeys(row["names"], of_steps(row["steps"], *flags))
    return found


def with_pattern(source: Source, pattern: str, alone: bool) -> Source:
    """`source` with a stated split, if it needs one or if no other tokenizer could be meant."""
    file = model.read(source)
    if not file.is_byte_level or (file.split in named() and not alone):
        return source
    if isinstance(pattern, str) and re.fullmatch(r"\w[\w.-]*", pattern):
        choices = {name: name for name in named()} | patterns.NAMED
        return dataclasses.replace(source, pattern=choose("split", pattern, choices))
    return dataclasses.replace(source, pattern=patterns.resolve(pattern))


def of(source: Source) -> Split:
    """The split that is stated for a byte-level file, or else the one that it names."""
    name = model.read(source).split
    if split := named().get(source.pattern or name):
        return split
    if source.pattern:
        # No pattern says whether whole pieces are looked up first, but these names may.
        names = [key for key, pattern in patterns.NAMED.items() if pattern == source.pattern]
        whole = any(named()[key].ignore_merges for key in (name, *names) if key in named())
        stated = (Tiktoken(source.pattern),)
        return Split(stated, stated, whole)
    unknown = f"names the split {name[:60]!r}, which tokaudit does not know"
    raise AuditError(
        f"{source.name} {unknown if name else 'names no split (tokenizer.ggml.pre)'}, and a guess "
        f"could give wrong ids.{nearest(name[:60], named())}\nState it with --pattern (pattern= "
        f"in Python): {', '.join(patterns.NAMED)}, a name of llama.cpp's such as qwen2, or a "
        "regular expression."
    )
