"""What a tokenizer's file states, to name a cause by and to say what a comparison left out."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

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
        listed += [token._asdict() for token in self._tokenizer.source.added]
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

    def set_aside(self) -> dict[str, str]:
        """What the library does with each setting that we encode without."""
        found = {}
        if isinstance(cut := self.document.get("truncation"), dict):
            end = ", keeping the last" * (cut.get("direction") == "Left")
            found["truncation"] = f"cuts every text at {cut.get('max_length')} ids{end}"
        match self.document.get("padding"):
            case dict({"strategy": {"Fixed": length}} as padding):
                found["padding"] = f"pads every text to {length} ids {_padded(padding)}"
            case dict(padding):
                found["padding"] = f"pads a batch to its longest text {_padded(padding)}"
        if forms := list(_wrappings(self.document.get("post_processor"))):
            found["post-processor"] = "makes " + ", then ".join(forms)
        if dropout := self.document.get("model", {}).get("dropout"):
            found["dropout"] = f"skips each merge with a chance of {dropout}"
        return found


def _padded(padding: Json) -> str:
    multiple = padding.get("pad_to_multiple_of")
    how = f"with {padding.get('pad_id')} on the {str(padding.get('direction')).lower()}"
    return how + f", up to a multiple of {multiple}" * bool(multiple)


def _step(step: Json) -> str:
    shown = {key: json.dumps(value, ensure_ascii=False) for key, value in sorted(step.items())}
    options = [
        f"{key}={value if len(value) <= _LONGEST_OPTION else '...'}"
        for key, value in shown.items()
        if key not in _OPTIONS_OF_NO_EFFECT
    ]
    return str(step["type"]) + (f"({', '.join(options)})" if options else "")


def _wrappings(processor: Any) -> Iterator[str]:
    """The ids that a post-processor puts around a text A, and around a pair."""
    match processor:
        case {"processors": list(inner)}:
            yield from (form for each in inner for form in _wrappings(each))
            return
        case {"cls": [_, first], "sep": [_, last]}:
            between = [last] * (2 if processor.get("type") == "RobertaProcessing" else 1)
            single, pair = [first, "A", last], [first, "A", *between, "B", last]
        case {"single": list(one), "pair": list(two), "special_tokens": dict(named)}:
            single, pair = ([id for item in t for id in _filled(item, named)] for t in (one, two))
        case None | {"type": "ByteLevel"}:  # which only moves offsets
            return
        case _:
            yield f"changes by {json.dumps(processor, ensure_ascii=False)[:200]}"
            return
    if (single, pair) != (["A"], ["A", "B"]):
        of_one, of_two = (" ".join(map(str, form)) for form in (single, pair))
        yield f"[{of_one}] of a text A and [{of_two}] of a pair"


def _filled(item: Any, named: Json) -> list[Any]:
    match item:
        case {"SpecialToken": {"id": str(name)}} if isinstance(named.get(name), dict):
            return list(named[name].get("ids") or [name])
        case {"Sequence": {"id": name}} | {"SpecialToken": {"id": name}}:
            return [name]
    return [item]
