r"""Reading a pattern as fancy-regex (in tiktoken) or Oniguruma (in tokenizers) reads it.

The result holds only syntax on which every engine agrees, and each class as a set of characters.
Syntax that is not known here to have one meaning is refused: backreferences, `(?x)`, `\X`, `\R`, a
flag set in mid-pattern, a repeat of what can be empty, a lookbehind with a repeat in it, and for
Oniguruma ignoring case beyond ASCII.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex

from audit.bpe.split import classes
from audit.bpe.split.classes import Edges

_LINE_FEED = classes.span(10, 10)
_CONTROLS = {"a": 7, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "e": 27}
_WORD = r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}]"
# Outside brackets, Oniguruma looks Latin-1 up in a table of its own, where these are letters.
_BARE_WORD = f"[{_WORD}\xb2\xb3\xb9\xbc\xbd\xbe]"
# In fancy-regex these names mean ASCII characters only.
_POSIX = {
    "alnum": r"[\p{Alphabetic}\d]",
    "alpha": r"\p{Alphabetic}",
    "ascii": "[[:ascii:]]",
    "blank": r"[\p{Zs}\t]",
    "cntrl": r"\p{Cc}",
    "digit": r"\d",
    "lower": r"\p{Lowercase}",
    "graph": r"[^\s\p{Cc}\p{Cn}]",
    "print": r"[[^\s\p{Cc}\p{Cn}]\p{Zs}]",
    "space": r"\s",
    "punct": r"[\p{P}\p{S}]",
    "upper": r"\p{Uppercase}",
    "word": _WORD,
    "xdigit": "[[:xdigit:]]",
}
_OPERATIONS = {"&&": np.logical_and, "--": np.greater, "~~": np.logical_xor}


class UnreadableError(Exception):
    """The argument is the pattern from the place that we cannot read."""


class Reading(NamedTuple):
    #: Syntax for `regex`, and sets of characters.
    items: list[str | Edges]
    may_be_empty: bool = False


class Reader:
    def __init__(self, pattern: str, oniguruma: bool) -> None:
        self._pattern, self._at, self._oniguruma = pattern, 0, oniguruma
        #: Where the item that is being read starts, and the last letter that ignores case.
        self._item, self._letter = 0, ""

    def read(self) -> Reading:
        try:
            reading = self._alternatives(self._flags(r"\)", "") or "")
        except (ValueError, RecursionError):
            raise UnreadableError(self._pattern[self._item :]) from None
        if self._at < len(self._pattern):
            raise UnreadableError(self._pattern[self._at :])
        return reading

    def _sees(self, syntax: str) -> re.Match[str] | None:
        return re.compile(syntax, re.DOTALL).match(self._pattern, self._at)

    def _take(self, syntax: str) -> re.Match[str] | None:
        if found := self._sees(syntax):
            self._at = found.end()
        return found

    def _need(self, syntax: str) -> re.Match[str]:
        if not (found := self._take(syntax)):
            raise ValueError(syntax)
        return found

    def _flags(self, end: str, flags: str) -> str | None:
        """The flags after `(?i:` or `(?i)`. Oniguruma's `m` is what the others call `s`."""
        known = "im" if self._oniguruma else "ims"
        if not (found := self._take(rf"\(\?([{known}]*)(?:-([{known}]+))?{end}")):
            return None
        on, off = (s.replace("m", "s") if self._oniguruma else s for s in found.groups(""))
        return "".join(set(flags + on) - set(off))

    def _alternatives(self, flags: str) -> Reading:
        items: list[str | Edges] = []
        empty = [True]  # for each alternative, whether it may be empty
        while not self._sees(r"\)|\Z"):
            if self._take(r"\|"):
                items.append("|")
                empty.append(True)
                self._letter = ""
            else:
                item = self._repeated(self._atom(flags))
                items += item.items
                empty[-1] &= item.may_be_empty
        return Reading(items, any(empty))

    def _repeated(self, atom: Reading) -> Reading:
        if not (found := self._take(r"([?*+]|\{(?=,?\d)(\d*)(,?)(\d*)\})([?+]?)")):
            return atom
        count, least, comma, most, manner = found.groups("")
        is_optional = count in "?*" or (count != "+" and not int(least or 0))
        # Engines part on repeating what is empty, and on counts in the wrong order.
        if (atom.may_be_empty and count != "?") or (most and int(least or 0) > int(most)):
            raise ValueError(count)
        if self._oniguruma and count[0] == "{" and (manner == "+" or (manner and not comma)):
            # The count is not made possessive or lazy: it is repeated in its turn.
            if is_optional:
                raise ValueError(count)
            return Reading(["(?:", *atom.items, count, ")", manner], manner == "?")
        return Reading([*atom.items, count, manner], atom.may_be_empty or is_optional)

    def _atom(self, flags: str) -> Reading:
        self._item = self._at
        if anchor := self._take(r"[$^]|\\[AzZ]|\\[bB](?!\{)"):
            return Reading(["(?:", *self._anchor(anchor[0], flags), ")"], True)
        if (inner := self._flags(":", flags)) is not None:
            return self._group("(?:", self._flags(r"\)", inner) or inner)
        if opening := self._take(r"\(\?(?:[=!>]|<[=!])"):
            return self._group(opening[0], flags)
        if self._take(r"\((?:\?P?<\w+>|(?![?*]))"):
            return self._group("(?:", flags)
        if self._take(r"\."):
            return Reading([classes.complement(classes.NOTHING if "s" in flags else _LINE_FEED)])
        if self._sees(r"[(?*+]|\{,?\d*,?\d*\}"):
            raise ValueError(self._at)
        if (edges := self._set(flags, in_brackets=False)) is None:
            edges = self._literal(self._character(), flags)
        return Reading([edges])

    def _group(self, opening: str, flags: str) -> Reading:
        start, inside = self._item, self._alternatives(flags)
        # Engines part on a lookbehind that holds more than characters and alternatives.
        if "<" in opening and {i for i in inside.items if isinstance(i, str)} - {"|", "(?:", ")"}:
            self._item = start
            raise ValueError(opening)
        self._need(r"\)")
        return Reading([opening, *inside.items, ")"], inside.may_be_empty or opening[-1] in "=!")

    def _anchor(self, anchor: str, flags: str) -> list[str | Edges]:
        if anchor in (r"\b", r"\B"):
            word = classes.named(_BARE_WORD if self._oniguruma else r"\w")
            after, otherwise = ("(?!", "(?=") if anchor == r"\b" else ("(?=", "(?!")
            return ["(?<=", word, ")", after, word, ")|(?<!", word, ")", otherwise, word, ")"]
        if anchor == r"\Z":
            return ["(?=", _LINE_FEED, "?" if self._oniguruma else "*+", r"\Z)"]
        by_lines = self._oniguruma or "m" in flags
        if anchor == "^" and by_lines:
            return [r"\A|(?<=", _LINE_FEED, r")(?!\Z)" if self._oniguruma else ")"]
        if anchor == "$" and by_lines:
            return [r"\Z|(?=", _LINE_FEED, ")"]
        return [r"\A" if anchor in ("^", r"\A") else r"\Z"]

    def _character(self) -> int:
        # To Oniguruma, \x80 and above are bytes.
        high = "[0-7]" if self._oniguruma else r"[\da-fA-F]"
        if code := self._take(rf"\\(x\{{[\da-fA-F]+\}}|x{high}[\da-fA-F]|u[\da-fA-F]{{4}})"):
            return ord(chr(int(code[1][1:].strip("{}")[-8:], 16)))
        if control := self._take(r"\\([atnvfre])"):
            return _CONTROLS[control[1]]
        escaped = r"[^0-9A-Za-z]" if self._oniguruma else r"[^0-9A-Za-z<>]"
        return ord(self._need(rf"\\{escaped}|[^\\]")[0][-1])

    def _literal(self, code: int, flags: str) -> Edges:
        before, self._letter = self._letter, chr(code).lower() if "i" in flags else ""
        if self._oniguruma and before + self._letter in ("ss", "st", "ff", "fi", "fl"):
            raise ValueError("a ligature folds to these two")
        return self._cased(classes.span(code, code), flags)

    def _cased(self, edges: Edges, flags: str, negated: bool = False) -> Edges:
        if "i" in flags:
            # Oniguruma also folds one character to several, as ß to ss.
            if self._oniguruma and (negated or not classes.is_ascii(edges)):
                raise ValueError("case is ignored beyond ASCII")
            edges = classes.in_any_case(edges)
        return classes.complement(edges) if negated else edges

    def _set(self, flags: str, in_brackets: bool) -> Edges | None:
        """A class of any kind, if one comes next."""
        word = _WORD if in_brackets else _BARE_WORD
        if in_brackets and (posix := self._take(r"\[:(\^?)(\w*):\]")):
            if posix[2] not in _POSIX:
                raise ValueError(posix[0])
            name = _POSIX[posix[2]] if self._oniguruma else f"[[:{posix[2]}:]]"
            return self._cased(classes.named(name), flags, bool(posix[1]))
        if opening := self._take(r"\[(\^?)"):
            # Oniguruma folds the whole class, and fancy-regex each of its parts.
            edges = self._brackets("" if self._oniguruma else flags)
            return self._cased(edges, flags if self._oniguruma else "", bool(opening[1]))
        if short := self._take(r"\\([dDsSwWhH])"):
            letter = short[1].lower()
            names = {"h": _POSIX["xdigit"], "w": word if self._oniguruma else r"\w"}
            name = names.get(letter, f"\\{letter}")
            return self._cased(classes.named(name), "", short[1].isupper())
        inside = r"\{(\^?)([\w -]+)\}" if self._oniguruma else r"(?:\{(\^?)([\w =:.-]+)\}|([A-Z]))"
        if found := self._take(rf"\\[pP]{inside}"):
            given = found[found.lastindex or 0]
            name, plain = rf"\p{{{given}}}", re.sub("[ _-]", "", given).lower()
            if self._oniguruma and plain != "punct":
                name = word if plain == "word" else _POSIX.get(plain, name)
            return self._cased(classes.named(name), flags, (found[0][1] == "P") != bool(found[1]))
        return None

    def _brackets(self, flags: str) -> Edges:
        edges = self._union(flags, is_first=True)
        while operator := self._take("&&" if self._oniguruma else "&&|--|~~"):
            edges = classes.combined(_OPERATIONS[operator[0]], edges, self._union(flags))
        self._need(r"\]")
        return edges

    def _union(self, flags: str, is_first: bool = False) -> Edges:
        sets, literals, start = classes.NOTHING, classes.NOTHING, self._at
        end = r"\]|&&|--" if self._oniguruma else r"\]|&&|--|~~"
        while not self._sees(end) or (is_first and self._at == start and self._sees(r"\](?!-)")):
            if (inner := self._set(flags, in_brackets=True)) is not None:
                sets = classes.combined(np.logical_or, sets, inner)
                continue
            first = last = self._character()
            if self._take(r"-(?![-\]]|&&)"):
                last = -1 if self._sees(r"\[") or first == ord("-") else self._character()
            if last < first:
                raise ValueError("no range")
            literals = classes.combined(np.logical_or, literals, classes.span(first, last))
        if self._at == start:
            raise ValueError("an empty class")
        return classes.combined(np.logical_or, sets, self._cased(literals, flags))


class Translation(dict[int, int]):
    """Another engine's pattern, run in `regex`. Also the table from a character to its kind.

    Characters that no class of the pattern tells apart form one kind. Both the pattern and the text
    are rewritten in kinds, so nothing depends on the syntax for classes or the Unicode of `regex`.
    """

    def __init__(self, reading: Reading) -> None:
        sets = {item.tobytes(): item for item in reading.items if not isinstance(item, str)}
        starts = np.unique(np.concatenate([[0], *sets.values()]))
        rows = [np.ones(len(starts), bool), *(classes.holds(s, starts) for s in sets.values())]
        members, kinds = np.unique(rows, axis=1, return_inverse=True)
        spelled = {
            key: "".join(f"\\U{kind:08x}" for kind in np.flatnonzero(row))
            or f"\\U{len(starts):08x}"  # no character is of this kind
            for key, row in zip(sets, members[1:], strict=True)
        }
        text = "".join(
            i if isinstance(i, str) else f"[{spelled[i.tobytes()]}]" for i in reading.items
        )
        self._starts, self._kinds = starts.tolist(), kinds.ravel().tolist()
        self._compiled, self.may_be_empty = regex.compile(text), reading.may_be_empty
        #: Equal for two patterns only if they match alike.
        self.meaning = text, self._starts, self._kinds

    def __missing__(self, code: int) -> int:
        self[code] = self._kinds[bisect_right(self._starts, code) - 1]
        return self[code]

    def finditer(self, text: str, timeout: float) -> Iterator["regex.Match[str]"]:
        subject = text.translate(self)
        if self.may_be_empty:
            return self._stepping(subject, timeout)
        return self._compiled.finditer(subject, timeout=timeout)

    def _stepping(self, subject: str, timeout: float) -> Iterator["regex.Match[str]"]:
        """After an empty match both engines move on, where `regex` would try for a longer one."""
        at, last_end = 0, None
        while at <= len(subject) and (match := self._compiled.search(subject, at, timeout=timeout)):
            if match.end() != last_end:
                yield match
            last_end = match.end()
            at = last_end + (match.start() == last_end)


@lru_cache(maxsize=64)
def translate(pattern: str, oniguruma: bool) -> Translation:
    """Raises `UnreadableError`."""
    reading = Reader(pattern, oniguruma).read()
    try:
        return Translation(reading)
    except (regex.error, OverflowError, RecursionError):
        raise UnreadableError(pattern) from None
