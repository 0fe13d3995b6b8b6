"""The strings of a localisation file, each under the key that its translations share."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from audit.core import limits
from audit.core.errors import library_errors
from audit.corpora import prose
from audit.corpora.file import File
from audit.corpora.formats import xml

Key = tuple[str, ...]


class String(NamedTuple):
    key: Key
    text: str
    #: Where the file states it.
    language: str = ""
    #: Whether it is the original that a bilingual file holds beside the translation.
    is_source: bool = False


# Where a string stands beside its description, as in a browser extension or FormatJS.
_MESSAGE_KEYS = ("message", "defaultMessage", "string")
_ABOUT_MESSAGE = {"description", "placeholders", "context", "developer_comment", "id"}
_TOO_DEEP = f"it nests more than {limits.JSON_DEPTH} levels deep"
_NO_STRING = re.compile(r"true|false|null|~|[-+]?[\d.]+")
_DECLARED = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)|Content-Type:[^"]*charset=([\w-]+)""")
# Up to 50 lines, of which one that ends in a backslash goes on in the next.
_PROPERTIES_BLOCK = re.compile(r"(?s)(?:(?:[^\\\n]++|\\.)*+\n){1,50}")
# polib ends a line at each of these, so noncharacters stand in for them while it reads.
_SEPARATORS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_STAND_INS = "".join(chr(0xFDD0 + at) for at in range(len(_SEPARATORS)))
_HIDE, _RESTORE = str.maketrans(_SEPARATORS, _STAND_INS), str.maketrans(_STAND_INS, _SEPARATORS)


def in_tree(value: Any, key: Key = ()) -> Iterator[String]:
    """The strings of parsed JSON. A key that starts with `@` describes the others."""
    if len(key) > limits.JSON_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, str):
        yield String(key, value)
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from in_tree(item, (*key, str(at)))
    elif isinstance(value, dict):
        for name, item in value.items():
            if not name.startswith(("@", "$schema")):
                yield from in_tree(item, (*key, name))


def is_described(value: Any) -> bool:
    """Whether this is a message with its description."""
    return isinstance(value, dict) and any(
        isinstance(value.get(key), str) and value.keys() <= {key, *_ABOUT_MESSAGE}
        for key in _MESSAGE_KEYS
    )


def _json(text: str) -> Iterator[String]:
    tree = json.loads(text)
    if isinstance(tree, dict) and all(map(is_described, tree.values())):
        tree = {key: next(own[k] for k in _MESSAGE_KEYS if k in own) for key, own in tree.items()}
    return in_tree(tree)


def _is_number_or_keyword(scalar: Any) -> bool:
    return not scalar.style and bool(_NO_STRING.fullmatch(scalar.value))


def _yaml(text: str) -> Iterator[String]:
    """Read as events: `no` then stays a word, and what an alias repeats is counted once."""
    import yaml

    # For each open list the number of its items, and for each mapping its current key, if any.
    path: list[int | str | None] = []
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            path.append(None if isinstance(event, yaml.MappingStartEvent) else 0)
            if len(path) > limits.JSON_DEPTH:
                raise ValueError(_TOO_DEEP)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            path.pop()
        elif not isinstance(event, yaml.NodeEvent):
            continue
        elif path and path[-1] is None:
            path[-1] = getattr(event, "value", "")
            continue
        elif isinstance(event, yaml.ScalarEvent) and not _is_number_or_keyword(event):
            yield String(tuple(map(str, path)), event.value)
        if path:
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None


def _written(pattern: Any) -> str:
    """A message of moz.l10n, with its placeholders as they were written and without its markup."""
    pieces = []
    for piece in pattern:
        if isinstance(piece, str):
            pieces.append(piece)
        elif getattr(piece, "function", "reference") != "reference":
            pieces.append(piece.attributes.get("source", piece.arg))
    return "".join(pieces)


def _forms(entry: Any) -> dict[str, str]:
    """An entry's text, or that of each of its plural forms."""
    if hasattr(entry.value, "pattern"):
        return {"0": _written(entry.value.pattern)}
    forms = entry.value.variants.items()
    return {getattr(form, "value", form): _written(pattern) for (form,), pattern in forms}


def _parsed(format: str, text: str, **options: Any) -> Any:
    from moz.l10n.formats import Format
    from moz.l10n.resource import parse_resource

    return parse_resource(Format[format], text, **options)


def _entries(resource: Any) -> Iterator[String]:
    for entry in resource.all_entries():
        yield from (String((*entry.id, form), text) for form, text in _forms(entry).items())


def _properties(text: str) -> Iterator[String]:
    # The library copies the rest of its input at each key, so it gets a few entries at a time.
    for block in _PROPERTIES_BLOCK.finditer(re.sub(r"\r\n?", "\n", text) + "\n\n"):
        yield from _entries(_parsed("properties", block[0]))


def _android(text: str) -> Iterator[String]:
    # The library refuses the colours and sizes that may stand among the strings.
    root = ElementTree.fromstring(text.lstrip())
    root[:] = [element for element in root if element.tag in ("string", "plurals", "string-array")]
    strings = ElementTree.tostring(root, "unicode")
    return _entries(_parsed("android", strings, android_ascii_spaces=True))


def _gettext(text: str) -> Iterator[String]:
    resource = _parsed("gettext", text.translate(_HIDE) + "\n", gettext_skip_obsolete=True)
    header = {item.key.lower(): item.value for item in resource.meta}
    entries = list(resource.all_entries())
    # Some projects use keys such as `menu.open` for ids, and have a file for English too.
    has_sources = prose.is_text([entry.id[0] for entry in entries])
    for entry in entries:
        notes = [(item.key, item.value) for item in entry.meta]
        sources = [entry.id[0], *(value for key, value in notes if key == "plural")]
        for form, source in enumerate(sources if has_sources else ()):
            language = header.get("x-source-language", "")
            yield String((*entry.id, str(form)), source.translate(_RESTORE), language, True)
        # A fuzzy string translates an earlier original, so it is paired with none.
        fuzzy = (header.get("language", ""), "fuzzy") if ("flag", "fuzzy") in notes else ()
        for number, target in _forms(entry).items():
            key = (*entry.id, number, *fuzzy)
            yield String(key, target.translate(_RESTORE), header.get("language", ""))


def _xliff(text: str) -> Iterator[String]:
    root = ElementTree.fromstring(text.lstrip())
    for key, (ours, source), (theirs, target) in xml.xliff_units(root):
        yield String(key, source, ours, is_source=True)
        yield String(key, target, theirs)


READERS: dict[str, Callable[[str], Iterator[String]]] = {
    "JSON": _json,
    "YAML": _yaml,
    "PO": _gettext,
    "XLIFF": _xliff,
    "Android XML": _android,
    "properties": _properties,
}


def with_encoding(file: File, format: str, stated: str | None) -> File:
    """A file that is not Unicode is in the encoding that the user, or else the file, states."""
    head = file.head()
    if not stated and (declared := _DECLARED.search(head[:4000])):
        stated = declared[declared.lastindex or 0].decode().replace("CHARSET", "utf_8")
    if not stated and format == "properties":
        stated = "latin_1"  # as Java reads them
    return file.with_encoding(head, stated)


def content_of(file: File) -> str:
    return file.whole(limits.STRINGS_BYTES, "Split it, or leave it out with --exclude.")


def read(file: File, format: str) -> list[String]:
    content = content_of(file)
    advice = "Mend it, leave it out with --exclude, or pass --unit file to measure it as it stands."
    with library_errors(f"cannot read {file.name} as {format}", advice):
        return list(READERS[format](content)) if content.strip() else []
