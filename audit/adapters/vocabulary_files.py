"""Reading a vocabulary file: on its own, or as transformers reads its folder."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from audit.adapters import bare_files, gguf, ranks, runtime
from audit.adapters.bare_files import MERGES, RANKS, VOCAB, WORDS
from audit.adapters.export.formats import SIDECAR_SUFFIX
from audit.adapters.folder import ModelFolder
from audit.adapters.formats import FORMATS, build
from audit.adapters.loaded import damaged
from audit.adapters.runtime import CONFIG, MODEL_CONFIG, TOKENIZER, Answer, Files, NeedsCodeError
from audit.bpe.split import patterns
from audit.catalog import entries
from audit.catalog.entries import VocabularyEntry
from audit.core import files
from audit.core.errors import AuditError
from audit.core.tokenizer import Runtime, Source

#: What a model's folder or repository may call its tokenizer, best first.
USUAL_NAMES = (
    *(TOKENIZER, "tekken.json"),
    *("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", RANKS),
    *(VOCAB, WORDS, "spm.model", "sentencepiece.model"),
)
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
_GIT_LFS_POINTER = b"version https://git-lfs"


class RefusedFolderError(AuditError):
    """transformers fails on a folder whose vocabulary file is sound."""

    #: That file with its own ids.
    alone: Source


def _check_whole(source: Source) -> None:
    """Name the damage of a file, for which transformers has less plain words."""
    tokenizer = build(source)
    if tokenizer.vocab_size:
        tokenizer.encode("")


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
    templates = [f"{_TEMPLATES}/{name}" for name in folder.names(_TEMPLATES)]
    found = _contents(folder, [*_CONFIGS, *templates])
    for name in found:
        if name.endswith(".json"):
            folder.json(name)  # names the damage, if any
    return found


def _contents(folder: ModelFolder, names: list[str]) -> dict[str, bytes]:
    return {name: content_of(path, folder.read) for name in names if (path := folder.file(name))}


def content_of(path: Path, read: Callable[[Path], bytes] = files.read_bytes) -> bytes:
    """A file without what an editor may have added: a byte order mark, or other line ends."""
    content = read(path)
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
            halves = {
                VOCAB: self._vocabulary(vocab, folder),
                MERGES: self._vocabulary(merges, folder),
            }
            return self._by_runtime(vocab, folder, _configs(folder) | halves)
        content = gguf.metadata(path, name) or self._vocabulary(path, folder)
        format = next((key for key, kind in FORMATS.items() if kind.recognise(content)), None)
        if format is not None:
            return self._whole(Source(name, format, content), path, folder)
        if content and bare_files.is_word_list(path.name, content):
            return self._by_runtime(path, folder, _configs(folder) | {WORDS: content})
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

    def in_folder(self, path: Path, folder: ModelFolder) -> Source:
        """What transformers makes of a folder, whose best vocabulary file is `path`."""
        if not _is_for_transformers(path.name, folder):
            return replace(self.file(path, folder), folder=folder.location)
        content, given = self._vocabulary(path, folder), runtime_files(folder)
        # transformers does not find a rank file under just any name, but can convert it for us.
        if ranks.recognise(content) and (path.name in USUAL_NAMES or self.pattern is not None):
            given = _configs(folder) | {RANKS: content}
        try:
            return self._by_runtime(path, folder, given)
        except AuditError as error:
            if path.name in (VOCAB, WORDS):
                raise
            way_out = f"{self._spec_of(path, folder)} for the ids of that file alone"
            if ranks.recognise(content):
                way_out = f"State its split with --pattern, or give {way_out}."
                raise type(error)(f"{error}\n{way_out}") from None
            alone = replace(self.file(path, folder), folder=folder.location)
            _check_whole(alone)
            message = f"{error}\nGive {way_out}, which may not be the model's."
            if isinstance(error, NeedsCodeError):
                raise NeedsCodeError(message) from None
            refusal = RefusedFolderError(message)
            refusal.alone = alone
            raise refusal from None

    def _spec_of(self, path: Path, folder: ModelFolder) -> str:
        if place := folder.on_hub:
            return f"{place.repository}/{place.path(path.name)}@main"
        named = files.user_path(self.name).absolute()
        return (Path(self.name) / path.relative_to(named)).as_posix()

    def _by_runtime(self, path: Path, folder: ModelFolder, given: Files) -> Source:
        checksum = runtime.checksum(given)
        answer = self._answer(given, folder.on_hub.repository if folder.on_hub else "", checksum)
        asked = Runtime(answer.settings, path.name, files.sha256(folder.read(path)), checksum)
        return Source(
            self.name, "huggingface", answer.content, folder=folder.location, runtime=asked
        )

    def _answer(self, given: Files, repository: str, checksum: str) -> Answer:
        held = given.keys() & {*USUAL_NAMES}
        if held == {VOCAB} and not re.search(rb"(?m)^(?!#version).", given[MERGES]):
            raise damaged(self.name, "its list of merges is empty")
        pattern = self.pattern if held in ({VOCAB}, {RANKS}) else None
        if pattern is not None and self.alone:
            return bare_files.with_pattern(self.name, given, patterns.resolve(pattern))
        try:
            return runtime.ask(self.name, given, repository, checksum)
        except AuditError as error:
            if pattern is not None:
                return bare_files.with_pattern(self.name, given, patterns.resolve(pattern))
            if held not in ({VOCAB}, {WORDS}):
                raise
            if isinstance(error, NeedsCodeError) or bare_files.selects_a_class(given):
                split = ", or state its split with --pattern" if VOCAB in held else ""
                raise type(error)(f"{error}\nGive the model's tokenizer.json{split}.") from None
        return bare_files.with_evident_class(self.name, given)

    def _vocabulary(self, path: Path, folder: ModelFolder) -> bytes:
        content = content_of(path, folder.read)
        if content.startswith(_GIT_LFS_POINTER):
            cause = f"{self.name} is a Git LFS pointer, not the vocabulary."
            raise AuditError(f"{cause}\nRun `git lfs pull`.")
        return content

    def _whole(self, source: Source, path: Path, folder: ModelFolder) -> Source:
        if isinstance(entry := entries.by_checksum(source.sha256), VocabularyEntry):
            source = of_entry(self.name, entry, source.content)
        else:
            source = replace(source, configs=FORMATS[source.format].configs(source))
        if source.format == "gguf" and self.pattern is not None:
            return gguf.with_pattern(source, self.pattern, self.alone)
        return self._ranks(source, path, folder) if source.format == "tiktoken" else source

    def _ranks(self, source: Source, path: Path, folder: ModelFolder) -> Source:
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
