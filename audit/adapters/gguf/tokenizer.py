"""GGUF files as tokenizers. A file that cannot encode still gives its vocabulary."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import cast

from audit.adapters.gguf import byte_level, header, markers, model, over_characters, splits
from audit.adapters.gguf.unigram import Unigram
from audit.adapters.gguf.wordpiece import WordPiece
from audit.adapters.loaded import LoadedTokenizer
from audit.bpe import export
from audit.bpe.encoder import OwnTokenizer
from audit.bpe.pipeline import Parts
from audit.bpe.vocabulary import BpeVocabulary, UnsupportedError
from audit.core import files
from audit.core.errors import AuditError
from audit.core.tokenizer import Encoded, Source, Vocabulary, well_formed


class _Gguf(LoadedTokenizer):
    @cached_property
    def _model(self) -> model.Model:
        return model.read(self.source)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self._model.vocabulary

    @cached_property
    def _markers(self) -> markers.Markers:
        return markers.Markers(self._model)

    @abstractmethod
    def _encode_some(self, texts: Sequence[str], allowed: frozenset[str], jobs: int) -> Encoded: ...

    def _encode(self, texts: Sequence[str], allowed: frozenset[str], jobs: int) -> Encoded:
        if self.vocabulary and all(text == "" for text in texts):
            return Encoded.from_lists([[] for _ in texts])
        self._model.refuse_later_options()
        return self._encode_some(texts, allowed, jobs)

    def _token(self, id: int) -> bytes | None:
        return self._model.spelled[id] if id in self._model.matched_padding else super()._token(id)

    def decode(self, ids: Iterable[int]) -> str:
        text = super().decode(ids)
        return text.removeprefix(" ") if self._model.adds_space else text

    def _save(self, path: files.PathLike, format: str | None) -> None:
        converts = files.user_path(path).suffix in (".json", ".tiktoken")
        if converts if format is None else format != "gguf":
            self._model.refuse_later_options()
            return super()._save(path, format)
        if self.source.pattern:
            raise AuditError(
                f"{self.name} cannot be saved in the gguf format with the split that was stated."
                "\nSave it with format='huggingface'."
            )
        return export.write(path, {"": header.without_tensors(self.source.content)})


class _ByLibrary(_Gguf):
    implementation = "tokenizers"

    @cached_property
    def _library(self) -> WordPiece | Unigram:
        return (WordPiece if self._model.style == model.WORDPIECE else Unigram)(self._model)

    def _read_bpe(self) -> BpeVocabulary:
        kind = "WordPiece" if self._model.style == model.WORDPIECE else "Unigram"
        raise UnsupportedError(f"the model {kind}")

    def _encode_some(self, texts: Sequence[str], allowed: frozenset[str], jobs: int) -> Encoded:
        cut = self._markers.cutter(allowed)
        rows = [cut(well_formed(text)) for text in texts]
        encoded = iter(self._library([p for row in rows for p in row if isinstance(p, str)]))
        return Encoded.from_lists(
            [[*chain(*(next(encoded) if isinstance(p, str) else [p] for p in row))] for row in rows]
        )


class _Bpe(_Gguf, OwnTokenizer):
    """Both engines are our encoder, as llama.cpp is no library of ours."""

    @cached_property
    @abstractmethod
    def _cut(self) -> Callable[[str], Parts]:
        """What is done to the text between special and user-defined tokens."""

    def _cutter(self, allowed: frozenset[str]) -> Callable[[str], Parts]:
        at_markers, cut = self._markers.cutter(allowed), self._cut
        return lambda text: [
            new
            for part in at_markers(text)
            for new in (cut(part) if isinstance(part, str) else [part])
        ]

    def _encode_some(self, texts: Sequence[str], allowed: frozenset[str], jobs: int) -> Encoded:
        return OwnTokenizer._encode(self, texts, allowed, jobs)

    def _unconvertible(self, reason: str) -> AuditError:
        return AuditError(
            f"{self.name} would give other ids in another format: {reason}.\n"
            "Save it with format='gguf'."
        )


class _OverCharacters(_Bpe):
    @cached_property
    def bpe(self) -> BpeVocabulary:
        return over_characters.read(self._model, self._markers.tokens)

    def _read_bpe(self) -> BpeVocabulary:
        for text, token in self._markers.tokens.items():
            if not token.special or token.lstrip or token.rstrip:
                raise self._unconvertible(f"llama.cpp has its own rules for finding {text!r:.60}")
        return self.bpe

    @cached_property
    def _cut(self) -> Callable[[str], Parts]:
        steps = self.bpe.pipeline and self.bpe.pipeline._replace(added={}).cutter(frozenset())
        return steps or (lambda text: [text])


class _ByteLevel(_Bpe):
    @cached_property
    def bpe(self) -> BpeVocabulary:
        return byte_level.read(self._model, splits.of(self.source), self._markers.tokens)

    def _read_bpe(self) -> BpeVocabulary:
        """For other formats, which have no `Cutter`."""
        if absent := byte_level.lacking(self.bpe):
            raise self._unconvertible(f"it lacks the byte 0x{absent[0]:02X}")
        return dataclasses.replace(self.bpe, pattern=splits.of(self.source).exact[-1])

    @cached_property
    def _cut(self) -> Callable[[str], Parts]:
        return byte_level.Cutter(self.bpe, splits.of(self.source))

    def pieces(self, text: str) -> Parts:
        steps, parts = splits.of(self.source).exact, Parts()
        for part in self._markers.cutter(frozenset())(well_formed(text)):
            parts += byte_level.pieces(steps, part) if isinstance(part, str) else [part]
        return parts

    @property
    def pattern(self) -> str | None:
        try:
            first, *others = splits.of(self.source).patterns
        except AuditError:
            return None
        return None if others else first


def official(source: Source) -> _Gguf:
    file = model.read(source)
    if file.style in (model.WORDPIECE, model.UNIGRAM):
        return _ByLibrary(source)
    return _ByteLevel(source) if file.is_byte_level else _OverCharacters(source)


def own(source: Source) -> OwnTokenizer:
    tokenizer = official(source)
    _ = tokenizer.bpe  # raises unless our encoder runs it
    return cast(OwnTokenizer, tokenizer)
