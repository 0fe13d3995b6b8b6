"""What a tokenizer's file states, to name a cause by."""

import json
from functools import cached_property

from audit.adapters import tokenizer_json
from audit.adapters.sentencepiece import SentencePiece
from audit.adapters.tokenizer_json import Json, steps
from audit.core import files, spelling
from audit.core.tokenizer import Tokenizer

FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")
_OPTIONS_OF_NO_EFFECT = ("type", "trim_offsets", "str_rep")
_LONGEST_OPTION = 40


class Stated:
    """All is empty for a port, and most of it for a file that is no `tokenizer.json`."""

    def __init__(self, tokenizer: Tokenizer | None) -> None:
        self._tokenizer = tokenizer

    @cached_property
    def document(self) -> Json:
        """As it is written, with the settings that we encode without."""
        if self._tokenizer is None or (source := self._tokenizer.source).format != "huggingface":
            return {}
        return dict(files.parse_json(files.decode(source.content, source.name), source.name))

    @cached_property
    def added(self) -> dict[str, Json]:
        """The flags of each added or special token, by its text."""
        if self._tokenizer is None:
            return {}
        special = self._tokenizer.vocabulary.special
        listed: list[Json] = [{"content": name, "special": True} for name in special]
        listed += self.document.get("added_tokens") or ()
        return {t["content"]: {flag: bool(t.get(flag)) for flag in FLAGS} for t in listed}

    @cached_property
    def user_defined(self) -> frozenset[bytes]:
        """The symbols that SentencePiece, or llama.cpp after it, matches before it merges."""
        if isinstance(self._tokenizer, SentencePiece):
            pieces = (p.piece for p in self._tokenizer.proto.pieces if p.type == p.USER_DEFINED)
            return frozenset(piece.replace("▁", " ").encode() for piece in pieces)
        if self._tokenizer and self._tokenizer.source.format == "gguf":
            return frozenset(map(self._tokenizer.token_bytes, self._tokenizer.vocabulary.added))
        return frozenset()

    @cached_property
    def written(self) -> set[str]:
        """The tokens as a `tokenizer.json` writes them, whatever the pipeline makes of them."""
        if self._tokenizer is None:
            return set()
        if self.document:
            vocab = self.document["model"]["vocab"]
            return set(vocab) if isinstance(vocab, dict) else {row[0] for row in vocab}
        vocabulary = self._tokenizer.vocabulary
        if self.space_mark != "▁":
            return set(map(spelling.spell, vocabulary.ordinary.values()))
        return {
            f"<0x{token[0]:02X}>"
            if id in vocabulary.byte_fallback
            else token.decode(errors="replace").replace(" ", "▁")
            for id, token in vocabulary.ordinary.items()
        }

    @cached_property
    def space_mark(self) -> str | None:
        """What a space has become when the model sees it, where the file marks it."""
        if self._tokenizer is None:
            return None
        if not self.document:
            return "Ġ" if self._tokenizer.vocabulary.unknown is None else "▁"
        encoding = self.document | {"decoder": None}
        if tokenizer_json.is_byte_level(encoding):
            return "Ġ"
        parts = [encoding.get(part) for part in ("normalizer", "piece_normalizer", "pre_tokenizer")]
        return "▁" if "▁" in json.dumps(parts, ensure_ascii=False) else None

    @property
    def has_merges(self) -> bool:
        return "merges" in self.document.get("model", ())

    def component(self, part: str) -> str:
        """The normalizer, pre-tokenizer or decoder, step by step."""
        return " then ".join(map(_step, steps(self.document.get(part)))) or "none"


def _step(step: Json) -> str:
    shown = {key: json.dumps(value, ensure_ascii=False) for key, value in sorted(step.items())}
    options = [
        f"{key}={value if len(value) <= _LONGEST_OPTION else '...'}"
        for key, value in shown.items()
        if key not in _OPTIONS_OF_NO_EFFECT
    ]
    return str(step["type"]) + (f"({', '.join(options)})" if options else "")
