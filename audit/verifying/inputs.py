"""The texts that two implementations are tried on."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from audit.adapters.hard_cases import listed
from audit.bpe.split import unicode
from audit.core.tokenizer import Vocabulary

GENERATED = 20_000

_RUN_LENGTHS = (*range(2, 34), 64, 65, 127, 128, 129, 255, 256, 257, 1000, 5000)
_SURROGATES = range(0xD800, 0xE000)
# Letters and numbers lie in the first four planes, and new ones come in runs.
_SAMPLED_CODE_POINTS = range(0, 0x40000, 16)
_SPECIAL_NAMES = 300
# What goes before a token that opens with none to three continuation bytes, and after a cut one.
_OPENINGS = (b"", b"\xc3", b"\xe4", b"\xf1")
_CLOSINGS = [byte * count for count in range(4) for byte in (b"\x80", b"\xa0")]


def hard_cases() -> list[str]:
    """The listed cases, runs of one character, and text that holds every byte of UTF-8."""
    runs = [c * n + end for c in " \n\ta=0\u3042" for n in _RUN_LENGTHS for end in ("", "x")]
    codes = [*range(0x800), *range(0x800, unicode.CODE_POINTS, 0x800)]
    return [*listed(), *runs, *(chr(code) for code in codes if code not in _SURROGATES)]


def character_classes() -> list[str]:
    """Each edge of a Unicode class and a sample between, where its class decides the split."""
    edges = np.flatnonzero(np.diff(unicode.class_table())).tolist()
    codes = sorted({*edges, *(edge + 1 for edge in edges), *_SAMPLED_CODE_POINTS})
    return [f"{chr(code)}'s {chr(code)}123" for code in codes if code not in _SURROGATES]


def as_text(token: bytes) -> str | None:
    """The token's text, with any partial character at either end completed."""
    with suppress(UnicodeDecodeError):
        return token.decode()
    stray = next((at for at, byte in enumerate(token) if byte & 0xC0 != 0x80), len(token))
    for opening in _OPENINGS[stray : stray + 1]:
        for closing in _CLOSINGS:
            with suppress(UnicodeDecodeError):
                return (opening + token + closing).decode()
    return None


def as_texts(tokens: Iterable[bytes]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(as_text, tokens))))


def inside_words(tokens: Sequence[str]) -> list[str]:
    """Each token lengthened, so that merges must build it where a lookup would have found it."""
    return [token + token[-1] for token in tokens]


def special_texts(names: Iterable[str]) -> list[str]:
    """Each name alone, between other text and in another case. Of a long run, only the ends."""
    distinct = list(dict.fromkeys(names))
    tried = dict.fromkeys(distinct[:_SPECIAL_NAMES] + distinct[-_SPECIAL_NAMES:])
    forms = ("{0}", "a {0} b", "a{0}b", "\n{0}{0}\n", "{1}")
    return [form.format(name, name.swapcase()) for name in tried for form in forms]


def special_names(vocabulary: Vocabulary) -> list[str]:
    """The text of every token that is matched before the split."""
    added = (vocabulary.tokens[id] or b"" for id in sorted(vocabulary.added))
    return [*vocabulary.special, *as_texts(added)]


def generated(tokens: Sequence[str], seed: int) -> Iterator[str]:
    """Tokens, scraps of the hard cases and stray characters, strung together at random."""
    choose, cases = random.Random(seed), [case for case in listed() if case]

    def scrap() -> str:
        case = choose.choice(cases)
        start = choose.randrange(len(case))
        return case[start : start + choose.randint(1, 6)]

    def token() -> str:
        # Early tokens are the parts that most merges are made of.
        return tokens[int(len(tokens) * choose.random() ** 3)] if tokens else scrap()

    def character() -> str:
        code = choose.randrange(choose.choice((0x80, 0x3000, 0x20000)))
        return " " if code in _SURROGATES else chr(code)

    makers = (token, token, lambda: token().lstrip(), scrap, character)
    for _ in range(GENERATED):
        yield "".join(choose.choice(makers)() for _ in range(choose.randint(2, 8)))
