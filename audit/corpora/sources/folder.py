"""A folder of one's own: translations, files of data, or documents such as source code."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from audit.core.errors import AuditError, choose
from audit.corpora import languages
from audit.corpora.file import File
from audit.corpora.options import Reading, Request
from audit.corpora.records.formats import MARKDOWN, TABLE, TEXT
from audit.corpora.sources import names
from audit.corpora.sources.names import is_code, is_paperwork, series_of, suffix_of
from audit.corpora.sources.source import SPLITS, Member, Source
from audit.corpora.sources.tree import Tree, contents, listed, not_read, walk

_PROJECT_FILES = re.compile(r"(?i)(requirements.*|constraints|cmakelists|robots)\.txt")


def _by_kind(paths: Iterable[Path], whole: bool) -> list[Member]:
    return [Member(names.kind_of(path), File.at(path), str(path), whole, True) for path in paths]


def _documents(tree: Tree, unit: str | None) -> Source:
    folder = tree.folder
    left = not_read(tree.special, folder, "They are links to folders, or no regular files.")
    tables = [p for p in tree.files if p.parent == folder and suffix_of(p) in TABLE - {".json"}]
    if tables and not unit:
        left += (f"Measured syntax and all: {listed(tables, folder)}. For texts, give one alone.",)
    taken = (f"Ignored, as .gitignore says: {listed(tree.ignored, folder)}.",) * bool(tree.ignored)
    return Source(_by_kind(tree.files, unit != "line"), taken, left, is_plain=True)


def _data(paths: Sequence[Path], beside_code: bool) -> list[Path]:
    """The text files or else the tables, whichever are more. A `.json` may only describe them."""
    texts = [p for p in paths if suffix_of(p) in TEXT and not _PROJECT_FILES.match(p.name)]
    tables = [path for path in paths if suffix_of(path) in TABLE - {".json"}]
    tables = tables or [path for path in paths if suffix_of(path) == ".json" and not beside_code]
    is_language = any(languages.is_well_known(names.stem_of(path)) for path in texts)
    return texts if len(texts) > len(tables) or is_language else tables


def _one_split(split_of: dict[Path, str], reading: Reading) -> tuple[list[Path], dict[str, str]]:
    """The paths of one split, if all are in some, with part 2 before part 10; and which split."""
    paths = sorted(split_of, key=lambda p: (p.parent, series_of(p), len(p.name), p.name))
    splits = {s: own for s in SPLITS if (own := [path for path in paths if split_of[path] == s])}
    if set(split_of.values()) != set(splits):
        return paths, {}
    split = reading.split or next(iter(splits))
    return choose("split", split, splits), {"split": split}


def _two_readings(found: str, as_lines: str) -> AuditError:
    advice = f"Pass --unit line to {as_lines}, or --unit file to measure each file as it stands."
    return AuditError(f"{found}.\n{advice}")


def _by_language(top: Path, under: list[Path], code: list[Path], reading: Reading) -> Source | None:
    unit, loose = reading.unit, [path for path in under if path.parent == top]
    odd = [path for path in loose if suffix_of(path) not in TEXT | TABLE | MARKDOWN]
    prose = [path for path in code if path.parent == top and suffix_of(path) in MARKDOWN]
    kinds = (_data(loose, bool(code)), odd, prose * (prose == code))
    named = next(filter(None, (names.by_file(paths, unit == "line") for paths in kinds)), None)
    if not named and not unit and len(names.by_file(odd, True)) == len(under) > 0:
        found = f"{listed(odd, top)} may be translations or source code"
        raise _two_readings(found, "read their suffixes as languages")
    if not (named := named or names.by_folder(under, top)):
        return None
    paths, split = _one_split({path: names.split_in(named[path][1]) for path in named}, reading)
    members, holders = [], dict[tuple[str, str], Path]()
    is_single = len({named[path][0] for path in paths}) == len(paths)
    for path in paths:
        name, key = named[path]
        whole = unit == "file" or (not unit and suffix_of(path) in (*MARKDOWN, ".html"))
        # A language's only file needs no key to find its translations by.
        members.append(Member(name, File.at(path), "" if is_single and not whole else key, whole))
        if holders.setdefault((name, key), path) != path and suffix_of(path) not in TABLE:
            raise AuditError(f"{holders[name, key]} and {path} both hold {name!r}.\nMove one away.")
    keys = Counter(key for _, key in {(member.name, member.key) for member in members})
    is_unmatched = 2 * sum(count > 1 for count in keys.values()) <= len(keys)
    # Tables are joined end to end, so a missing one would shift the rows after it.
    is_unmatched |= suffix_of(paths[0]) in TABLE and len(set(keys.values())) > 1
    for path in _data([p for p in (loose if unit == "line" else under) if p not in named], True):
        # A text file beside the languages is aligned with them if it has as many lines.
        extra = any(keys) or path.parent != top or suffix_of(path) in TABLE
        name = series_of(Path(path.relative_to(top).parts[0]))
        members.append(Member(name, File.at(path), "", unit == "file", extra))
    stems = {series_of(p) for p in paths if p in odd}  # `news.xml` is about `news.en`
    sources = (path for path in code if path not in named and series_of(path) not in stems)
    members += _by_kind(sources if unit != "line" else (), True)
    unaligned = "Files have no namesake in another language" * is_unmatched
    return Source(members, one_each=True, unaligned=unaligned, provenance=split)


def _data_files(top: Path, under: list[Path], code: list[Path], request: Request) -> Source | None:
    """Text files or tables, where they outnumber the source files."""
    reading = request.reading
    data = _data([path for path in under if path.parent == top], bool(code))
    data = data or _data([path for path in under if suffix_of(path) in TABLE], bool(code))
    data = data or under * (len(under) == 1 and not code)
    # A README tips the balance towards a repository, but does not make one.
    weight = len(code) and len(code) + any(top.glob("README*.md"))
    is_asked = reading.unit or reading.text_column or reading.language_column
    if not data or reading.unit == "file" or (not is_asked and weight > len(data)):
        return None
    if not is_asked and weight == len(data):
        found = f"{top} holds both data ({listed(data, top)}) and code ({listed(code, top)})"
        raise _two_readings(found, "measure the texts in the data")
    are_tables = suffix_of(data[0]) in TABLE
    paths, split = _one_split({path: series_of(path) * are_tables for path in data}, reading)
    own = list(map(series_of, paths))
    if are_tables and len(set(own)) == 1 and not languages.describe(own[0]).code:
        own = [request.title] * len(paths)
    members = [Member(name, File.at(path)) for name, path in zip(own, paths, strict=True)]
    return Source(members, described=names.unless_known(own, reading), provenance=split)


def read(folder: Path, top: Path, request: Request) -> Source:
    """`top` is where its content starts, past any folders that only wrap it."""
    reading, tree, split = request.reading, walk(folder), dict[str, str]()
    # A repository often ignores its own data.
    every = sorted({*tree.files, *(p for p in contents(top) if not p.is_dir() and not is_code(p))})
    under = [path for path in every if not any(map(is_paperwork, path.relative_to(folder).parts))]
    code = list(filter(is_code, under))
    inner = [p for p in {*under} - {*code} if p.parent.parent == top and p.parent.name in SPLITS]
    if len(inner) > len(code) * (reading.unit != "line"):
        [top], split = _one_split({path.parent: path.parent.name for path in inner}, reading)
    under = [path for path in under if path.is_relative_to(top)]
    source = _by_language(top, under, code, reading) or _data_files(top, under, code, request)
    if source is None:
        return _documents(tree, reading.unit)
    used = {Path(getattr(member.content, "name", "")) for member in source.members}
    unread = sorted({*every, *tree.ignored, *tree.special} - used)
    split |= source.provenance
    advice = "--corpus-split chooses a split." if split else "To measure one, give it alone."
    return source._replace(left=not_read(unread, folder, advice), provenance=split)
