"""Finding and reading the tokenizer that a SPEC names."""

import dataclasses
import os
import re
from pathlib import Path

from audit.adapters import gguf, ranks
from audit.adapters.formats import FORMATS
from audit.bpe import patterns
from audit.catalog import entries, hub, store
from audit.catalog.entries import VocabularyEntry
from audit.core import files
from audit.core.errors import AuditError, UnavailableError, nearest
from audit.core.tokenizer import Source

#: What a model's folder or repository may call its tokenizer, best first.
_MODEL_FILES = (
    "tokenizer.json",
    "tekken.json",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
)
_FILE_SUFFIXES = (".json", ".tiktoken", ".model", ".gguf", ".txt", ".bpe")
_GIT_LFS_POINTER = b"version https://git-lfs"
#: Models whose makers publish no tokenizer, by the start of a name in lower case with hyphens.
_UNPUBLISHED = {
    "Claude": r"anthropic|claude|sonnet|haiku|opus(?!-[a-z])",
    "Gemini": r"(google-)?(gemini|bard)",
    "PaLM": r"(google-)?(palm|(text|chat|code)-bison)",
    "Grok 3 and later": r"(x-?ai-)?grok(?!-?[12](?!\d))",
    "Amazon Nova and Titan": r"(amazon-)?(nova|titan)",
}
#: What APIs and routers put before a model's name. Any other owner may have a copy on the hub.
_PROVIDERS = re.compile(
    r"((anthropic|google|gemini|x-?ai|amazon|models|bedrock|vertex[-_]?ai|openrouter)[/:]"
    r"|(us|eu|apac|global)\.)*"
)


def resolve(spec: files.PathLike, pattern: str | None = None, alone: bool = True) -> Source:
    """Find and read a tokenizer. `pattern` is for a rank file that comes without one.

    It also replaces a rank file's own pattern if `alone`, which says that no other SPEC was given.
    """
    if not isinstance(spec, str | os.PathLike) or not os.fspath(spec):
        raise AuditError(f"a tokenizer is given by its name or path, not by {spec!r}.")
    name = os.fspath(spec)
    catalog = entries.vocabularies()
    if isinstance(spec, str) and name in catalog:
        return _from_catalog(name, catalog[name])
    path = files.user_path(name)
    if path.is_file() or _model_file(path):
        source = _from_file(name, _model_file(path) or path, pattern, alone)
        return dataclasses.replace(source, folder=str(path.absolute()) if path.is_dir() else None)
    is_file_name = not isinstance(spec, str) or name.lower().endswith(_FILE_SUFFIXES)
    if not is_file_name and (encoding := _openai_encoding(name)) in catalog:
        return _from_catalog(name, catalog[encoding])
    if path.is_dir():
        raise AuditError(
            f"the folder {name} holds none of {', '.join(_MODEL_FILES)}.\n"
            "Give the path of the tokenizer's own file."
        )
    if not is_file_name and (family := _unpublished(name)):
        raise AuditError(
            f"{name} has no public tokenizer: that of {family} is not published, and another's "
            "count would be wrong.\nAsk the provider's API for the count, or name a tokenizer "
            "from `tokaudit list`."
        )
    if not is_file_name and hub.is_hub_id(name):
        file = hub.first_file(name, _MODEL_FILES)
        source = _from_file(name, file, pattern, alone)
        commit = hub.commit_of(file)
        return dataclasses.replace(source, commit=commit, folder=hub.at_commit(name, commit))
    if is_file_name or os.sep in name:
        raise AuditError(f"there is no file {name}.\nCheck the path.")
    if "," in name:
        raise AuditError(f"unknown tokenizer {name!r}.\nName one at a time, as in -t A -t B.")
    from tiktoken.model import MODEL_TO_ENCODING

    raise AuditError(
        f"unknown tokenizer {name!r}.{nearest(name, [*catalog, *MODEL_TO_ENCODING])}\n"
        "Give a name from `tokaudit list`, an OpenAI model, a hub id (owner/name) or a path."
    )


def _model_file(folder: Path) -> Path | None:
    return next((folder / name for name in _MODEL_FILES if (folder / name).is_file()), None)


def _unpublished(name: str) -> str | None:
    model = re.sub(r"[\s_.:]+", "-", _PROVIDERS.sub("", name.strip().lower(), count=1))
    if "/" in model:
        return None
    fits = (key for key, start in _UNPUBLISHED.items() if re.match(f"({start})(?![a-z])", model))
    return next(fits, None)


def _openai_encoding(model: str) -> str:
    import tiktoken

    try:
        encoding = tiktoken.encoding_name_for_model(model)
    except KeyError:
        return ""
    return "r50k_base" if encoding == "gpt2" else encoding


def _stated(name: str, entry: VocabularyEntry, content: bytes) -> Source:
    pattern = entry.pattern and patterns.resolve(entry.pattern)
    return Source(name, entry.format, content, pattern, entry.special)


def _from_catalog(name: str, entry: VocabularyEntry) -> Source:
    try:
        return _stated(name, entry, files.read_bytes(store.fetch(entry)))
    except UnavailableError as error:
        if name == entry.name:
            raise
        raise UnavailableError(f"{name} uses {entry.name}; {error}") from None


def _from_file(name: str, path: Path, pattern: str | None, alone: bool) -> Source:
    content = gguf.metadata(path, name) or files.read_bytes(path)
    if content.startswith(_GIT_LFS_POINTER):
        raise AuditError(f"{name} is a Git LFS pointer, not the vocabulary.\nRun `git lfs pull`.")
    if content.startswith(files.BYTE_ORDER_MARKS):
        content = files.decode(content, name).encode()
    format = next((key for key, kind in FORMATS.items() if kind.recognise(content)), None)
    if format is None:
        if content.lstrip().startswith(b"{"):
            files.parse_json(files.decode(content, name), name)  # names the damage, if any
        kinds = ", ".join(kind.title for kind in FORMATS.values())
        raise AuditError(
            f"{name} is {'not a vocabulary that tokaudit reads' if content else 'empty'}.\n"
            f"Give one of: {kinds}."
        )
    source = Source(name, format, content)
    if format == "gguf" and pattern is not None:
        return gguf.with_pattern(source, pattern, alone)
    if format != "tiktoken":
        return source
    if isinstance(entry := entries.by_checksum(source.sha256), VocabularyEntry):
        source = _stated(name, entry, content)
    source = ranks.with_sidecar(source, path)
    if pattern is not None and (alone or source.pattern is None):
        return dataclasses.replace(source, pattern=patterns.resolve(pattern))
    if source.pattern is None:
        ranks.parse(source)  # damage is the more useful thing to report
        raise AuditError(
            f"{name} is a rank file, which holds no split pattern, and a guess could give wrong "
            f"ids.\nState it with --pattern (pattern= in Python): {', '.join(patterns.NAMED)}, "
            "or a regular expression."
        )
    return source
