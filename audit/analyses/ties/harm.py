"""What differs between two models trained over bytes. Each model is named after its tie rule."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from audit.adapters.model import Model
from audit.analyses.base import Row
from audit.bpe.split import scan, splitter
from audit.core.display import token_text
from audit.core.spans import Integers, offsets
from audit.core.tokenizer import Encoded


class Case(NamedTuple):
    """The shortest example of one kind of harm, as each side has it."""

    rule_a: str
    rule_b: str
    harm: str
    text: bytes
    tokens_a: Sequence[bytes]
    tokens_b: Sequence[bytes]
    ids_a: Sequence[int]
    ids_b: Sequence[int]

    def row(self) -> tuple[str, ...]:
        tokens = ("|".join(map(token_text, side)) for side in (self.tokens_a, self.tokens_b))
        ids = (" ".join(map(str, side)) for side in (self.ids_a, self.ids_b))
        return self.rule_a, self.rule_b, self.harm, token_text(self.text), *tokens, *ids


def _learned(model: Model) -> dict[bytes, int]:
    """The id of each token that a merge made."""
    first = len(model.learned.alphabet)
    return {t: id for id, t in enumerate(model.vocabulary.tokens[first:], first) if t}


def compare_vocabularies(a: Model, b: Model) -> Row:
    """How the learned tokens differ and, at the first merge that does, the pair that each chose."""
    ours, theirs = _learned(a), _learned(b)
    shared = ours.keys() & theirs.keys()
    row = {
        "rule_a": a.name,
        "rule_b": b.name,
        "merges": max(len(a.learned.steps), len(b.learned.steps)),
        "tokens_shared": len(shared),
        "tokens_only_a": len(ours) - len(shared),
        "tokens_only_b": len(theirs) - len(shared),
        "ids_changed": sum(ours[token] != theirs[token] for token in shared),
    }
    # Until a merge differs, equal ids mean equal tokens.
    for number, (one, other) in enumerate(zip(a.learned.steps, b.learned.steps, strict=False), 1):
        if one != other:
            return row | {
                "first_divergent_merge": number,
                "left_a": token_text(a.token_bytes(one.left_id)),
                "right_a": token_text(a.token_bytes(one.right_id)),
                "left_b": token_text(b.token_bytes(other.left_id)),
                "right_b": token_text(b.token_bytes(other.right_id)),
                "rival_count": one.frequency,
                "rivals": one.tied + 1,
            }
    return row


def token_examples(a: Model, b: Model) -> list[Case]:
    """The shortest token that `b` lacks, and the shortest that it has under another id."""
    ours, theirs = _learned(a), _learned(b)
    found = {
        "token_missing": [token for token in ours if token not in theirs],
        "id_changed": [token for token, id in ours.items() if theirs.get(token, id) != id],
    }
    cases = []
    for harm, tokens in found.items():
        if tokens:
            # Whole characters make an example that people can read.
            token = min(tokens, key=lambda t: (t.decode(errors="ignore").encode() != t, len(t)))
            held, ids = ([token], [theirs[token]]) if token in theirs else ([], [])
            cases.append(Case(a.name, b.name, harm, token, [token], held, [ours[token]], ids))
    return cases


class Cut(NamedTuple):
    """The held-out text under one model."""

    model: Model
    tokens: Encoded
    #: For each byte offset in the text, whether a token starts or ends there.
    is_cut: NDArray[np.bool_]


class HeldOut:
    """Text that neither model saw. A word is a piece of the split."""

    def __init__(self, texts: Sequence[str], pattern: str) -> None:
        self.texts = texts
        by_text = [splitter.pieces(pattern, text) for text in texts]
        pieces, self._firsts = chain(*by_text), offsets(list(map(len, by_text)))
        numbers: dict[str, int] = {}
        self._word_of = np.array([numbers.setdefault(p, len(numbers)) for p in pieces], np.int64)
        self.words = list(numbers)
        self._distinct = scan.Pieces.of([p for w in self.words for p in (w.encode(), scan.END)])
        self._word_sizes = np.array([len(word.encode()) for word in self.words], np.int64)
        self._piece_ends = self._word_sizes[self._word_of].cumsum()
        self._text_sizes = np.array([len(text.encode()) for text in texts], np.int64)

    def cut(self, longest: Model, merges: int) -> Cut:
        model = longest.after(merges)
        tokens = self._encode(model)
        is_cut = np.zeros(self._text_sizes.sum() + 1, np.bool_)
        sizes = np.array([len(token or b"") for token in model.vocabulary.tokens])
        is_cut[offsets(sizes.take(tokens.ids))] = True
        return Cut(model, tokens, is_cut)

    def _encode(self, model: Model) -> Encoded:
        """Each distinct word is merged once, and its ids are copied to where it stands."""
        from audit.bpe.encode.compiled import CompiledEncoder

        # The model's own encoder would keep its cache of pieces for as long as the cut is held.
        words = CompiledEncoder(model.bpe).encode_pieces(self._distinct)
        counts = words.counts[self._word_of]
        starts = offsets(counts)
        shifts = np.repeat(words.offsets[self._word_of] - starts[:-1], counts)
        return Encoded(words.ids[shifts + np.arange(len(shifts))], starts[self._firsts])

    def compare(self, a: Cut, b: Cut) -> tuple[Row, list[Case]]:
        """The figures, with the shortest resegmented word and the shortest garbled segment."""
        if not self.texts:
            return {"reason": "too few distinct segments to hold any out"}, []
        # What `b` makes of each id of `a`. An id that it lacks becomes U+FFFD.
        known = b.model.vocabulary.ordinary
        read = [known.get(id, "\ufffd".encode()) for id in range(a.model.vocab_size)]
        pieces = self._piece_ends.searchsorted(np.flatnonzero(a.is_cut != b.is_cut), side="right")
        words, garbled = np.unique(self._word_of[pieces]), self._garbled(a, read)
        names, cases = (a.model.name, b.model.name), []
        if len(words):
            word = self.words[words[self._word_sizes[words].argmin()]]
            ids = [cut.model.bpe.encode_piece(word) for cut in (a, b)]
            ours = [a.model.token_bytes(id) for id in ids[0]]
            theirs = [b.model.token_bytes(id) for id in ids[1]]
            cases.append(Case(*names, "word_resegmented", word.encode(), ours, theirs, *ids))
        if len(garbled):
            sent = a.tokens[garbled[self._text_sizes[garbled].argmin()]].tolist()
            ours, theirs = [a.model.token_bytes(id) for id in sent], [read[id] for id in sent]
            cases.append(Case(*names, "garbled", b"".join(ours), ours, theirs, sent, sent))
        return {
            "words_resegmented": len(words),
            "held_out_words": len(self.words),
            "tokens_a": len(a.tokens.ids),
            "tokens_b": len(b.tokens.ids),
            "token_change": len(b.tokens.ids) / len(a.tokens.ids) - 1,
            "segments_garbled": len(garbled),
            "held_out_segments": len(self.texts),
            "garbled_share": len(garbled) / len(self.texts),
            "reason": None,
        }, cases

    def _garbled(self, a: Cut, read: Sequence[bytes]) -> Integers:
        """The segments that do not come back when each id of `a` is decoded as in `read`."""
        changed = np.array([x != y for x, y in zip(a.model.vocabulary.tokens, read, strict=True)])
        sizes = np.array([len(token) for token in read])
        starts = a.tokens.offsets[:-1]
        garbled = np.logical_or.reduceat(changed.take(a.tokens.ids), starts)
        # Wrong tokens can still spell the right text, but only if they add up to its length.
        same_size = np.add.reduceat(sizes.take(a.tokens.ids), starts) == self._text_sizes
        for index in np.flatnonzero(garbled & same_size).tolist():
            decoded = b"".join(map(read.__getitem__, a.tokens[index].tolist()))
            garbled[index] = decoded != self.texts[index].encode()
        return np.flatnonzero(garbled)
