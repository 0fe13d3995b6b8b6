"""Reading a vocabulary file: on its own, or as the model of its folder does."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from audit.adapters import added_tokens, gguf, ranks, renumbering, slow_files
from audit.adapters.classes import TokenizerClass
from audit.adapters.folder import ModelFolder
from audit.adapters.formats import FORMATS
from audit.adapters.loaded import DamagedError
from audit.adapters.tokenizer_json import Json
from audit.bpe import patterns
from audit.bpe.export import SIDECAR_SUFFIX
from audit.catalog import entries
from audit.catalog.entries import VocabularyEntry
from audit.core import files
from audit.core.errors import AuditError, AuditWarning, UnavailableError
from audit.core.tokenizer import Source

#: What a model's folder or repository may call its tokenizer, best first.
USUAL_NAMES = (
    *("tokenizer.json", "tekken.json"),
    *("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "tiktoken.model"),
    *("vocab.json", "vocab.txt", "spm.model", "sentencepiece.model"),
)
#: A file of another name is the tokenizer if it is the only one.
_OTHER_NAMES = re.compile(r".+\.(tiktoken|gguf)|.+vocab\.json|encoder\.json|tokenizer\.model\.v.+")
#: A vision projector has no vocabulary, and of a model in parts only the first has.
_NO_VOCABULARY = re.compile(r"\..*|.*mmproj.*|.*-(?!00001)\d{5}-of-\d{5}\.gguf")
_GIT_LFS_POINTER = b"version https://git-lfs"


def among(names: Collection[str]) -> list[str]:
    """The vocabularies among a folder's files, best first."""
    others = [n for n in sorted(names) if _OTHER_NAMES.fullmatch(n)]
    found = [n for n in (*USUAL_NAMES, *others) if n in names and not _NO_VOCABULARY.fullmatch(n)]
    return [n for n in found if (pair := slow_files.pair_of(n)) is None or pair[1] in names]


def vocabularies(source: Source) -> dict[str, Source]:
    """Each vocabulary of a tokenizer's folder by its file's name, as the model would number it.

    GGUF files are left out, and so is any file whose ids in the model cannot be known.
    """
    folder, found = ModelFolder(source.folder), {}
    for name in among(folder.names()):
        if name.endswith(".gguf") or (path := folder.file(name)) is None:
            continue
        with warnings.catch_warnings(record=True) as doubts:
            warnings.simplefilter("always", AuditWarning)
            try:
                read = Request(name, source.pattern, alone=False).in_folder(path, folder)
            except (DamagedError, UnavailableError):
                raise
            except AuditError:
                continue
        if read.format != "sentencepiece" or not any(d.category is AuditWarning for d in doubts):
            found[name] = replace(read, commit=source.commit)
    return found


def of_entry(name: str, entry: VocabularyEntry, content: bytes) -> Source:
    pattern = entry.pattern and patterns.resolve(entry.pattern)
    return Source(name, entry.format, content, pattern, entry.special, normalizer=entry.normalizer)


@dataclass(frozen=True)
class Request:
    """What the user gave: a SPEC, a `--pattern`, and whether this is the only SPEC."""

    name: str
    pattern: str | None = None
    alone: bool = True

    def file(self, path: Path, folder: ModelFolder) -> Source:
        """A file that was named itself. `folder` counts only where the file is no whole."""
        source = self._read(path, folder)
        if source.format == "sentencepiece":
            try:
                renumbering.warn_if_renumbered(source, path.name, folder)
            except AuditError:  # a damaged config is no fault of this file
                renumbering.warn_if_renumbered(source, path.name, ModelFolder(None))
        return source

    def in_folder(self, path: Path, folder: ModelFolder) -> Source:
        """A folder's vocabulary, with all that its configs add."""
        source = self._read(path, folder)
        if source.folder:
            return source
        if source.format == "huggingface":
            source = added_tokens.merged(source, folder)
        elif source.format == "sentencepiece":
            source = renumbering.in_folder(source, path.name, folder)
        elif source.format in ("tiktoken", "tekken"):
            source = replace(source, added=tuple(folder.added_tokens))
        return replace(source, folder=folder.location)

    def _read(self, path: Path, folder: ModelFolder) -> Source:
        name, pair = self.name, slow_files.pair_of(path.name)
        if pair and (vocab := folder.file(pair[0])) and (merges := folder.file(pair[1])):
            return self._pair(vocab, merges, folder)
        content = gguf.metadata(path, name) or self._content(path)
        format = next((key for key, kind in FORMATS.items() if kind.recognise(content)), None)
        if format == "tiktoken":
            return self._ranks(Source(name, format, content), path, folder)
        if format == "gguf" and self.pattern is not None:
            return gguf.with_pattern(Source(name, format, content), self.pattern, self.alone)
        if format is not None:
            return Source(name, format, content)
        if content and slow_files.is_word_list(path.name, content):
            text = files.decode(content, name)
            return self._converted(*slow_files.word_piece(name, text, folder), folder)
        if content.lstrip().startswith(b"{"):
            files.parse_json(files.decode(content, name), name)  # names the damage, if any
        if content and pair:
            raise AuditError(
                f"{name} is half of a vocabulary: {pair[path.name == pair[0]]} is not beside it.\n"
                "Put the two in one folder, or give the model's tokenizer.json."
            )
        kinds = ", ".join(kind.title for kind in FORMATS.values())
        raise AuditError(
            f"{name} is {'not a vocabulary that tokaudit reads' if content else 'empty'}.\n"
            f"Give one of: {kinds}, a vocab.txt, a vocab.json with its merges.txt."
        )

    def _content(self, path: Path) -> bytes:
        content = files.read_bytes(path)
        if content.startswith(_GIT_LFS_POINTER):
            cause = f"{self.name} is a Git LFS pointer, not the vocabulary."
            raise AuditError(f"{cause}\nRun `git lfs pull`.")
        if content.startswith(files.BYTE_ORDER_MARKS):
            return files.decode(content, self.name).encode()
        return content

    def _pair(self, vocab: Path, merges: Path, folder: ModelFolder) -> Source:
        listed, text = (files.decode(self._content(file), str(file)) for file in (vocab, merges))
        applies = self.pattern is not None and (self.alone or not folder.tokenizer_class.reads)
        pattern = patterns.resolve(self.pattern or "") if applies else None
        ids = files.parse_json(listed, str(vocab))
        read = slow_files.byte_level(self.name, ids, text, folder, pattern)
        return self._converted(*read, folder)

    def _converted(self, document: Json, kind: TokenizerClass, folder: ModelFolder) -> Source:
        defaults = [text for role, text in kind.named_tokens.items() if role not in folder.settings]
        added_tokens.add(document, folder, defaults)
        return Source(self.name, "huggingface", added_tokens.dump(document), folder=folder.location)

    def _ranks(self, source: Source, path: Path, folder: ModelFolder) -> Source:
        if isinstance(entry := entries.by_checksum(source.sha256), VocabularyEntry):
            source = of_entry(self.name, entry, source.content)
        if sidecar := folder.file(path.name + SIDECAR_SUFFIX):
            source = ranks.with_sidecar(source, path, sidecar)
        if self.pattern is not None and (self.alone or source.pattern is None):
            return replace(source, pattern=patterns.resolve(self.pattern))
        if source.pattern is None:
            ranks.parse(source)  # damage is the more useful thing to report
            raise AuditError(
                f"{self.name} is a rank file, which holds no split pattern, and a guess could give "
                f"wrong ids.\nState it with --pattern (pattern= in Python): "
                f"{', '.join(patterns.NAMED)}, or a regular expression."
            )
        return source
