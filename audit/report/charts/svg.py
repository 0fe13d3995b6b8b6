"""Vega's SVG, made small enough to inline, with titles in place of its labels."""

import re
from xml.etree import ElementTree as Xml

from audit.core.display import visible
from audit.report import palette

_NAMESPACE = "http://www.w3.org/2000/svg"
_UNUSED = ("class", "role", "aria-roledescription", "aria-hidden", "pointer-events", "font-family")
_LONG_DECIMALS = re.compile(r"(\.\d{3})\d+(?![\de])")


def inline(svg: str, title: str) -> str:
    """For the page, which may shrink it a little before it lets it scroll."""
    root = _tidied(svg)
    least = int(float(root.attrib["width"]) * 0.72)
    root.attrib |= {"role": "img", "aria-label": visible(title), "style": f"min-width:{least}px"}
    return Xml.tostring(root, encoding="unicode")


def standalone(svg: str, title: str) -> str:
    root = _tidied(svg)
    root.set("xmlns", _NAMESPACE)
    root.insert(0, Xml.Element("rect", width="100%", height="100%", fill=palette.PAPER))
    _entitle(root, visible(title))
    return Xml.tostring(root, encoding="unicode") + "\n"


def _tidied(svg: str) -> Xml.Element:
    root = Xml.fromstring(svg)
    font = next(filter(None, (element.get("font-family") for element in root.iter())), "")
    for element in list(root.iter()):
        element.tag = element.tag.removeprefix(f"{{{_NAMESPACE}}}")
        if "mark-rect" in element.get("class", ""):
            element.set("shape-rendering", "crispEdges")
        tip = element.attrib.pop("aria-label", "")
        for name in _UNUSED:
            element.attrib.pop(name, None)
        for name in element.attrib.keys() & {"d", "transform", "x2", "y2"}:
            element.set(name, _LONG_DECIMALS.sub(r"\1", element.attrib[name]))
        if tip and element.tag == "path":
            _entitle(element, tip)
    for element in list(root.iter()):
        element[:] = _joined(list(element))
    root.set("font-family", font)
    return root


def _entitle(element: Xml.Element, text: str) -> None:
    title = Xml.Element("title")
    title.text = text
    element.insert(0, title)


def _joined(elements: list[Xml.Element]) -> list[Xml.Element]:
    """The elements, without empty paths, and with each run of like paths as one."""
    kept: list[Xml.Element] = []
    for element in elements:
        if element.tag == "path" and not element.get("d"):
            continue
        last = kept[-1] if kept else None
        if last is not None and _style(element) and _style(element) == _style(last):
            last.attrib["d"] += element.attrib["d"]
        else:
            kept.append(element)
    return kept


def _style(element: Xml.Element) -> dict[str, str]:
    is_bare_path = element.tag == "path" and not len(element)
    return element.attrib | {"d": ""} if is_bare_path else {}
