"""Structural flaws: a token is not valid UTF-8, or its own text encodes to other tokens."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from audit.core.batches import in_batches
from audit.core.display import token_text, visible
from audit.core.tally import Tally
from audit.core.tokenizer import Tokenizer

UNREACHABLE, PARTIAL, UNUSED_BYTE = "unreachable", "partial", "unused_byte"
#: No UTF-8 text holds these.
UNUSED_BYTES = frozenset(bytes([byte]) for byte in (0xC0, 0xC1, *range(0xF5, 0x100)))

_BATCH_CHARACTERS = 100_000
_ANCHORS = 3
# From here up are the scripts that BERT's normaliser makes one word of each character.
_FIRST_IDEOGRAPH = "\u2e80"
# One rare neighbour of each class that a split pattern tells apart, with contractions' endings.
_BEFORE = ("", "q", "\u2e2e", " ", "\n", "Q", "7", "\u4e02")
_AFTER = ("", "q", "\u2e2e", " q", "\n", "Q", "7", "\u4e02", "S", "LL", "M", "\t")
_CONTEXTS = sorted(itertools.product(_BEFORE, _AFTER), key=all)[1:]
# Contexts with two sides are tried only while no more tokens than this are left.
_FEW = 1000
_PIECES_SHOWN = 6
_NO_CONTEXT = "and no context that was tried gives it"
_found: WeakKeyDictionary[Tokenizer, list["Flaw"]] = WeakKeyDictionary()


class Flaw(Tally):
    id: int
    kind: str
    #: Whether some longer text was found to give it; `None` where none was tried.
    in_context: bool | None
    reason: str

    def seen(self) -> "Flaw":
        """The same flaw, in a token that the corpus has been seen to give."""
        reason = self.reason.replace(_NO_CONTEXT, "but the corpus gives it")
        return replace(self, in_context=True, reason=reason)


def _produced(tokenizer: Tokenizer, texts: Mapping[int, str], alone: bool) -> set[int]:
    """The ids that occur in the encoding of their text, or that are all of it."""
    found: set[int] = set()
    for ids in in_batches(texts, lambda id: len(texts[id]), _BATCH_CHARACTERS):
        encoded = tokenizer.encode_batch([texts[id] for id in ids])
        hits = encoded.ids == np.repeat(ids, encoded.counts)
        if alone:
            hits &= np.repeat(encoded.counts == 1, encoded.counts)
        found.update(encoded.ids[hits].tolist())
    return found


def _anchors(texts: Mapping[int, str]) -> list[str]:
    """Letters that the vocabulary knows but seldom joins to others."""
    letters = {text.strip() for text in texts.values() if len(text) <= 2}
    uses = Counter("".join(texts.values()))
    known = [c for c in letters if len(c) == 1 and c.islower() and c < _FIRST_IDEOGRAPH]
    return sorted(known, key=lambda letter: (uses[letter], letter))[:_ANCHORS] or ["q"]


def _own_texts(tokenizer: Tokenizer, left: dict[int, str]) -> Iterator[tuple[dict[int, str], bool]]:
    """Ways to write the tokens that are still `left`, and whether each must be all of its text.

    WordPiece and SentencePiece mark the start of every text as a word's, and some BPEs its end.
    There, a token with the mark is written without it. A token that lacks the mark can never
    stand alone, so it is written against a letter that does not join it.
    """
    samples = [text for text in left.values() if text.strip().isalpha()][:_ANCHORS]
    spelled = [b"".join(map(tokenizer.token_bytes, tokenizer.encode(s.strip()))) for s in samples]
    start = " " * any(text.startswith(b" ") for text in spelled)
    end = " " * any(text.endswith(b" ") for text in spelled)
    if not (start or end):
        yield left, True
        return
    anchors = _anchors(left)

    def marked(text: str) -> bool:
        return text.startswith(start) and text.endswith(end)

    def anchored(text: str, anchor: str) -> str:
        text = text.removeprefix(start) if text.startswith(start) else anchor + text
        return text.removesuffix(end) if text.endswith(end) else text + anchor

    yield {id: anchored(text, "") for id, text in left.items() if marked(text)}, True
    yield {id: text for id, text in left.items() if marked(text)}, True
    for anchor in anchors:
        yield {id: anchored(text, anchor) for id, text in left.items() if not marked(text)}, False


def _contexts_for(tokenizer: Tokenizer, texts: Mapping[int, str]) -> dict[int, str]:
    """A longer text that gives the token, for each token where one is found."""
    left, found = dict(texts), {}
    for before, after in _CONTEXTS:
        if before and after and len(left) > _FEW:
            break
        tried = {id: before + text + after for id, text in left.items()}
        for id in _produced(tokenizer, tried, alone=False):
            found[id] = tried[id]
            del left[id]
    return found


def _unreachable(tokenizer: Tokenizer, texts: Mapping[int, str]) -> Iterator[Flaw]:
    left = dict(texts)
    for written, alone in _own_texts(tokenizer, left):
        for id in _produced(tokenizer, written, alone):
            del left[id]
    contexts = _contexts_for(tokenizer, left)
    encoded = tokenizer.encode_batch(left.values())
    for index, id in enumerate(left):
        ids = encoded[index].tolist()
        shown = "|".join(token_text(tokenizer.token_bytes(i)) for i in ids[:_PIECES_SHOWN])
        became = f"“{shown}{'|…' * (len(ids) > _PIECES_SHOWN)}”" if ids else "nothing"
        became = f"token {ids[0]}, {became}" if len(ids) == 1 else became
        context = f"but “{visible(contexts[id])}” gives it" if id in contexts else _NO_CONTEXT
        yield Flaw(id, UNREACHABLE, id in contexts, f"its text encodes to {became}, {context}")


def flaws(tokenizer: Tokenizer) -> list[Flaw]:
    """Every ordinary token with a structural flaw, the gravest first and then by id."""
    if tokenizer not in _found:  # lint and the glitch analysis both ask
        _found[tokenizer] = _flaws(tokenizer)
    return _found[tokenizer].copy()


def _flaws(tokenizer: Tokenizer) -> list[Flaw]:
    texts, unused, partial = {}, [], []
    for id, token in tokenizer.vocabulary.ordinary.items():
        try:
            texts[id] = token.decode()
        except UnicodeDecodeError:
            if token in UNUSED_BYTES:
                unused.append(Flaw(id, UNUSED_BYTE, False, "no UTF-8 text holds this byte"))
            elif len(token) > 1:
                reason = "it holds part of a character, so it is not text on its own"
                partial.append(Flaw(id, PARTIAL, None, reason))
    unreachable = sorted(_unreachable(tokenizer, texts), key=lambda flaw: bool(flaw.in_context))
    return unreachable + unused + partial
