"""The byte-level BPE of a GGUF file, for our encoder."""

import re
from functools import partial

from audit.adapters.gguf import normalizers, splits
from audit.adapters.gguf.model import Model
from audit.adapters.loaded import damaged
from audit.bpe.encode import reference
from audit.bpe.encode.pipeline import Added, Cut, Parts, Pipeline
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.bpe.split import splitter
from audit.core import spelling

IN_UTF8 = [byte for byte in range(0xF5) if byte not in (0xC0, 0xC1)]


def merges(model: Model) -> reference.MergeList:
    if "tokenizer.ggml.merges" not in model.values:
        raise damaged(model.name, "it lacks tokenizer.ggml.merges")
    ids, found = model.ids, dict[reference.Pair, tuple[int, int]]()
    for rank, merge in enumerate(model.array("merges", bytes)):
        rest, _, right = merge[1:].partition(b" ")
        left = merge[:1] + rest
        try:
            found.setdefault((ids[left], ids[right]), (rank, ids[left + right]))
        except KeyError as error:
            token = error.args[0].decode(errors="replace")[:60]
            raise damaged(model.name, f"merge {rank + 1:,} needs the token {token!r}") from None
    return found


def read(model: Model, name: str, rule: splits.Split, added: Added) -> BpeVocabulary:
    spelled = {bytes([byte]): chr(code).encode() for byte, code in spelling.STAND_IN.items()}
    symbols = {byte: model.ids[token] for byte, token in spelled.items() if token in model.ids}
    tokens = model.by_text().items() if rule.ignore_merges else ()
    whole = {piece: id for token, id in tokens if (piece := spelling.unspell(token))}
    earlier: list[Cut] = [partial(splitter.pieces, pattern) for pattern in rule.patterns[:-1]]
    steps = Pipeline(added, normalizers.steps(model, name), {}, earlier)
    last = rule.patterns[-1]
    return BpeVocabulary(model.vocabulary, last, symbols, merges(model), whole, pipeline=steps)


def lacking(bpe: BpeVocabulary) -> bytes:
    """The bytes that a text can hold and no token stands for."""
    return bytes(byte for byte in IN_UTF8 if bytes([byte]) not in bpe.symbols)


def pieces(patterns: tuple[str, ...], text: str) -> list[str]:
    found = [text]
    for pattern in patterns:
        found = [piece for part in found for piece in splitter.pieces(pattern, part)]
    return found


class Cutter:
    """Cuts a text up to the last split. A rare text that needs llama.cpp's own rules is encoded."""

    def __init__(self, bpe: BpeVocabulary, rule: splits.Split) -> None:
        self._bpe, self._rule, self._absent = bpe, rule, lacking(bpe)
        self._gap = re.compile(b"[%s]" % re.escape(self._absent) if self._absent else b"(?!)")

    def __call__(self, text: str) -> Parts:
        is_rare = splits.is_read_differently(text)
        if not is_rare and not (self._absent and self._gap.search(text.encode())):
            return [*pieces(self._rule.patterns[:-1], text)]
        cut = pieces(self._rule.exact if is_rare else self._rule.patterns, text)
        ids = {piece: self._encode(piece.encode()) for piece in set(cut)}
        return [id for piece in cut for id in ids[piece]]

    def _encode(self, piece: bytes) -> list[int]:
        bpe = self._bpe
        if piece in bpe.whole:
            return [bpe.whole[piece]]
        # tokenizers drops a missing byte and merges across it. llama.cpp drops it last.
        runs = ([bpe.symbols[bytes([byte])] for byte in run] for run in self._gap.split(piece))
        return [id for run in runs for id in reference.merge(run, bpe.rule)]
