"""Reading a vocabulary file: on its own, or as transformers reads its folder."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from audit.adapters import bare_files, gguf, ranks, runtime
from audit.adapters.bare_files import MERGES, RANKS, USUAL_NAMES, VOCAB, WORDS
from audit.adapters.export.formats import SIDECAR_SUFFIX
from audit.adapters.folder import ModelFolder
from audit.adapters.formats import FORMATS, build
from audit.adapters.loaded import no_split
from audit.adapters.runtime import CONFIG, MODEL_CONFIG, Files, NeedsCodeError
from audit.bpe.split import patterns
from audit.catalog import entries
from audit.catalog.entries import VocabularyEntry
from audit.core import files
from audit.core.errors import AuditError
from audit.core.tokenizer import Runtime, Source

#: A file of another name is the tokenizer if it is the only one.
_OTHER_NAMES = re.compile(r".+\.(tiktoken|gguf)|.+vocab\.json|encoder\.json|tokenizer\.model\.v.+")
#: A vision projector has no vocabulary, and of a model in parts only the first has.
_NO_VOCABULARY = re.compile(r"\..*|.*mmproj.*|.*-(?!00001)\d{5}-of-\d{5}\.gguf")
#: What transformers reads beside a vocabulary. Two classes need a file of their own.
_CONFIGS = (
    *(CONFIG, MODEL_CONFIG, "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"),
    *("entity_vocab.json", "normalizer.json"),
)
_TEMPLATES = "additional_chat_templates"
#: A config may name such a file in `fast_tokenizer_files`, for some versions of transformers.
_VERSIONED = re.compile(r"tokenizer\..+\.json")


class RefusedFolderError(AuditError):
    """transformers fails on a folder whose vocabulary file is sound."""

    #: That file with its own ids.
    alone: Source


def among(names: Collection[str]) -> list[str]:
    """The vocabularies among a folder's files, best first."""
    others = [n for n in sorted(names) if _OTHER_NAMES.fullmatch(n)]
    found = [n for n in (*USUAL_NAMES, *others) if n in names and not _NO_VOCABULARY.fullmatch(n)]
    return [n for n in found if (pair := bare_files.pair_of(n)) is None or pair[1] in names]


def of_entry(name: str, entry: VocabularyEntry, content: bytes) -> Source:
    pattern = entry.pattern and patterns.resolve(entry.pattern)
    source = Source(name, entry.format, content, pattern, entry.special)
    configs = {**FORMATS[entry.format].configs(source), **entry.configs}
    return replace(source, normalizer=entry.normalizer, configs=configs)


def runtime_files(folder: ModelFolder) -> dict[str, bytes]:
    """All of a folder that transformers may read for its tokenizer."""
    versioned = filter(_VERSIONED.fullmatch, folder.names())
    return _configs(folder) | _contents(folder, [*USUAL_NAMES, MERGES, *versioned])


def _is_for_transformers(file: str, folder: ModelFolder) -> bool:
    """llama.cpp runs a GGUF file, and transformers leaves a Tekken file to Mistral's library."""
    if file.endswith(".gguf") or file == "tekken.json":
        return False
    if file in USUAL_NAMES:
        return bool(_configs(folder))
    return folder.file(CONFIG) is not None and bare_files.pair_of(file) is None


def _configs(folder: ModelFolder) -> dict[str, bytes]:
    for name in _CONFIGS:
        if name.endswith(".json"):
            folder.json(name)  # names the damage, if any
    templates = [f"{_TEMPLATES}/{name}" for name in folder.names(_TEMPLATES)]
    return _contents(folder, [*_CONFIGS, *templates])


def _contents(folder: ModelFolder, names: list[str]) -> dict[str, bytes]:
    return {name: content_of(path) for name in names if (path := folder.file(name))}


def content_of(path: Path) -> bytes:
    """A file without what an editor may have added: a byte order mark, or other line ends."""
    content = files.read_bytes(path)
    if content.startswith(files.BYTE_ORDER_MARKS):
        content = files.decode(content, str(path)).encode()
    if path.name.endswith((MERGES, WORDS, ".bpe")):
        lines = [line.rstrip(b" \t") for line in content.splitlines()]
        # In a word list, even an empty line holds an id.
        kept = lines if path.name.endswith(WORDS) else filter(None, lines)
        return b"".join(line + b"\n" for line in kept)
    return content


@dataclass(frozen=True)
class Request:
    """What the user gave: a SPEC, a `--pattern`, and whether this is the only SPEC."""

    name: str
    pattern: str | None = None
    alone: bool = True

    def file(self, path: Path, folder: ModelFolder) -> Source:
        """A file with its own ids. `folder` counts only where the file is no whole tokenizer."""
        name, pair = self.name, bare_files.pair_of(path.name)
        if pair and (vocab := folder.file(pair[0])) and (merges := folder.file(pair[1])):
            halves = {VOCAB: self._vocabulary(vocab), MERGES: self._vocabulary(merges)}
            return self._by_runtime(vocab, folder, _configs(folder) | halves)
        content = gguf.metadata(path, name) or self._vocabulary(path)
        for format, kind in FORMATS.items():
            if kind.recognise(content):
                return self._whole(Source(name, format, content), path, folder)
        if content and bare_files.is_word_list(path.name, content):
            return self._by_runtime(path, folder, _configs(folder) | {WORDS: content})
        if content.lstrip().startswith(b"{"):
            files.parse_json(files.decode(content, name), name)  # names the damage, if any
        raise AuditError(
            f"{name} is {'not a vocabulary that tokaudit reads' if content else 'empty'}.\n"
            "Give a tokenizer.json, a vocab.json with its merges.txt beside it, a vocab.txt, or a "
            "tiktoken, Tekken, SentencePiece, GGUF or tokaudit file."
        )

    def in_folder(self, path: Path, folder: ModelFolder) -> Source:
        """What transformers makes of a folder, whose best vocabulary file is `path`."""
        if not _is_for_transformers(path.name, folder):
            return replace(self.file(path, folder), folder=folder.location)
        content, given = self._vocabulary(path), runtime_files(folder)
        # transformers does not find a rank file under just any name, but can convert it for us.
        if ranks.recognise(content) and (path.name in USUAL_NAMES or self.pattern is not None):
            given = _configs(folder) | {RANKS: content}
        try:
            return self._by_runtime(path, folder, given)
        except AuditError as error:
            if path.name in (VOCAB, WORDS):
                raise
            place = folder.on_hub
            file = f"{place.repository}/{place.path(path.name)}@main" if place else path
            advice = f"{file} for the ids of that file alone, which may not be the model's."
            if ranks.recognise(content):
                raise AuditError(f"{error}\nState a --pattern, or give {advice}") from None
            alone = replace(self.file(path, folder), folder=folder.location)
            if (tokenizer := build(alone)).vocab_size:
                tokenizer.encode("")  # we have plainer words than transformers for a damaged file
            if isinstance(error, NeedsCodeError):
                raise AuditError(f"{error}\nGive {advice}") from None
            refusal = RefusedFolderError(f"{error}\nGive {advice}")
            refusal.alone = alone
            raise refusal from None

    def _by_runtime(self, path: Path, folder: ModelFolder, given: Files) -> Source:
        repository = folder.on_hub.repository if folder.on_hub else ""
        content, settings = bare_files.ask(self.name, given, repository, self.pattern, self.alone)
        asked = Runtime(settings, path.name, files.checksum(path), runtime.checksum(given))
        return Source(self.name, "huggingface", content, folder=folder.location, runtime=asked)

    def _vocabulary(self, path: Path) -> bytes:
        if (content := content_of(path)).startswith(b"version https://git-lfs"):
            raise AuditError(f"{self.name} is only a Git LFS pointer.\nRun `git lfs pull`.")
        return content

    def _whole(self, source: Source, path: Path, folder: ModelFolder) -> Source:
        """Add what the catalog, a sidecar and `--pattern` state of a file."""
        if isinstance(entry := entries.by_checksum(source.sha256), VocabularyEntry):
            source = of_entry(self.name, entry, source.content)
        else:
            source = replace(source, configs=FORMATS[source.format].configs(source))
        if source.format == "gguf" and self.pattern is not None:
            return gguf.with_pattern(source, self.pattern, self.alone)
        if source.format != "tiktoken":
            return source
        if sidecar := folder.file(path.name + SIDECAR_SUFFIX):
            source = ranks.with_sidecar(source, sidecar)
        if self.pattern is not None and (self.alone or source.pattern is None):
            return replace(source, pattern=patterns.resolve(self.pattern))
        if source.pattern is None:
            ranks.parse(source)  # damage is the more useful thing to report
            raise no_split(f"{self.name} is a rank file, which holds no split pattern")
        return source
