"""Corpora: from a name, a path or a mapping to shards of numbered segments."""

import importlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from audit import files, limits
from audit.catalog import archives, entries, store
from audit.corpora import decoding
from audit.corpora.assembly import Request
from audit.corpora.formats import mapping, text
from audit.corpora.options import Reading
from audit.errors import AuditError, nearest
from audit.progress import QUIET, Progress
from audit.segments import Corpus

__all__ = ["Entry", "Reading", "entries_of", "open_corpus", "texts"]

#: Modules of `formats`, each a `Format`. The first that recognises a path reads it.
FORMATS = (
    "udhr",
    "flores",
    "ntrex",
    "huggingface",
    "table",
    "text",
)
_DEFAULTS = Reading()


class Format(Protocol):
    def recognises(self, path: Path, reading: Reading, /) -> bool: ...

    def read(self, path: Path, request: Request) -> Corpus: ...


def _format(name: str) -> Format:
    return cast(Format, importlib.import_module(f"{__name__}.formats.{name}"))


def _credited(corpus: Corpus, entry: entries.CorpusEntry) -> Corpus:
    return replace(
        corpus,
        title=entry.title,
        citation=entry.citation,
        notes=tuple(filter(None, (entry.caveat, *corpus.notes))),
        provenance={"licence": entry.licence, **corpus.provenance},
    )


def _from_catalog(entry: entries.CorpusEntry, request: Request) -> Corpus:
    with request.progress.stage(f"Getting {entry.title}"):
        folder = store.corpus_folder(entry)
    corpus = _credited(_format(entry.format).read(folder, request), entry)
    pins = {"source": entry.url or entry.wheel or "", "sha256": entry.sha256 or ""}
    return replace(corpus, provenance={k: v for k, v in pins.items() if v} | {**corpus.provenance})


def _from_path(path: Path, request: Request) -> Corpus:
    if path.is_file() and archives.is_archive(path):
        with request.progress.stage(f"Unpacking {request.title}"):
            path = store.unpacked(path)
    with files.os_errors("read", path):
        name = next((n for n in FORMATS if _format(n).recognises(path, request.reading)), None)
    if name:
        corpus = _format(name).read(path, request)
        entry = next((e for e in entries.corpora().values() if e.format == name), None)
        return _credited(corpus, entry) if entry else corpus
    inside = text.contents(path)
    if len(inside) == 1 and not inside[0].is_symlink():  # as an archive wraps its content
        return _from_path(inside[0], request)
    raise AuditError(
        f"{request.title} holds no corpus that we can read.\n"
        "Give a folder with a file for each language, such as eng.txt and pol.txt, or one file."
    )


def _unknown(spec: files.PathLike, path: Path) -> AuditError:
    known = list(entries.corpora())
    with suppress(AuditError):
        known += map(str, text.contents(path.parent))
    return AuditError(
        f"unknown corpus {str(spec)!r}: there is no such file, folder or catalog name."
        f"{nearest(str(spec), known)}\n"
        f"Give a path, hf:DATASET, or one of: {', '.join(entries.corpora())}."
    )


def _open(spec: object, titled: Callable[[str], Request]) -> Corpus:
    if isinstance(spec, Mapping):
        return mapping.read(spec, titled("the given corpus"))
    if not isinstance(spec, str | os.PathLike) or not str(spec).strip():
        raise AuditError(
            f"a corpus cannot be {spec!r:.60}.\n"
            "Give a catalog name, a path, hf:DATASET, or a mapping from language to texts."
        )
    if isinstance(spec, str) and spec in entries.corpora():
        return _from_catalog(entries.corpora()[spec], titled(spec))
    if isinstance(spec, str) and spec.startswith("hf:"):
        from audit.corpora.formats import huggingface

        return huggingface.read_named(spec.removeprefix("hf:"), titled(spec))
    path = decoding.regular_file(files.user_path(spec))
    if not path.exists():
        raise _unknown(spec, path)
    name = path.resolve().name if path.name in ("", "..") else path.name
    return _from_path(path, titled(decoding.as_text(name)))


def open_corpus(
    spec: files.PathLike | Mapping[str, Sequence[str]],
    reading: Reading = _DEFAULTS,
    progress: Progress = QUIET,
    needs_reference: bool = True,
) -> Corpus:
    """A catalog name, a file, a folder, an archive, `hf:DATASET`, or texts by language."""
    corpus = _open(spec, lambda title: Request(title, reading, progress, needs_reference))
    if reading.split and "split" not in corpus.provenance:
        raise AuditError(
            f"{corpus.title} has no splits, so it has no {reading.split!r}.\nLeave out --split."
        )
    return corpus


def texts(corpus: Corpus) -> Iterator[tuple[str, int, str]]:
    """Each segment's language, number and text, streamed in this process."""
    for shard in corpus.shards(4 * limits.MIB):
        for segments in shard.read():
            for number, segment in zip(segments.numbers.tolist(), segments.texts, strict=True):
                yield segments.language, number, segment


class Entry(NamedTuple):
    """One text, and where it stands."""

    #: A language, a role or a kind of file.
    language: str
    text: str
    file: str
    #: From 1: the line on which the text or its record starts, or else the record's row.
    line: int
    #: The column or key that holds it. Empty if the text is the file's own lines.
    column: str = ""


def entries_of(
    specs: Sequence[files.PathLike],
    reading: Reading = _DEFAULTS,
    progress: Progress = QUIET,
    prefers_files: bool = False,
) -> Iterator[Entry]:
    """Every text of these corpora in their files' order, with no alignment. `-` is standard input.

    What is read is told to `progress` before this returns. With `prefers_files`, a source or
    Markdown file and plain text from a pipe are each one text, unless `reading` has a unit.
    """
    unaligned = reading.model_copy(update={"unaligned": True})
    opened = [(str(spec), open_corpus(spec, unaligned, progress)) for spec in specs]
    return (
        Entry(language, text, file, number + 1)
        for file, corpus in opened
        for language, number, text in texts(corpus)
    )
