"""The Unigram model of a GGUF file: SentencePiece's normalizer, then tokenizers' model.

Like llama.cpp, and unlike SentencePiece, tokenizers adds up scores in double precision.
"""

import json
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial

from audit.adapters import huggingface
from audit.adapters.gguf.model import Kind, Model
from audit.core.errors import library_errors
from audit.core.tokenizer import Source


def _normalizer(model: Model) -> Callable[[str], str]:
    import sentencepiece
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    rules = bytes(byte & 0xFF for byte in model.array("precompiled_charsmap", int))
    if not rules:
        return str
    spaces = ("add_dummy_prefix", "escape_whitespaces", "remove_extra_whitespaces")
    spec = {"precompiled_charsmap": rules} | dict.fromkeys(spaces, False)
    proto = ModelProto(normalizer_spec=spec).SerializeToString()
    with library_errors(f"{model.name} has a damaged normalizer", "Get a fresh copy of the file."):
        return partial(sentencepiece.SentencePieceNormalizer(model_proto=proto).normalize)


class Unigram:
    def __init__(self, model: Model) -> None:
        self._normalize, self._adds_space = _normalizer(model), model.adds_space
        self._joins_spaces = model.flag("remove_extra_whitespaces", False)
        self._composes = model.flag("normalizer.nfc", False)
        # No text holds a space by now, so a token that is spelled with one cannot be matched.
        vocab = [(f" {id}", 0.0) for id in range(len(model.spelled))]
        scores = model.scores()
        for id in model.of_kind(Kind.NORMAL, Kind.USER_DEFINED):
            score = scores[id] if model.kinds[id] == Kind.NORMAL else 0
            vocab[id] = model.spelled[id].decode(errors="replace"), score
        described = {"type": "Unigram", "unk_id": model.unknown(), "vocab": vocab}
        document = json.dumps({"version": "1.0", "added_tokens": [], "model": described})
        self._library = huggingface.HuggingFace(
            Source(model.name, "huggingface", document.encode())
        )

    def _marked(self, text: str) -> str:
        text = self._normalize(unicodedata.normalize("NFC", text) if self._composes else text)
        if self._joins_spaces:
            return "".join(f"▁{word}" for word in text.split(" ") if word)
        return ("▁" if self._adds_space and text.strip(" ") else "") + text.replace(" ", "▁")

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self._library.encode_batch([self._marked(text) for text in texts])
        return [encoded[row].tolist() for row in range(len(texts))]
