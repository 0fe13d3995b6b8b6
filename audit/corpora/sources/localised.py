"""The files of a translated program: which language each holds, and which strings go together."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from audit.core import files, limits
from audit.core.errors import AuditError
from audit.corpora import languages
from audit.corpora.file import File, split_name
from audit.corpora.formats import detect, strings
from audit.corpora.formats.strings import Key, String
from audit.corpora.options import Reading, Request
from audit.corpora.plan import Part, Plan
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
        others = tag if tag and not language else android[4] or ""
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
            stem, parent = split_name(path.name)[0], str(own[path].parent)
            # An obscure code such as `tok` is a language only beside well-known ones.
            if not place.language and parent in keys and languages.describe(stem).code:
                place = Place(stem, parent)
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


def _json_object(file: File, language: str) -> dict[str, object] | None:
    """The content of a JSON file, if that is one object and no wrapper around records."""
    start = list(islice(filter(None, map(str.strip, file.pieces())), 2))
    is_jsonl = len(start) > 1 and start[0].endswith("}") and start[1].startswith("{")
    if not start or not start[0].startswith("{") or is_jsonl:
        return None
    if not language and file.stamp and file.stamp[0] > limits.STRINGS_BYTES:
        return None
    content = strings.content_of(file)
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


class _Resource(NamedTuple):
    file: File
    format: str
    place: Place
    strings: list[String]

    @classmethod
    def read(cls, file: File, format: str, place: Place) -> "_Resource":
        found = strings.read(file, format)
        if format in ("JSON", "YAML"):
            found = _with_languages(found, place.language)
        return cls(file, format, place, found)

    def language_of(self, string: String, fallback: str) -> str:
        stated, by_path = _language(string.language) or string.language, self.place.language
        if string.is_source:
            return stated or "en"
        if self.format == "PO":  # its header is often copied from another language's file
            return by_path or stated or "translation"
        return stated or by_path or ("translation" if self.format == "XLIFF" else fallback)

    def part(self, name: str, texts: Mapping[Key, tuple[int, str]]) -> Part:
        """A table of these numbered texts, with their keys for ids."""
        rows = [
            (number, {"key": files.sha256(ascii(key).encode())[:24], "text": text})
            for key, (number, text) in texts.items()
        ]
        origin = self.file.name
        table = Table(origin, f"strings in {self.format}", "string", (), lambda _: iter(rows))
        return Part(name, table, origin=origin, layout=Layout(table, {name: "text"}, id="key"))


def _plan(resources: Sequence[_Resource], fallback: str, request: Request) -> Plan:
    """An original is taken once, however many files hold it, and not if it has its own file."""
    texts: dict[tuple[int, str], dict[Key, tuple[int, str]]] = defaultdict(dict)
    holders: dict[tuple[str, Key], int] = {}
    for are_sources, (at, resource) in product((False, True), enumerate(resources)):
        for number, string in enumerate(resource.strings, 1):
            if string.is_source != are_sources or not string.text:
                continue
            name, key = resource.language_of(string, fallback), (resource.place.key, *string.key)
            if holders.setdefault((name, key), at) != at:
                if are_sources:
                    continue
                key = (*key, str(at))  # a second translation is counted, but has no pair
            if not (are_sources and key in texts[at, name]):
                texts[at, name][key] = (number, string.text)
    parts = [resources[at].part(name, own) for (at, name), own in texts.items()]
    return Plan(request, parts, is_parallel=True)


def of_folder(found: Mapping[Path, Place], request: Request) -> Plan | None:
    """`None` if the files turn out to hold JSON records."""
    reading = request.reading
    opened = {p: strings.with_encoding(File.at(p), format_of(p), reading.encoding) for p in found}
    may_be_records = not reading.read_as and all(format_of(path) == "JSON" for path in found)
    if may_be_records and not any(_json_object(opened[p], found[p].language) for p in found):
        return None
    resources = [_Resource.read(opened[path], format_of(path), found[path]) for path in found]
    has_english = any(own.place.language == "en" and own.strings for own in resources)
    plan = _plan(resources, "default" if has_english else "en", request)
    return plan._replace(other_files=list(found))


def _holds_strings(file: File, format: str, language: str) -> bool:
    if format == "JSON":
        tree = _json_object(file, language) or {}
        is_extension = all(map(strings.is_described, tree.values()))
        names = {string.language for string in _with_languages(list(strings.in_tree(tree)), "")}
        return bool(tree) and bool(language or is_extension or len(names) > 1)
    if format == "Android XML":
        return detect.xml_root(file) == "resources"
    return format in _BILINGUAL or bool(language)


def of_file(file: File, request: Request) -> Plan | None:
    """`None` unless its name, its folder or its content shows that it holds a program's strings."""
    path = Path(file.location).with_name(Path(file.name).name)
    is_asked = request.reading.read_as == STRINGS
    if not (format := format_of(path)):
        if is_asked:
            suffixes = ", ".join(_FORMATS)
            raise AuditError(f"{file.name} has no suffix of strings.\nGive it one of: {suffixes}.")
        return None
    if format == "Android XML" and detect.xml_root(file) == "xliff":
        format = "XLIFF"
    language = _language_of_lone(path, format)
    file = strings.with_encoding(file, format, request.reading.encoding)
    if not is_asked and not _holds_strings(file, format, language):
        return None
    fallback = "en" if _ANDROID.fullmatch(path.parent.name) else split_name(path.name)[0]
    return _plan([_Resource.read(file, format, Place(language, ""))], fallback, request)
