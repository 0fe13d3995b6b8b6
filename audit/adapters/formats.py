"""The registry of vocabulary formats, and building a tokenizer from one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

from audit.adapters import gguf, huggingface, ranks, renumbering, sentencepiece, tekken
from audit.adapters.folder import ModelFolder
from audit.adapters.loaded import LoadedTokenizer
from audit.bpe import model_file
from audit.bpe.encoder import OwnTokenizer
from audit.bpe.model import Model
from audit.bpe.transformers_folder import Kept
from audit.core.errors import AuditError, choose
from audit.core.tokenizer import Source, Tokenizer


@dataclass(frozen=True)
class Format:
    """One kind of vocabulary file."""

    title: str
    #: Whether a file's content is of this kind. A damaged file may still be recognised.
    recognise: Callable[[bytes], bool]
    official: Callable[[Source], Tokenizer]
    own: Callable[[Source], OwnTokenizer] | None = None


FORMATS = {
    "tokaudit": Format(
        "a tokaudit model", model_file.recognise, Model.from_source, Model.from_source
    ),
    "tekken": Format("a Tekken file", tekken.recognise, tekken.official, tekken.own),
    "huggingface": Format(
        "a tokenizer.json", huggingface.recognise, huggingface.HuggingFace, huggingface.OwnBpe
    ),
    "gguf": Format("a GGUF file", gguf.recognise, gguf.official, gguf.own),
    "tiktoken": Format("a tiktoken rank file", ranks.recognise, ranks.Tiktoken, ranks.OwnRanks),
    "sentencepiece": Format(
        "a SentencePiece model", sentencepiece.recognise, renumbering.official, renumbering.own
    ),
}
_KEPT_SETTINGS = ("model_max_length", "model_input_names", "padding_side", "truncation_side")
# Each tokenizer under its other engine, or why ours cannot run it.
_own_twins: WeakKeyDictionary[Tokenizer, OwnTokenizer | str] = WeakKeyDictionary()
_official_twins: WeakKeyDictionary[Tokenizer, Tokenizer] = WeakKeyDictionary()
ENGINES = {"official": "the publisher's library", "own": "our encoder"}


def build(source: Source, engine: str = "official") -> Tokenizer:
    """A tokenizer for `source`. Its file is parsed on first use."""
    choose("engine", engine, ENGINES)
    built = FORMATS[source.format].official(source) if engine == "official" else _own(source)
    if isinstance(built, LoadedTokenizer):
        built.kept = partial(_kept, source)
    return built


def _kept(source: Source) -> Kept:
    """Settings that would change the ids are already part of the source."""
    folder = ModelFolder.of(source)
    stated = {key: folder.settings[key] for key in _KEPT_SETTINGS if key in folder.settings}
    if folder.tokenizer_class.name in ("Llama", "Gemma"):
        stated.setdefault("padding_side", "left")
    adds_bos = folder.settings.get("add_bos_token", folder.tokenizer_class.name == "Llama")
    is_asked = bool(adds_bos) and folder.file("tokenizer.json") is None
    return Kept(stated | folder.named_tokens, folder.chat_templates, is_asked)


def _own(source: Source) -> OwnTokenizer:
    kind = FORMATS[source.format]
    if kind.own is None:
        raise AuditError(
            f"our encoder cannot reproduce {source.name}, which is {kind.title}.\n"
            "Use the official engine."
        )
    return kind.own(source)


def own_engine(tokenizer: Tokenizer) -> OwnTokenizer:
    """The same tokenizer under our encoder, or an error that says why that cannot run it."""
    if isinstance(tokenizer, OwnTokenizer):
        tokenizer.encode("")  # parses the file
        return tokenizer
    if tokenizer not in _own_twins:
        try:
            _own_twins[tokenizer] = own_engine(_own(tokenizer.source))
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
