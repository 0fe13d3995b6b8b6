"""The XML that translators exchange: memories in TMX, and jobs in XLIFF 1 and 2."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from audit.core.errors import library_errors
from audit.corpora.file import File
from audit.corpora.languages import usual_case
from audit.corpora.table import Record, Table, columns_in

#: A language and a text.
Side = tuple[str, str]

TMX = "TMX, without its formatting codes"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
# These mark a span of the text. Other elements hold the original's markup, such as `<b>`.
_SPANS = ("hi", "g", "mrk", "pc")


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _text(element: Element | None) -> str:
    if element is None:
        return ""
    pieces = [element.text or ""]
    for inner in element:
        if _tag(inner) in _SPANS:
            pieces.append(_text(inner))
        pieces.append(inner.tail or "")
    return "".join(pieces)


def _memory(file: File) -> Iterator[Record]:
    damage = library_errors(f"{file.name} is not valid TMX", "Export it again.")
    with file.opened() as content, damage:
        body, number = Element("body"), 0
        for event, element in iterparse(content, ("start", "end")):
            body = element if _tag(element) == "body" else body
            if (event, _tag(element)) == ("end", "tu"):
                number, variants = number + 1, element.findall("{*}tuv")
                names = [usual_case(v.get(_LANGUAGE, v.get("lang", "")).upper()) for v in variants]
                if len(set(names) - {""}) < len(names):
                    raise ValueError(f"the texts of unit {number:,} are not each in one language")
                texts = ("".join(map(_text, variant.iterfind("{*}seg"))) for variant in variants)
                yield number, dict(zip(names, texts, strict=True))
                body.clear()


def tmx(file: File) -> Table:
    return Table(file.name, TMX, "unit", columns_in(_memory(file)), lambda _: _memory(file))


def xliff_units(root: Element) -> Iterator[tuple[tuple[str, ...], Side, Side]]:
    """Each unit's key, and the language and text of its source and of its target.

    moz.l10n reads neither XLIFF 2 nor a `file` without `original`, and takes codes for text.
    """
    if _tag(root) != "xliff":
        raise ValueError(f"its root is <{_tag(root)}>")
    seen = Counter[tuple[str, ...]]()
    for file in root.iterfind("{*}file"):
        ours = file.get("source-language") or root.get("srcLang", "")
        theirs = file.get("target-language") or root.get("trgLang", "")
        for unit in (element for element in file.iter() if _tag(element) in ("trans-unit", "unit")):
            for segment in unit.findall("{*}segment") or [unit]:
                source, target = (_text(segment.find(tag)) for tag in ("{*}source", "{*}target"))
                # Ids start anew in each file and group, so the source is part of the key.
                key = (unit.get("id", ""), source)
                seen[theirs, *key] += 1
                yield (*key, str(seen[theirs, *key])), (ours, source), (theirs, target)
