"""Whether two tokenizers make the same text of the same tokens."""

from collections.abc import Sequence

from audit.core.errors import AuditError, first_line
from audit.core.tokenizer import Tokenizer
from audit.verifying.sides import Failed


class Decoders:
    """Two files of one format under one library must decode alike, to the character.

    Libraries have habits of their own, which are no fault of a file: they spell the unknown token
    differently, and some take off the spaces that encoding added, while our decoder never does.
    """

    def __init__(self, a: Tokenizer, b: Tokenizer) -> None:
        self._both = a, b
        self._is_exact = (a.source.format, a.implementation) == (b.source.format, b.implementation)
        spelled = [b"".join(map(each.token_bytes, each.encode("a."))) for each in self._both]
        self._pads_words = any(b" " in text.strip() for text in spelled)
        self._pads_start = any(text.startswith(b" ") for text in spelled)

    def decoded(self, ids: Sequence[list[int]]) -> list[str | Failed]:
        return [_decoded(each, own) for each, own in zip(self._both, ids, strict=True)]

    def differ(self, ids: Sequence[list[int]]) -> bool:
        """`ids` has each side's ids for the same tokens."""
        a, b = self.decoded(ids)
        if a == b:
            return False
        if self._is_exact or isinstance(a, Failed) or isinstance(b, Failed):
            return True
        if any(each.vocabulary.unknown in own for each, own in zip(self._both, ids, strict=True)):
            return False
        if self._pads_words:
            return a.replace(" ", "") != b.replace(" ", "")
        return not self._pads_start or a.lstrip(" ") != b.lstrip(" ")


def _decoded(tokenizer: Tokenizer, ids: list[int]) -> str | Failed:
    try:
        return tokenizer.decode(ids)
    except AuditError as error:
        return Failed(first_line(error))
