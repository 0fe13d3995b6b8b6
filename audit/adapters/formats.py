"""The registry of vocabulary formats, and building a tokenizer from one."""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from audit.adapters import gguf, huggingface, model_file, ranks, sentencepiece
from audit.adapters.model import Model
from audit.adapters.sentencepiece import OwnSentencePiece, SentencePiece
from audit.bpe.encode.encoder import OwnTokenizer
from audit.core.errors import AuditError, choose
from audit.core.tokenizer import Configs, Source, Tokenizer


@dataclass(frozen=True)
class Format:
    """One kind of vocabulary file."""

    #: Whether a file's content is of this kind. A damaged file may still be recognised.
    recognise: Callable[[bytes], bool]
    official: Callable[[Source], Tokenizer]
    own: Callable[[Source], OwnTokenizer]
    #: What the file states of its named tokens and templates.
    configs: Callable[[Source], Configs] = lambda source: {}


FORMATS = {
    "tokaudit": Format(model_file.recognise, Model.from_source, Model.from_source),
    "tekken": Format(ranks.is_tekken, ranks.Tiktoken, ranks.OwnRanks, ranks.tekken_configs),
    "huggingface": Format(huggingface.recognise, huggingface.HuggingFace, huggingface.OwnBpe),
    "gguf": Format(gguf.recognise, gguf.official, gguf.own, gguf.configs),
    "tiktoken": Format(ranks.recognise, ranks.Tiktoken, ranks.OwnRanks),
    "sentencepiece": Format(
        sentencepiece.recognise, SentencePiece, OwnSentencePiece, sentencepiece.configs
    ),
}
# Each tokenizer under its other engine, or why ours cannot run it.
_own_twins: WeakKeyDictionary[Tokenizer, OwnTokenizer | str] = WeakKeyDictionary()
_official_twins: WeakKeyDictionary[Tokenizer, Tokenizer] = WeakKeyDictionary()
ENGINES = {"official": "the publisher's library", "own": "our encoder"}


def build(source: Source, engine: str = "official") -> Tokenizer:
    """A tokenizer for `source`. Its file is parsed on first use."""
    choose("engine", engine, ENGINES)
    kind = FORMATS[source.format]
    return kind.official(source) if engine == "official" else kind.own(source)


def own_engine(tokenizer: Tokenizer) -> OwnTokenizer:
    """The same tokenizer under our encoder, or an error that says why that cannot run it."""
    if isinstance(tokenizer, OwnTokenizer):
        tokenizer.encode("")  # parses the file
        return tokenizer
    if tokenizer not in _own_twins:
        try:
            _own_twins[tokenizer] = own_engine(build(tokenizer.source, "own"))
        except AuditError as error:
            _own_twins[tokenizer] = str(error)
            raise
    if isinstance(own := _own_twins[tokenizer], str):
        raise AuditError(own)
    return own


def official_engine(tokenizer: Tokenizer) -> Tokenizer:
    """The same tokenizer under its publisher's library, if it has one."""
    if not isinstance(tokenizer, OwnTokenizer) or tokenizer.source.format in ("tokaudit", "gguf"):
        return tokenizer
    if tokenizer not in _official_twins:
        _official_twins[tokenizer] = build(tokenizer.source)
    return _official_twins[tokenizer]
