"""A source's members once their files are opened: streams of texts, and the names in them."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from audit.core import files, limits
from audit.core.display import listing
from audit.core.errors import AuditError, first_line
from audit.core.segments import Language
from audit.corpora import languages, prose
from audit.corpora.file import COMPRESSED, File, Text, TextFile, split_name
from audit.corpora.options import Reading
from audit.corpora.records import columns, formats, json
from audit.corpora.records.table import SAMPLE_RECORDS, Found, Layout, Table, columns_in
from audit.corpora.sources.source import Member, Source

_WIDE_ENCODINGS = ("utf_16", "utf_32")


class Part(NamedTuple):
    """A table with its layout, or else plain texts: lines, a whole file or a list."""

    member: Member
    origin: str
    layout: Layout | None = None
    texts: Callable[[], Iterable[Text]] = tuple
    #: The usual spelling of each of a table's labels, by `_label_key`.
    spellings: Mapping[str, str] = {}

    @property
    def is_labelled(self) -> bool:
        """Whether each record names its own language."""
        return bool(self.layout and self.layout.language)

    @property
    def names(self) -> Sequence[str]:
        """Those that are known without reading it."""
        if self.layout:
            return self.layout.roles if self.is_labelled else list(self.layout.texts)
        return [self.member.name]

    def found(self) -> Iterator[Found]:
        if not self.layout:
            name = self.member.name
            return ((name, text, line, "", "", "") for line, text in enumerate(self.texts(), 1))
        spell, found = self.spellings.get, self.layout.found()
        return ((spell(_label_key(f[0]), f[0]), *f[1:]) for f in found) if self.spellings else found


def _label_key(label: str) -> str:
    """Equal for `en`, `EN` and other slips in typing one label."""
    return unicodedata.normalize("NFKC", label).rstrip(".").casefold()


def _document(member: Member, file: File, reading: Reading, alone: bool) -> Part | str:
    """Among source files, one that is compressed is binary unless its name says that it is text."""
    unpack = not member.extra or split_name(file.name)[1] in formats.TEXT
    if not unpack and file.name.lower().endswith(COMPRESSED):
        return "binary"
    is_wide = alone and files.codec_named(reading.encoding or "utf_8").startswith(_WIDE_ENCODINGS)
    with file.opened(unpack) as content:
        stored = content.read(formats.START_BYTES)
        if b"\0" in stored and not (is_wide or stored.startswith(files.BYTE_ORDER_MARKS)):
            return "binary"
        stored += content.read(limits.SEGMENT_BYTES)
    text = formats.text_of(file, stored[: files.HEAD_BYTES], reading.encoding, alone)
    try:
        if text.decoded(stored) is None and member.whole:
            return f"over {limits.SEGMENT_BYTES // limits.MIB} MiB (--unit line has no such limit)"
    except UnicodeError:
        return "not Unicode (--encoding names another encoding)"
    return Part(member, file.name, texts=text.whole if member.whole else text.lines)


def _part(member: Member, source: Source, reading: Reading, alone: bool) -> Part | str:
    """A member opened, or why it is left out."""
    content: File | TextFile | Table | list[Text] = member.content
    if isinstance(content, File):
        if member.whole or (source.is_plain and member.extra):
            return _document(member, content, reading, alone)
        stated = reading.model_copy(update={"read_as": "text"}) if source.is_plain else reading
        content = formats.read(content, stated, partial(columns.is_header, reading), alone)
    if isinstance(content, list):
        return Part(member, repr(member.name), texts=content.copy)
    if isinstance(content, TextFile):
        return Part(member, content.file.name, texts=content.lines)
    if not content.columns:
        raise no_text(content.origin)
    layout = columns.layout_of(content, member.name, reading, source.one_each)
    if layout.wide and content.format == json.FORMAT:  # a language may come after the sample
        content = content._replace(columns=columns_in(content.records(())))
        layout = columns.layout_of(content, member.name, reading, source.one_each)
    return Part(member, content.origin, layout)


def parts_of(source: Source, reading: Reading, alone: bool = True) -> tuple[list[Part], list[str]]:
    """The parts, and warnings of what is left out."""
    parts, left = [], defaultdict(list)
    for member in source.members:
        try:
            part = _part(member, source, reading, alone and len(source.members) == 1)
        except AuditError as error:
            if not member.extra or member.whole:
                raise
            part = f"not understood ({first_line(error)})"
        if isinstance(part, str):
            left[part].append(getattr(member.content, "name", ""))
        else:
            parts.append(part)
    if parts[1:] and not source.is_plain and isinstance(source.members[0].content, File):
        lines = [p for p in parts if not p.member.whole and p.member.name not in reading.languages]
        heads = {p.origin: [t[:200] for t in islice(p.texts(), 100) if t] for p in lines}
        wordless = [origin for origin, head in heads.items() if not prose.is_text(head)]
        if 0 < len(wordless) < len(parts):
            left["numbers or ids (to measure one, name it in --languages)"] = wordless
            parts = [part for part in parts if part.origin not in wordless]
    return parts, [*source.left, *(f"Left out as {why}: {listing(left[why], 6)}." for why in left)]


def no_text(title: str, *causes: str) -> AuditError:
    advice = "\n".join(causes) or "Check that this is the corpus you meant."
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
    labels = [n for part in parts for n in part.spellings.values() if f".{n}" in formats.CODE]
    plain += labels if not all(map(languages.is_well_known, labels)) else []
    roles = {name: Language(name) for name in plain}
    return {name: known for source in sources for name, known in source.described.items()} | roles
