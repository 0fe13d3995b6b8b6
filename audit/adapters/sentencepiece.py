"""SentencePiece models, encoded by the sentencepiece library."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from audit.adapters.loaded import LoadedTokenizer
from audit.core.errors import AuditError, library_errors
from audit.core.tokenizer import Encoded, Vocabulary, well_formed


def recognise(content: bytes) -> bool:
    # The protocol buffer opens with its first piece, which opens with its text: field 1, twice.
    return content[:1] == content[2:3] == b"\x0a"


class SentencePiece(LoadedTokenizer):
    implementation = "sentencepiece"

    @cached_property
    def _processor(self) -> Any:
        import sentencepiece

        damaged = f"{self.name} is a damaged SentencePiece model"
        with library_errors(damaged, "Get a fresh copy of the file."):
            processor = sentencepiece.SentencePieceProcessor(model_proto=self.source.content)
            processor.id_to_piece(list(range(len(processor))))
        if not _has_normalizer(self.source.content):
            raise AuditError(f"{damaged}: it is cut short.\nGet a fresh copy of the file.")
        return processor

    @cached_property
    def vocabulary(self) -> Vocabulary:
        model = self._processor
        tokens, special, fallback = [], {}, set()
        for id, piece in enumerate(model.id_to_piece(list(range(len(model))))):
            if model.is_byte(id):
                fallback.add(id)
                tokens.append(bytes.fromhex(piece[3:5]))
            elif model.is_control(id) or model.is_unknown(id):
                special[piece] = id
                tokens.append(piece.encode())
            else:
                tokens.append(piece.replace("▁", " ").encode())
        return Vocabulary(
            tokens, special, unknown=model.unk_id(), byte_fallback=frozenset(fallback)
        )

    def _encode(self, texts: Sequence[str], allowed: frozenset[str], jobs: int) -> Encoded:
        if allowed:
            raise AuditError(
                f"SentencePiece never matches special tokens in text, so {self.name} cannot allow "
                "them.\nAdd their ids yourself."
            )
        texts, model = [well_formed(text) for text in texts], self._processor
        with library_errors(f"sentencepiece failed with {self.name}"):
            return Encoded.from_lists(model.encode(texts, num_threads=jobs) if texts else [])

    def decode(self, ids: Iterable[int]) -> str:
        return str(self._processor.decode(self._known(ids)))


def _has_normalizer(content: bytes) -> bool:
    """Whether the model's field 3 is there. Cut between two fields, a file still loads."""
    position = 0

    def varint() -> int:
        nonlocal position
        value = shift = 0
        while position < len(content):
            byte, position = content[position], position + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                break
        return value

    while position < len(content):
        if varint() >> 3 == 3:
            return True
        size = varint()
        position += size
    return False


official, own = SentencePiece, None
