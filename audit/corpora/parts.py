"""A source's members once their files are opened: streams of texts, and the names in them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from audit.core import files
from audit.core.display import listing
from audit.core.errors import AuditError
from audit.core.segments import Language
from audit.corpora import columns, languages, prose
from audit.corpora.file import COMPRESSED, File, TextFile, split_name
from audit.corpora.formats import detect, json, notebook
from audit.corpora.options import Reading, Request
from audit.corpora.sources.source import Member, Source
from audit.corpora.table import SAMPLE_RECORDS, Found, Layout, Table, columns_in

_CHECK = "Check that this is the corpus you meant."
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")


class Part(NamedTuple):
    """A table with its layout, or else plain texts: lines, a whole file or a list."""

    member: Member
    origin: str
    layout: Layout | None = None
    plain: TextFile | Sequence[str] = ()
    #: The usual spelling of each of a table's labels, by `_label_key`.
    spellings: Mapping[str, str] = {}
    #: Whether all of it goes by its member's name, as `NAME=CORPUS` asks.
    is_renamed: bool = False

    @property
    def is_labelled(self) -> bool:
        """Whether each record names its own language."""
        return bool(self.layout and self.layout.language and not self.is_renamed)

    @property
    def names(self) -> Sequence[str]:
        """Those that are known without reading it."""
        if self.layout and not self.is_renamed:
            return self.layout.roles if self.is_labelled else list(self.layout.texts)
        return [self.member.name]

    def texts(self) -> Iterable[str]:
        if not isinstance(self.plain, TextFile):
            return self.plain
        return [self.plain.whole()] if self.member.whole else self.plain.lines()

    def found(self) -> Iterator[Found]:
        if not self.layout:
            name = self.member.name
            return ((name, text, line, "", "", "") for line, text in enumerate(self.texts(), 1))
        if self.is_renamed:
            return ((self.member.name, *found[1:]) for found in self.layout.found())
        spell, found = self.spellings.get, self.layout.found()
        return ((spell(_label_key(f[0]), f[0]), *f[1:]) for f in found) if self.spellings else found


def _label_key(label: str) -> str:
    """Equal for `en`, `EN` and other slips in typing one label."""
    return unicodedata.normalize("NFKC", label).rstrip(".").casefold()


def _document(member: Member, file: File, reading: Reading, alone: bool) -> Part | None:
    """`None` for a binary file. A compressed one is binary, unless its name says otherwise."""
    suffix = split_name(file.name)[1]
    unpack = not member.extra or suffix in detect.TEXT
    if not unpack and file.name.lower().endswith(COMPRESSED):
        return None
    with file.opened(unpack) as content:
        head = content.read(detect.START_BYTES)
        has_zero = b"\0" in head and not head.startswith(files.BYTE_ORDER_MARKS)
        if has_zero and not (alone and reading.encoding) and suffix not in detect.WRITTEN:
            return None
        head += content.read(files.HEAD_BYTES)
    text = detect.text_of(file, head[: files.HEAD_BYTES], reading.encoding, alone)
    start = head[: detect.START_BYTES]
    if _CONTROL_BYTE.search(start) and "\ufffd" in start.decode(text.encoding, "replace")[:-1]:
        return None
    return Part(member, file.name, plain=text)


def _table(member: Member, table: Table, source: Source, reading: Reading) -> Part:
    member = member._replace(name=table.name or member.name)
    if table.is_extra:
        return Part(member._replace(extra=True), table.origin, Layout(table, {table.name: "text"}))
    layout = columns.layout_of(table, member.name, reading, source.one_each)
    if layout.wide and table.format == json.FORMAT:  # a language may come after the sample
        table = table._replace(columns=columns_in(table.records(())))
        layout = columns.layout_of(table, member.name, reading, source.one_each)
    return Part(member, table.origin, layout)


def _opened(member: Member, source: Source, request: Request, alone: bool) -> list[Part]:
    """Nothing, if it is binary."""
    content, reading = member.content, request.reading
    if isinstance(content, list):
        return [Part(member, repr(member.name), plain=content)]
    if isinstance(content, Layout):
        return [Part(member, content.table.origin, content)]
    if isinstance(content, Table):
        return [_table(member, content, source, reading)]
    is_notebook = split_name(content.name)[1] == ".ipynb" and not reading.read_as
    if member.whole or (source.is_plain and member.extra) or is_notebook:
        document = _document(member, content, reading, alone)
        if document and is_notebook and reading.unit != "file":
            assert isinstance(document.plain, TextFile)
            cells = notebook.layout(document.plain, member.name)
            return [Part(member._replace(whole=False), content.name, cells)]
        return [document] if document else []
    stated = reading.model_copy(update={"read_as": "text"}) if source.is_plain else reading
    read = detect.read(content, stated, partial(columns.is_header, reading), alone)
    if isinstance(read, TextFile):
        whole = request.for_total and not reading.unit and not source.is_parallel
        return [Part(member._replace(whole=whole), content.name, plain=read)]
    if not any(table.columns for table in read):
        raise columns.NoTextError(f"{content.name} holds no text.\n{_CHECK}")
    return [_table(member, table, source, reading) for table in read]


def _is_wordless(part: Part, request: Request) -> bool:
    """Whether a file beside the texts holds ids or numbers."""
    if not isinstance(part.plain, TextFile) or part.member.name in request.reading.languages:
        return False
    suffix = split_name(part.origin)[1]
    is_source = part.member.name == suffix and suffix in detect.CODE
    is_counted = suffix in detect.TEXT or (part.member.extra and suffix != ".ids")
    if is_source or (request.for_total and is_counted):
        return False
    head = [piece[:200] for piece in islice(part.plain.pieces(), 100) if piece.strip()]
    if part.member.extra:
        return bool(head) and not any(prose.is_text([line]) for line in head)
    return not prose.is_text(head)


def parts_of(source: Source, request: Request, alone: bool) -> tuple[list[Part], list[str]]:
    """The parts, and warnings of the files that hold no text."""
    parts, left = list[Part](), defaultdict(list)
    for member in source.members:
        name = getattr(member.content, "name", member.name)
        try:
            own = _opened(member, source, request, alone and len(source.members) == 1)
        except columns.NoTextError:
            if not member.extra:
                raise
            left["tables without text"].append(name)
            continue
        except AuditError:
            if not member.extra or member.whole or split_name(name)[1] != ".json":
                raise
            # Beside other text, JSON that holds no records is a source file.
            own = _opened(member._replace(name=".json", whole=True), source, request, False)
        parts += own
        if not own:
            left["binary"].append(name)
    if len(parts) > 1 and not source.is_plain:
        wordless = [part.origin for part in parts if _is_wordless(part, request)]
        if 0 < len(wordless) < len(parts):
            left["numbers or ids (to measure one, name it in --languages)"] = wordless
            parts = [part for part in parts if part.origin not in wordless]
    return parts, [*source.left, *(f"Left out as {why}: {listing(left[why], 6)}." for why in left)]


def no_text(title: str, *causes: str) -> AuditError:
    advice = "\n".join(causes) or _CHECK
    return AuditError(f"{title} holds no text.\n{advice}")


def surveyed(parts: Sequence[Part], in_full: bool) -> tuple[list[Part], list[str]]:
    """Find the names, in all records or the first ones, and settle how each is spelled."""
    labelled = [part for part in parts if part.is_labelled and not part.names]
    is_flores = any(part.layout and part.layout.language[1:] for part in labelled)
    most = None if in_full or is_flores else SAMPLE_RECORDS
    uses = Counter(found[0] for part in labelled for found in islice(part.found(), most))
    spellings = dict.fromkeys(map(_label_key, uses), "")
    spellings |= {_label_key(label): label for label, _ in reversed(uses.most_common())}
    if is_flores:  # as FLORES+ names its files: with the Glottocode only where it is needed
        full = {key: label.split("_", 3) for key, label in spellings.items()}
        short = {key: [*tags[:2], *tags[3:]] for key, tags in full.items()}
        names = {k: full[k] if list(short.values()).count(t) > 1 else t for k, t in short.items()}
        spellings = {key: "_".join(filter(None, tags)) for key, tags in names.items()}
    found = dict.fromkeys([*(name for part in parts for name in part.names), *spellings.values()])
    return [p._replace(spellings=spellings) if p.is_labelled else p for p in parts], list(found)


def chosen(parts: Iterable[Part], names: Iterable[str]) -> list[Part]:
    """Those that may hold one of these names."""
    wanted = set(names)
    return [p for p in parts if wanted and (p.is_labelled or not wanted.isdisjoint(p.names))]


def described(sources: Iterable[Source], parts: Sequence[Part]) -> dict[str, Language]:
    """What the sources say of their names; and a role is no language, whatever it spells."""
    plain = [role for part in parts if part.layout for role in part.layout.roles]
    # Beside `py`, the labels `ts` and `cs` are no Tsonga and Czech.
    labels = [n for part in parts for n in part.spellings.values() if f".{n}" in detect.CODE]
    plain += labels if not all(map(languages.is_well_known, labels)) else []
    roles = {name: Language(name) for name in plain}
    return {name: known for source in sources for name, known in source.described.items()} | roles
