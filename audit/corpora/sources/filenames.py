"""What the names of files say: their kind, their split and their language."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from audit.core.segments import Language
from audit.corpora import languages
from audit.corpora.file import File, split_name
from audit.corpora.formats.detect import CODE, MARKDOWN, TABLE, TEXT, is_json
from audit.corpora.options import Reading

#: Each file's language, and the key that it shares with its translations.
Named = dict[Path, tuple[str, str]]

#: The splits that a corpus means when none is asked for, the first choice first.
SPLITS = ("devtest", "train", "test", "validation", "valid", "dev")
_PAPERS = "readme|licen[cs]e|copying|notice|changelog|citation|dataset_infos?"
#: Whether a path is that of a hidden file or an editor's leaving.
is_hidden = re.compile(r"(^|/)(\.|~\$|__MACOSX)").search
#: Whether a name or a path is that of a hidden file, an editor's leaving, a README or the like.
is_paperwork = re.compile(rf"(?i)(^|/)(\.|~\$|__MACOSX|({_PAPERS})([._][^/]*|-\w+)?$)").search
_PART_NUMBER = re.compile(r"[-_. ]*\d+(-of-\d+.*)?$")
# Suffixes that may be a language's code, but are also a kind of file.
_KINDS = CODE - MARKDOWN | {".am", ".in", ".so", ".la", ".lo", ".mo", ".ms", ".ps", ".sv"}


def suffix_of(path: Path) -> str:
    """Julia and JSON Lines share `.jl`, so the latter is given as `.jsonl`."""
    suffix = split_name(path.name)[1]
    return ".jsonl" if suffix == ".jl" and path.is_file() and is_json(File.at(path)) else suffix


def kind_of(path: Path) -> str:
    return suffix_of(path) or "no suffix"


def is_code(path: Path) -> bool:
    return suffix_of(path) in CODE or path.name.lower() in ("makefile", "dockerfile")


def stem_of(path: Path) -> str:
    """`pl` for `pl.txt`, and for `pl.jsonl.txt`."""
    inner, suffix = split_name(stem := split_name(path.name)[0])
    return inner if suffix in TABLE else stem


def series_of(path: Path) -> str:
    """`train` for `train-00001-of-00008.parquet`. A language's name keeps its number."""
    is_part = "-of-" in (stem := stem_of(path)) or not languages.describe(stem).code
    return _PART_NUMBER.sub("", stem) if is_part and suffix_of(path) in TABLE else stem


def split_in(key: str) -> str:
    return next((word for word in re.split(r"[-_./]", key) if word in SPLITS), "")


def unless_known(names: Iterable[str], reading: Reading) -> dict[str, Language]:
    """Alone, `ted.txt` is no evidence of Tepo Krumen, so such names are described as themselves."""
    plain = {name: Language(name) for name in names}
    return {} if reading.reference or any(map(languages.is_well_known, plain)) else plain


def _readings(path: Path) -> Iterator[tuple[str, str]]:
    """Each piece of a file's name that may be its language, longest first, and the rest."""
    stem, suffix = series_of(path), suffix_of(path)
    if suffix not in (*TEXT, *TABLE, *MARKDOWN, "") and not split_in(suffix):
        return iter([(suffix[1:], stem)])
    halves = [(stem[: cut.start()], stem[cut.end() :]) for cut in re.finditer(r"[-_.]", stem)]
    ends = [(stem, split_in(suffix)), *(half[::-1] for half in halves), *halves]
    return iter(sorted(ends, key=lambda end: -len(end[0])))


def by_file(paths: Sequence[Path], trusts_suffixes: bool) -> Named:
    """`pl.txt`; or `train.pl.txt` and `news.pl`, if other languages share the rest of the name."""
    named: Named = {}
    groups: dict[str, Named] = defaultdict(dict)
    for path in paths:
        name, key = next((r for r in _readings(path) if languages.describe(r[0]).code), ("", ""))
        # OPUS names the pair, and puts `NAME.en-pl.ids` beside its two files.
        pair = re.search(r"\b([a-z]{2,3}(?:_\w+)?)-([a-z]{2,3}(?:_\w+)?)$", key.lower())
        if pair and all(map(languages.is_well_known, pair.groups())):
            if name.lower() in pair.groups():
                named[path] = (name, key)
        elif name:
            groups["" if name == series_of(path) else key][path] = (name, key)
    for key, group in groups.items():
        plain = (group[p][0] for p in group if trusts_suffixes or suffix_of(p) not in _KINDS)
        if any(map(languages.is_well_known, plain)) and (not key or len(set(group.values())) > 1):
            named |= group
    return named if len({name for name, _ in named.values()}) > 1 else {}


def are_languages(named: Named, paths: Sequence[Path]) -> bool:
    """`hr.md` and `it.md` are languages beside `en.md`, or if the folder holds nothing else."""
    is_data = all(suffix_of(path) in TEXT | TABLE for path in named)
    has_english = any(languages.describe(name).code == "eng" for name, _ in named.values())
    is_all = 2 * len(named) > len(paths) and not any(map(is_code, set(paths) - set(named)))
    return is_data or has_english or is_all


def language_of_folder(path: Path, top: Path) -> str:
    """`pl` for `data/pl/train.csv`, or for a dataset's config `20231101.pl/`."""
    folders = (folder.rpartition(".")[2] for folder in path.relative_to(top).parts[:-1])
    return next(filter(languages.is_well_known, folders), "")


def by_folder(paths: Sequence[Path], top: Path) -> Named:
    """`pl/news.txt`, where most subfolders are named for a language and hold mostly text."""
    inside = {path: path.relative_to(top).parts for path in paths if path.parent != top}
    coded = {path: parts for path, parts in inside.items() if languages.describe(parts[0]).code}
    named = {
        path: (name, "/".join([*rest[:-1], re.sub(rf"(^|[-_.]){name}\b", "", stem_of(path))]))
        for path, (name, *rest) in coded.items()
        if suffix_of(path) in (*TEXT, *TABLE, *MARKDOWN, ".html", "", f".{name}")
    }
    sure = {name for name, _ in named.values() if languages.is_well_known(name)}
    is_most = len(sure) > max(1, len({parts[0] for parts in inside.values()}) / 2)
    code = [path for path in coded if suffix_of(path) in _KINDS - {".html"}]
    return named if is_most and 2 * len(code) <= len(coded) else {}
