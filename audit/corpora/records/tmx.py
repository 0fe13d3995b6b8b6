"""Translation memories in TMX: a record for each unit, with a column for each language."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from audit.core.errors import library_errors
from audit.corpora.file import File
from audit.corpora.languages import usual_case
from audit.corpora.records.table import Record, Table, columns_in

FORMAT = "TMX, without its formatting codes"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def _text(element: Element) -> str:
    """Elements other than `hi` hold the original's markup, such as `<b>`."""
    inside = (_text(e) * e.tag.endswith("hi") + (e.tail or "") for e in element)
    return (element.text or "") + "".join(inside)


def _records(file: File) -> Iterator[Record]:
    damage = library_errors(f"{file.name} is not valid TMX", "Export it again.")
    with file.opened() as content, damage:
        body, number = Element("body"), 0
        for event, element in iterparse(content, ("start", "end")):
            body = element if (tag := element.tag.rpartition("}")[2]) == "body" else body
            if (event, tag) == ("end", "tu"):
                number, variants = number + 1, element.findall("{*}tuv")
                names = [usual_case(v.get(_LANGUAGE, v.get("lang", "")).upper()) for v in variants]
                if len(set(names) - {""}) < len(names):
                    raise ValueError(f"the texts of unit {number:,} are not each in one language")
                texts = ("".join(map(_text, variant.iterfind("{*}seg"))) for variant in variants)
                yield number, dict(zip(names, texts, strict=True))
                body.clear()


def read(file: File) -> Table:
    return Table(file.name, FORMAT, "unit", columns_in(_records(file)), lambda _: _records(file))
