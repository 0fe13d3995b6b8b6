"""The registry of vocabulary formats, and building a tokenizer from one."""

from collections.abc import Callable
from dataclasses import dataclass

from audit.adapters import byte_level, gguf, huggingface, ranks, sentencepiece, tekken
from audit.bpe import model_file
from audit.bpe.encoder import OwnTokenizer
from audit.bpe.model import Model
from audit.core.errors import AuditError, choose
from audit.core.tokenizer import Source, Tokenizer


@dataclass(frozen=True)
class Format:
    """One kind of vocabulary file."""

    title: str
    #: Whether a file's content is of this kind. A damaged file may still be recognised.
    recognise: Callable[[bytes], bool]
    official: Callable[[Source], Tokenizer]
    own: Callable[[Source], Tokenizer] | None = None


FORMATS = {
    "tokaudit": Format(
        "a tokaudit model", model_file.recognise, Model.from_source, Model.from_source
    ),
    "tekken": Format("a Tekken file", tekken.recognise, tekken.official, tekken.own),
    "huggingface": Format(
        "a tokenizer.json", huggingface.recognise, huggingface.HuggingFace, byte_level.OwnByteLevel
    ),
    "gguf": Format("a GGUF file", gguf.recognise, gguf.Gguf),
    "tiktoken": Format("a tiktoken rank file", ranks.recognise, ranks.Tiktoken, ranks.OwnRanks),
    "sentencepiece": Format(
        "a SentencePiece model", sentencepiece.recognise, sentencepiece.SentencePiece
    ),
}
ENGINES = {"official": "the publisher's library", "own": "our encoder"}


def build(source: Source, engine: str = "official") -> Tokenizer:
    """A tokenizer for `source`. Its file is parsed on first use."""
    choose("engine", engine, ENGINES)
    kind = FORMATS[source.format]
    if engine == "official":
        return kind.official(source)
    if kind.own is None:
        raise AuditError(
            f"our encoder cannot reproduce {source.name}, which is {kind.title}.\n"
            "Use the official engine."
        )
    return kind.own(source)


def reproduced(tokenizer: Tokenizer) -> OwnTokenizer | None:
    """The same tokenizer under our encoder, where that can reproduce it."""
    try:
        own = tokenizer if isinstance(tokenizer, OwnTokenizer) else build(tokenizer.source, "own")
        return own if isinstance(own, OwnTokenizer) and own.rules else None
    except AuditError:
        return None
