"""The files of a translated program: which language each holds, and which strings go together."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from audit.core import files
from audit.core.errors import AuditError
from audit.corpora import languages
from audit.corpora.file import File, TextFile, split_name
from audit.corpora.formats import detect, strings
from audit.corpora.formats.strings import Key, String
from audit.corpora.options import Reading
from audit.corpora.sources.source import Member, Source
from audit.corpora.table import Layout, Table

#: The value of --read-as that asks for these readers.
STRINGS = "strings"
_FORMATS = {".json": "JSON", ".arb": "JSON", ".yaml": "YAML", ".yml": "YAML", ".xml": "Android XML"}
_FORMATS |= {".po": "PO", ".pot": "PO", ".properties": "properties"}
_FORMATS |= dict.fromkeys([".xlf", ".xliff", ".sdlxliff", ".mqxliff"], "XLIFF")
_BILINGUAL = ("PO", "XLIFF")
_ANDROID = re.compile(
    r"(?i)values(?:-b\+(?P<tag>[\w+]+)|-(?P<code>[a-z]{2,3})(?:-r(?P<region>[a-z]{2}))?\b)?(-.*)?"
)
_HOME = re.compile(r"(?i)locale|lang|i18n|l10n|translation|messages")
_SCRIPTS = {"latin": "Latn", "cyrillic": "Cyrl"}


class Place(NamedTuple):
    """What a path says of a file."""

    #: Empty for the file that a program falls back on.
    language: str
    #: The rest of the path, which the file's translations share.
    key: str


def may_apply(reading: Reading) -> bool:
    return reading.read_as in (None, STRINGS) and reading.unit != "file" and not reading.text_column


def _language(name: str) -> str:
    """Also of gettext's `sr@latin`."""
    code, _, variant = name.partition("@")
    if not languages.is_well_known(code):
        return ""
    code = languages.usual_case(code)
    return f"{code}-{_SCRIPTS.get(variant, variant)}" if variant else code


def format_of(path: Path) -> str:
    return _FORMATS.get(split_name(path.name)[1], "")


def _by_name(path: Path) -> Place:
    """`pl.json`, `messages_pt_BR.properties`, `devise.pl.yml` or `en.default.json`."""
    stem = split_name(path.name)[0].removesuffix(".default")
    for start in [0, *(cut.end() for cut in re.finditer(r"[-_.]", stem))]:
        if language := _language(stem[start:]):
            return Place(language, str(path.parent / stem[: max(start - 1, 0)]))
    return Place("", str(path.parent / stem))


def _by_folder(path: Path) -> Place:
    """`pl/common.json`, `pl/LC_MESSAGES/app.po` or `values-pt-rBR/strings.xml`."""
    *folders, stem = *path.parent.parts, split_name(path.name)[0]
    if folders and (android := _ANDROID.fullmatch(folders[-1])):
        tag = android["tag"] or "+".join(filter(None, android.group("code", "region")))
        language = _language(tag.replace("+", "-"))
        others = android[4] or "" if language or not tag else tag
        # Android finds a string by its name, whichever file of the folder holds it.
        return Place(language, "/".join([*folders[:-1], others]))
    for at in reversed(range(len(folders))):
        if language := _language(folders[at]):
            return Place(language, "/".join([*folders[:at], stem]))
    return Place("", "/".join([*folders, stem]))


def _how_well_named(found: Mapping[Path, Place]) -> tuple[int, int]:
    names = [place.language for place in found.values() if place.language]
    return len(set(names)), len(names)


def _language_of_lone(path: Path, format: str) -> str:
    """With no other language beside it, `ml/config.yml` or `lint-ts.yml` is not in one."""
    by_folder = _by_folder(Path(*path.parts[-3 if path.parent.name == "LC_MESSAGES" else -2 :]))
    by_name = _by_name(Path(path.name))
    if format not in ("JSON", "YAML") or path.suffix == ".arb":
        return by_name.language or by_folder.language
    if by_folder.language and _HOME.search(path.parent.parent.name):
        return by_folder.language
    is_apart = by_name.key == "." or path.name.startswith(f"{by_name.key}.")
    return by_name.language if is_apart else ""


def places(paths: Iterable[Path], top: Path) -> dict[Path, Place]:
    """The files that their paths show to be a program's strings."""
    inside = {path: path.relative_to(top) for path in paths if format_of(path)}
    found: dict[Path, Place] = {}
    for format in dict.fromkeys(map(format_of, inside)):
        own = {path: relative for path, relative in inside.items() if format_of(path) == format}
        if format == "Android XML":
            own = {path: Path(top.name, own[path]) for path in own}
            found |= {p: _by_folder(own[p]) for p in own if _ANDROID.fullmatch(p.parent.name)}
            continue
        readings = [{path: read(own[path]) for path in own} for read in (_by_name, _by_folder)]
        best = max(readings, key=_how_well_named)
        keys = {place.key for place in best.values() if place.language}
        for path, place in best.items():
            stem = split_name(path.name)[0]
            # An obscure code such as `tok` is a language only beside well-known ones.
            if (
                not place.language
                and str(own[path].parent) in keys
                and languages.describe(stem).code
            ):
                place = Place(stem, str(own[path].parent))
            is_fallback = format == "properties" and place.key in keys
            if place.language or is_fallback or format in _BILINGUAL:
                found[path] = place
    # A template such as `app.pot` holds the originals of files that lie elsewhere.
    bilingual = [path for path in found if format_of(path) in _BILINGUAL]
    keys = {found[path].key for path in bilingual if found[path].language}
    for path in (path for path in bilingual if not found[path].language):
        namesakes = sorted(key for key in keys if Path(key).name == Path(found[path].key).name)
        found[path] = Place("", min(namesakes or keys, default=""))
    return found


def are_translations(found: Mapping[Path, Place]) -> bool:
    """`hr.yml` and `it.yml` may be anything, unless English or a fallback stands beside them."""
    names = {place.language for place in found.values()}
    has_base = any(not name or languages.describe(name).code == "eng" for name in names)
    return (has_base and len(names) > 1) or any(format_of(path) in _BILINGUAL for path in found)


def _json_object(text: TextFile, language: str) -> dict[str, object] | None:
    """The content of a JSON file, if that is one object and no wrapper around records."""
    start = list(islice(filter(None, map(str.strip, text.pieces())), 2))
    is_jsonl = len(start) > 1 and start[0].endswith("}") and start[1].startswith("{")
    if not start or not start[0].startswith("{") or is_jsonl:
        return None
    if not language and text.file.stamp and text.file.stamp[0] > strings.FILE_BYTES:
        return None
    content = strings.content_of(text)
    try:
        tree: dict[str, object] = files.parse_json(content, "")
    except AuditError:  # the reader of records takes it, or says what is wrong with it
        return None
    lists = [own for own in tree.values() if isinstance(own, list) and own]
    records = [own for own in lists if isinstance(own[0], dict)]
    is_wrapper = "mapping" in tree or 2 * len(str(records)) > len(str(tree))
    return None if is_wrapper else tree


def _with_languages(found: list[String], own: str) -> list[String]:
    """Keys may name the languages: first, as Rails's `pl:` does, or last, under each message."""
    if not found or any(len(string.key) < 2 for string in found):
        return found
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        if not all(_language(string.key[end]) for string in found):
            continue
        names = {name: _language(name) for name in {string.key[end] for string in found}}
        codes = {languages.describe(name).code for name in names.values()}
        is_own = codes == {languages.describe(own).code}
        if is_own or (not own and len(names) > 1):
            return [s._replace(key=s.key[rest], language=names[s.key[end]]) for s in found]
    return found


def _strings(text: TextFile, format: str, language: str) -> list[String]:
    found = strings.read(text, format)
    return _with_languages(found, language) if format in ("JSON", "YAML") else found


def _member(file: File, format: str, name: str, texts: Mapping[Key, tuple[int, str]]) -> Member:
    rows = [
        (number, {"key": files.sha256(ascii(key).encode())[:24], "text": text})
        for key, (number, text) in texts.items()
    ]
    table = Table(file.name, f"strings in {format}", "string", (), lambda _: iter(rows))
    return Member(name, Layout(table, {name: "text"}, id="key"))


def _language_of(string: String, format: str, place: Place, fallback: str) -> str:
    stated = _language(string.language) or string.language
    if string.is_source:
        return stated or "en"
    if format == "PO":  # its header is often copied from another language's file
        return place.language or stated or "translation"
    return stated or place.language or ("translation" if format == "XLIFF" else fallback)


def _source(read: Sequence[tuple[File, str, Place, list[String]]], fallback: str) -> Source:
    """An original is taken once, however many files hold it, and not if it has its own file."""
    texts: dict[tuple[int, str], dict[Key, tuple[int, str]]] = defaultdict(dict)
    holders: dict[tuple[str, Key], int] = {}
    for are_sources in (False, True):
        for at, (_, format, place, found) in enumerate(read):
            for number, string in enumerate(found, 1):
                if string.is_source != are_sources or not string.text:
                    continue
                name, key = _language_of(string, format, place, fallback), (place.key, *string.key)
                if holders.setdefault((name, key), at) != at:
                    if are_sources:
                        continue
                    key = (*key, str(at))  # a second translation is counted, but has no pair
                if not (are_sources and key in texts[at, name]):
                    texts[at, name][key] = (number, string.text)
    members = [_member(*read[at][:2], name, own) for (at, name), own in texts.items()]
    return Source(members, is_parallel=True)


def of_folder(found: Mapping[Path, Place], reading: Reading) -> Source | None:
    """`None` if the files turn out to hold JSON records."""
    texts = {
        path: strings.opened(File.at(path), format_of(path), reading.encoding) for path in found
    }
    objects = (_json_object(texts[p], found[p].language) for p in found if format_of(p) == "JSON")
    if {*map(format_of, found)} == {"JSON"} and not reading.read_as and not any(objects):
        return None
    read = [
        (
            text.file,
            format_of(path),
            found[path],
            _strings(text, format_of(path), found[path].language),
        )
        for path, text in texts.items()
    ]
    has_english = any(place.language == "en" and own for _, _, place, own in read)
    return _source(read, "default" if has_english else "en")


def of_file(file: File, reading: Reading) -> Source | None:
    """`None` unless its name, its folder or its content shows that it holds a program's strings."""
    path, is_asked = Path(file.location).with_name(Path(file.name).name), reading.read_as == STRINGS
    if not (format := format_of(path)):
        if is_asked:
            suffixes = ", ".join(_FORMATS)
            raise AuditError(f"{file.name} has no suffix of strings.\nGive it one of: {suffixes}.")
        return None
    root = detect.xml_root(file) if format == "Android XML" else ""
    format = "XLIFF" if root == "xliff" else format
    language = _language_of_lone(path, format)
    is_android = bool(_ANDROID.fullmatch(path.parent.name))
    text = strings.opened(file, format, reading.encoding)
    if not is_asked and format not in _BILINGUAL:
        if format == "JSON":
            tree = _json_object(text, language) or {}
            is_extension = all(map(strings.is_described, tree.values()))
            names = {s.language for s in _with_languages(list(strings.in_tree(tree)), "")}
            is_strings = bool(tree) and bool(language or is_extension or len(names) > 1)
        elif format == "Android XML":
            is_strings = root == "resources"
        else:
            is_strings = bool(language)
        if not is_strings:
            return None
    found = _strings(text, format, language)
    fallback = "en" if is_android else split_name(path.name)[0]
    return _source([(file, format, Place(language, ""), found)], fallback)
