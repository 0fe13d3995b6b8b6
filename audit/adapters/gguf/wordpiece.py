"""The WordPiece of a GGUF file: llama.cpp's own way of making words, then tokenizers' model."""

import json
import unicodedata
from collections.abc import Sequence
from functools import cache

import regex

from audit.adapters import huggingface
from audit.adapters.gguf import splits
from audit.adapters.gguf.model import Model
from audit.adapters.loaded import damaged
from audit.bpe import dialects, split
from audit.core.tokenizer import Source

#: tokenizers takes cubic time over a word, so it has a limit. llama.cpp has none.
_LONGEST_WORD = 100
_DROPPED = regex.compile(r"[\p{Cc}\p{Cf}\p{Co}\ufffd]")
#: Punctuation, ASCII symbols, and the ranges that BERT counts as Chinese.
_ALONE = dialects.Tiktoken(
    "[\\p{P}$+<=>^`|~\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df"
    "\U0002a700-\U0002b81f\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f]"
)


class _Normalizer(dict[int, str]):
    """A `str.translate` table that leaves words between spaces.

    A character becomes the first of its decomposition, so a Hangul syllable loses its vowel, and
    an accent that stands on its own stays.
    """

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if not splits.too_new().match(character):
            character = unicodedata.normalize("NFD", character)[0].lower()
            if regex.match(r"\s", character):
                character = " "
            elif _DROPPED.match(character):
                character = ""
            elif split.pieces(_ALONE, character, keep_gaps=False):
                character = f" {character} "
        self[code] = character
        return character


_normalizer = cache(_Normalizer)


class WordPiece:
    """The file marks the first token of a word with `▁`, and those that continue it not at all."""

    def __init__(self, model: Model) -> None:
        if (unknown := model.vocabulary.unknown) is None:
            raise damaged(model.name, "it has no unknown token")
        self._unknown = unknown
        self._ids = model.by_text()
        self._longest = max(map(len, self._ids), default=0)
        described = {
            "type": "WordPiece",
            "vocab": self._ids,
            "unk_token": model.spelled[unknown].decode(errors="replace"),
            "continuing_subword_prefix": "",
            "max_input_chars_per_word": _LONGEST_WORD,
        }
        document = json.dumps({"version": "1.0", "added_tokens": [], "model": described})
        self._library = huggingface.HuggingFace(
            Source(model.name, "huggingface", document.encode())
        )

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        words = [[f"▁{w}" for w in text.translate(_normalizer()).split(" ") if w] for text in texts]
        distinct = {word for row in words for word in row}
        short = [word for word in distinct if len(word) <= _LONGEST_WORD]
        encoded = self._library.encode_batch(short)
        ids = {word: encoded[row].tolist() for row, word in enumerate(short)}
        ids |= {word: self._long_word(word) for word in distinct - ids.keys()}
        return [[id for word in row for id in ids[word]] for row in words]

    def _long_word(self, word: str) -> list[int]:
        ids, start = [], 0
        while start < len(word):
            ends = range(min(start + self._longest, len(word)), start, -1)
            if (end := next((e for e in ends if word[start:e] in self._ids), None)) is None:
                return [self._unknown]
            ids.append(self._ids[word[start:end]])
            start = end
        return ids
