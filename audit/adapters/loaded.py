"""What all tokenizers that are read from another library's file have in common."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from audit.adapters.export import formats, transformers_folder
from audit.adapters.folder import ModelFolder
from audit.adapters.runtime import GENERATION_CONFIG, MODEL_CONFIG
from audit.bpe.encode.vocabulary import BpeVocabulary, UnsupportedError
from audit.core import files
from audit.core.errors import AuditError, nearest
from audit.core.tokenizer import FOLDER_FORMAT, Roles, Source, Tokenizer

#: The settings that a new folder keeps, each with the value that transformers takes without it.
_KEPT_SETTINGS = {
    "model_max_length": int(1e30),
    "model_input_names": ["input_ids", "attention_mask"],
    "padding_side": "right",
    "truncation_side": "right",
    "split_special_tokens": False,
}


class DamagedError(AuditError):
    """A file is of a known format, and breaks its rules."""


class ClashError(DamagedError):
    """Two tokens share an id. `clashes` has the tokens of each such id, as the file spells them."""

    clashes: Mapping[int, Sequence[str]] = {}


def damaged(name: str, cause: str) -> DamagedError:
    return DamagedError(f"{name} is a damaged vocabulary: {cause}.\nGet a fresh copy of the file.")


def clash(name: str, ids: Iterable[tuple[str, int]]) -> ClashError:
    """The error for tokens and their ids, of which some are the same."""
    tokens = defaultdict(list)
    for token, id in ids:
        tokens[id].append(token)
    clashes = {id: sharing for id, sharing in tokens.items() if len(sharing) > 1}
    id, (first, second, *_) = next(iter(clashes.items()))
    cause = f"two tokens share an id ({first!r:.40} and {second!r:.40} are both {id})"
    error = ClashError(*damaged(name, cause).args)
    error.clashes = clashes
    return error


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a document of the wrong shape as damaged."""
    try:
        yield
    except KeyError as error:
        raise damaged(name, f"it lacks {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise damaged(name, f"a field has the wrong form ({error})") from None


class LoadedTokenizer(Tokenizer):
    def __init__(self, source: Source) -> None:
        self.name, self.source = source.name, source

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the source is pickled. The rest is read from it again."""
        return type(self), (self.source,)

    def _read_bpe(self) -> BpeVocabulary:
        """Raises `UnsupportedError` with the component that our encoder lacks."""
        raise UnsupportedError(f"the {self.source.format} format")

    @cached_property
    def bpe(self) -> BpeVocabulary:
        try:
            return self._read_bpe()
        except UnsupportedError as error:
            raise AuditError(
                f"our encoder cannot reproduce {self.name}, which uses {error.reason}.\n"
                "Use the official engine."
            ) from None

    def _save(self, path: files.PathLike, format: str | None) -> None:
        own = self.source.format
        format = _format_for(files.user_path(path), own) if format is None else format
        if format == own != "tiktoken":  # a rank file also needs its sidecar
            return formats.write(path, {"": self.source.content})
        if format not in (fitting := list(dict.fromkeys([own, *formats.FORMATS, FOLDER_FORMAT]))):
            raise AuditError(
                f"{self.name} cannot be saved in the {format} format: it is not one that tokaudit "
                f"converts to.{nearest(str(format), fitting)}\nChoose from: {', '.join(fitting)}."
            )
        return formats.write(path, self._exported(formats.FORMATS[format], format))

    def _folder(self, roles: Roles) -> dict[str, bytes]:
        folder = ModelFolder.of(self.source)
        stated = {
            key: value
            for key, usual in _KEPT_SETTINGS.items()
            if (value := folder.settings.get(key, usual)) != usual
        }
        adds = [role for role in ("bos", "eos") if folder.settings.get(f"add_{role}_token")]
        kept = transformers_folder.Kept(stated | folder.named_tokens, folder.chat_templates, adds)
        written = transformers_folder.contents(self._as_tokenizer_json(), roles, kept)
        if not any(roles) and (generation := folder.json(GENERATION_CONFIG)):
            written[GENERATION_CONFIG] = transformers_folder.as_json(generation)
        return written

    @property
    def model_config(self) -> Mapping[str, Any]:
        return ModelFolder.of(self.source).json(MODEL_CONFIG)

    def _as_tokenizer_json(self) -> bytes:
        if self.source.format == "huggingface":
            return self.source.content
        return self._exported(formats.huggingface, FOLDER_FORMAT)[""]

    def _exported(
        self, write: Callable[[BpeVocabulary], formats.Files], format: str
    ) -> formats.Files:
        bpe = None
        try:
            bpe = self._read_bpe()
            return write(bpe)
        except UnsupportedError as error:
            reason = error.reason if bpe else f"it uses {error.reason}, which our encoder lacks"
            raise AuditError(
                f"{self.name} cannot be saved in the {format} format: {reason}.\n"
                f"Save it with format={self.source.format!r}."
            ) from None


def _format_for(path: Path, own: str) -> str:
    """The format that the file's name asks for, or else the tokenizer's own."""
    is_json = path.suffix == ".json" and own != "tekken"
    return formats.usual_format(path) or ("huggingface" if is_json else own)
