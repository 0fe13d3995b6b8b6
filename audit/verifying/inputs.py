"""The texts that two implementations are tried on."""

import random
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise, takewhile

import numpy as np

from audit.adapters.hard_cases import listed
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.bpe.split import unicode
from audit.verifying.sides import Side

GENERATED = 20_000
MERGES, MATCHED, CORPUS = "merges in another order", "special tokens matched", "the corpus"
#: These hold no token that the other inputs lack.
NOT_DECODED = ("tokens inside words", "character classes", MERGES)

_RUN_LENGTHS = (*range(2, 34), 64, 65, 127, 128, 129, 255, 256, 257, 1000, 5000)
_SURROGATES = range(0xD800, 0xE000)
# Letters and numbers lie in the first four planes, and new ones come in runs.
_SAMPLED_CODE_POINTS = range(0, 0x40000, 16)
_SPECIAL_NAMES, _SUSPECT_MERGES, _NEIGHBOURS = 300, 100, 200
# What goes before a token that opens with none to three continuation bytes, and after a cut one.
_OPENINGS = (b"", b"\xc3", b"\xe4", b"\xf1")
_CLOSINGS = [byte * count for count in range(4) for byte in (b"\x80", b"\xa0")]


def trials(
    ours: Side, other: Side, corpus: Iterable[str], seed: int
) -> Iterator[tuple[str, Iterable[str]]]:
    """Each kind of input with its texts."""
    vocabularies = [side.reader.vocabulary for side in (ours, other) if not side.port]
    yield "hard cases", hard_cases()
    tokens = _as_texts(token for each in vocabularies for token in each.ordinary.values())
    yield "tokens", tokens
    # A token that is lengthened must be built by merges, where a lookup would have found it.
    yield "tokens inside words", [token + token[-1] for token in tokens]
    # A long run of reserved tokens is tried only at its ends, but for those whose flags differ.
    suspects = [name for name, flags in ours.flags.items() if other.flags.get(name, flags) != flags]
    names = list(suspects)
    for each in vocabularies:
        names += [*each.special, *_as_texts(each.tokens[id] or b"" for id in sorted(each.added))]
    yield "special tokens as text", _in_context(names)
    if matched := matched_by_both(ours, other):
        yield MATCHED, _in_context([*filter(matched.__contains__, suspects), *matched])
    yield "character classes", character_classes()
    if other.reader.source != ours.reader.source and ours.bpe and other.bpe:
        yield MERGES, _as_texts(_contested(ours.bpe, other.bpe))
    yield "generated strings", generated(tokens, seed)
    yield CORPUS, corpus


def matched_by_both(a: Side, b: Side) -> list[str]:
    """The special tokens that both can find in a text. SentencePiece and a port find none."""
    if "sentencepiece" in (a.format, b.format) or b.port:
        return []
    return [name for name in a.reader.vocabulary.special if name in b.reader.vocabulary.special]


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


def _as_texts(tokens: Iterable[bytes]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(as_text, tokens))))


def _in_context(names: Iterable[str]) -> list[str]:
    """Each name alone, between other text and in another case. Of a long run, only the ends."""
    distinct = list(dict.fromkeys(names))
    tried = dict.fromkeys(distinct[:_SPECIAL_NAMES] + distinct[-_SPECIAL_NAMES:])
    forms = ("{0}", "a {0} b", "a{0}b", "\n{0}{0}\n", "{1}")
    return [form.format(name, name.swapcase()) for name in tried for form in forms]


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


def _merge_list(bpe: BpeVocabulary) -> dict[tuple[bytes, bytes], int]:
    """The rank of each listed merge, in order."""
    ranked = sorted((rank, pair) for pair, (rank, _) in (bpe.listed_merges or {}).items())
    return {(bpe.token(left), bpe.token(right)): rank for rank, (left, right) in ranked}


def _out_of_order(bpe: BpeVocabulary, other_bpe: BpeVocabulary) -> Iterator[tuple[bytes, bytes]]:
    """The merges that `other_bpe` lacks, or has in the other order from a neighbour."""
    theirs, is_ranks = _merge_list(other_bpe), other_bpe.listed_merges is None
    ranks = {
        pair: other_bpe.whole.get(b"".join(pair)) if is_ranks else theirs.get(pair)
        for pair in _merge_list(bpe)
    }
    known = [(found, pair) for pair, found in ranks.items() if found is not None]
    for (earlier, one), (later, other) in pairwise(known):
        if earlier > later:
            yield from (one, other)
    yield from (pair for pair, found in ranks.items() if found is None)


def _continuations(ordered: Sequence[bytes], start: bytes) -> list[bytes]:
    """What follows `start` in the shortest tokens that begin with it."""
    later = islice(ordered, bisect_left(ordered, start), None)
    tokens = sorted(takewhile(lambda token: token.startswith(start), later), key=len)
    return [token[len(start) :] for token in tokens[:_NEIGHBOURS]]


def _contested(a: BpeVocabulary, b: BpeVocabulary) -> Iterator[bytes]:
    """Each doubtful merge beside the tokens that could take its left or its right half.

    Two merges in the wrong order show only where they compete for a symbol, which random text may
    never make them do.
    """
    suspects = list(islice(_out_of_order(a, b), _SUSPECT_MERGES))
    suspects += islice(_out_of_order(b, a), _SUSPECT_MERGES)
    if not suspects:
        return
    forwards = sorted(a.vocabulary.ordinary.values())
    backwards = sorted(token[::-1] for token in forwards)
    for left, right in dict.fromkeys(suspects):
        for after in _continuations(forwards, right):
            yield left + right + after
        for before in _continuations(backwards, left[::-1]):
            yield before[::-1] + left + right
