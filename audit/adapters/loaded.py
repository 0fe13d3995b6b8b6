"""What all tokenizers that are read from another library's file have in common."""

from functools import cached_property
from pathlib import Path

from audit.bpe import export
from audit.bpe.vocabulary import BpeVocabulary, UnsupportedError
from audit.core import files
from audit.core.errors import AuditError, choose
from audit.core.tokenizer import Source, Tokenizer


def damaged(name: str, cause: str) -> AuditError:
    return AuditError(f"{name} is a damaged vocabulary: {cause}.\nGet a fresh copy of the file.")


class LoadedTokenizer(Tokenizer):
    def __init__(self, source: Source) -> None:
        self.name, self.source = source.name, source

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

    def save(self, path: files.PathLike, format: str | None = None) -> None:
        own = self.source.format
        format = _format_for(files.user_path(path), own) if format is None else format
        if format == own != "tiktoken":  # a rank file also needs its sidecar
            return export.write(path, {"": self.source.content})
        convert, bpe = choose("format", format, export.FORMATS), None
        try:
            bpe = self._read_bpe()
            return export.write(path, convert(bpe))
        except UnsupportedError as error:
            reason = error.reason if bpe else f"it uses {error.reason}, which our encoder lacks"
            raise AuditError(
                f"{self.name} cannot be saved in the {format} format: {reason}.\n"
                f"Save it with format={own!r}."
            ) from None


def _format_for(path: Path, own: str) -> str:
    """The format that the file's name asks for, or else the tokenizer's own."""
    is_json = path.suffix == ".json" and own != "tekken"
    return export.usual_format(path) or ("huggingface" if is_json else own)
