"""The Universal Declaration of Human Rights, as the UDHR in Unicode project lays it out."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

from audit.core import files
from audit.core.errors import AuditError, library_errors
from audit.core.segments import Language
from audit.corpora import languages
from audit.corpora.options import Request
from audit.corpora.selection import select
from audit.corpora.sources.source import Member, Source

_ARTICLES = 30
_COMPLETE_STAGE = 4
_PLACEHOLDER = re.compile(r"(?i)\[missing|\[\?\]")
# An article under this share of its expected length was cut short.
_SHORTEST = 1 / 5
# Each of these files holds the text of the other, under the wrong language's name.
_REPEATS = {"ckb": "kmr", "prq": "cbs"}
# Few of a language's speakers write it this way, so it should not stand for the language.
_HISTORICAL = ("deu_1901", "ell_polytonic")
_INVERTED = re.compile(r"^([^,(]+), ([^,(]+?)(?= \(|$)")


def _parse(path: Path) -> ElementTree.Element:
    with library_errors(f"{path} is not valid XML", "Get a fresh copy."):
        return ElementTree.fromstring(files.read_bytes(path))


def _articles(path: Path) -> list[str]:
    """Articles 1 to 30, with an empty text for one that is absent or a placeholder."""
    found = {}
    for article in _parse(path).iterfind("{*}article"):
        paragraphs = ("".join(para.itertext()) for para in article.iterfind(".//{*}para"))
        text = unicodedata.normalize("NFC", " ".join(" ".join(paragraphs).split()))
        found[article.get("number")] = "" if _PLACEHOLDER.search(text) else text
    return [found.get(str(number), "") for number in range(1, _ARTICLES + 1)]


def _without_stubs(articles: list[str], english: list[str]) -> list[str]:
    """An article's expected length is the English one's, scaled as the translation's others are."""
    pairs = list(zip(articles, english, strict=True))
    scale = median([len(text) / len(model) for text, model in pairs if text and model] or [0])
    return [text if len(text) >= _SHORTEST * scale * len(model) else "" for text, model in pairs]


def _language(entry: Mapping[str, str]) -> Language:
    code = entry.get("iso639-3", "").replace("und", "")
    script = entry.get("iso15924", "")
    # The index files names as ISO does: `Arabic, Standard`.
    name = _INVERTED.sub(r"\2 \1", entry.get("n") or entry["f"]).replace("Morocan", "Moroccan")
    is_usual = entry["f"] not in _HISTORICAL and languages.is_usual_script(code, script)
    return Language(name, code, script, languages.speakers(code) if is_usual else 0)


def _notes(translations: Mapping[str, list[str]], repeats: list[str]) -> tuple[str, ...]:
    notes = []
    if partial := [name for name, articles in translations.items() if not all(articles)]:
        missing = sum(translations[name].count("") for name in partial)
        notes.append(
            "Articles that are absent, a placeholder or cut short are left out of their "
            f"language's comparison: {missing} in all, in {', '.join(partial)}."
        )
    if repeats:
        reasons = "; ".join(f"{name} repeats {_REPEATS[name]}" for name in repeats)
        notes.append(f"A translation that holds another's text is left out: {reasons}.")
    return tuple(notes)


def read(path: Path, request: Request) -> Source | None:
    if not (path / "index.xml").is_file() or not (path / "udhr_eng.xml").is_file():
        return None
    described = {
        entry.attrib["f"]: _language(entry.attrib)
        for entry in _parse(path / "index.xml")
        if entry.get("stage", "") >= str(_COMPLETE_STAGE)
        and (path / f"udhr_{entry.get('f')}.xml").is_file()
    }
    selection = select(described, request, not request.reading.unaligned, described)
    for query in filter(None, (*request.reading.languages, selection.reference)):
        names = languages.matching(query, selection.languages)
        if names and all(name in _REPEATS for name in names):
            raise AuditError(
                f"the UDHR's {names[0]!r} repeats the text of {_REPEATS[names[0]]!r}, so it "
                "cannot be measured.\nLeave it out, or use another corpus, such as flores200."
            )
    english = _articles(path / "udhr_eng.xml")
    translations = {
        name: _without_stubs(_articles(path / f"udhr_{name}.xml"), english)
        for name in selection.names
        if name not in _REPEATS
    }
    notes = _notes(translations, [name for name in selection.names if name in _REPEATS])
    members = [Member(name, [*articles]) for name, articles in translations.items()]
    return Source(members, described=selection.languages, notes=notes, selected=selection)
