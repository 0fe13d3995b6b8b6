"""A folder of one's own: translations, files of data, or documents such as source code."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from audit.core.errors import AuditError, choose
from audit.corpora import languages
from audit.corpora.file import File
from audit.corpora.formats.detect import MARKDOWN, TABLE, TEXT, UNREAD
from audit.corpora.options import Reading, Request
from audit.corpora.sources import filenames, localised
from audit.corpora.sources.filenames import is_code, is_paperwork, series_of, suffix_of
from audit.corpora.sources.source import SPLITS, Member, Source
from audit.corpora.sources.tree import Tree, by_path, contents, excluder, listed, not_read, walk

_PROJECT_FILES = re.compile(r"(?i)(requirements.*|constraints|cmakelists|robots)\.txt")
_SUBFOLDERS = "These subfolders are not known to be translations"


def _by_kind(paths: Iterable[Path], whole: bool) -> list[Member]:
    return [
        Member(filenames.kind_of(path), File.at(path), str(path), whole, True) for path in paths
    ]


def _documents(tree: Tree, unit: str | None) -> Source:
    folder = tree.folder
    tables = [path for path in tree.files if suffix_of(path) in UNREAD | TABLE - {".json"}]
    if tables and not unit and not any(is_code(p) and not is_paperwork(p.name) for p in tree.files):
        found = f"tokaudit cannot tell the texts from the syntax in {listed(tables, folder)}"
        raise _two_readings(found, "measure their lines, syntax and all")
    return Source(_by_kind(tree.files, unit != "line"), is_plain=True)


def _data(paths: Sequence[Path], beside_code: bool) -> list[Path]:
    """The text files or else the tables, whichever are more. A `.json` may only describe them."""
    texts = [p for p in paths if suffix_of(p) in TEXT and not _PROJECT_FILES.match(p.name)]
    tables = [path for path in paths if suffix_of(path) in TABLE - {".json"}]
    tables = tables or [path for path in paths if suffix_of(path) == ".json" and not beside_code]
    is_language = any(languages.is_well_known(filenames.stem_of(path)) for path in texts)
    return texts if len(texts) > len(tables) or is_language else tables


def _one_split(split_of: dict[Path, str], reading: Reading) -> tuple[list[Path], list[str]]:
    """The paths of one split, if all are in some, with part 2 before part 10.

    Also the names of the splits, with that one first.
    """
    paths = sorted(split_of, key=lambda p: (p.parent, series_of(p), len(p.name), p.name))
    splits = {s: own for s in SPLITS if (own := [path for path in paths if split_of[path] == s])}
    if set(split_of.values()) != set(splits):
        return paths, []
    split = reading.split or next(iter(splits))
    return choose("split", split, splits), [split, *(other for other in splits if other != split)]


def _in_splits(source: Source, splits: list[str]) -> Source:
    if not splits:
        return source
    return source._replace(provenance={"split": splits[0]}, other_splits=splits[1:])


def _two_readings(found: str, as_lines: str) -> AuditError:
    advice = f"Pass --unit line to {as_lines}, or --unit file to measure each file as it stands."
    return AuditError(f"{found}.\n{advice}")


def _is_index(path: Path) -> bool:
    return filenames.stem_of(path) in ("index", "__init__")


def _strings(top: Path, under: list[Path], code: list[Path], reading: Reading) -> Source | None:
    """A program's translated strings, unless they lie in its repository."""
    is_asked = reading.unit == "line" or reading.read_as == localised.STRINGS
    may_hold = set(filter(localised.format_of, under))
    programs = [path for path in code if path not in may_hold and not _is_index(path)]
    if not localised.may_apply(reading) or (len(programs) >= len(may_hold) and not is_asked):
        return None
    found = localised.places(by_path(may_hold), top)
    if not found or not (is_asked or len(found) == len(under) or localised.are_translations(found)):
        return None
    # Layouts lie beside Android's strings.
    others = [p for p in code if p not in found and suffix_of(p) != ".xml" and not _is_index(p)]
    if not is_asked and len(others) >= len(found):
        return None
    source = localised.of_folder(found, reading)
    if source and others and not is_asked:
        both = f"{top} holds both strings ({listed(found, top)}) and code ({listed(others, top)})"
        raise _two_readings(both, "measure the strings by language")
    return source and source._replace(read=list(found))


def _by_language(top: Path, under: list[Path], code: list[Path], reading: Reading) -> Source | None:
    unit, loose = reading.unit, [path for path in under if path.parent == top]
    odd = [path for path in loose if suffix_of(path) not in TEXT | TABLE | MARKDOWN]
    prose = [path for path in code if path.parent == top and suffix_of(path) in MARKDOWN]
    kinds = (_data(loose, bool(code)), odd, prose * (prose == code))
    found = [
        *(filenames.by_file(own, unit == "line") for own in kinds),
        filenames.by_folder(under, top),
    ]
    named = next((own for own in found if own and filenames.is_borne_out(own, under)), {})
    if not named and not unit and len(filenames.by_file(odd, True)) == len(under) > 0:
        either = f"{listed(odd, top)} may be translations or source code"
        raise _two_readings(either, "read their suffixes as languages")
    if not named:
        return None
    paths, split = _one_split({path: filenames.split_in(named[path][1]) for path in named}, reading)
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
    unaligned = "Files have no namesake in another language" * is_unmatched
    stems = {series_of(p) for p in paths if p in odd}  # `news.xml` is about `news.en`
    about = [path for path in code if path not in named and series_of(path) in stems]
    left = not_read(about, top, "It describes the texts.")
    source = Source(members, left=left, one_each=True, unaligned=unaligned, read=about)
    return _in_splits(source, split)


def _data_files(top: Path, under: list[Path], code: list[Path], request: Request) -> Source | None:
    """Text files or tables, where they outnumber the source files."""
    reading = request.reading
    data = _data([path for path in under if path.parent == top], bool(code))
    data = data or _data([path for path in under if suffix_of(path) in TABLE], bool(code))
    data = data or under * (len(under) == 1 and not code)
    # A README tips the balance towards a repository, but does not make one.
    weight = len(code) and len(code) + any(top.glob("README*.md"))
    is_asked = reading.unit or reading.text_column or reading.language_column
    is_split = all(series_of(path) in SPLITS and suffix_of(path) in TABLE for path in data)
    if not data or reading.unit == "file" or (not is_asked and weight > len(data) and not is_split):
        return None
    if not is_asked and (weight >= len(data) or (code and data[0].parent != top)):
        if request.for_total and suffix_of(data[0]) in TEXT:
            return None  # both readings count each file whole
        found = f"{top} holds both data ({listed(data, top)}) and code ({listed(code, top)})"
        raise _two_readings(found, "measure the texts in the data")
    are_tables = suffix_of(data[0]) in TABLE
    paths, split = _one_split({path: series_of(path) * are_tables for path in data}, reading)
    own = list(map(series_of, paths))
    if are_tables and len(set(own)) == 1 and not languages.describe(own[0]).code:
        own = [request.title] * len(paths)
    folders = [filenames.language_of_folder(path, top) for path in paths]
    own, unaligned = folders if all(folders) else own, _SUBFOLDERS * all(folders)
    members = [Member(name, File.at(path)) for name, path in zip(own, paths, strict=True)]
    described = filenames.unless_known(own, reading)
    return _in_splits(Source(members, described=described, unaligned=unaligned), split)


def _with_the_rest(source: Source, paths: list[Path], folder: Path, request: Request) -> Source:
    """Add the files that the source has not read, as groups that translate nothing."""
    contents = (member.content for member in source.members)
    used = {Path(content.name) for content in contents if isinstance(content, File)}
    used.update(source.read)
    members, papers, unasked = list(source.members), [], []
    for path in (path for path in paths if path not in used):
        relative = path.relative_to(folder).as_posix()
        is_paper = is_paperwork(relative)
        is_data = suffix_of(path) in TEXT | TABLE and not is_paper
        if filenames.split_in(relative) in source.other_splits:
            continue
        if filenames.is_hidden(relative) or (is_paper and not request.for_total):
            papers.append(path)
        elif request.reading.unit == "line" and not (request.for_total and is_data):
            unasked.append(path)
        elif is_data:
            members.append(Member(series_of(path), File.at(path), "", False, True))
        else:
            members += _by_kind([path], True)
    if request.reading.unit == "file":
        members = [member._replace(whole=True) for member in members]
    advice = "They are about the corpus. To measure one, give it as a corpus too."
    left = not_read(papers, folder, advice)
    left += not_read(unasked, folder, "--unit line reads only the data.")
    return source._replace(members=members, left=source.left + left)


def read(folder: Path, top: Path, request: Request) -> Source:
    """`top` is where its content starts, past any folders that only wrap it."""
    reading, is_excluded = request.reading, excluder(folder, request.reading.exclude)
    tree, splits = walk(folder, is_excluded), list[str]()
    # A repository often ignores its own data.
    loose = (p for p in contents(top) if p.is_file() and not is_code(p) and not is_excluded(p))
    every = by_path({*tree.files, *loose})
    under = [path for path in every if not is_paperwork(path.relative_to(folder).as_posix())]
    code = list(filter(is_code, under))
    inner = [p for p in {*under} - {*code} if p.parent.parent == top and p.parent.name in SPLITS]
    is_split = not code or reading.unit == "line" or len({path.parent for path in inner}) > 1
    if inner and is_split and (reading.unit == "line" or len(inner) > len(code)):
        [top], splits = _one_split({path.parent: path.parent.name for path in inner}, reading)
    under = [path for path in under if path.is_relative_to(top)]
    source = (
        _strings(top, under, code, reading)
        or _by_language(top, under, code, reading)
        or _data_files(top, under, code, request)
    )
    if source is None:
        source, ignored = _documents(tree, reading.unit), tree.ignored
    else:
        source = _with_the_rest(_in_splits(source, splits), every, folder, request)
        ignored = by_path({*tree.ignored} - {*every})
    if ignored:
        sentence = f"Ignored, as .gitignore says: {listed(ignored, folder)}."
        source = source._replace(taken=(sentence,))
    special = not_read(tree.special, folder, "They are links to folders, or no regular files.")
    return source._replace(left=source.left + special)
