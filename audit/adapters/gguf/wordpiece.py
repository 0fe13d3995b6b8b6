"""The WordPiece of a GGUF file. tokenizers has other rules for words, and limits their length."""

import unicodedata
from collections.abc import Sequence
from functools import cache, partial

from audit.adapters.gguf import bpe, splits
from audit.adapters.gguf.model import Model
from audit.bpe.split import dialects, splitter

_CONTROL, _MARK = r"[\p{Cc}\p{Cf}\p{Co}" "\ufffd]", r"\p{M}"
#: Punctuation, ASCII symbols, and the ranges that BERT counts as Chinese.
_ALONE = (
    "[\\p{P}$+<=>^`|~\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df"
    "\U0002a700-\U0002b81f\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f]"
)


def _is(pattern: str, character: str) -> bool:
    return bool(splitter.pieces(dialects.Tiktoken(pattern), character, keep_gaps=False))


def _normalized(lowers: bool, strips_accents: bool, character: str) -> str:
    """A character as part of a word, or between the spaces that make it a word."""
    if splits.too_new().match(character):
        return character
    if strips_accents:
        # Only the first of its decomposition stays, so a Hangul syllable loses its vowel.
        character = unicodedata.normalize("NFD", character)[0]
    if bpe.SPACES.match(character):
        return " "
    if _is(_CONTROL, character) or (strips_accents and _is(_MARK, character)):
        return ""
    written = bpe.lower(character) if lowers else character
    return f" {written} " if _is(_ALONE, character) else written


class WordPiece:
    """The file marks the first token of a word with `▁`, and those that continue it not at all."""

    def __init__(self, model: Model) -> None:
        self._unknown, self._ids = model.unknown(), model.by_text()
        self._longest = max(map(len, self._ids), default=0)
        lowers = model.flag("normalizer.lowercase", True)
        strips_accents = model.flag("normalizer.strip_accents", lowers)
        self._normalized = cache(partial(_normalized, lowers, strips_accents))

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        rows = ["".join(map(self._normalized, text)).split() for text in texts]
        ids = {word: self._longest_first(f"▁{word}") for word in set().union(*rows)}
        return [[id for word in row for id in ids[word]] for row in rows]

    def _longest_first(self, word: str) -> list[int]:
        ids, start = [], 0
        while start < len(word):
            ends = range(min(start + self._longest, len(word)), start, -1)
            if (end := next((e for e in ends if word[start:e] in self._ids), None)) is None:
                return [self._unknown]
            ids.append(self._ids[word[start:end]])
            start = end
        return ids
